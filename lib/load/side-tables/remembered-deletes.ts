/** The key and sequence of each delete, so that an older event which lands later cannot revive its key. */

import { type Workspace, workspace } from "../../delta/data/workspace.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { typedLiteral } from "../../delta/expression/ast.ts";
import { sqlOf } from "../../delta/operations/update.ts";
import { parseDuration } from "../../units.ts";
import type { Settings } from "../settings/settings.ts";
import { type EventColumns, eventColumns, quoted, rowsForKeys } from "../table/lookup.ts";
import type { SideTables } from "./locations.ts";
import { INSERT, mergeIntoSideTable } from "./side-table.ts";

const DELETED_AT = "_deleted_at";
const DEFAULT_DELETE_RETENTION = "30d";

/** Those of the keys in `events`. */
export async function rememberedDeletes(
  work: Workspace,
  sideTables: SideTables,
  events: Relation,
  { keys, identity }: EventColumns,
): Promise<Relation> {
  const log = sideTables("deletes");
  const snapshot = await log.latestForWriting();
  return rowsForKeys(workspace(work.engine, log.store), snapshot, events, keys, identity.slice(keys.length));
}

/** A history needs every delete for ever. Otherwise only a key's last is kept, for `deleteRetention`. */
export async function rememberDeletes(
  work: Workspace,
  sideTables: SideTables,
  deletes: Relation,
  settings: Settings,
): Promise<void> {
  if ((await deletes.count()) === 0) return;
  const columns = eventColumns(deletes, settings);
  const timeAt = (time: number): string => new Date(time).toISOString();
  const rows = deletes.with([{ name: DELETED_AT, expression: typedLiteral("timestamp", timeAt(Date.now())) }]);
  if (settings.history) return mergeIntoSideTable(work, sideTables("deletes"), rows, columns.identity, [INSERT]);
  const sequence = quoted(columns.sequence as string);
  const expiry = timeAt(Math.max(0, Date.now() - parseDuration(settings.deleteRetention ?? DEFAULT_DELETE_RETENTION)));
  await mergeIntoSideTable(work, sideTables("deletes"), rows, columns.keys, [
    {
      when: "matched",
      action: "update",
      assignments: "all",
      condition: sqlOf(`source.${sequence} > target.${sequence}`),
    },
    INSERT,
    { when: "notMatchedBySource", action: "delete", condition: sqlOf(`${DELETED_AT} < TIMESTAMP '${expiry}'`) },
  ]);
}
