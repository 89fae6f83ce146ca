/**
 * What a merge remembers beside its table. `deletes` has the key and sequence of each delete, so that an older event
 * which lands later cannot revive its key. `moves` has those of each row that took its values from another key.
 */

import { createHash } from "node:crypto";
import { workspace } from "../../delta/data/workspace.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { typedLiteral } from "../../delta/expression/ast.ts";
import { type StructField, typeName } from "../../delta/protocol/types.ts";
import type { Settings } from "../settings/settings.ts";
import { deleteRetentionOf } from "../settings/settings.ts";
import type { SideTables } from "../table/locations.ts";
import { eventColumns, rowsForKeys } from "../table/lookup.ts";
import type { SideWrite } from "./side-table.ts";

export const DELETED_AT = "_deleted_at";

export type Remembered = "deletes" | "moves";

/** A value of a deleted row is kept under a name that changes with its type, so that no two types meet in a column. */
function storedNames(rows: Relation, settings: Settings): Map<string, string> {
  const { identity } = eventColumns(rows, settings);
  const digest = ({ type }: StructField): string => createHash("sha256").update(typeName(type)).digest("hex");
  return new Map(
    rows.schema.fields.map((each) => [
      each.name,
      identity.includes(each.name) ? each.name : `${each.name}_${digest(each).slice(0, 8)}`,
    ]),
  );
}

/** The remembered rows that equal one of `like` in the columns `by`. They have all of its columns. */
export async function recall(
  sideTables: SideTables,
  table: Remembered,
  settings: Settings,
  like: Relation,
  by: readonly string[],
): Promise<Relation> {
  const log = sideTables(table);
  const names = storedNames(like, settings);
  const asStored = like.rename((name) => names.get(name) as string);
  const { identity } = eventColumns(like, settings);
  const wanted = { by, filled: identity, others: asStored.names };
  const found = await rowsForKeys(workspace(like.engine, log.store), await log.latestForWriting(), asStored, wanted);
  return found.pick(asStored.names).rename((_, at) => like.names[at] as string);
}

export function remember(table: Remembered, settings: Settings, entries: Relation, replaces: boolean): SideWrite {
  const names = storedNames(entries, settings);
  const timeAt = (time: number): string => new Date(time).toISOString();
  const rows = entries
    .rename((name) => names.get(name) as string)
    .with([{ name: DELETED_AT, expression: typedLiteral("timestamp", timeAt(Date.now())) }]);
  const expiry = Date.now() - deleteRetentionOf(settings);
  const expired = expiry > 0 ? `${DELETED_AT} < TIMESTAMP '${timeAt(expiry)}'` : undefined;
  return { table, rows, on: eventColumns(entries, settings).identity, updates: true, expired, replaces };
}
