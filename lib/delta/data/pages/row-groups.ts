/** The sizes of row group that readers do well with, and how stored rows are packed into them. */

import { allFinished } from "../../../concurrently.ts";
import { unsupported } from "../../../parquet/errors.ts";
import { type ParquetFile, type RowGroup, sizeOf } from "../../../parquet/file.ts";
import type { Destination, PlannedGroup } from "./write.ts";

export const GROUP_ROWS = 122_880;
/** One column of 4,000-row groups takes twice as long to read, and the footer is 30 times larger. */
export const MIN_GROUP_ROWS = 30_000;
/** A row group is held in memory whole. */
const MAX_GROUP_BYTES = 2 ** 28;
const PACKED_BYTES = 2 ** 26;
/** Each costs memory and time whatever its size, until its row group is built. */
const PACKED_CHUNKS = 20_000;

export interface StoredGroup {
  readonly destination: Destination;
  readonly file: ParquetFile;
  readonly group: RowGroup;
  readonly leaves: readonly number[];
}

export function isTooLarge(group: RowGroup, leaves: readonly number[]): boolean {
  return sizeOf(group, leaves) > MAX_GROUP_BYTES;
}

/** Whether a file's row groups are worth keeping as they are. */
export function isWellGrouped({ rows, groups }: ParquetFile, leaves: readonly number[]): boolean {
  return rows >= groups.length * MIN_GROUP_ROWS && !groups.some((group) => isTooLarge(group, leaves));
}

/** Joins small row groups, and leaves large ones apart. All have one destination. */
export async function* packGroups(groups: AsyncIterable<StoredGroup>): AsyncGenerator<PlannedGroup> {
  let held: StoredGroup[] = [];
  let [rows, bytes] = [0, 0];
  for await (const stored of groups) {
    const { group, leaves } = stored;
    if (isTooLarge(group, leaves)) unsupported("a row group this large");
    const [count, size] = [group.rows, sizeOf(group, leaves)];
    const isFull =
      rows + count > GROUP_ROWS || bytes + size > PACKED_BYTES || held.length * leaves.length > PACKED_CHUNKS;
    if (held.length > 0 && (isFull || Math.min(rows, count) >= MIN_GROUP_ROWS)) {
      yield packed(held, bytes);
      [held, rows, bytes] = [[], 0, 0];
    }
    held.push(stored);
    [rows, bytes] = [rows + count, bytes + size];
  }
  if (held.length > 0) yield packed(held, bytes);
}

function packed(groups: readonly StoredGroup[], bytes: number): PlannedGroup {
  const [{ destination, leaves }] = groups as [StoredGroup];
  return {
    destination,
    bytes,
    async contents() {
      const read = await allFinished(groups.map((each) => each.file.read(each.group, each.leaves)));
      return leaves.map((_, at) => ({ rows: { chunks: read.flatMap((chunks) => chunks[at] ?? []) } }));
    },
  };
}
