import type { EngineRequest } from "./engine/engine.ts";
import type { ParamsOption } from "./expression/params.ts";
import type { AsOf } from "./log/time-travel.ts";
import type { ConnectionOptions } from "./open-log.ts";
import type { ColumnDeclarations } from "./operations/alter/columns.ts";
import type { CloneRequest } from "./operations/clone.ts";
import type { SetClause } from "./operations/condition.ts";
import type { ConvertRequest } from "./operations/convert.ts";
import type { OperationOptions } from "./operations/operate.ts";
import type { RepairMetrics } from "./operations/repair.ts";
import type { VacuumMetrics } from "./operations/vacuum.ts";
import type { SchemaOptions } from "./operations/write-definition.ts";
import type { CommitResult } from "./transaction/transact.ts";

export interface OpenOptions extends AsOf, ConnectionOptions, EngineRequest {}

export interface CreateOptions extends Omit<SchemaOptions, "schemaMode">, ConnectionOptions, OperationOptions {
  readonly columns: ColumnDeclarations;
  /** @default "error" */
  readonly ifExists?: "error" | "ignore" | "replace";
}

export interface ConvertOptions extends ConvertRequest, ConnectionOptions, OperationOptions {}

export interface CloneOptions extends CloneRequest, ConnectionOptions {}

export interface DeleteOptions extends OperationOptions, ParamsOption {
  /** A Spark SQL condition. A row for which it is null stays. @default every row */
  readonly where?: string;
}

export interface UpdateOptions extends DeleteOptions {
  readonly set: SetClause;
}

export interface MergeOptions extends OperationOptions, ParamsOption {
  /** A Spark SQL condition, as in `target.id = source.id`. */
  readonly on: string;
  /** @default "target" */
  readonly targetAlias?: string;
  /** @default "source" */
  readonly sourceAlias?: string;
  /** `merge` adds the columns that the clauses set and the table lacks. @default "strict" */
  readonly schemaMode?: "strict" | "merge";
}

export interface CompactOptions extends OperationOptions, ParamsOption {
  readonly zOrderBy?: readonly string[];
  /** A condition on partition columns. */
  readonly where?: string;
  /** Bytes, or text such as `256MB`. @default the table's `delta.targetFileSize`, or 256 MB */
  readonly targetSize?: number | string;
  /** Sorts again the files that are already sorted. @default false */
  readonly full?: boolean;
}

export interface VacuumResult extends CommitResult<VacuumMetrics> {
  /** What was deleted, or would be, relative to the table. */
  readonly files: readonly string[];
}

export interface RepairResult extends CommitResult<RepairMetrics> {
  /** The files that are missing, relative to the table. */
  readonly files: readonly string[];
}
