/** The one way in which a whole table is written again: for new names, types or partitions, or from a rebuild's rows. */

import { createHash } from "node:crypto";
import { IDENTITY, isIdentity } from "../../delta/data/new-rows.ts";
import { readFiles, splitBySize } from "../../delta/data/read-files.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import { workspace } from "../../delta/data/workspace.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import { checkFilesExist } from "../../delta/log/readability.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { planAdding, planWrite } from "../../delta/operations/write.ts";
import type { AddFile } from "../../delta/protocol/actions.ts";
import { membersOf, removeOf } from "../../delta/protocol/actions.ts";
import { fileIdentity } from "../../delta/protocol/paths.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { withMetadata } from "../../delta/protocol/schema.ts";
import type { StoredDefinition } from "../../delta/protocol/stored-definition.ts";
import { restoreDefinition, storedDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { StructField } from "../../delta/protocol/types.ts";
import { struct, typeName } from "../../delta/protocol/types.ts";
import type { Change } from "../../delta/transaction/change.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { putIfAbsent } from "../../storage/put-if-absent.ts";
import { ofKind } from "./commit-kind.ts";
import { FOLDS_FOLDER } from "./locations.ts";

export interface Rewrite {
  readonly definition: TableDefinition;
  /** Another table, whose rows take the place of this one's. They are given new identity values. */
  readonly from?: { readonly store: ObjectStore; readonly snapshot: Snapshot };
  /** Takes some rows under their old definition, and gives them under the new. */
  convert?(rows: Relation): Relation | Promise<Relation>;
  /** How much is written between two records of progress. */
  readonly sliceBytes?: number;
  /** Is asked before each slice. If it says no, there is no change to commit yet. */
  allowsMore?(): boolean;
}

interface Slice {
  readonly added: readonly AddFile[];
  readonly definition: StoredDefinition;
}

const DEFAULT_SLICE_BYTES = 2 ** 29;

/** It records each slice that it has written, so that a call which is stopped leaves the next one less to do. */
export async function rewriteTable(
  work: Workspace,
  log: DeltaLog,
  snapshot: Snapshot | undefined,
  rewrite: Rewrite,
): Promise<Change | undefined> {
  const source = rewrite.from?.snapshot ?? snapshot ?? log.notFound();
  const files = [...(await source.files())].sort((a, b) => (a.path < b.path ? -1 : 1));
  const slices = splitBySize(files, ({ size }) => size, rewrite.sliceBytes ?? DEFAULT_SLICE_BYTES);
  const added: AddFile[] = [];
  let { definition } = rewrite;
  // Files that were written for another definition, from other rows, or before an erase, are of no use.
  const task = [
    snapshot?.metadata,
    snapshot?.protocol,
    shapeOf(definition),
    slices.map((each) => each.map(fileIdentity)),
  ];
  const folder = `${FOLDS_FOLDER}rewrites/${createHash("sha256").update(JSON.stringify(task)).digest("hex")}/`;
  for (const [at, files] of slices.entries()) {
    const write = async (): Promise<Slice | undefined> =>
      rewrite.allowsMore?.() === false
        ? undefined
        : writeSlice(work, { ...rewrite, definition }, source.definition, files);
    const slice = slices.length > 1 ? await once(log.store, `${folder}${at}.json`, write) : await write();
    if (!slice) return undefined;
    for (const file of slice.added) added.push(file);
    definition = restoreDefinition(slice.definition, snapshot?.definition);
  }
  if (snapshot && slices.length > 1) await checkFilesExist(log, snapshot.version, added);
  const appending = await planAdding(work, undefined, definition, added, { mode: "append" });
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

/** It leaves out the names that column mapping draws at random. The first slice fixes those. */
function shapeOf({ schema, metadata }: TableDefinition): unknown {
  return [schema.fields.map(({ name, type, nullable }) => [name, typeName(type), nullable]), metadata.partitionColumns];
}

/** Of two workers' slices, the first to be recorded stands. */
async function once(
  store: ObjectStore,
  key: string,
  write: () => Promise<Slice | undefined>,
): Promise<Slice | undefined> {
  for (;;) {
    const bytes = await store.get(key);
    if (bytes) return JSON.parse(new TextDecoder().decode(bytes));
    const slice = await write();
    if (!slice) return undefined;
    await putIfAbsent(store, key, Buffer.from(JSON.stringify(slice)));
  }
}

async function writeSlice(
  work: Workspace,
  { definition, from, convert }: Rewrite,
  old: TableDefinition,
  files: readonly AddFile[],
): Promise<Slice> {
  const isKept = (each: StructField): boolean =>
    !from || !isIdentity(each) || each.metadata[IDENTITY.allowExplicit] === true;
  async function* parts(): AsyncGenerator<Relation> {
    for await (const part of readFiles(from ? workspace(work.engine, from.store) : work, old, files)) {
      const rows = part.pick(old.schema.fields.filter(isKept).map(({ name }) => name));
      yield (await convert?.(rows)) ?? rows;
    }
  }
  const writtenAs = from ? definition : withGivenIdentities(definition);
  const change = await planWrite(work, undefined, writtenAs, { parts }, { mode: "append" });
  const after = from ? (change.definition ?? definition) : definition;
  return { added: membersOf(change.actions, "add"), definition: storedDefinition(after) };
}

/** So that a table's own rows keep their identity values. */
function withGivenIdentities(table: TableDefinition): TableDefinition {
  const given = (each: StructField): StructField =>
    isIdentity(each) ? withMetadata(each, { [IDENTITY.allowExplicit]: true }) : each;
  return redefine(table, { schema: struct(table.schema.fields.map(given)) });
}
