import { gather, readFiles } from "../data/read-files.ts";
import { applyEdits, type Rewritten } from "../data/rewrite.ts";
import { columnsUsed, isOnPartitions, selectFiles, selectPartitions } from "../data/select-files.ts";
import type { Workspace } from "../data/workspace.ts";
import { positionColumns } from "../engine/parquet/scan-files.ts";
import type { Relation } from "../engine/relation.ts";
import type { Expression } from "../expression/ast.ts";
import type { Sql } from "../expression/statement.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { type AddFile, removeOf, totalSize } from "../protocol/actions.ts";
import { totalRows } from "../protocol/statistics.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import type { Change } from "../transaction/change.ts";

export type RewriteMetrics = Readonly<
  Record<
    | "numAddedFiles"
    | "numRemovedFiles"
    | "numAddedBytes"
    | "numRemovedBytes"
    | "numCopiedRows"
    | "numAddedChangeFiles"
    | "numDeletionVectorsAdded",
    number
  >
>;

/** `numDeletedRows` is absent when whole files went whose statistics have no count. */
export type DeleteMetrics = RewriteMetrics & { readonly numDeletedRows?: number };

export function rewriteMetrics(done: Pick<Rewritten, "added" | "removed"> & Partial<Rewritten>): RewriteMetrics {
  return {
    numAddedFiles: done.added.length,
    numRemovedFiles: done.removed.length,
    numAddedBytes: totalSize(done.added),
    numRemovedBytes: totalSize(done.removed),
    numCopiedRows: done.copiedRows ?? 0,
    numAddedChangeFiles: done.changeFiles ?? 0,
    numDeletionVectorsAdded: done.vectorsAdded ?? 0,
  };
}

/** The positions of the rows for which `predicate` is true. It reads only the columns that the predicate uses. */
export function findRows(
  work: Workspace,
  definition: TableDefinition,
  files: readonly AddFile[],
  predicate: Expression,
): Promise<Relation> {
  const parts = readFiles(work, definition, files, { columns: columnsUsed(definition.schema, predicate) });
  return gather(parts, (part) => part.where(predicate).pick(positionColumns(work.engine)));
}

/** `only` narrows a delete that must read rows to some of the snapshot's files. */
export async function planDelete(
  work: Workspace,
  snapshot: Snapshot,
  where: Sql | undefined,
  only?: readonly AddFile[],
): Promise<Change<DeleteMetrics>> {
  const { definition } = snapshot;
  const header = { operation: "DELETE", parameters: { predicate: where ? [where.text] : [] } };
  if (!where || isOnPartitions(definition, where.expression)) {
    const read = await selectPartitions(work.engine, snapshot, where?.expression);
    const numDeletedRows = totalRows(read.files);
    const metrics = {
      ...rewriteMetrics({ added: [], removed: read.files }),
      ...(numDeletedRows === undefined ? {} : { numDeletedRows }),
    };
    return { ...header, read, metrics, actions: read.files.map((file) => ({ remove: removeOf(file, true) })) };
  }
  const read = await selectFiles(snapshot, where.expression, definition, only);
  const deleted = await findRows(work, definition, read.files, where.expression);
  const done = await applyEdits(work, definition, read.files, { deleted });
  return {
    ...header,
    read,
    actions: done.actions,
    metrics: { ...rewriteMetrics(done), numDeletedRows: done.deletedRows },
  };
}
