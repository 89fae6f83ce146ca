import { createReadStream, createWriteStream } from "node:fs";
import { writeFile } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { inZone } from "../../delta/engine/convert-text.ts";
import { type Engine, fileList } from "../../delta/engine/engine.ts";
import { Relation, type SqlColumn } from "../../delta/engine/relation.ts";
import { engineType, identifier, text } from "../../delta/engine/sql-text.ts";
import { type DataType, field, type StructType, struct } from "../../delta/protocol/types.ts";
import { landedSql } from "./source-columns.ts";

/** Values are read as text, since the engine's own conversions round. Columns are named by position. */

const AS_THEY_ARE = "hive_partitioning = false, compression = 'uncompressed'";

/** The types of the columns that have been shown to hold only values which the engine parses exactly. */
type Parsed = readonly (DataType | undefined)[];

/** Such a time is in UTC, and the engine is slow to parse one with a zone. */
const parsedAs = (type: DataType): string => engineType(type === "timestamp" ? "timestamp_ntz" : type);

function parsedColumn(name: string, type: DataType): SqlColumn {
  return { field: field(name, type), sql: type === "timestamp" ? inZone(name) : name };
}

export interface CsvLayout {
  readonly delimiter: string;
  readonly quote: string;
  readonly header: boolean;
  readonly width: number;
  readonly nullValues: readonly string[];
}

/** Fails on a row of another width. */
export function readCsv(engine: Engine, paths: readonly string[], layout: CsvLayout, parsed: Parsed = []): Relation {
  const names = Array.from({ length: layout.width }, (_, at) => `c${at}`);
  const options = [
    `auto_detect = false, strict_mode = true, header = ${layout.header}, ${AS_THEY_ARE}`,
    `delim = ${text(layout.delimiter)}, quote = ${text(layout.quote)}, escape = ${text(layout.quote)}`,
    "buffer_size = 4194304",
    `columns = {${names.map((name, at) => `${name}: '${parsedAs(parsed[at] ?? "string")}'`).join(", ")}}`,
  ];
  const nulls = layout.nullValues.map(text).join(", ");
  const columns = names.map((name, at) =>
    nulls
      ? { field: field(name, "string"), sql: `CASE WHEN ${name} NOT IN (${nulls}) THEN ${name} END` }
      : parsedColumn(name, parsed[at] ?? "string"),
  );
  const filled =
    names.length === 1 && !parsed[0]
      ? "trim(c0) <> ''"
      : `(${names.map((name) => `${name} IS NOT NULL`).join(" OR ")})`;
  const source = `read_csv(${fileList(paths)}, ${options.join(", ")}) WHERE ${filled}`;
  return Relation.from(engine, [...columns, ...landedSql(engine, { file: "file_index" })], source);
}

const JSON_LINES = `format = 'newline_delimited', records = true, ${AS_THEY_ARE}`;

function jsonRows(engine: Engine, schema: StructType, read: string, clauses = ""): Relation {
  const columns = schema.fields.map(({ type }, at) => parsedColumn(`c${at}`, type));
  const source = `${read} AS lines(${columns.map(({ field }) => field.name).join(", ")}) ${clauses}`;
  return Relation.from(engine, [...columns, ...landedSql(engine, { file: "file_index" })], source);
}

/** For files whose every key is known to be in `schema`, since any other would be dropped. */
export function readJsonLines(
  engine: Engine,
  paths: readonly string[],
  schema: StructType,
  parsed: Parsed = [],
): Relation {
  const fields = schema.fields.map(({ name, type }, at) => field(name, parsed[at] ?? type));
  const types = fields.map(({ name, type }) => `${text(name)}: ${text(parsedAs(type))}`).join(", ");
  return jsonRows(engine, struct(fields), `read_json(${fileList(paths)}, ${JSON_LINES}, columns = {${types}})`);
}

/**
 * Fails on a key that `schema` lacks. The engine does so only for a lone file whose schema it has detected, so it gets
 * a copy that starts with a row to detect ours from.
 */
export async function readJsonLinesStrictly(engine: Engine, path: string, schema: StructType): Promise<Relation> {
  const mark = engine.hidden("example");
  const example = (type: DataType): string => {
    if (typeof type === "string" || type.type === "map") return '"text"';
    return type.type === "array"
      ? `[${example(type.elementType)}]`
      : `{${type.fields.map((each) => `${JSON.stringify(each.name)}:${example(each.type)}`).join(",")}}`;
  };
  const copy = engine.newPath();
  await writeFile(copy, `${example(struct([...schema.fields, field(mark, "string")]))}\n`);
  await pipeline(createReadStream(path, { highWaterMark: 2 ** 20 }), createWriteStream(copy, { flags: "a" }));
  const detection =
    "sample_size = 1, map_inference_threshold = -1, field_appearance_threshold = 0, maximum_object_size = 4194304";
  // It looks for unknown keys only when every column is read.
  const everyColumn = schema.fields.map((_, at) => `c${at} IS NULL`).join(" AND ");
  return jsonRows(
    engine,
    schema,
    `read_json(${fileList([copy])}, ${JSON_LINES}, ${detection})`,
    `WHERE ${identifier(mark)} IS NULL OR (${everyColumn})`,
  );
}

/** `positions` are where the schema's columns are in the spooled rows. */
export function readSpool(
  engine: Engine,
  path: string,
  schema: StructType,
  positions: readonly number[],
  longestLine: number,
): Relation {
  const byPosition = (type: DataType): DataType => {
    if (typeof type === "string") return type;
    if (type.type === "array") return { ...type, elementType: byPosition(type.elementType) };
    if (type.type === "map") return { ...type, valueType: byPosition(type.valueType) };
    return struct(type.fields.map((each, at) => field(String(at), byPosition(each.type))));
  };
  const own = schema.fields.map(({ type }, at) => field(String(positions[at]), byPosition(type)));
  const all = [...own, field("line", "long"), field("text", "string"), field("fault", "string")];
  const types = all.map(({ name, type }) => `${text(name)}: ${text(engineType(type))}`).join(", ");
  const options = `${JSON_LINES}, columns = {${types}}, maximum_object_size = ${Math.max(longestLine, 2 ** 24)}`;
  const columns = own.map((each) => ({ field: each, sql: identifier(each.name) }));
  return Relation.from(
    engine,
    [...columns, ...landedSql(engine, { line: "line", text: "text", fault: "fault" })],
    `read_json(${fileList([path])}, ${options})`,
  );
}

/** A few of the values that each of some text columns holds anywhere in the rows. */
export async function someValues(rows: Relation, positions: readonly number[]): Promise<string[][]> {
  const picks = positions
    .map((at) => identifier(rows.names[at] as string))
    .map((name) => `[min(${name}), max(${name}), arg_max(${name}, strlen(${name}))]`);
  const [found = []] = await rows.engine.rows<(string | null)[][]>(`SELECT ${picks.join(", ")} FROM (${rows.sql})`);
  return found.map((values) => values.filter((value) => value !== null));
}
