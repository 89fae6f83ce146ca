/**
 * A fold is a temporary table into which some of a ledger's files are loaded again, by the usual path. A rebuild is one
 * fold under today's settings. A correction folds the ledger as it is and as it will be, each file under its own reading,
 * and the table takes the difference. This module says how such a fold starts, and what its loads are told.
 */

import { workspace } from "../../delta/data/workspace.ts";
import type { EngineRequest } from "../../delta/engine/engine.ts";
import { Engine } from "../../delta/engine/engine.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import { sqlOf } from "../../delta/operations/condition.ts";
import { planDelete } from "../../delta/operations/delete.ts";
import { erasedAt } from "../../delta/protocol/erasure.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { mapFields } from "../../delta/protocol/schema.ts";
import type { StoredDefinition } from "../../delta/protocol/stored-definition.ts";
import { restoreDefinition, storedDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { StructField } from "../../delta/protocol/types.ts";
import { isFloating } from "../../delta/protocol/types.ts";
import { transact } from "../../delta/transaction/transact.ts";
import { AlluviumError } from "../../errors.ts";
import { semanticsOf } from "../modes/index.ts";
import { foldersOf, type Target } from "../modes/mode.ts";
import { fieldFor, nameKey } from "../schema/names.ts";
import type { Renamed } from "../schema/renamed.ts";
import { currentName } from "../schema/renamed.ts";
import type { BatchOptions, LoadSettings, Reading, Rereading } from "../settings/settings.ts";
import { settleSideTables } from "../side-tables/pending.ts";
import { quarantineWrites } from "../side-tables/quarantine.ts";
import { checkIdentity } from "../steps/check-identity.ts";
import type { Committing } from "../steps/commit-load.ts";
import { checkedChange, commitLoad, prepareTable } from "../steps/commit-load.ts";
import { resolveSettings } from "../steps/resolve-settings.ts";
import { withoutConventions } from "../table/conventions.ts";
import { repeatableColumns, volatileColumns } from "../table/definition.ts";
import type { Owner } from "../table/locations.ts";
import { isOfKeys, rowsOfTable } from "../table/lookup.ts";
import { truncatesOf } from "../table/truncates.ts";
import { checkTakingBack } from "./check-correction.ts";

export interface FoldRequest extends Owner, EngineRequest, Pick<Target, "lake"> {
  readonly settings: LoadSettings;
  readonly batch?: BatchOptions;
}

export type CommitRequest = FoldRequest & Pick<Committing, "transaction" | "approve">;

export async function withTarget<Result>(
  request: FoldRequest,
  use: (target: Target) => Promise<Result>,
  paths: readonly string[] = [],
): Promise<Result> {
  const { log, sideTables, lake } = request;
  await using engine = await Engine.open(request, [...foldersOf({ log, lake }), ...paths]);
  const settings = await resolveSettings(request.settings, request.batch);
  const work = workspace(engine, log.store, { targetFileSize: settings.maintenance?.targetFileSize });
  return await use({ work, log, sideTables, settings, lake });
}

/** Fails with `REBUILD_NEEDED` if the table's rows do not. */
export function checkFitsSettings(request: FoldRequest): Promise<unknown> {
  return withTarget(request, async (target) => checkIdentity(target, await request.log.latestForWriting()));
}

/** For a correction that reads a file under today's settings. It does what a load of that file would do first. */
export function prepareToCorrect(request: FoldRequest): Promise<unknown> {
  return withTarget(request, async (target) => {
    const snapshot = await request.log.latestForWriting();
    await settleSideTables(target.work.engine, target, snapshot);
    await checkIdentity(target, snapshot);
    return prepareTable(target, snapshot);
  });
}

/** The table's columns and partitions, with none of its rules: each file has met the rules of its own time. */
export function emptyFoldOf({ schema, metadata, configuration }: TableDefinition): StoredDefinition {
  const plain = (each: StructField): StructField => {
    const metadata = Object.entries(each.metadata).filter(
      ([key]) => !/^delta\.(identity\.|invariants)|CHAR_VARCHAR/.test(key),
    );
    return { ...each, nullable: true, metadata: Object.fromEntries(metadata) };
  };
  return storedDefinition(
    redefine(undefined, {
      schema: mapFields(schema, plain),
      partitionBy: metadata.partitionColumns,
      configuration: Object.fromEntries(
        Object.entries(configuration).filter(([key]) => key === "delta.columnMapping.mode"),
      ),
    }),
  );
}

export async function startFold(log: DeltaLog, start: StoredDefinition): Promise<void> {
  const create = { operation: "CREATE TABLE", metrics: {}, actions: [], definition: restoreDefinition(start) };
  await transact(log, {}, async (snapshot) => (snapshot ? undefined : create));
}

/** Finds the reading's columns in the present table, and refuses if it cannot tell what has become of one. */
export function rereadingOf(
  reading: Reading,
  kind: Rereading["kind"],
  present: TableDefinition,
  renamed: Renamed,
): Rereading {
  const then = restoreDefinition(reading.table);
  const isMapped = present.mapping !== "none" && then.metadata.id === present.metadata.id;
  const byPhysicalName = new Map(present.schema.fields.map((each) => [present.physicalName(each), each]));
  const names = then.schema.fields.flatMap((each) => {
    const byName = isMapped ? undefined : fieldFor(present.schema, each.name);
    const now =
      byPhysicalName.get(then.physicalName(each)) ??
      byName ??
      (currentName(renamed, each.name) === each.name
        ? undefined
        : fieldFor(present.schema, currentName(renamed, each.name)));
    if (now || isMapped) return now?.name === each.name ? [] : [[each.name, now?.name ?? null] as const];
    throw new AlluviumError(
      "SCHEMA_MISMATCH",
      `Some files loaded a column ${each.name}, which the table no longer has. List it in renamed, or rebuild the table.`,
    );
  });
  const table = kind === "new" ? reading.table : storedDefinition(withoutConventions(then));
  return { ...reading, table, kind, names: Object.fromEntries(names) };
}

/** The present names of the columns that some of these readings fill differently each time. */
export async function volatileIn(rereadings: readonly Rereading[]): Promise<string[]> {
  const found: string[] = [];
  for (const rereading of rereadings)
    found.push(
      ...volatileColumns(await resolveSettings(rereading.settings)).map((name) => presentName(rereading, name)),
    );
  return [...new Set(found)];
}

/** Those among them by which rows are told apart, so that no fold can be matched with the table. */
export async function volatileIdentityOf(rereading: Rereading): Promise<string[]> {
  const { keys = [], sequenceBy = "", history } = foldSettingsOf(rereading);
  const identity = [...keys, ...(history ? [sequenceBy] : [])].map(nameKey);
  return (await volatileIn([rereading])).filter((name) => identity.includes(nameKey(name)));
}

function presentName({ names }: Rereading, name: string): string {
  return Object.entries(names).find(([old]) => nameKey(old) === nameKey(name))?.[1] ?? name;
}

/** What it takes to apply a rereading's rows as they were applied: its settings that are not about reading. */
export function foldSettingsOf(rereading: Rereading): LoadSettings {
  const { settings, kind } = rereading;
  const { source, preset, deleteWhen, exclude, timeZone, lineage, keepsOrder } = settings;
  const { mode, keys, sequence, history } = semanticsOf(settings).identity;
  const present = (name: string): string => presentName(rereading, name);
  const limits = kind === "new" ? settings : { maxDeleteShare: 1, maxBadRowShare: 1 };
  return {
    ...{ mode, history, source, preset, deleteWhen, exclude, timeZone, lineage, keepsOrder },
    keys: keys.length > 0 ? keys.map(present) : undefined,
    sequenceBy: sequence && present(sequence),
    badRows: settings.badRows,
    maxBadRowShare: limits.maxBadRowShare,
    maxDeleteShare: limits.maxDeleteShare,
    // A fold may take days.
    deleteRetention: "36500d",
  };
}

/**
 * The columns by which a correction can leave most of a ledger's rows out of its folds: those that are among the keys,
 * or the partitions, of every load that replaces rows. Rows that differ in one of them never meet.
 */
export function scopeColumns(table: TableDefinition, loads: readonly LoadSettings[]): string[] {
  const sets = loads.flatMap((settings) => {
    const { replaces, identity } = semanticsOf(settings);
    return replaces === "nothing"
      ? []
      : [{ keys: identity.keys, partitions: table.metadata.partitionColumns, table: [] }[replaces]];
  });
  // A truncate deletes every key, and an erased row replaces one that no fold is told of.
  if (truncatesOf(table).length > 0 || (erasedAt(table) !== undefined && sets.length > 0)) return [];
  const repeatable = new Set(repeatableColumns(table));
  return table.schema.fields
    .filter(
      ({ name, type }) => repeatable.has(name) && typeof type === "string" && type !== "variant" && !isFloating(type),
    )
    .map(({ name }) => name)
    .filter((name) => sets.every((set) => set.some((each) => nameKey(each) === nameKey(name))));
}

/** Where lineage finds a key's rows, no fold is needed. `ids` are its versions, whose rows leave the quarantine. */
export function unloadByLineage(request: CommitRequest, key: string, ids: readonly string[]): Promise<unknown> {
  return withTarget(request, (target) =>
    commitLoad({ ...request, ...target }, async (snapshot) => {
      const change = await planDelete(target.work, snapshot ?? request.log.notFound(), sqlOf(isOfKeys([key])));
      const sideWrites = quarantineWrites(target.work.engine, undefined, [], ids);
      return {
        next: "commit",
        kind: "correction",
        outcomes: [],
        change: await checkTakingBack(target, snapshot, await checkedChange(target, snapshot, change)),
        sideWrites,
      };
    }),
  );
}

/** The landed files that have rows in a table's quarantine. */
export function quarantinedFiles(request: FoldRequest): Promise<{ id: string; key: string }[]> {
  return withTarget(request, async ({ work: { engine } }) => {
    await settleSideTables(engine, request, await request.log.latestForWriting());
    const log = request.sideTables("rejects");
    const snapshot = await log.latestForWriting();
    const named = snapshot && (await rowsOfTable(engine, log, snapshot, ["file_id", "key"], (rows) => rows.distinct()));
    const found = (await named?.distinct().texts(Number.MAX_SAFE_INTEGER)) ?? [];
    return found.map(([id, key]) => ({ id: id as string, key: key as string }));
  });
}
