import { z } from "zod";
import { messageOf } from "../../errors.ts";
import { CHECK_KINDS, FORMAT_NAMES, MODE_NAMES, PRESET_NAMES, READER_NAMES, SETTING_CHECKS } from "../../load/terms.ts";
import { compilePattern } from "../../patterns.ts";
import { parseDuration, parseSize } from "../../units.ts";
import { parseSchedule } from "./schedule.ts";
import { isTableName } from "./table-name.ts";

function acceptedBy<T>(parse: (value: T) => unknown): (value: T, context: z.RefinementCtx) => void {
  return (value, context) => {
    try {
      parse(value);
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error) });
    }
  };
}

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

export const sizeSchema = z.union([z.string(), z.int()]).superRefine(acceptedBy(parseSize));
export const durationSchema = z.string().superRefine(acceptedBy(parseDuration));

/** Which tables a setting applies to. */
export interface Scope {
  /** Any other table refuses it, and leaves out a default. */
  readonly only?: "with keys" | "merges" | "with files";
  /** A snapshot, which could take it, leaves out a default. */
  readonly isNotForSnapshots?: boolean;
  /** A computed table inherits a default. */
  readonly isForComputed?: boolean;
  /** It means something only where a service watches a bucket. */
  readonly needsService?: boolean;
}

const scopes = z.registry<Scope>();

const text = z.string().min(1);
const condition = text.superRefine(acceptedBy(SETTING_CHECKS.condition));
const datetimeFormat = text.superRefine(acceptedBy(SETTING_CHECKS.datetimeFormat));
const columnNames = z.array(text);

const csvSchema = z.strictObject({
  delimiter: text.optional().describe("The text between cells. Detected by default; a `.tsv` file has tabs."),
  quote: z
    .string()
    .max(1)
    .optional()
    .describe('The character around a quoted cell. Give `""` if quotes are plain text. Default: `"`.'),
  escape: z
    .string()
    .length(1)
    .optional()
    .describe("The character before a quote inside a quoted cell, such as `\\`. Detected by default."),
  comment: text.optional().describe("Lines that start with this text, such as `#`, are skipped."),
  encoding: text
    .superRefine(acceptedBy(SETTING_CHECKS.encoding))
    .optional()
    .describe("Such as `windows-1252` or `utf-16`. It is never guessed, and applies to JSON too. Default: `utf-8`."),
  header: z
    .boolean()
    .optional()
    .describe("With `false`, the file has no header, and cells fill the declared `columns` in order. Default: `true`."),
  skipRows: z.int().min(0).optional().describe("How many title rows stand above the header. Detected by default."),
  skipRowsAfterHeader: z
    .int()
    .min(0)
    .optional()
    .describe(
      "How many rows of units or notes to skip under the header. `0` says that a row which looks like one is data.",
    ),
  skipFooterRows: z
    .int()
    .min(0)
    .max(100)
    .optional()
    .describe("How many rows of totals or notes to skip at the end. `0` says that a row called Total is data."),
  nullValues: z
    .array(z.string())
    .optional()
    .describe("The spellings that mean null, in any column. They replace the built-in ones, such as `n/a`."),
  decimalSeparator: z.enum([".", ","]).optional().describe("The decimal mark. Detected by default."),
  thousandsSeparator: z
    .string()
    .length(1)
    .optional()
    .describe("The character between groups of digits. Detected by default."),
  currency: text.optional().describe("A currency sign or code that numbers may carry, such as `$`."),
  twoDigitYearsFrom: z
    .int()
    .min(1000)
    .max(9900)
    .optional()
    .describe(
      "The first of the hundred years in which a two-digit year falls, such as `1930` for dates of birth. Without it, `69` to `99` are 19xx, `00` to `39` are 20xx, and the others are refused.",
    ),
  serialDates: z
    .union([z.boolean(), z.literal([1900, 1904])])
    .optional()
    .describe(
      "Reads a number in a date or timestamp column as a spreadsheet's serial date. `true` means the 1900 system.",
    ),
  binaryEncoding: z
    .enum(["base64", "hex", "utf-8"])
    .optional()
    .describe("How the values of binary columns are written. Default: `base64`."),
  formulaGuard: z
    .boolean()
    .optional()
    .describe("Drops the apostrophe that a CSV export puts before a formula. Default: `false`."),
  dateFormat: datetimeFormat
    .optional()
    .describe(
      "A Spark pattern, such as `dd.MM.yyyy`. `MM` and `dd` match one digit too, and the usual forms still load. Detected by default.",
    ),
  timestampFormat: datetimeFormat
    .optional()
    .describe("The same for timestamps, such as `dd.MM.yyyy HH:mm:ss`. Detected by default."),
});

const debeziumSchema = z.strictObject({
  decimals: z
    .enum(["precise", "string"])
    .optional()
    .describe("The connector's `decimal.handling.mode`. Needed where a column's values do not show it."),
  timestampUnits: z
    .record(text, z.enum(["millis", "micros", "nanos"]))
    .optional()
    .describe("The unit of each timestamp column, by name. Needed where its values do not show it."),
});

const maintenanceSchema = z.strictObject({
  schedule: z
    .string()
    .refine((schedule) => schedule === "off" || parseSchedule(schedule) !== undefined, {
      error: ({ input }) => `"${input}" is not a schedule. Write it like rate(1 hour), cron(0 3 * * ? *) or off.`,
    })
    .optional()
    .describe("When it runs: `rate(1 hour)`, `cron(0 3 * * ? *)` in UTC, or `off`. Default: `rate(1 hour)`."),
  zOrderBy: columnNames.optional().describe("The columns that compaction z-orders rows by."),
  targetFileSize: sizeSchema.optional().describe("The size of data file to aim for. Default: `256MB`."),
  retention: durationSchema
    // Vacuum cannot tell an abandoned file from one that a running load has yet to commit.
    .pipe(z.string().refine((text) => parseDuration(text) >= parseDuration("1h"), "Keep files for at least 1h."))
    .optional()
    .describe("How long vacuum keeps replaced data files for time travel; at least `1h`. Default: `7d`."),
});

const patterns = z.array(text.superRefine(acceptedBy(compilePattern)));

const deliverySchema = z.strictObject({
  marker: text
    .regex(/^[^/]+$/, "Give a file's name, with no folder.")
    .superRefine(acceptedBy(compilePattern))
    .describe("The name of the file that the producer writes last, such as `_SUCCESS`. It may be a pattern."),
  timeout: durationSchema
    .optional()
    .describe("Raises an alarm when files have waited this long for their marker. Default: `6h`."),
});

const rowLimitsSchema = z
  .strictObject({
    min: z.int().min(0).optional().describe("The fewest rows."),
    max: z.int().min(0).optional().describe("The most rows."),
    change: z
      .number()
      .positive()
      .optional()
      .describe("The most that the count may differ from the median of the last 7, as a share of that."),
  })
  .refine((limits) => Object.keys(limits).length > 0, "Give min, max or change.")
  .refine(({ min = 0, max = Infinity }) => min <= max, "No count could pass, since min is above max. Swap them.");

const referredColumn = z.string().refine((target) => isTableName(/^(.*)\.[^.]+$/.exec(target)?.[1] ?? ""), {
  error: ({ input }) => `"${input}" is not a table and a column. Write it like customers.id.`,
});

const checkSchema = z
  .strictObject({
    unique: columnNames.min(1).optional().describe("No two rows of the table have the same values in these columns."),
    rows: rowLimitsSchema.optional().describe("How many rows each file or delivery has, or a computed table."),
    columns: columnNames.min(1).optional().describe("Each file has these columns, though their values may be null."),
    references: z
      .record(text, referredColumn)
      .refine((pairs) => Object.keys(pairs).length > 0, "Name a column, as in { customer_id: customers.id }.")
      .optional()
      .describe("By column, the `TABLE.COLUMN` that each of its values must be in."),
    query: text.optional().describe("One SELECT in DuckDB's dialect, which fails the check if it gives a row."),
    onFail: z
      .enum(["reject", "warn", "quarantine"])
      .optional()
      .describe("Whether a failure rejects the file, adds a note, or sets the failing rows aside. Default: `reject`."),
  })
  .superRefine((check, context) => {
    if (CHECK_KINDS.filter((kind) => check[kind] !== undefined).length !== 1)
      context.addIssue({
        code: "custom",
        message: `A check has exactly one of ${CHECK_KINDS.join(", ")}. Give each its own name.`,
      });
    else if (check.onFail === "quarantine" && (check.rows ?? check.columns))
      context.addIssue({
        code: "custom",
        path: ["onFail"],
        message: "This check is of the whole file, and names no rows to set aside. Use reject or warn.",
      });
  });

export const tableShape = z.strictObject({
  source: patterns
    .min(1)
    .optional()
    .describe(
      "Patterns of the object keys that feed the table. `{name}` becomes a column. Default: the folder with the table's name.",
    )
    .register(scopes, { only: "with files", needsService: true }),
  ignore: patterns
    .optional()
    .describe("Patterns of the object keys not to load.")
    .register(scopes, { only: "with files", needsService: true }),
  delivery: deliverySchema
    .optional()
    .describe("Holds a folder's files back until a marker file lands, and then loads them in one commit.")
    .register(scopes, { only: "with files", needsService: true }),
  mode: z
    .enum(MODE_NAMES)
    .optional()
    .describe("How a file's rows are applied to the table. Default: `append`, unless the preset implies a merge."),
  format: z
    .enum(FORMAT_NAMES)
    .optional()
    .describe("The format of the files. Detected from each file's first bytes and name by default."),
  keys: columnNames
    .min(1)
    .optional()
    .describe("The columns that identify a row in a merge or a snapshot.")
    .register(scopes, { only: "with keys" }),
  sequenceBy: text
    .optional()
    .describe(
      "The column that orders a key's rows in a merge. The highest value wins, whatever order the files land in.",
    )
    .register(scopes, { only: "with keys", isNotForSnapshots: true }),
  deleteWhen: condition
    .optional()
    .describe("A Spark SQL condition that marks a row as the delete of its key.")
    .register(scopes, { only: "merges" }),
  deleteRetention: durationSchema
    .optional()
    .describe("How long a merge remembers a deleted key, so that a late update cannot bring it back. Default: `30d`.")
    .register(scopes, { only: "merges" }),
  preset: z
    .enum(PRESET_NAMES)
    .optional()
    .describe("Reads the layout of one product's files, such as its logs or its change events."),
  history: z
    .boolean()
    .optional()
    .describe("Keeps every state of each key, as a type 2 slowly changing dimension. Default: `false`.")
    .register(scopes, { only: "with keys" }),
  maxDeleteShare: z
    .number()
    .min(0)
    .max(1)
    .optional()
    .describe(
      "Rejects a snapshot, or an overwrite with no rows, that would delete more than this share of the table. Default: `0.5`.",
    ),
  exclude: columnNames.optional().describe("Columns that are read but not stored."),
  columns: z
    .record(text, text.superRefine(acceptedBy(SETTING_CHECKS.columnType)))
    .optional()
    .describe(
      "The type of each column, by name. A type may add `not null`, `default` or `generated always as (...)`. Other columns are inferred.",
    ),
  renamed: z
    .record(text, columnNames.min(1))
    .optional()
    .describe("The earlier names of each column, in files and in the table.")
    .register(scopes, { only: "with files" }),
  partitionBy: columnNames
    .optional()
    .describe(
      "The partition columns. Their values may also come from folders in a file's key, as in `day=2026-03-01/a.csv`.",
    ),
  clusterBy: columnNames
    .optional()
    .describe("The clustering columns, which compaction sorts by. It cannot go with `partitionBy`."),
  schemaMode: z
    .enum(["merge", "strict"])
    .optional()
    .describe("`merge` adds a file's new columns to the table, and `strict` rejects the file. Default: `merge`."),
  constraints: z
    .record(text, condition)
    .optional()
    .describe("Conditions that every row must meet, by name. A new one must also hold for the rows already stored."),
  checks: z
    .record(text, checkSchema)
    .optional()
    .describe("What a load must pass before anyone can see it, by name. [Checks](checks.md) describes each kind."),
  badRows: z
    .enum(["reject-file", "quarantine"])
    .optional()
    .describe(
      "Whether a bad row rejects its file, or goes to the quarantine while the rest load. Default: `reject-file`.",
    )
    .register(scopes, { isNotForSnapshots: true }),
  maxBadRowShare: z
    .number()
    .min(0)
    .max(1)
    .optional()
    .describe(
      "With `quarantine`, rejects a file, or stops a computed table, that has more than this share of bad rows. Default: `0.5`.",
    ),
  lineage: z.boolean().optional().describe("Adds the columns `_source_key` and `_loaded_at`. Default: `false`."),
  onReplace: z
    .enum(["append", "replace"])
    .optional()
    .describe(
      "Whether a file that lands again under the same key adds its rows, or takes the place of its earlier ones. By default it adds them, but an append table rejects one that repeats half or more of the earlier rows.",
    )
    .register(scopes, { only: "with files", needsService: true }),
  onDelete: z
    .enum(["keep", "unload"])
    .optional()
    .describe("With `unload`, deleting a landed file takes its rows out of the table. Default: `keep`.")
    .register(scopes, { only: "with files", needsService: true }),
  timeZone: z
    .string()
    .refine(isTimeZone, { error: ({ input }) => `"${input}" is not a time zone. Write it like UTC or Europe/Berlin.` })
    .optional()
    .describe(
      "The zone of times that are written without one, such as `Europe/Berlin`, and the zone that a `query` computes in. Default: `UTC`.",
    )
    .register(scopes, { isForComputed: true }),
  nanoseconds: z
    .enum(["reject", "round"])
    .optional()
    .describe("Whether a time with digits past the microsecond is a bad row, or is rounded. Default: `reject`."),
  csv: csvSchema
    .optional()
    .describe(
      "How text is laid out, and how values are spelt. The keys from `nullValues` on also apply to strings in JSON.",
    ),
  json: z
    .strictObject({
      records: text.optional().describe("The path of the array that holds the rows, such as `data.items`."),
    })
    .optional()
    .describe("For JSON files."),
  excel: z
    .strictObject({ sheet: text.optional().describe("The sheet to load, if there are several.") })
    .optional()
    .describe("For Excel workbooks."),
  zip: z
    .strictObject({
      entries: patterns
        .min(1)
        .optional()
        .describe("Patterns of the entries to load. Default: all but a README, a licence and checksums."),
    })
    .optional()
    .describe("For zip archives."),
  debezium: debeziumSchema.optional().describe("For Debezium events that carry no schema."),
  properties: z
    .record(text, z.string({ error: 'Expected text. Put quotes around it, like "true".' }))
    .superRefine(acceptedBy(SETTING_CHECKS.properties))
    .optional()
    .describe("Delta table properties, such as `delta.enableChangeDataFeed`. Put quotes around each value.")
    .register(scopes, { isForComputed: true }),
  readers: z
    .array(z.enum(READER_NAMES))
    .optional()
    .describe(
      "The engines that must be able to read the table. [Whatever one of them could not read](readers.md) is refused.",
    )
    .register(scopes, { isForComputed: true }),
  maintenance: maintenanceSchema
    .optional()
    .describe("The scheduled compaction, checkpoint, vacuum and log cleanup.")
    .register(scopes, { isForComputed: true }),
  minCommitInterval: durationSchema
    .optional()
    .describe(
      "Makes files wait until this long after the last load, unless they fill a batch. On AWS they can wait up to a minute more.",
    )
    .register(scopes, { isForComputed: true, needsService: true }),
  freshness: durationSchema
    .optional()
    .describe("Raises an alarm when nothing has loaded for this long.")
    .register(scopes, { isForComputed: true, needsService: true }),
  from: text
    .optional()
    .describe("Computes this table from the named one, commit by commit.")
    .register(scopes, { needsService: true }),
  select: z
    .array(text.superRefine(acceptedBy(SETTING_CHECKS.selectItem)))
    .min(1)
    .optional()
    .describe("The columns to store, as Spark SQL expressions over the landed rows or the rows of `from`."),
  where: condition
    .optional()
    .describe("Loads only the landed rows, or rows of `from`, that meet this Spark SQL condition."),
  query: text
    .optional()
    .describe("Computes this table from one SELECT in DuckDB's dialect, whenever a table that it names changes.")
    .register(scopes, { needsService: true }),
});

/** One table's settings as they were written, with no defaults applied. */
export type TableSettings = z.input<typeof tableShape>;

/** A setting that says nothing applies to any table that takes files, and a computed table does not inherit it. */
export function scopeOf(key: keyof TableSettings): Scope {
  return (Object.hasOwn(tableShape.shape, key) && scopes.get(tableShape.shape[key])) || {};
}
