/** The sizes of row group that readers do well with. */

import { type ParquetFile, type RowGroup, sizeOf } from "../../../parquet/file.ts";

export const GROUP_ROWS = 122_880;
/** One column of 4,000-row groups takes twice as long to read, and the footer is 30 times larger. */
export const MIN_GROUP_ROWS = 30_000;
/** A row group is held in memory whole. */
const MAX_GROUP_BYTES = 2 ** 28;

export function isTooLarge(group: RowGroup, leaves: readonly number[]): boolean {
  return sizeOf(group, leaves) > MAX_GROUP_BYTES;
}

/** Whether a file's row groups are worth keeping as they are. */
export function isWellGrouped({ rows, groups }: ParquetFile, leaves: readonly number[]): boolean {
  return rows >= groups.length * MIN_GROUP_ROWS && !groups.some((group) => isTooLarge(group, leaves));
}
