/**
 * What the settings put on a table they also take off. The table's stored settings say what that was, so a constraint or
 * a property that somebody added or changed by hand stays.
 */

import { isIdentity } from "../../delta/data/new-rows.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { checkedDefinition } from "../../delta/operations/alter/check-definition.ts";
import { withIcebergPrerequisites } from "../../delta/protocol/iceberg-compat.ts";
import { READERS, readersOf } from "../../delta/protocol/lockouts.ts";
import { CONSTRAINT_PREFIX } from "../../delta/protocol/properties.ts";
import { withMetadata } from "../../delta/protocol/schema.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { type StructField, struct } from "../../delta/protocol/types.ts";
import { transact } from "../../delta/transaction/transact.ts";
import type { Target } from "../modes/mode.ts";
import { fieldFor, nameKey } from "../schema/names.ts";
import { currentName } from "../schema/renamed.ts";
import { DELETION_VECTORS } from "../settings/properties.ts";
import { isComputed, type LoadSettings, type Settings } from "../settings/settings.ts";
import { ofKind } from "../table/commit-kind.ts";
import { configurationUnder } from "../table/definition.ts";
import { isUnder, loadReading, readingInForce } from "../table/readings.ts";
import { resolveSettings } from "./resolve-settings.ts";

/** The data files are written by it, so it cannot be turned off. */
export const COLUMN_MAPPING = "delta.columnMapping.mode";
/** Present while the table has partitions that its settings gave it, and no longer ask for. A rebuild takes them off. */
export const FORMER_PARTITIONS = "alluvium.formerPartitions";

/** A digest of what a computed table is computed from. When it changes, the table is computed afresh. */
export const RECIPE = "alluvium.derivedFrom";
/** A digest of what identifies a state of a computed history. */
export const HISTORY_OF = "alluvium.historyOf";
/** Takes the place of both digests once the table takes files. */
export const FROM_FILES = "files";

/** The table's stored settings, unless they are today's. */
export async function formerSettingsOf(
  log: DeltaLog,
  table: TableDefinition | undefined,
  today: LoadSettings,
): Promise<Settings | undefined> {
  const name = readingInForce(table);
  const stored = isUnder(name, today) ? undefined : await loadReading(log, name);
  return stored && resolveSettings(stored.settings);
}

/** The definition itself, if the former settings put nothing on it that today's lack. */
export function withoutFormer(table: TableDefinition, former: Settings | undefined, today: Settings): TableDefinition {
  if (!former) return table;
  const put = withIcebergPrerequisites(configurationUnder(undefined, former));
  const wanted = withIcebergPrerequisites(configurationUnder(undefined, today));
  // A constraint that names a column by its earlier name would stop the renaming. Vectors come by default only where unset.
  const isOutdated = (key: string): boolean =>
    key === DELETION_VECTORS || (today.renamed && key.startsWith(CONSTRAINT_PREFIX))
      ? wanted[key] !== put[key]
      : !Object.hasOwn(wanted, key);
  const kept = Object.entries(table.configuration).filter(([key, value]) =>
    key === READERS ? !(key in put) : key === COLUMN_MAPPING || put[key] !== value || !isOutdated(key),
  );
  // A reader that goes must not stand in the way of the new types, which come before the new properties.
  const readers = readersOf(table.configuration).filter((name) => readersOf(wanted).includes(name));
  if (READERS in put && readers.length > 0) kept.push([READERS, readers.join()]);
  const isAsPut = (key: "partitionBy" | "clusterBy", names: readonly string[]): boolean =>
    !today[key] && names.length > 0 && former[key]?.map(nameKey).join() === names.map(nameKey).join();
  if (isAsPut("partitionBy", table.metadata.partitionColumns)) kept.push([FORMER_PARTITIONS, "true"]);
  if (isComputed(former) && !isComputed(today))
    for (const key of [RECIPE, HISTORY_OF]) if (key in table.configuration) kept.push([key, FROM_FILES]);
  const clustering = table.clusteringColumns.map((path) => path.join("."));
  return checkedDefinition(table, {
    schema: struct(table.schema.fields.map((each) => withoutFormerClauses(each, former, today))),
    clusterBy: isAsPut("clusterBy", clustering) ? [] : undefined,
    configuration: Object.fromEntries(kept),
  });
}

/** Takes off `not null`, a default, a comment and a generation expression. The column and its type stay. */
function withoutFormerClauses(column: StructField, former: Settings, today: Settings): StructField {
  const put = fieldFor(former.declared, column.name);
  const wanted = fieldFor(today.declared, currentName(today.renamed, column.name));
  if (!put || isIdentity(column)) return column;
  const gone = Object.keys(put.metadata).filter(
    (key) => wanted?.metadata[key] === undefined && column.metadata[key] === put.metadata[key],
  );
  const nullable = column.nullable || (!put.nullable && wanted?.nullable !== false);
  return withMetadata({ ...column, nullable }, Object.fromEntries(gone.map((key) => [key, undefined])));
}

/** In a commit of its own, if there is anything to take off. Returns the version to go on from. */
export async function takeOffFormer({ work, log, settings, original }: Target, found: Snapshot): Promise<Snapshot> {
  if (!settings.storesSettings || original || isUnder(readingInForce(found.definition), settings.given)) return found;
  const { snapshot } = await transact(log, { signal: work.engine.signal }, async (snapshot) => {
    const table = snapshot?.definition;
    const definition = table && withoutFormer(table, await formerSettingsOf(log, table, settings.given), settings);
    if (definition === table) return undefined;
    return { operation: "UNSET TBLPROPERTIES", metrics: {}, actions: [], definition, commitInfo: ofKind("settings") };
  });
  return snapshot ?? found;
}
