/** The loader's names and reports, for settings and records. Importing it loads none of the loader's code. */

export { FORMAT_NAMES } from "./formats/index.ts";
export { hasKeys, MODE_NAMES } from "./modes/index.ts";
export { modeNameOf, PRESET_NAMES } from "./presets/index.ts";
export { type FileOutcome, NO_ROWS, type RowCounts } from "./report/outcome.ts";
export { SIDE_TABLE_NAMES, SIDE_TABLES_FOLDER, type SideTables } from "./side-tables/locations.ts";
