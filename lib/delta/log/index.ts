/** What the layers above the library may use of the log. */

export { PARALLEL_READS } from "./commit.ts";
export { DeltaLog } from "./delta-log.ts";
export { findCommitOf } from "./history.ts";
export * from "./lock-repair.ts";
export { objectAt } from "./readability.ts";
export type { Snapshot } from "./snapshot.ts";
export { parseInstant } from "./timeline.ts";
