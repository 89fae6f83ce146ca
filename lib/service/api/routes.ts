import { z } from "zod";
import { METHODS } from "../../load/terms.ts";
import { CONDITION_KINDS, LEVELS } from "../health.ts";
import { FILE_STATES } from "../inbox/file-records.ts";
import { fileReportSchema } from "../inbox/reports.ts";
import { JOB_STATES } from "../jobs/job.ts";
import {
  applyRequestSchema,
  dropRequestSchema,
  eraseRequestSchema,
  exportRequestSchema,
  operationRequestSchema,
  planRequestSchema,
  queryRequestSchema,
  rebuildRequestSchema,
  replayRequestSchema,
  selectRequestSchema,
  unloadRequestSchema,
} from "../jobs/requests.ts";

/** The bodies that can be landed as rows, and the extension that each is landed under. */
export const ROW_MEDIA_TYPES: ReadonlyMap<string, string> = new Map([
  ["application/json", "json"],
  ["application/jsonl", "jsonl"],
  ["application/x-ndjson", "jsonl"],
  ["text/csv", "csv"],
  ["text/tab-separated-values", "tsv"],
  ["application/vnd.apache.arrow.stream", "arrow"],
  ["application/vnd.apache.arrow.file", "arrow"],
  ["application/vnd.apache.parquet", "parquet"],
  ["application/avro", "avro"],
  ["application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"],
  ["application/zip", "zip"],
  // Its format is found from its first bytes.
  ["application/octet-stream", "bin"],
]);

export interface RouteContract {
  readonly summary: string;
  /** The grant that allows it. `all` needs read access to every table, and `any` comes with every grant. */
  readonly access: "read" | "write" | "undo" | "all" | "any" | "job";
  readonly query?: z.ZodObject;
  /** JSON of this shape, or rows in one of `ROW_MEDIA_TYPES`. */
  readonly body?: z.ZodType | "rows";
  readonly status: 200 | 202;
  readonly response: z.ZodType;
}

const next = z.string().min(1).max(1000).optional();
const key = z.string().min(1).max(1024).optional().describe("A landed key, with or without the table's folder.");
const paging = (most: number): { limit: z.ZodDefault<z.ZodCoercedNumber>; next: typeof next } => ({
  limit: z.coerce.number().int().min(1).max(most).default(Math.min(most, 100)).describe("The most items in a page."),
  next: next.describe("The previous page's `next`."),
});
const position = z
  .string()
  .regex(/^\d{1,15}$/)
  .optional()
  .describe("The previous page's `next`.");
const names = z.array(z.string()).readonly();
const problemSchema = z.object({ code: z.string(), message: z.string() });
const filesSchema = z.object({ files: z.array(fileReportSchema), next });

const startsJob = { status: 202, response: z.object({ id: z.string() }) } as const;

const version = z.coerce.number().int().min(0);
const rowsQuerySchema = z.strictObject({
  version: version.optional().describe("The latest by default."),
  where: z.string().min(1).max(8000).optional().describe("A Spark SQL condition."),
  params: z.string().max(8000).optional().describe("A JSON object, with a value for each `:name` in the condition."),
  columns: z.string().min(1).max(8000).optional().describe("Column names, with commas between."),
  ...paging(1000),
  next: z
    .string()
    .regex(/^\d{1,15}(\.\d{1,15}){2}$/, "Give the next of the page before.")
    .optional()
    .describe("The previous page's `next`. Send the same `where` with it."),
});
export type RowsQuery = z.infer<typeof rowsQuerySchema>;
const rowsSchema = z.object({
  columns: z.array(z.object({ name: z.string(), type: z.string() })),
  rows: z.array(z.record(z.string(), z.unknown())).describe("As in a JSON Lines export. Numbers have every digit."),
});
const pageOfRows = {
  access: "read",
  query: rowsQuerySchema,
  status: 200,
  response: rowsSchema.extend({
    version: z.int().nullable(),
    next: next.describe("Present when there are more rows. A page before the last may be short."),
  }),
} as const;

const answersQuery = {
  body: selectRequestSchema.extend({
    limit: z.int().min(1).max(10_000).default(1000).describe("At most this many rows."),
  }),
  status: 200,
  response: rowsSchema.extend({
    versions: z.record(z.string(), z.int()).describe("The version of each table that it read."),
    isCut: z.boolean().describe("Whether there are more rows, which the same query gives as a job."),
  }),
} as const;

const healthSchema = z.object({
  level: z.enum(LEVELS).describe("`bad` if the table takes no new rows, and `warning` if it lacks some or is behind."),
  label: z.string().describe("A word or two, to show."),
  conditions: z
    .array(
      z.object({
        kind: z.enum(CONDITION_KINDS),
        level: z.enum(LEVELS),
        label: z.string(),
        message: z.string().describe("The cause, and what to do."),
        since: z.iso.datetime().optional(),
        check: z.string().optional().describe("The check that failed."),
        tables: names.optional().describe("The tables that it waits for."),
      }),
    )
    .readonly()
    .describe("The most urgent first."),
  holdsUp: names.describe("If it is `bad`, the tables that are computed from it, however indirectly."),
});

const tableSchema = z.object({
  name: z.string(),
  version: z.int().nullable().describe("Null until the first load."),
  mode: z.string().describe("How landed files are applied."),
  sources: names.describe("The tables that it is computed from."),
  health: healthSchema,
  id: z.string().optional(),
  location: z.string().optional(),
  lastModified: z.iso.datetime().optional(),
  schema: z
    .array(z.object({ name: z.string(), type: z.string(), nullable: z.boolean() }))
    .readonly()
    .optional(),
  partitionColumns: names.optional(),
  clusteringColumns: names.optional(),
  properties: z.record(z.string(), z.string()).optional(),
  protocol: z.object({ minReaderVersion: z.int(), minWriterVersion: z.int(), tableFeatures: names }).optional(),
  rows: z.int().optional(),
  files: z.int().optional(),
  size: z.int().optional().describe("In bytes."),
  fileSizes: z
    .array(z.object({ fromBytes: z.int(), files: z.int() }))
    .readonly()
    .optional()
    .describe("A histogram of the data files' sizes."),
  quarantinedRows: z.int().optional().describe("For a table that has some, or whose settings may set some aside."),
  lastRefresh: z
    .object({
      version: z.int(),
      method: z.enum(METHODS),
      key: z.string().optional().describe("For `keys`, the column whose values were computed again."),
      reason: z.string().optional().describe("For `full`, why."),
      bytesRead: z.int(),
      bytesWritten: z.int(),
    })
    .optional()
    .describe("How a computed table last found its rows."),
  changedSettings: names
    .optional()
    .describe("The settings that the table has yet to take. A plan says what each needs."),
  error: problemSchema.optional().describe("Why the table cannot be described."),
  backlog: z.object({
    files: z.int().describe("How many files wait to load, counted up to 1,000."),
    rejected: z.int().describe("Rejected files that are not dismissed, and that no newer version replaces."),
    oldest: z.iso.datetime().nullable(),
    problem: problemSchema
      .extend({ at: z.iso.datetime() })
      .nullable()
      .describe("Why loading or refreshing is not going on."),
    lastLoadedAt: z.iso.datetime().nullable(),
    lagSeconds: z.int().nullable().describe("How long the oldest waiting file has waited, or else the last batch did."),
    isStale: z.boolean().describe("Whether nothing has loaded for longer than its freshness setting."),
    deliveries: z
      .array(z.object({ folder: z.string(), files: z.int(), since: z.iso.datetime(), isOverdue: z.boolean() }))
      .describe("The oldest folders whose files wait for a marker."),
  }),
});

const previewSchema = z.object({
  state: z.enum(["loaded", "rejected", "empty"]).describe("What the file's report would say."),
  reason: z.string().nullable(),
  columns: z.array(
    z.object({
      name: z.string(),
      type: z.string(),
      isNew: z.boolean(),
      isUntyped: z
        .boolean()
        .describe("Whether the column has had no values yet, so that its first will choose its type."),
    }),
  ),
  rows: z.object({ read: z.int(), bad: z.int(), filtered: z.int().optional() }),
  firstRows: z.array(z.array(z.string().nullable())).describe("In the order of the columns."),
  badRows: z.array(z.object({ line: z.int(), raw: z.string(), reason: z.string() })),
  notes: z.array(z.string()),
});

const jobSchema = z.object({
  id: z.string(),
  table: z.string(),
  type: z.string(),
  state: z.enum(JOB_STATES),
  version: z.int().nullable(),
  rows: z.int().nullable(),
  files: z.array(z.object({ url: z.string().describe("Valid for 15 minutes."), bytes: z.int() })),
  next: next.describe("Present when there are more files."),
  metrics: z.unknown(),
  error: problemSchema.nullable(),
});

/** The HTTP API, by API Gateway route key. Validation, OpenAPI, the gateway's routes and its grants all read this. */
export const ROUTES = {
  "GET /tables": {
    summary: "List the tables",
    access: "all",
    query: z.strictObject(paging(50)),
    status: 200,
    response: z.object({ tables: z.array(tableSchema), next }),
  },
  "GET /tables/{table}": { summary: "Describe a table", access: "read", status: 200, response: tableSchema },
  "GET /tables/{table}/history": {
    summary: "List commits, newest first",
    access: "read",
    query: z.strictObject({
      ...paging(200),
      next: position,
    }),
    status: 200,
    response: z.object({
      commits: z.array(
        z.looseObject({
          version: z.int(),
          timestamp: z.string(),
          operation: z.string().optional(),
          readable: z.boolean(),
        }),
      ),
      next,
    }),
  },
  "GET /tables/{table}/rows": { summary: "Read a page of rows", ...pageOfRows },
  // These are lines as they landed, with the columns that the table leaves out, so reading the table is not enough.
  // It is not under /tables, since the `*` in a grant of `GET /tables/*` also matches slashes.
  "GET /quarantine/{table}": {
    summary: "Read a page of quarantined rows",
    ...pageOfRows,
    access: "write",
  },
  "GET /tables/{table}/changes": {
    summary: "Show the first rows that one commit changed",
    access: "read",
    query: z.strictObject({ version: version.describe("The commit's version."), limit: paging(1000).limit }),
    status: 200,
    response: rowsSchema.extend({ isCut: z.boolean().describe("Whether there are more, which an export gives.") }),
  },
  "GET /tables/{table}/tags": {
    summary: "List the named versions",
    access: "read",
    status: 200,
    response: z.object({
      tags: z.array(z.object({ name: z.string(), version: z.int(), createdAt: z.iso.datetime() })),
    }),
  },
  "GET /tables/{table}/files": {
    summary: "List reports of landed files, newest first",
    access: "read",
    query: z.strictObject({
      state: z.enum(FILE_STATES).optional().describe("Only the files in this state."),
      key,
      search: z.string().min(1).max(1024).optional().describe("Text that the key holds, in any letter case."),
      ...paging(500),
    }),
    status: 200,
    response: filesSchema,
  },
  "POST /tables/{table}/files/retry": {
    summary: "Load rejected files again",
    access: "write",
    body: z.strictObject({
      key,
      waive: z
        .array(z.string())
        .min(1)
        .optional()
        .describe("The checks that these files may fail, now and in a rebuild."),
      next: next.describe("The previous reply's `next`."),
    }),
    status: 202,
    response: filesSchema,
  },
  "POST /tables/{table}/files/dismiss": {
    summary: "Stop counting a rejected file as missing",
    access: "write",
    body: z.strictObject({ key: key.unwrap().describe(key.description as string) }),
    status: 200,
    response: fileReportSchema,
  },
  "POST /tables/{table}/files/resume": {
    summary: "Go on loading into a table that was deleted or replaced",
    access: "write",
    status: 202,
    response: z.object({}),
  },
  "POST /tables/{table}/rows": {
    summary: "Land the body as a file",
    access: "write",
    query: z.looseObject({
      name: z
        .string()
        .regex(/^[^/\\\p{Cc}]{1,50}$|^[ -.0-[\]-~]{1,200}$/u, "Give a short file name, with no folder.")
        .optional()
        .describe("A file name, which ends the landed key."),
      awaitNotification: z
        .stringbool()
        .optional()
        .describe("With `true`, leaves the file for the bucket's notification to announce. The smoke test uses this."),
    }),
    body: "rows",
    status: 202,
    response: fileReportSchema,
  },
  "POST /tables/{table}/preview": {
    summary: "Show what the body would become as a landed file, and commit nothing",
    access: "read",
    query: z.strictObject({
      name: z.string().min(1).max(1024).optional().describe("The file's key, with or without the table's folder."),
      limit: z.coerce
        .number()
        .int()
        .min(0)
        .max(100)
        .default(10)
        .describe("How many rows to show, and how many bad ones."),
    }),
    body: "rows",
    status: 200,
    response: previewSchema,
  },
  "POST /tables/{table}/exports": {
    summary: "Export a version, or a range of changes",
    access: "read",
    body: exportRequestSchema,
    status: 202,
    response: z.object({ id: z.string(), version: z.int() }),
  },
  "POST /tables/{table}/queries": {
    summary: "Run a SELECT over this table alone",
    access: "read",
    body: queryRequestSchema,
    ...startsJob,
  },
  "POST /queries": { summary: "Run a SELECT over any tables", access: "all", body: queryRequestSchema, ...startsJob },
  "POST /tables/{table}/queries/inline": {
    summary: "Answer a small SELECT over this table alone, in the request",
    access: "read",
    ...answersQuery,
  },
  "POST /queries/inline": {
    summary: "Answer a small SELECT over any tables, in the request",
    access: "all",
    ...answersQuery,
  },
  "POST /tables/{table}/operations": {
    summary: "Start an operation",
    access: "write",
    body: operationRequestSchema,
    ...startsJob,
  },
  "POST /tables/{table}/files/replay": {
    summary: "Load the quarantined rows that the settings now accept",
    access: "write",
    body: replayRequestSchema,
    ...startsJob,
  },
  "POST /tables/{table}/files/unload": {
    summary: "Take a landed file's rows out",
    access: "undo",
    body: unloadRequestSchema,
    ...startsJob,
  },
  "POST /tables/{table}/rebuilds": {
    summary: "Load every landed file again",
    access: "undo",
    body: rebuildRequestSchema,
    ...startsJob,
  },
  "POST /tables/{table}/erasures": {
    summary: "Remove every byte of some rows",
    access: "undo",
    body: eraseRequestSchema,
    ...startsJob,
  },
  "POST /plans": {
    summary: "Show what the settings would change in each table",
    access: "all",
    body: planRequestSchema,
    ...startsJob,
  },
  "POST /tables/{table}/apply": {
    summary: "Bring a table up to its settings now",
    access: "undo",
    body: applyRequestSchema,
    ...startsJob,
  },
  "POST /tables/{table}/refresh": { summary: "Compute a computed table afresh", access: "write", ...startsJob },
  "POST /tables/{table}/drop": { summary: "Delete a table", access: "undo", body: dropRequestSchema, ...startsJob },
  "GET /landing": {
    summary: "Show where files land, and whether the settings can be read",
    access: "all",
    status: 200,
    response: z.object({
      location: z.string(),
      settingsProblem: z.string().nullable().describe("Under `alluvium dev`, why the settings file is not valid."),
    }),
  },
  "GET /landing/route": {
    summary: "Show which tables a key would feed",
    access: "all",
    query: z.strictObject({ key: z.string().min(1).max(1024).describe("A whole key in the landing bucket.") }),
    status: 200,
    response: z.object({
      tables: names,
      isMarker: z.boolean().describe("Whether it has the name of a delivery's marker."),
      reason: z.string().nullable().describe("Why the key feeds no table. Null if it feeds one, or is ignored."),
    }),
  },
  "GET /landing/unmatched": {
    summary: "List the landed files that no table takes",
    access: "all",
    query: z.strictObject({
      prefix: z.string().max(1024).optional().describe("Only keys that start with this."),
      ...paging(500),
      next: z.string().max(1024).optional().describe("The previous page's `next`."),
    }),
    status: 200,
    response: z.object({
      files: z.array(z.object({ key: z.string(), bytes: z.int(), landedAt: z.iso.datetime(), reason: z.string() })),
      next: z
        .string()
        .optional()
        .describe("Present when there may be more files. A page before the last may be empty."),
    }),
  },
  "GET /jobs/{id}": {
    summary: "Show an export, a query or an operation",
    access: "job",
    query: z.strictObject({ ...paging(500), next: position }),
    status: 200,
    response: jobSchema,
  },
  "GET /openapi.json": { summary: "Describe this API", access: "any", status: 200, response: z.unknown() },
} as const satisfies Record<string, RouteContract>;

export type RouteKey = keyof typeof ROUTES;
export type ResponseOf<K extends RouteKey> = z.infer<(typeof ROUTES)[K]["response"]>;

export const routeList: readonly (RouteContract & { key: RouteKey; method: string; path: string })[] = Object.entries(
  ROUTES,
).map(([key, contract]) => {
  const [method = "", path = ""] = key.split(" ");
  return { ...contract, key: key as RouteKey, method, path };
});
