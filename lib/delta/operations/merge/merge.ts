import { NewRows } from "../../data/new-rows.ts";
import { readFiles } from "../../data/read-files.ts";
import { applyEdits, type Rewritten } from "../../data/rewrite.ts";
import type { Workspace } from "../../data/workspace.ts";
import type { Snapshot } from "../../log/snapshot.ts";
import { totalSize } from "../../protocol/actions.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import type { Change } from "../../transaction/change.ts";
import type { BoundClause, MergeRequest } from "./bind.ts";
import { findEdits, type MergeInput, prepareMerge } from "./edits.ts";
import { selectTargets } from "./match.ts";

export type MergeMetrics = Readonly<
  Record<
    | "numSourceRows"
    | "numTargetRowsInserted"
    | "numTargetRowsUpdated"
    | "numTargetRowsDeleted"
    | "numTargetRowsCopied"
    | "numOutputRows"
    | "numTargetFilesScanned"
    | "numTargetFilesAdded"
    | "numTargetFilesRemoved"
    | "numTargetBytesAdded"
    | "numTargetBytesRemoved"
    | "numTargetChangeFilesAdded"
    | "numTargetDeletionVectorsAdded",
    number
  >
>;

/** `table` is the snapshot's definition, or one that has grown from it. Without a snapshot every row is unmatched. */
export async function planMerge(
  work: Workspace,
  snapshot: Snapshot | undefined,
  table: TableDefinition,
  input: MergeInput,
  request: MergeRequest,
): Promise<Change<MergeMetrics>> {
  const { merge, source } = await prepareMerge(table, input, request);
  const { definition } = merge;
  const read = snapshot && (await selectTargets(snapshot, merge, source));
  const files = read?.files ?? [];
  const fresh = new NewRows(definition);
  const edits = await findEdits(merge, source, (options) => readFiles(work, definition, files, options), fresh);
  const done = await applyEdits(work, definition, files, edits);

  const described = (when: BoundClause["when"]): object[] =>
    request.clauses
      .filter((each) => each.when === when)
      .map(({ action, condition }) => ({ predicate: condition?.text, actionType: action }));
  return {
    operation: "MERGE",
    parameters: {
      predicate: [request.on.text],
      matchedPredicates: described("matched"),
      notMatchedPredicates: described("notMatched"),
      notMatchedBySourcePredicates: described("notMatchedBySource"),
    },
    metrics: mergeMetrics(done, await source.rows.count(), files.length),
    actions: done.actions,
    definition: fresh.definition,
    read,
  };
}

export function mergeMetrics(done: Rewritten, sourceRows: number, filesScanned: number): MergeMetrics {
  return {
    numSourceRows: sourceRows,
    numTargetRowsInserted: done.insertedRows,
    numTargetRowsUpdated: done.updatedRows,
    numTargetRowsDeleted: done.deletedRows,
    numTargetRowsCopied: done.copiedRows,
    numOutputRows: done.insertedRows + done.updatedRows + done.copiedRows,
    numTargetFilesScanned: filesScanned,
    numTargetFilesAdded: done.added.length,
    numTargetFilesRemoved: done.removed.length,
    numTargetBytesAdded: totalSize(done.added),
    numTargetBytesRemoved: totalSize(done.removed),
    numTargetChangeFilesAdded: done.changeFiles,
    numTargetDeletionVectorsAdded: done.vectorsAdded,
  };
}
