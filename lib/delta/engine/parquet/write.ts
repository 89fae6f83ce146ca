import { AlluviumError } from "../../../errors.ts";
import { GREGORIAN_MARK } from "../../../parquet/calendar.ts";
import { ZSTD_LEVEL } from "../../../parquet/zstd.ts";
import { fieldId, type MappingMode, nestedId, partsOf, physicalName } from "../../protocol/column-mapping.ts";
import type { ColumnSummary } from "../../protocol/statistics.ts";
import { type DataType, isFloating, isStruct, type StructField, struct } from "../../protocol/types.ts";
import { rebuild } from "../nested.ts";
import type { Relation } from "../relation.ts";
import { identifier, text } from "../sql-text.ts";

const CODECS = ["snappy", "zstd", "gzip", "lz4_raw", "uncompressed"] as const;
export const PARQUET_FORMAT = `FORMAT parquet, PARQUET_VERSION v1, KV_METADATA {${text(GREGORIAN_MARK.key)}: ${text(GREGORIAN_MARK.value)}}`;

export interface WriterOptions {
  /** @default the table's `delta.parquet.compression.codec`, or "zstd" */
  readonly compression?: (typeof CODECS)[number];
  /** A file is closed once it passes this many bytes. @default the table's `delta.targetFileSize`, or 256 MB */
  readonly targetFileSize?: number | string;
  /** Rows in a row group. @default 122880 */
  readonly rowGroupSize?: number;
  /** Adds a Bloom filter to each dictionary-encoded column chunk. @default false */
  readonly bloomFilters?: boolean;
}

export interface FileLayout {
  readonly mapping: MappingMode;
  /** Columns that go into the files. */
  readonly stored: readonly StructField[];
  readonly partitions: readonly StructField[];
  /** The leaves to summarise, by physical path. */
  readonly summarised: readonly Pick<ColumnSummary, "path" | "type">[];
  /** Infinity makes one file, which every thread can help to write in order. */
  readonly targetBytes: number;
  readonly ordered: boolean;
}

export interface WrittenFile {
  readonly path: string;
  readonly size: number;
  readonly rows: number;
  /** One for each partition column, spelt as the log wants it. */
  readonly partitionValues: readonly (string | null)[];
  readonly columns: readonly ColumnSummary[];
}

type Entries<Value> = { key: string; value: Value }[];
type CopyResult = [string, string, string, string, Entries<Entries<string>>, Entries<string | null> | null];

/** The engine makes a folder of each partition value, so a longer one stands in by its hash. */
const MAX_KEY_BYTES = 64;
/** The engine's own limit is six times this, and trying so large a dictionary on every column takes a third of a write. */
const MAX_DICTIONARY_VALUES = 4096;
/** For all columns together. The engine takes the memory for each one's dictionary at once, however few the rows are. */
const MAX_VALUES_OF_ALL_DICTIONARIES = 2 ** 21;
const GROUP_ROWS = 122_880;
const NULL_KEY = "__HIVE_DEFAULT_PARTITION__";

/** The one writer of data files. `output`, in the scratch folder, becomes the file or their folder. */
export async function writeParquetFiles(
  rows: Relation,
  layout: FileLayout,
  options: WriterOptions,
  output = rows.engine.newPath(),
): Promise<WrittenFile[]> {
  const { engine } = rows;
  const { mapping } = layout;
  const name = (field: StructField): string | undefined =>
    field.type === "void" ? undefined : physicalName(field, mapping);
  const stored = layout.stored.filter(name);
  const keys = layout.partitions.map((_, at) => engine.hidden(`key${at}`));
  const columns = [
    ...stored.map(
      (field) =>
        `${rebuild(identifier(field.name), field.type, { leaf: storedLeaf, name })} AS ${identifier(name(field) as string)}`,
    ),
    ...layout.partitions.map((field, at) => `${partitionKey(field)} AS ${identifier(keys[at] as string)}`),
  ];
  const ids = fieldIds(stored, mapping);
  const oneFile = layout.targetBytes === Infinity && keys.length === 0;
  const settings = [
    `${PARQUET_FORMAT}, RETURN_STATS`,
    ...(oneFile ? [] : [`FILE_SIZE_BYTES ${Math.ceil(Math.min(layout.targetBytes, 2 ** 40))}`]),
    ...writerSettings(options, leafCount(struct(stored))),
    ...(ids.length > 0 ? [`FIELD_IDS {${ids.join(", ")}}`] : []),
    ...(keys.length > 0 ? [`PARTITION_BY (${keys.map(identifier).join(", ")})`] : []),
  ];
  const copy = `COPY (SELECT ${columns.join(", ")} FROM (${rows.sql})) TO ${text(output)} (${settings.join(", ")})`;
  const results = await (layout.ordered && !oneFile
    ? engine.rowsOnOneThread<CopyResult>(copy)
    : engine.rows<CopyResult>(copy));
  const written = results.filter(([, count]) => count !== "0");
  const keysOf = ([, , , , , entries]: CopyResult): (string | null)[] =>
    keys.map((key) => entries?.find((entry) => entry.key === key)?.value ?? null);
  const hashed = await hashedValues(rows, layout.partitions, written.map(keysOf));
  return written.map((result) => ({
    path: result[0],
    rows: Number(result[1]),
    size: Number(result[2]),
    columns: summaries(result[4], layout.summarised),
    partitionValues: keysOf(result).map((key, at) =>
      partitionValue(key, (layout.partitions[at] as StructField).type, hashed),
    ),
  }));
}

function leafCount(type: DataType): number {
  if (typeof type === "string") return 1;
  const parts = isStruct(type) ? type.fields.map((field) => field.type) : partsOf(type).map(([, part]) => part);
  return parts.reduce((sum, part) => sum + leafCount(part), 0);
}

export function compressionSetting(codec: (typeof CODECS)[number]): string {
  return `COMPRESSION ${codec}${codec === "zstd" ? `, COMPRESSION_LEVEL ${ZSTD_LEVEL}` : ""}`;
}

function writerSettings(
  { compression = "zstd", rowGroupSize, bloomFilters = false }: WriterOptions,
  leaves: number,
): string[] {
  if (!CODECS.includes(compression)) {
    throw new AlluviumError("INVALID_ARGUMENT", `There is no codec "${compression}". Use one of ${CODECS.join(", ")}.`);
  }
  if (rowGroupSize !== undefined && !(Number.isSafeInteger(rowGroupSize) && rowGroupSize > 0)) {
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `The row group size ${rowGroupSize} is not a count. Use a whole number from 1.`,
    );
  }
  const rows = rowGroupSize ?? GROUP_ROWS;
  // Only a chunk that has a dictionary gets a Bloom filter. A fifth of the rows is the engine's own limit.
  const wanted = bloomFilters || rowGroupSize ? rows / 5 : MAX_DICTIONARY_VALUES;
  return [
    compressionSetting(compression),
    `WRITE_BLOOM_FILTER ${bloomFilters === true}`,
    `ROW_GROUP_SIZE ${rows}`,
    `DICTIONARY_SIZE_LIMIT ${Math.ceil(Math.min(wanted, MAX_VALUES_OF_ALL_DICTIONARIES / leaves))}`,
  ];
}

/** The engine would shred a variant, which a table must first allow. */
function storedLeaf(sql: string, type: DataType): string {
  if (type !== "variant") return sql;
  const parts = `CAST(variant_to_parquet_variant(${sql}) AS STRUCT(metadata BLOB, value BLOB))`;
  return `CASE WHEN ${sql} IS NOT NULL THEN ${parts} END`;
}

function fieldIds(fields: readonly StructField[], mapping: MappingMode): string[] {
  const entry = (name: string, id: number | undefined, inside: readonly string[]): string[] => {
    const members = [...(id === undefined ? [] : [`__duckdb_field_id: ${Number(id)}`]), ...inside];
    return members.length > 0 ? [`${identifier(name)}: {${members.join(", ")}}`] : [];
  };
  const within = (field: StructField, type: DataType, path: readonly string[]): string[] =>
    isStruct(type)
      ? fieldIds(type.fields, mapping)
      : partsOf(type).flatMap(([word, part]) =>
          entry(word, nestedId(field, [...path, word]), within(field, part, [...path, word])),
        );
  return fields
    .filter((field) => field.type !== "void" && fieldId(field, mapping) !== undefined)
    .flatMap((field) => entry(physicalName(field, mapping), fieldId(field, mapping), within(field, field.type, [])));
}

function isKeyedByText(type: DataType): boolean {
  return type === "string" || type === "binary" || isFloating(type);
}

function partitionText({ name, type }: StructField): string {
  return type === "binary" ? `decode(${identifier(name)})` : `CAST(${identifier(name)} AS VARCHAR)`;
}

/** Hex keeps `a` and `A` in two folders where the disk ignores case. In Delta, an empty partition value is null. */
function partitionKey(field: StructField): string {
  if (!isKeyedByText(field.type)) return identifier(field.name);
  const value = partitionText(field);
  return `CASE WHEN strlen(${value}) > ${MAX_KEY_BYTES} THEN 'h' || sha256(${value}) WHEN ${value} <> '' THEN 'v' || hex(${value}) END`;
}

async function hashedValues(
  rows: Relation,
  fields: readonly StructField[],
  keys: (string | null)[][],
): Promise<Map<string, string>> {
  const long = fields.filter(
    (field, at) => isKeyedByText(field.type) && keys.some((each) => each[at]?.startsWith("h")),
  );
  const queries = long.map(
    (field) =>
      `SELECT DISTINCT ${partitionKey(field)}, ${partitionText(field)} FROM (${rows.sql}) WHERE strlen(${partitionText(field)}) > ${MAX_KEY_BYTES}`,
  );
  return new Map(long.length > 0 ? await rows.engine.rows<[string, string]>(queries.join(" UNION ")) : []);
}

/** § Partition Value Serialization. */
function partitionValue(key: string | null, type: DataType, hashed: ReadonlyMap<string, string>): string | null {
  if (key === null || key === NULL_KEY) return null;
  if (isKeyedByText(type)) {
    const value = key.startsWith("v") ? Buffer.from(key.slice(1), "hex").toString() : hashed.get(key);
    if (value !== undefined) return isFloating(type) ? value.replace("inf", "Infinity").replace(/-?nan/, "NaN") : value;
    throw new AlluviumError(
      "UNSUPPORTED",
      `A partition value over ${MAX_KEY_BYTES} bytes cannot be random. Shorten it.`,
    );
  }
  if (type !== "date" && type !== "timestamp" && type !== "timestamp_ntz") return key.replace(/^(-?)\./, "$10.");
  const [, day, time, fraction = ""] = /^(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)(?:\.(\d+))?(?:\+00)?)?$/.exec(key) ?? [];
  if (!day)
    throw new AlluviumError("BAD_VALUE", `The partition value ${key} is outside the years 1 to 9999. Correct it.`);
  if (type === "date") return day;
  return type === "timestamp"
    ? `${day}T${time}.${fraction.padEnd(6, "0")}Z`
    : `${day} ${time}.${fraction.padEnd(6, "0")}`;
}

function summaries(reported: Entries<Entries<string>>, leaves: FileLayout["summarised"]): ColumnSummary[] {
  const byPath = new Map(reported.map(({ key, value }) => [key, value]));
  return leaves.map(({ path, type }) => {
    const facts = Object.fromEntries(
      byPath.get(path.map(identifier).join("."))?.map(({ key, value }) => [key, value]) ?? [],
    );
    const nullCount = facts.null_count === undefined || typeof type !== "string" ? undefined : Number(facts.null_count);
    return {
      path,
      type,
      min: facts.min,
      max: facts.max,
      nullCount,
      hasNaN: isFloating(type) && facts.has_nan !== "false",
    };
  });
}
