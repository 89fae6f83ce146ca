import { z } from "zod";
import { durationSchema, sizeSchema } from "../settings/schema.ts";

const version = z.int().min(0);
const timestamp = z.iso.datetime({ offset: true, error: "Write it like 2026-01-31T12:00:00Z." });
const sql = z.string().min(1).max(100_000);
const columns = z.array(z.string().min(1)).min(1);

export const exportRequestSchema = z
  .strictObject({
    version: version.optional().describe("The latest by default."),
    timestamp: timestamp.optional(),
    columns: columns.optional(),
    where: sql.optional().describe("A Spark SQL condition."),
    limit: z.int().min(0).max(100_000).optional().describe("At most this many rows, for a preview."),
    from: version.optional().describe("Exports the changes made from this version on, instead of rows."),
    to: version.optional().describe("The last version whose changes are exported. The latest by default."),
    format: z.enum(["parquet", "csv", "jsonl", "arrow"]).default("parquet"),
    asLargeJob: z
      .boolean()
      .optional()
      .describe("Runs it through the state machine however small it is, to check that."),
    guardFormulas: z.boolean().optional().describe("In CSV, keeps a spreadsheet from running text as a formula."),
  })
  .refine((request) => request.version === undefined || !request.timestamp, "Give version or timestamp, not both.")
  .refine(({ from, to }) => to === undefined || from !== undefined, "to needs from.")
  .refine(
    ({ from, version, timestamp, columns, where }) =>
      from === undefined || [version, timestamp, columns, where].every((value) => value === undefined),
    "A range of changes takes no version, timestamp, columns or where.",
  );

export const operationRequestSchema = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.literal("compact"),
    zOrderBy: columns.optional(),
    where: sql.optional().describe("A condition on partition columns."),
    targetSize: sizeSchema.optional(),
  }),
  z.strictObject({ type: z.literal("vacuum"), retain: durationSchema.optional(), dryRun: z.boolean().optional() }),
  z
    .strictObject({ type: z.literal("restore"), version: version.optional(), timestamp: timestamp.optional() })
    .refine((request) => (request.version === undefined) !== !request.timestamp, "Give either version or timestamp."),
  z.strictObject({ type: z.literal("delete"), where: sql.describe("Write true to delete every row.") }),
  z.strictObject({
    type: z.literal("update"),
    set: z.record(z.string().min(1), sql).describe("Spark SQL expressions by column."),
    where: sql.optional(),
  }),
  z.strictObject({
    type: z.literal("backfill"),
    prefix: z.string().max(900).optional().describe("Within the table's landing folder."),
    startAfter: z.string().max(1024).optional().describe("Skips keys up to this one, likewise within that folder."),
  }),
]);

export type ExportRequest = z.infer<typeof exportRequestSchema>;
export type OperationRequest = z.infer<typeof operationRequestSchema>;

/** An export whose version was pinned when it was accepted. For changes, that is the last of the range. */
export type PinnedExport = Omit<ExportRequest, "timestamp" | "to"> & {
  readonly type: "export";
  readonly version: number;
};

/** A batch that is too large for the ingest function, by its manifest's key. */
export interface LoadRequest {
  readonly type: "load";
  readonly manifest: string;
  readonly lane?: "large";
}

export type JobRequest = OperationRequest | PinnedExport | LoadRequest;
