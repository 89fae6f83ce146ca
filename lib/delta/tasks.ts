/** The parts of operations that a job splits into tasks. */

export { type ExportResult, exportFormatOf } from "./data/export-file.ts";
export { splitBySize } from "./data/read-files.ts";
export { PlannedRows } from "./data/rows.ts";
export { localPathsOf, type Workspace, workspace } from "./data/workspace.ts";
export { Engine } from "./engine/engine.ts";
export { parseColumnPath } from "./expression/parse.ts";
export { type ChangedFiles, changedFiles, changes, changesIn } from "./operations/changes.ts";
export { type Bin, type CompactRequest, compaction, planBins, rewriteBins } from "./operations/compact.ts";
export { conditionOf } from "./operations/condition.ts";
export { operate } from "./operations/operate.ts";
export { checkScan, filesToScan, scan } from "./operations/scan.ts";
export * from "./operations/split-change.ts";
