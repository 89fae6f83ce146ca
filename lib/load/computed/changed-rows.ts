/** What a source's new commits have done to the columns that a computed table uses. */

import { gather } from "../../delta/data/read-files.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import { column, inList, literal, not } from "../../delta/expression/ast.ts";
import { type ChangedFiles, changedFiles, changesIn } from "../../delta/operations/changes.ts";
import { totalSize } from "../../delta/protocol/actions.ts";
import { physicalName } from "../../delta/protocol/column-mapping.ts";
import { CHANGE_COLUMNS } from "../../delta/protocol/redefine.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { type DataType, findField, sameType } from "../../delta/protocol/types.ts";
import { netChanges, type RowChanges } from "../engine/net-changes.ts";
import { mergeColumns } from "../schema/untyped.ts";
import type { Source } from "./progress.ts";

/** Below this, finding the changes is cheap whatever the table's size. */
const CHEAP_BYTES = 2 ** 20;
/** Of the source, in files that have left it. Past this, those and their successors cost more than the source itself. */
const MAX_REMOVED_SHARE = 0.25;

/** The commits to follow have been cleaned away, their files are gone, or they replaced the source's schema. */
export const UNTOLD_CODES = ["VERSION_UNREADABLE", "VERSION_NOT_FOUND", "CHANGE_FEED_UNAVAILABLE"] as const;
export const UNTOLD = "a source no longer tells what has changed, as after a vacuum, an erase or a rebuild";

export function filesChangedIn({ log, snapshot, reflected }: Source): Promise<ChangedFiles> {
  return changedFiles(log, { from: (reflected as number) + 1, to: snapshot.version }, false);
}

/** `liveBytes` is the size of the source. */
export function costsMoreThanAllRows({ changeFiles, dataFiles }: ChangedFiles, liveBytes: number): boolean {
  const removed = dataFiles.filter(({ constants, within }) => constants?.[0] === "delete" && !within);
  return totalSize([...changeFiles, ...removed]) > Math.max(CHEAP_BYTES, liveBytes * MAX_REMOVED_SHARE);
}

/** Rows that were only copied to another file, or that changed only in other columns, cancel out. */
export async function changedRows(
  engine: Engine,
  { log }: Source,
  files: ChangedFiles,
  columns: readonly string[],
): Promise<RowChanges> {
  const feed = await changesIn(log, async () => files, { columns: [...columns, CHANGE_COLUMNS.type] }).open(engine);
  const rows = await gather(feed.parts());
  const adds = inList(column(CHANGE_COLUMNS.type), [literal("insert"), literal("update_postimage")]);
  const changes = { added: rows.where(adds).pick(columns), removed: await rows.where(not(adds)).pick(columns).store() };
  return (await changes.removed.count()) > 0 ? netChanges(changes) : changes;
}

/** Whether a name now stands for other stored values, at any depth, as when a column is dropped and added again. */
function hasReusedName(before: TableDefinition, after: TableDefinition): boolean {
  const differs = (was: DataType, now: DataType): boolean => {
    if (typeof was === "string" || typeof now === "string") return false;
    if (was.type === "array" && now.type === "array") return differs(was.elementType, now.elementType);
    if (was.type === "map" && now.type === "map")
      return differs(was.keyType, now.keyType) || differs(was.valueType, now.valueType);
    if (was.type !== "struct" || now.type !== "struct") return false;
    return was.fields.some((field) => {
      const namesake = findField(now, field.name);
      if (!namesake) return false;
      const isOther = physicalName(field, before.mapping) !== physicalName(namesake, after.mapping);
      return isOther || differs(field.type, namesake.type);
    });
  };
  return differs(before.schema, after.schema);
}

/** Whether a column that the table has followed is gone from the source, or has another type. With `orNew`, also one more. */
export async function hasChangedColumns({ log, snapshot, reflected }: Source, orNew = false): Promise<boolean> {
  const before = (await log.snapshot(reflected)).definition;
  if (hasReusedName(before, snapshot.definition)) return true;
  const [{ fields }, { schema }] = [before.schema, snapshot.definition];
  if (orNew)
    return (
      fields.length !== schema.fields.length ||
      fields.some(({ name, type }, at) => schema.fields[at]?.name !== name || !sameType(schema.fields[at].type, type))
    );
  return fields.some(({ name, type }) => {
    const now = findField(schema, name)?.type;
    return (
      now === undefined ||
      (typeof type === "string" ? type !== now : typeof now === "string" || !sameType(mergeColumns(now, type), now))
    );
  });
}
