import { z } from "zod";
import { TAG_NAME } from "../../delta/log/index.ts";
import { parseDuration } from "../../units.ts";
import { durationSchema, sizeSchema } from "../settings/table-settings.ts";

const version = z.int().min(0);
const timestamp = z.iso
  .datetime({ offset: true, error: "Write it like 2026-01-31T12:00:00Z." })
  .describe("Chooses the version that was current at this time.");
const sql = z.string().min(1).max(100_000);
const tag = z
  .string()
  .regex(TAG_NAME, "Use up to 100 letters, digits, _, . and -.")
  .describe("The name of a tagged version.");
const force = z.boolean().optional();
const columns = z.array(z.string().min(1)).min(1);

const scalar = z.union([z.string(), z.number(), z.boolean(), z.null()]);
const params = z
  .record(z.string(), z.union([scalar, z.array(scalar)]))
  .optional()
  .describe("A value for each `:name` in the SQL.");
const format = z.enum(["parquet", "csv", "jsonl", "arrow"]).default("parquet").describe("The format of the result.");
const guardFormulas = z.boolean().optional().describe("In CSV, keeps a spreadsheet from running text as a formula.");

export const selectRequestSchema = z.strictObject({
  sql: sql.describe("One SELECT in DuckDB's dialect, over tables by name."),
  params,
  versions: z
    .record(z.string(), version)
    .optional()
    .describe("The version of each table to read, such as the `versions` of an earlier answer. The latest by default."),
});

export const queryRequestSchema = selectRequestSchema.extend({
  limit: z.int().min(0).optional().describe("At most this many rows."),
  format,
  guardFormulas,
});

export const exportRequestSchema = z
  .strictObject({
    version: version.optional().describe("The latest by default."),
    timestamp: timestamp.optional(),
    tag: tag.optional(),
    columns: columns.optional().describe("The columns to export. Default: all."),
    where: sql.optional().describe("A Spark SQL condition."),
    params,
    limit: z.int().min(0).max(100_000).optional().describe("At most this many rows, for a preview."),
    from: version
      .optional()
      .describe(
        "Exports the changes from this version on, instead of rows. It cannot go with `version`, `timestamp`, `tag`, `columns` or `where`.",
      ),
    to: version.optional().describe("The last version whose changes are exported. The latest by default."),
    format,
    asLargeJob: z
      .boolean()
      .optional()
      .describe("Runs the export through the state machine however small it is. The smoke test uses this."),
    guardFormulas,
  })
  .refine((request) => request.version === undefined || !request.timestamp, "Give version or timestamp, not both.")
  .refine(
    ({ tag, version, timestamp, from }) => !tag || (version ?? timestamp ?? from) === undefined,
    "A tag takes no version, timestamp or from.",
  )
  .refine(({ from, to }) => to === undefined || from !== undefined, "to needs from.")
  .refine(
    ({ from, version, timestamp, columns, where }) =>
      from === undefined || [version, timestamp, columns, where].every((value) => value === undefined),
    "A range of changes takes no version, timestamp, columns or where.",
  );

export const operationRequestSchema = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.literal("compact"),
    zOrderBy: columns.optional().describe("The columns to z-order by. Default: the table's maintenance setting."),
    where: sql.optional().describe("Compacts only the partitions that meet this condition."),
    params,
    targetSize: sizeSchema
      .optional()
      .describe("The size of file to aim for. Default: the table's maintenance setting."),
  }),
  z
    .strictObject({
      type: z.literal("vacuum"),
      retain: durationSchema
        .optional()
        .describe("How long to keep replaced files, such as `7d`. Default: the table's retention."),
      force: force.describe("Allows less than the table's retention, down to 1h."),
      dryRun: z.boolean().optional().describe("Reports what would be deleted, and changes nothing."),
    })
    // Vacuum cannot tell an abandoned file from one that a running load has yet to commit.
    .refine(
      ({ force, retain = "1h" }) => !force || parseDuration(retain) >= parseDuration("1h"),
      "Keep files for at least 1h. To be rid of rows at once, erase them.",
    ),
  z.strictObject({
    type: z.literal("tag"),
    tag,
    version: version.optional().describe("The latest by default."),
    delete: z.boolean().optional().describe("Deletes the tag."),
  }),
  z
    .strictObject({
      type: z.literal("restore"),
      version: version.optional().describe("The version to go back to. Give this, `timestamp` or `tag`."),
      timestamp: timestamp.optional(),
      tag: tag.optional(),
    })
    .refine(({ type: _, ...asOf }) => Object.values(asOf).length === 1, "Give either version or timestamp, or a tag."),
  z.strictObject({
    type: z.literal("delete"),
    where: sql.describe("A Spark SQL condition. Write `true` to delete every row."),
    params,
  }),
  z.strictObject({
    type: z.literal("update"),
    set: z.record(z.string().min(1), sql).describe("Spark SQL expressions by column."),
    where: sql.optional().describe("A Spark SQL condition. Default: every row."),
    params,
  }),
  z.strictObject({
    type: z.literal("backfill"),
    prefix: z
      .string()
      .max(900)
      .optional()
      .describe(
        "Only keys that start with this. It is relative to the table's landing folder, or to the bucket if the table has a `source`.",
      ),
    startAfter: z
      .string()
      .max(1024)
      .optional()
      .describe("Skips the keys up to this one, which is relative in the same way."),
  }),
]);

const evenIfLost = force.describe(
  "Goes on even if a rebuild loses changes made by hand, or rows of files that no longer load.",
);

const evenIfUnsure = force.describe("Goes on even if some rows cannot be found, or some files can no longer be read.");

export const rebuildRequestSchema = z.strictObject({ force: evenIfLost });

/** A job's record holds its request, and a DynamoDB item holds 400 KB. */
const MAX_PLANNED_CHARACTERS = 100_000;

export const planRequestSchema = z.strictObject({
  table: z.string().min(1).max(200).optional().describe("Only this table."),
  settings: z
    .record(z.string(), z.unknown())
    .refine((settings) => JSON.stringify(settings).length <= MAX_PLANNED_CHARACTERS, "Send fewer tables at a time.")
    .optional()
    .describe("Settings that are not deployed yet, as JSON. Default: the service's own."),
  next: z.string().max(200).optional().describe("The `next` in the previous plan's `metrics`."),
});

export const applyRequestSchema = z.strictObject({
  rebuild: z.boolean().optional().describe("Rebuilds the table if its settings need that."),
  force: force.describe("Accepts the losses that a plan lists."),
});

export const dropRequestSchema = z.strictObject({
  dryRun: z.boolean().optional().describe("Reports what would be deleted, and changes nothing."),
});

export const unloadRequestSchema = z.strictObject({
  key: z.string().min(1).max(1024).describe("A landed key, with or without the table's folder."),
  id: z
    .string()
    .max(100)
    .optional()
    .describe("Unloads only the version with this report `id`. Default: every version of the key."),
  force: evenIfUnsure,
});

export const replayRequestSchema = z.strictObject({
  next: z.string().max(1000).optional().describe("The `next` in the previous replay's `metrics`."),
  force: evenIfUnsure,
});

export const eraseRequestSchema = z.union([
  z.strictObject({
    where: sql.describe("A Spark SQL condition. It is kept only while the job runs."),
    params,
    dryRun: z.boolean().optional().describe("Reports what would be deleted, and changes nothing."),
    landed: z.boolean().optional().describe("Also deletes the landed files that hold the rows."),
    force: force.describe("Deletes the tags that hold the rows, and goes on even if no row is found."),
  }),
  z.strictObject({ lift: z.string().min(1).max(200).describe("The id of an erase, whose rows may then load again.") }),
]);

export type EraseRequest = z.infer<typeof eraseRequestSchema>;

export type PlanRequest = { readonly type: "plan" } & z.infer<typeof planRequestSchema>;

/** One that `isAutomatic` follows a deploy. It makes only the changes that need nobody's decision. */
export type ApplyRequest = { readonly type: "apply"; readonly isAutomatic?: boolean } & z.infer<
  typeof applyRequestSchema
>;

/** A job that is a batch of its table, so that no load runs beside it. */
export type BatchRequest =
  | CorrectionRequest
  | ApplyRequest
  | { readonly type: "refresh" }
  | ({ readonly type: "drop" } & z.infer<typeof dropRequestSchema>);

export type CorrectionRequest =
  | ({ readonly type: "rebuild" } & z.infer<typeof rebuildRequestSchema>)
  | ({ readonly type: "replay" } & z.infer<typeof replayRequestSchema>)
  /** With `ifDeleted`, it does nothing if the key has come back. */
  | ({ readonly type: "unload"; readonly ifDeleted?: boolean } & z.infer<typeof unloadRequestSchema>);

export type ExportRequest = z.infer<typeof exportRequestSchema>;
export type OperationRequest = z.infer<typeof operationRequestSchema>;

/** An export whose version was pinned when it was accepted. For changes, that is the last of the range. */
export type PinnedExport = Omit<ExportRequest, "timestamp" | "tag" | "to"> & {
  readonly type: "export";
  readonly version: number;
};

export type SelectRequest = z.infer<typeof selectRequestSchema>;
export type QueryRequest = z.infer<typeof queryRequestSchema>;

/** A query whose tables were pinned when it was accepted. It can reach no others. */
export type PinnedQuery = QueryRequest & {
  readonly type: "query";
  readonly tables: readonly { readonly name: string; readonly version: number; readonly tableId: string }[];
  readonly columns: readonly { readonly name: string; readonly type: string }[];
};

/** A batch that is too large for the ingest function, by its manifest's key. */
export interface LoadRequest {
  readonly type: "load";
  readonly manifest: string;
  readonly lane?: "large";
  /** The key of the fold whose batch it is. */
  readonly fold?: string;
}

/** The slices of a table that a batch needs rewritten, by the key of a document that lists them. */
export interface RewriteRequest {
  readonly type: "rewrite";
  readonly document: string;
}

/** A computed table that is too large for the ingest function. */
export interface ComputeJobRequest {
  readonly type: "compute";
  /** Why it is computed in full. */
  readonly reason: string;
  /** A digest of the settings and versions that it was started for. */
  readonly inputs?: string;
  readonly again?: "all rows";
}

/** A job's record outlives it, so the request is a document in the work store, which does not. The
 * rows that pass between its tasks have keys that start with the document's, and go with it. */
export interface StoredErase {
  readonly type: "erase";
  readonly document: string;
}

/** The compaction that scheduled maintenance hands to a job. */
type ScheduledCompaction = Extract<OperationRequest, { type: "compact" }> & { readonly byTiers: true };

export type JobRequest =
  | ScheduledCompaction
  | OperationRequest
  | PinnedExport
  | PinnedQuery
  | LoadRequest
  | RewriteRequest
  | ComputeJobRequest
  | BatchRequest
  | PlanRequest
  | StoredErase;
