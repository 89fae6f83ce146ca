import { z } from "zod";

const name = z.string().min(1);

/** What the construct tells the functions. */
export const environmentSchema = z.object({
  ALLUVIUM_SETTINGS_FILE: name,
  ALLUVIUM_LANDING_BUCKET: name,
  ALLUVIUM_ERASES_LANDED: z.literal("true").optional(),
  ALLUVIUM_LAKE: name,
  ALLUVIUM_WORK_BUCKET: name,
  ALLUVIUM_INBOX_TABLE: name,
  ALLUVIUM_LOCK_TABLE: name,
  ALLUVIUM_LOCK_SCHEME: z.enum(["s3", "s3a"]),
  ALLUVIUM_WAKE_QUEUE: name,
  ALLUVIUM_SMALL_WAKE_QUEUE: name,
  ALLUVIUM_INGEST_SIZE: z.enum(["small", "large"]).optional(),
  ALLUVIUM_MAINTENANCE_QUEUE: name,
  ALLUVIUM_JOB_QUEUE: name,
  ALLUVIUM_READ_QUEUE: name,
  ALLUVIUM_STATE_MACHINE: name,
  ALLUVIUM_TASK_BYTES: z.coerce.number().positive(),
  ALLUVIUM_EVENT_BUS: name,
  ALLUVIUM_GLUE_DATABASE: name.optional(),
  /** The engine reads this one itself. */
  ALLUVIUM_COPY_PAGES: name.optional(),
  /** The tables that have metrics of their own, with commas between, or `*`. */
  ALLUVIUM_TABLE_METRICS: name.optional(),
  POWERTOOLS_SERVICE_NAME: name,
  ALLUVIUM_SCRATCH_FOLDER: name,
  ALLUVIUM_DISK_MEGABYTES: z.coerce.number().positive(),
  AWS_LAMBDA_FUNCTION_MEMORY_SIZE: z.coerce.number().positive(),
});

export type Environment = z.infer<typeof environmentSchema>;

export const METRICS_NAMESPACE = "Alluvium";

export type MetricName =
  | "FilesLoaded"
  | "FilesRejected"
  | "FilesUnrouted"
  | "RowsApplied"
  | "RowsRejected"
  | "BatchesFenced"
  | "Conflicts"
  | "JobsFailed"
  | "Failures"
  | "Sweeps"
  | "ChecksFailed"
  | "TablesStopped"
  | "TablesStale"
  | "DeliveriesOverdue"
  | "Lag"
  | "BacklogAge";
