export { PreciseDate } from "./delta/arrow/precise-date.ts";
export type { ArrowData } from "./delta/data/arrow-rows.ts";
export type { ExportFormat, ExportOptions, ExportResult } from "./delta/data/export-file.ts";
export type { Row, RowSource, Rows } from "./delta/data/rows.ts";
export type { EngineOptions, EngineRequest } from "./delta/engine/engine.ts";
export type { WriterOptions } from "./delta/engine/parquet/write.ts";
export type { Progress, ProgressOption } from "./delta/engine/progress.ts";
export type { Params, ParamsOption } from "./delta/expression/params.ts";
export { executeSql, queryTables, type SqlOptions, type WriteDeltaOptions, writeDelta } from "./delta/functions.ts";
export type { HistoryEntry, HistoryOptions } from "./delta/log/history.ts";
export type { Tag } from "./delta/log/tags.ts";
export type { AsOf } from "./delta/log/time-travel.ts";
export type { Instant } from "./delta/log/timeline.ts";
export type { CheckpointMetrics } from "./delta/log/write-checkpoint.ts";
export type { ConnectionOptions } from "./delta/open-log.ts";
export type { ChangesOptions } from "./delta/operations/changes.ts";
export type { CompactMetrics } from "./delta/operations/compact.ts";
export type { CompactLogMetrics, CompactLogOptions } from "./delta/operations/compact-log.ts";
export type { DeleteMetrics } from "./delta/operations/delete.ts";
export type { TableDetail } from "./delta/operations/detail.ts";
export type { EraseOptions, TableErasure } from "./delta/operations/erase/erase.ts";
export type { FollowedCommit, FollowOptions } from "./delta/operations/follow.ts";
export type { GenerateMetrics } from "./delta/operations/generate.ts";
export type { ColumnStatistics, FilesOptions, TableFile } from "./delta/operations/list-files.ts";
export type {
  AllClauseOptions,
  ClauseOptions,
  MergeBuilder,
  SetClauseOptions,
} from "./delta/operations/merge/builder.ts";
export type { MergeMetrics } from "./delta/operations/merge/merge.ts";
export type { OperationOptions } from "./delta/operations/operate.ts";
export type { RepairMetrics, RepairOptions } from "./delta/operations/repair.ts";
export type { RestoreMetrics } from "./delta/operations/restore.ts";
export type { ScanOptions } from "./delta/operations/scan.ts";
export type { UpdateMetrics } from "./delta/operations/update.ts";
export type { VacuumOptions } from "./delta/operations/vacuum.ts";
export type { WriteMetrics, WriteMode, WriteOptions } from "./delta/operations/write.ts";
export type { ArrayType, DataType, MapType, PrimitiveType, StructField, StructType } from "./delta/protocol/types.ts";
export type { StatementResult } from "./delta/statements/execute.ts";
export {
  type CloneOptions,
  type CompactOptions,
  type ConvertOptions,
  type CreateOptions,
  type DeleteOptions,
  DeltaTable,
  type MergeOptions,
  type OpenOptions,
  type RepairResult,
  type UpdateOptions,
  type VacuumResult,
} from "./delta/table.ts";
export type { AppTransaction, CommitOptions, CommitResult } from "./delta/transaction/transact.ts";
export { AlluviumError, type ErrorCode } from "./errors.ts";
export type { LoadedFile, LoadFilesResult } from "./load/load-paths.ts";
export { type LoadFilesOptions, loadFiles } from "./load-files.ts";
