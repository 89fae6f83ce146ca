/** What the layers above the library may use of the log. */

export { type Commit, PARALLEL_READS } from "./commit.ts";
export { DeltaLog } from "./delta-log.ts";
export { findCommitOf } from "./history.ts";
export * from "./lock-repair.ts";
export { objectAt } from "./readability.ts";
export { commitsBack, isInEffect, type Restore, restoreIn } from "./restores.ts";
export type { Snapshot } from "./snapshot.ts";
export { listTags, TAG_NAME } from "./tags.ts";
export { parseInstant } from "./timeline.ts";
