/**
 * The one way in which a whole table is written again: for new names, types or partitions, or from a rebuild's rows.
 *
 * It is written in slices, and each is recorded under the table. So a call that is stopped leaves the next one less to
 * do, and a job can write the slices side by side, after which the next call only collects them.
 */

import { createHash } from "node:crypto";
import { mapConcurrently } from "../../concurrently.ts";
import { conformRows, IDENTITY, isIdentity, NewRows } from "../../delta/data/new-rows.ts";
import { readFiles, splitBySize } from "../../delta/data/read-files.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import { workspace } from "../../delta/data/workspace.ts";
import { writeDataFiles } from "../../delta/data/write-files.ts";
import { PARALLEL_READS } from "../../delta/log/commit.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import { checkFilesExist } from "../../delta/log/readability.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { planAdding } from "../../delta/operations/write.ts";
import type { AddFile } from "../../delta/protocol/actions.ts";
import { removeOf } from "../../delta/protocol/actions.ts";
import { fileIdentity } from "../../delta/protocol/paths.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { withMetadata } from "../../delta/protocol/schema.ts";
import { totalRows } from "../../delta/protocol/statistics.ts";
import type { StoredDefinition } from "../../delta/protocol/stored-definition.ts";
import { restoreDefinition, storedDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { StructField } from "../../delta/protocol/types.ts";
import { findField, struct, typeName } from "../../delta/protocol/types.ts";
import type { Change } from "../../delta/transaction/change.ts";
import type { ErrorCode } from "../../errors.ts";
import { AlluviumError } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { putIfAbsent } from "../../storage/put-if-absent.ts";
import { withCurrentNames } from "../engine/renamed-columns.ts";
import { resultOrError } from "../report/rejection.ts";
import type { LoadSettings, Settings } from "../settings/settings.ts";
import { ofKind } from "./commit-kind.ts";
import { FOLDS_FOLDER } from "./locations.ts";
import { withTypesIn } from "./present-types.ts";

export interface Rewrite {
  readonly definition: TableDefinition;
  /** A fold, whose rows take the place of the table's. They are given new identity values. */
  readonly from?: { readonly log: DeltaLog; readonly snapshot: Snapshot };
  /** They give the earlier names of columns, and how stored text is read as another type. */
  readonly settings?: Settings;
  /** Is asked before each slice. If it says no, there is no change to commit yet. */
  allowsMore?(): boolean;
}

/** What all slices of a rewrite share, as plain data. */
export interface RewritePlan {
  readonly definition: StoredDefinition;
  readonly old: StoredDefinition;
  /** The folder of the fold that the files are in, under the table's. */
  readonly from?: string;
  readonly settings?: LoadSettings;
}

export interface Slice {
  /** Where its result is recorded. */
  readonly key: string;
  readonly files: readonly AddFile[];
  /** The rows of earlier slices, each of which may take an identity value. */
  readonly rowsBefore: number;
}

type Written =
  | { readonly added: readonly AddFile[]; readonly definition: StoredDefinition }
  | { readonly refusal: { readonly code: ErrorCode; readonly message: string } };

/** Says that a job must write some slices first. It is thrown only if the settings have `rewriteTaskBytes`. */
export class RewriteJobNeeded extends Error {
  constructor(
    readonly plan: RewritePlan,
    readonly slices: readonly Slice[],
  ) {
    super("The table is too large to rewrite in one function.");
  }
}

const DEFAULT_SLICE_BYTES = 2 ** 29;

export async function rewriteTable(
  work: Workspace,
  log: DeltaLog,
  snapshot: Snapshot | undefined,
  rewrite: Rewrite,
): Promise<Change | undefined> {
  const { from, settings } = rewrite;
  const source = from?.snapshot ?? snapshot ?? log.notFound();
  // Files that were written for another definition, or before an erase, are of no use.
  const folder = `${FOLDS_FOLDER}rewrites/${digestOf([snapshot?.metadata, snapshot?.protocol, shapeOf(rewrite.definition), settings?.given])}/`;
  const slices = slicesOf(folder, [...(await source.files())], settings?.rewriteTaskBytes ?? DEFAULT_SLICE_BYTES);
  const isRecorded = slices.length > 1;
  const fresh: RewritePlan = {
    definition: storedDefinition(rewrite.definition),
    old: storedDefinition(source.definition),
    from: from?.log.store.location.slice(log.store.location.length + 1),
    settings: settings?.given,
  };
  // Column mapping draws a new column's name at random, and all slices must agree on it.
  const plan = isRecorded
    ? { ...fresh, definition: await record(log.store, `${folder}definition`, fresh.definition) }
    : fresh;
  const recorded = await mapConcurrently(slices, PARALLEL_READS, async ({ key }) =>
    isRecorded ? recall<Written>(log.store, key) : undefined,
  );
  const missing = slices.filter((_, at) => !recorded[at]);
  if (missing.length > 1 && settings?.rewriteTaskBytes) throw new RewriteJobNeeded(plan, missing);

  const added: AddFile[] = [];
  let { definition } = plan;
  for (const [at, slice] of slices.entries()) {
    if (!recorded[at] && rewrite.allowsMore?.() === false) return undefined;
    const written = recorded[at] ?? (await (isRecorded ? recordSlice : writeSlice)(work, plan, slice, settings));
    if ("refusal" in written) throw new AlluviumError(written.refusal.code, written.refusal.message);
    for (const file of written.added) added.push(file);
    if (written.added.length > 0) definition = written.definition;
  }
  if (snapshot && isRecorded) await checkFilesExist(log, snapshot.version, added);
  const appending = await planAdding(work, undefined, restoreDefinition(definition, snapshot?.definition), added, {
    mode: "append",
  });
  return replacingAllRows(snapshot, { ...appending, commitInfo: ofKind("reshape") });
}

/** A change that was planned for an empty table, as one that deletes every existing row first. */
export async function replacingAllRows(snapshot: Snapshot | undefined, change: Change): Promise<Change> {
  const read = snapshot && (await selectFiles(snapshot));
  const removes = (read?.files ?? []).map((file) => ({ remove: removeOf(file, true) }));
  return {
    ...change,
    operation: "WRITE",
    parameters: { mode: "Overwrite", partitionBy: change.definition?.metadata.partitionColumns },
    metrics: { ...change.metrics, numRemovedFiles: removes.length },
    actions: [...removes, ...change.actions],
    read,
  };
}

const digestOf = (value: unknown): string => createHash("sha256").update(JSON.stringify(value)).digest("hex");

/** It leaves out what column mapping draws at random. */
function shapeOf({ schema, metadata }: TableDefinition): unknown {
  return [schema.fields.map(({ name, type, nullable }) => [name, typeName(type), nullable]), metadata.partitionColumns];
}

/** Files are taken oldest first, so that another writer's append leaves all slices but the last as they were. */
function slicesOf(folder: string, all: AddFile[], bytes: number): Slice[] {
  all.sort((a, b) => a.modificationTime - b.modificationTime || (a.path < b.path ? -1 : 1));
  let rows = 0;
  return splitBySize(all, ({ size }) => size, bytes).map((files) => {
    const rowsBefore = rows;
    rows += totalRows(files) ?? 0;
    return { key: folder + digestOf([files.map(fileIdentity), rowsBefore]), files, rowsBefore };
  });
}

async function recall<Value>(store: ObjectStore, key: string): Promise<Value | undefined> {
  const bytes = await store.get(key);
  return bytes && JSON.parse(new TextDecoder().decode(bytes));
}

/** Of two workers' values, the first to be recorded stands. */
async function record<Value>(store: ObjectStore, key: string, value: Value): Promise<Value> {
  if (await putIfAbsent(store, key, Buffer.from(JSON.stringify(value)))) return value;
  return (await recall<Value>(store, key)) ?? record(store, key, value);
}

/** A refusal is recorded too, so that whoever collects the slices can give it. */
export async function recordSlice(
  work: Workspace,
  plan: RewritePlan,
  slice: Slice,
  settings?: Settings,
): Promise<Written> {
  const written = await resultOrError(() => writeSlice(work, plan, slice, settings));
  const result =
    written instanceof AlluviumError ? { refusal: { code: written.code, message: written.message } } : written;
  return record(work.store, slice.key, result);
}

async function writeSlice(work: Workspace, plan: RewritePlan, slice: Slice, settings?: Settings): Promise<Written> {
  const [old, definition] = [restoreDefinition(plan.old), restoreDefinition(plan.definition)];
  const isKept = (each: StructField): boolean =>
    !plan.from || !isIdentity(each) || each.metadata[IDENTITY.allowExplicit] === true;
  const fresh = new NewRows(plan.from ? definition : withGivenIdentities(definition), slice.rowsBefore);
  const added: AddFile[] = [];
  for await (const part of readFiles(
    plan.from ? workspace(work.engine, work.store.child(plan.from)) : work,
    old,
    slice.files,
  )) {
    const stored = part.pick(old.schema.fields.filter(isKept).map(({ name }) => name));
    const named = stored.names.every((name) => findField(definition.schema, name))
      ? stored
      : withCurrentNames(stored, settings?.renamed);
    const rows = await fresh.complete(
      conformRows(await withTypesIn(named, definition.schema, settings?.reading), definition),
    );
    added.push(...(await writeDataFiles(work, definition, rows)));
  }
  return { added, definition: plan.from ? storedDefinition(fresh.definition) : plan.definition };
}

/** So that a table's own rows keep their identity values. */
function withGivenIdentities(table: TableDefinition): TableDefinition {
  const given = (each: StructField): StructField =>
    isIdentity(each) ? withMetadata(each, { [IDENTITY.allowExplicit]: true }) : each;
  return redefine(table, { schema: struct(table.schema.fields.map(given)) });
}
