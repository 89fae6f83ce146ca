/** Changing a table whose rows have no key, so that a row is known only by its values. */

import { NewRows } from "../../delta/data/new-rows.ts";
import { gather, readFiles } from "../../delta/data/read-files.ts";
import { applyEdits } from "../../delta/data/rewrite.ts";
import { type Selection, selectFiles } from "../../delta/data/select-files.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import { positionColumns } from "../../delta/engine/parquet/scan-files.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { literal } from "../../delta/expression/ast.ts";
import { isDatetime } from "../../delta/expression/datetime-text.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { rewriteMetrics } from "../../delta/operations/delete.ts";
import { mergeMetrics } from "../../delta/operations/merge/merge.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { isInteger } from "../../delta/protocol/types.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { countValues, digestColumn, withDigest } from "../engine/row-counts.ts";
import { keyBounds } from "./lookup.ts";

const MAX_BOUNDED_COLUMNS = 8;
/** Up to this many values are looked for one by one, in the statistics of files and row groups. */
export const MAX_VALUES_SOUGHT = 2000;

/** The digest and the position of each stored row that equals one of `rows`, which have their digests of `columns`. */
export async function findCopies(
  work: Workspace,
  snapshot: Snapshot,
  definition: TableDefinition,
  rows: Relation,
  columns: readonly string[],
): Promise<{ stored: Relation; read?: Selection }> {
  const digest = digestColumn(work.engine);
  const count = await rows.count();
  const ordered = rows
    .pick(columns)
    .schema.fields.flatMap(({ name, type }) => (type === "string" || isInteger(type) || isDatetime(type) ? name : []))
    .slice(0, MAX_BOUNDED_COLUMNS);
  const counts = count > 0 ? await countValues(rows, ordered) : [];
  const filled = ordered.filter((_, at) => counts[at] === count);
  const wanted = count > 0 ? await keyBounds(definition, rows, filled, MAX_VALUES_SOUGHT) : literal(false);
  const read = count > 0 ? await selectFiles(snapshot, wanted, definition) : undefined;
  const stored = await gather(readFiles(work, definition, read?.files ?? [], { columns, wanted }), async (part) =>
    // A digest costs far more than a join.
    withDigest(filled.length > 0 ? await part.joinUsing(rows, filled, "semi").store() : part, columns)
      .pick([digest, ...positionColumns(work.engine)])
      .joinUsing(rows, [digest], "semi"),
  );
  return { stored, read };
}

/** Deletes some of the rows that `findCopies` has found, and inserts others. */
export async function exchangeRows(
  work: Workspace,
  definition: TableDefinition,
  read: Selection | undefined,
  gone: Relation,
  come: Relation,
): Promise<Change> {
  const files = read?.files ?? [];
  const fresh = new NewRows(definition);
  const deleted = await gone.pick(positionColumns(work.engine)).store();
  const done = await applyEdits(work, definition, files, { deleted, inserted: await fresh.complete(come) });
  const isDelete = done.deletedRows > 0 && done.insertedRows === 0;
  return {
    operation: isDelete ? "DELETE" : "MERGE",
    metrics: isDelete
      ? { ...rewriteMetrics(done), numDeletedRows: done.deletedRows }
      : mergeMetrics(done, done.insertedRows, files.length),
    actions: done.actions,
    definition: fresh.definition,
    read,
  };
}
