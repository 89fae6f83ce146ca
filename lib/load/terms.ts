/** The loader's names and reports, for settings and records. Importing it loads neither the engine nor a reader. */

export { FORMAT_NAMES } from "./formats/index.ts";
export { hasKeys, MODE_NAMES, replacesTable } from "./modes/index.ts";
export { hasChangeEvents, modeNameOf, PRESET_NAMES, PRESETS } from "./presets/index.ts";
export { type FileOutcome, NO_ROWS, type RowCounts } from "./report/outcome.ts";
export { SETTING_CHECKS } from "./settings/check-sql.ts";
export { REBUILDS_FOLDER, SIDE_TABLE_NAMES, SIDE_TABLES_FOLDER, type SideTables } from "./side-tables/locations.ts";
export { outgrewDisk } from "./unpack/scratch-copy.ts";
