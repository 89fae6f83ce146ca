/** What the layers above the library may use of transactions. */

export { type Metrics, sumMetrics } from "./change.ts";
export { isConflict } from "./conflicts.ts";
export { type AppTransaction, type CommitResult, transact } from "./transact.ts";
