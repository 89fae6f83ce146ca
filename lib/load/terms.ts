/** The loader's names and reports, for settings and records. Importing it loads neither the engine nor a reader. */

export { READER_NAMES } from "../delta/protocol/readers.ts";
export { ComputeJobNeeded, HAS_KEYS, lastRefreshOf, METHODS } from "./computed/progress.ts";
export { FORMAT_NAMES } from "./formats/index.ts";
export { isSameIdentity, MODE_NAMES, semanticsOf } from "./modes/index.ts";
export type { LakeView } from "./modes/mode.ts";
export { PRESET_NAMES, PRESETS } from "./presets/index.ts";
export { type Detected, type FileOutcome, NO_ROWS, type RowCounts, withNotes } from "./report/outcome.ts";
export { causeOf, isLastingFailure, type RejectionCause, type TableVersions } from "./report/rejection.ts";
export { SETTING_CHECKS } from "./settings/check-sql.ts";
export {
  CHECK_KINDS,
  type Check,
  checksEachFileAlone,
  checksOf,
  dependsOnEarlierFiles,
  hasChecks,
  QUERY_NAMES,
  QUOTING,
  referencesOf,
  tablesReadIn,
} from "./settings/checks.ts";
export { lockoutOfNewTable } from "./settings/properties.ts";
export {
  type BatchOptions,
  deleteRetentionOf,
  hasQuarantine,
  isComputed,
  type LoadSettings,
  type Reading,
  type Rereading,
  type Semantics,
} from "./settings/settings.ts";
export type { Redaction } from "./steps/open-file.ts";
export { type CommitKind, commitKindOf, ofKind } from "./table/commit-kind.ts";
export { FOLDS_FOLDER, type Owner, SIDE_TABLE_NAMES, SIDE_TABLES_FOLDER, type SideTables } from "./table/locations.ts";
export {
  digestOfSettings,
  hasMixedIdentities,
  isUnder,
  loadReading,
  readingInForce,
  storeReading,
  withoutReading,
} from "./table/readings.ts";
