import { gather, readFiles } from "../../delta/data/read-files.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { AddFile } from "../../delta/protocol/actions.ts";
import { membersOf, totalSize } from "../../delta/protocol/actions.ts";
import { totalRows } from "../../delta/protocol/statistics.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { digestColumn, exceptAll, withDigest } from "../engine/row-counts.ts";
import type { Target } from "../modes/mode.ts";
import { repeatableColumns, volatileColumns } from "../table/definition.ts";

/** Whether a change leaves the rows as they are is worked out only up to this size. */
const MAX_COMPARED_BYTES = 2 ** 30;

/** Whether a change leaves the table with the rows that it has, which makes a repeated file a duplicate. */
export async function keepsRows(
  { work, settings }: Target,
  { definition }: Snapshot,
  change: Change,
): Promise<boolean> {
  const removed = membersOf(change.actions, "remove") as AddFile[];
  const added = membersOf(change.actions, "add");
  const columns = repeatableColumns(definition, volatileColumns(settings));
  const { length } = (change.definition ?? definition).schema.fields;
  if (length !== definition.schema.fields.length || totalSize([...removed, ...added]) > MAX_COMPARED_BYTES)
    return false;
  if (totalRows(removed) !== undefined && totalRows(removed) !== totalRows(added)) return false;
  const digestsOf = (files: readonly AddFile[]): Promise<Relation> =>
    gather(readFiles(work, definition, files), (part) => withDigest(part, columns).pick([digestColumn(work.engine)]));
  const [before, after] = [await digestsOf(removed), await digestsOf(added)];
  return (await before.count()) === (await after.count()) && (await exceptAll(before, after).count()) === 0;
}
