/** A source's truncate is the delete of every key, also of keys that have yet to land. So the table keeps its position. */

import type { Workspace } from "../../delta/data/workspace.ts";
import { withExactly } from "../../delta/engine/convert/exactly.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { literal } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { field } from "../../delta/protocol/types.ts";
import { truncatesIn } from "../engine/log-positions.ts";
import { deleteColumn, sourceColumns } from "../engine/source-columns.ts";
import { ORIGINS, withEach } from "../engine/timeline.ts";
import type { Settings } from "../settings/settings.ts";
import { eventColumns, rowsOfTable } from "./lookup.ts";

/** A JSON list of positions. */
export const TRUNCATES = "alluvium.truncates";
/** Only the last counts outside a history. A few are kept, since their order may depend on a key's other events. */
const KEPT_TRUNCATES = 3;

export function truncatesOf({ configuration }: TableDefinition): string[] {
  return JSON.parse(configuration[TRUNCATES] ?? "[]");
}

export function withTruncates(
  table: TableDefinition,
  added: readonly string[],
  { history }: Settings,
): TableDefinition {
  if (added.length === 0) return table;
  const inTime = (position: string): string => position.split(" ", 2).reverse().join(" ");
  const all = [...new Set([...truncatesOf(table), ...added])].sort((a, b) => (inTime(a) < inTime(b) ? -1 : 1));
  const kept = JSON.stringify(history ? all : all.slice(-KEPT_TRUNCATES));
  return redefine(table, { configuration: { ...table.configuration, [TRUNCATES]: kept } });
}

/** The positions of the truncates among landed rows, and those rows with a delete at each for every stored key. */
export async function expandTruncates(
  work: Workspace,
  snapshot: Snapshot | undefined,
  landed: Relation,
  settings: Settings,
): Promise<{ rows: Relation; truncates: string[] }> {
  const { keys, sequence = "" } = eventColumns(landed, settings);
  if (sequence !== settings.changeLog?.position) return { rows: landed, truncates: [] };
  const found = await truncatesIn(landed, sequence).pick([sequence]).distinct().texts(Number.MAX_SAFE_INTEGER);
  const truncates = found.flat() as string[];
  if (truncates.length === 0 || !snapshot) return { rows: landed, truncates };

  const { fields } = landed.pick(keys).schema;
  const stored = await rowsOfTable(work.engine, work, snapshot, keys, (rows) =>
    withExactly(
      rows,
      fields.map((each) => [each, each.name]),
    ),
  );
  const deletes = withEach(stored.distinct(), field(sequence, "string"), truncates).with([
    { name: deleteColumn(work.engine), expression: literal(true) },
    { name: sourceColumns(work.engine).file, expression: literal(ORIGINS.truncated) },
  ]);
  return { rows: Relation.union([landed, deletes]), truncates };
}
