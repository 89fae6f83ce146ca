/** Taking loads back: what the service asks of the loader to unload, replace, replay, rebuild and erase. */

export { applyDifference, type Difference } from "./difference.ts";
export { type ErasedTable, type EraseRequest, eraseFromLake, type LakeErasure, liftErasure } from "./erase.ts";
export {
  emptyFoldOf,
  type FoldRequest,
  foldSettingsOf,
  prepareToCorrect,
  quarantinedFiles,
  rereadingOf,
  scopeColumns,
  startFold,
  unloadByLineage,
  volatileIdentityOf,
  volatileIn,
} from "./folds.ts";
export type { LandedCopy, ScannedFile } from "./landed-rows.ts";
export { checkCanSwap, swapIn } from "./swap.ts";
