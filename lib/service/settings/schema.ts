import { z } from "zod";
import { messageOf } from "../../errors.ts";
import { FORMAT_NAMES, MODE_NAMES, PRESET_NAMES, SETTING_CHECKS } from "../../load/terms.ts";
import { compilePattern } from "../../patterns.ts";
import { parseDuration, parseSize } from "../../units.ts";
import { checkCombinations, checkEntries } from "./combinations.ts";
import { parseSchedule } from "./schedule.ts";
import { isEntryName, TABLE_NAME_RULE } from "./table-name.ts";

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

const text = z.string().min(1);
const condition = text.superRefine(acceptedBy(SETTING_CHECKS.condition));
const columnNames = z.array(text);

const csvSchema = z.strictObject({
  delimiter: text.optional().describe("Between cells. Found from the file by default."),
  quote: z.string().max(1).optional().describe("Around a cell that holds a delimiter; empty for none."),
  escape: z
    .string()
    .length(1)
    .optional()
    .describe("Before a quote inside a quoted cell. Found from the file by default."),
  comment: text.optional().describe("Starts a line that is skipped."),
  encoding: text.optional().describe("utf-8 by default; never guessed."),
  header: z.boolean().optional().describe("Whether the first row names the columns. True by default."),
  skipRows: z.int().min(0).optional().describe("Title rows above the header."),
  skipRowsAfterHeader: z.int().min(0).optional().describe("Rows of units or notes under the header."),
  skipFooterRows: z.int().min(0).max(100).optional().describe("Rows of totals or notes at the end."),
  nullValues: z
    .array(z.string())
    .optional()
    .describe("Spellings of null in any column. They replace n/a and its like."),
  decimalSeparator: z.enum([".", ","]).optional(),
  thousandsSeparator: z.string().length(1).optional(),
  currency: text.optional().describe("A sign or code that numbers may carry, such as $."),
  serialDates: z
    .union([z.boolean(), z.literal([1900, 1904])])
    .optional()
    .describe("Reads numbers in date and timestamp columns as a spreadsheet's days, from 1900 or 1904."),
  binaryEncoding: z.enum(["base64", "hex", "utf-8"]).optional().describe("Of binary columns. base64 by default."),
  formulaGuard: z.boolean().optional().describe("Drops the apostrophe that an export puts before a formula."),
  dateFormat: text.optional().describe("A Spark pattern, such as dd.MM.yyyy."),
  timestampFormat: text.optional().describe("A Spark pattern, such as dd.MM.yyyy HH:mm:ss."),
});

const debeziumSchema = z.strictObject({
  decimals: z
    .enum(["precise", "string"])
    .optional()
    .describe("The connector's decimal.handling.mode, for events with no schema. Found from the values by default."),
  timestampUnits: z
    .record(text, z.enum(["millis", "micros", "nanos"]))
    .optional()
    .describe(
      "By column, what a timestamp's number counts, for events with no schema. Found from its size by default.",
    ),
});

const maintenanceSchema = z.strictObject({
  schedule: z
    .string()
    .refine((schedule) => schedule === "off" || parseSchedule(schedule) !== undefined, {
      error: ({ input }) => `"${input}" is not a schedule. Write it like rate(1 hour), cron(0 3 * * ? *) or off.`,
    })
    .optional()
    .describe("When to compact, checkpoint and vacuum, in UTC. rate(1 hour) by default."),
  zOrderBy: columnNames.optional().describe("Columns to order by when compacting."),
  targetFileSize: sizeSchema.optional().describe("Such as 256MB."),
  retention: durationSchema
    // Vacuum cannot tell an abandoned file from one that a running load has yet to commit.
    .pipe(z.string().refine((text) => parseDuration(text) >= parseDuration("1h"), "Keep files for at least 1h."))
    .optional()
    .describe("How long replaced files are kept for time travel, such as 7d."),
});

const patterns = z.array(text.superRefine(acceptedBy(compilePattern)));

const deliverySchema = z.strictObject({
  marker: text
    .regex(/^[^/]+$/, "Give a file's name, with no folder.")
    .superRefine(acceptedBy(compilePattern))
    .describe("The name of the file that is written last, such as _SUCCESS."),
  timeout: durationSchema.optional().describe("An alarm is raised when files have waited this long. 6h by default."),
});

const tableShape = z.strictObject({
  source: patterns
    .min(1)
    .optional()
    .describe("Patterns of the keys that feed it, in place of its folder. {name} becomes a column."),
  ignore: patterns.optional().describe("Patterns of keys to leave alone."),
  delivery: deliverySchema.optional().describe("A folder's files load as one, once its marker is there."),
  mode: z.enum(MODE_NAMES).optional().describe("append by default."),
  format: z.enum(FORMAT_NAMES).optional().describe("Found from each file by default."),
  keys: columnNames.min(1).optional().describe("The columns that identify a row in a merge or a snapshot."),
  sequenceBy: text.optional().describe("The column whose highest value wins, in any order of arrival."),
  deleteWhen: condition.optional().describe("A Spark SQL condition that marks a row as the delete of its key."),
  deleteRetention: durationSchema.optional().describe("How long a deleted key is remembered, such as 30d."),
  preset: z.enum(PRESET_NAMES).optional().describe("Reads one product's files, such as its logs or its change events."),
  history: z.boolean().optional().describe("Keeps every state of each key, as a type 2 dimension."),
  maxDeleteShare: z
    .number()
    .min(0)
    .max(1)
    .optional()
    .describe("A snapshot that deletes more of the table is rejected. 0.5 by default."),
  exclude: columnNames.optional().describe("Columns that are read but not stored."),
  columns: z
    .record(text, text.superRefine(acceptedBy(SETTING_CHECKS.columnType)))
    .optional()
    .describe("Spark SQL types by column. Other columns are inferred."),
  renamed: z
    .record(text, columnNames.min(1))
    .optional()
    .describe("By column, its earlier names in files and in the table."),
  partitionBy: columnNames.optional(),
  clusterBy: columnNames.optional(),
  schemaMode: z
    .enum(["merge", "strict"])
    .optional()
    .describe("merge, the default, adds new columns; strict rejects them."),
  constraints: z.record(text, condition).optional().describe("Spark SQL conditions that every row must meet, by name."),
  badRows: z.enum(["reject-file", "quarantine"]).optional().describe("reject-file by default."),
  maxBadRowShare: z.number().min(0).max(1).optional().describe("Above this share, quarantine rejects the file."),
  lineage: z.boolean().optional().describe("Stores each row's source key and load time."),
  onReplace: z
    .enum(["append", "replace"])
    .optional()
    .describe("With replace, a key's new version takes the old one's rows out. append by default."),
  onDelete: z
    .enum(["keep", "unload"])
    .optional()
    .describe("With unload, a deleted object's rows are taken out. keep by default."),
  timeZone: z
    .string()
    .refine(isTimeZone, { error: ({ input }) => `"${input}" is not a time zone. Write it like UTC or Europe/Berlin.` })
    .optional()
    .describe("For times written without one. UTC by default."),
  nanoseconds: z
    .enum(["reject", "round"])
    .optional()
    .describe("With round, a time with digits past the microsecond is rounded. reject by default."),
  csv: csvSchema.optional(),
  json: z
    .strictObject({
      records: text.optional().describe("The path of the array that holds the rows, such as data.items."),
    })
    .optional(),
  excel: z.strictObject({ sheet: text.optional().describe("The sheet to load, if there are several.") }).optional(),
  zip: z.strictObject({ entries: patterns.min(1).optional().describe("Patterns of the entries to load.") }).optional(),
  debezium: debeziumSchema.optional(),
  properties: z
    .record(text, z.string({ error: 'Expected text. Put quotes around it, like "true".' }))
    .superRefine(acceptedBy(SETTING_CHECKS.properties))
    .optional()
    .describe("Delta table properties."),
  maintenance: maintenanceSchema.optional(),
  minCommitInterval: durationSchema.optional().describe("Files wait until this long after the last load, such as 5m."),
  freshness: durationSchema
    .optional()
    .describe("An alarm is raised when nothing has loaded for this long, such as 6h."),
  from: text.optional().describe("The table whose commits this one follows."),
  select: z
    .array(text.superRefine(acceptedBy(SETTING_CHECKS.selectItem)))
    .min(1)
    .optional()
    .describe("Spark SQL expressions over landed rows, or those of `from`."),
  where: condition.optional().describe("A Spark SQL condition on landed rows, or those of `from`."),
  query: text.optional().describe("A SELECT over other tables, computed again when they change."),
});

/** One table's settings as they were written, with no defaults applied. */
export type TableSettings = z.input<typeof tableShape>;

export const tableSettingsSchema = tableShape.superRefine((table, context) => checkCombinations(table, context, []));

export const settingsSchema = z
  .strictObject({
    defaults: tableShape
      .omit({ source: true, from: true, query: true })
      .optional()
      .describe("Beneath every table's own settings, and for folders with no entry."),
    autoCreate: z.boolean().optional().describe("Whether a folder with no entry becomes a table. True by default."),
    tables: z
      .record(
        z.string().refine(isEntryName, TABLE_NAME_RULE),
        // YAML reads a name with nothing under it as null.
        tableShape.nullable().transform((table): TableSettings => table ?? {}),
      )
      .nullish()
      .transform((tables) => tables ?? {})
      .describe("By name. A name with {parts} of its source stands for many tables."),
  })
  .superRefine((settings, context) => checkEntries(settings, context));

export interface Settings {
  readonly defaults?: TableSettings;
  readonly autoCreate?: boolean;
  readonly tables: Readonly<Record<string, TableSettings>>;
}
