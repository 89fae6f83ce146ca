/** Tells the rewrites in which little can be copied. DuckDB encodes long text about a third faster than `lib/parquet`. */

import { type Leaf, leavesOf } from "../../../parquet/schema.ts";
import { schedule } from "../../../parquet/threads.ts";
import type { PlannedGroup } from "./write.ts";

const LARGE_CHUNK_BYTES = 2 ** 24;

export interface PatchedGroup extends PlannedGroup {
  readonly isEdited: boolean;
  /** Uncompressed. */
  readonly leafBytes: readonly number[];
}

/** True if most row groups are edited, one column holds most of their bytes, and it changes in the first of them. */
export async function isFasterInEngine(groups: readonly PatchedGroup[]): Promise<boolean> {
  const edited = groups.filter(({ isEdited }) => isEdited);
  const [sample] = edited;
  if (!sample || edited.length * 2 <= groups.length) return false;
  const largest = sample.leafBytes.findIndex((bytes) => bytes > Math.max(sample.bytes / 2, LARGE_CHUNK_BYTES));
  const content = largest < 0 ? undefined : (await sample.contents())[largest];
  if (!content) return false;
  const leaf = leavesOf(sample.destination.columns)[largest] as Leaf;
  return !(await schedule("buildChunk", { ...content, leaf, codec: "snappy" })).isCopy;
}
