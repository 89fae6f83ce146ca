/** Which files a compaction that runs again and again should rewrite now, so that it seldom rewrites the same row. */

import { type AddFile, totalSize } from "../protocol/actions.ts";
import { physicalRows } from "../protocol/statistics.ts";

/** A file below this share of the target size is worth rewriting. */
export const SMALL_SHARE = 0.75;
/** Below this share, a file costs its readers more than it costs to write again. */
const TINY_SHARE = 1 / 1024;
/** Files are joined once they make this many times the largest of them. */
const GROWTH = 4;
/** The same, if the result is no longer small, and so is joined no more. */
const LAST_GROWTH = 1.2;
/** The share of deleted rows at which Spark's OPTIMIZE rewrites a file. */
const DELETED_SHARE = 0.05;

/** The smallest of some small files, as many as are worth joining. They stay in their order. */
export function fullTier(files: readonly AddFile[], targetBytes: number): AddFile[] {
  const ascending = files.toSorted((left, right) => left.size - right.size);
  let total = totalSize(files);
  for (; ascending.length > 1; total -= (ascending.pop() as AddFile).size) {
    const largest = (ascending.at(-1) as AddFile).size;
    const growth = total < targetBytes * SMALL_SHARE ? GROWTH : LAST_GROWTH;
    if (largest >= targetBytes * TINY_SHARE && total < largest * growth) continue;
    const chosen = new Set(ascending);
    return files.filter((file) => chosen.has(file));
  }
  return [];
}

/** Whether a file's deleted rows are worth a rewrite. */
export function isWorthPurging(file: AddFile, targetBytes: number): boolean {
  if (!file.deletionVector) return false;
  const isTiny = file.size < targetBytes * TINY_SHARE;
  return isTiny || file.deletionVector.cardinality >= (physicalRows(file) ?? 0) * DELETED_SHARE;
}
