import { writeFile } from "node:fs/promises";
import { type DataType, field, type StructType, struct } from "../../protocol/types.ts";
import { type Engine, fileList } from "../engine.ts";
import { Relation } from "../relation.ts";
import { engineType, identifier, text } from "../sql-text.ts";
import { landedSql } from "./columns.ts";

/** Every value is read as text, since the engine's own conversions round. Columns are named by position. */

const AS_THEY_ARE = "hive_partitioning = false, compression = 'uncompressed'";

export interface CsvLayout {
  readonly delimiter: string;
  readonly quote: string;
  readonly header: boolean;
  readonly width: number;
  readonly nullValues: readonly string[];
}

/** Fails on a row of another width. */
export function readCsv(engine: Engine, paths: readonly string[], layout: CsvLayout): Relation {
  const names = Array.from({ length: layout.width }, (_, at) => `c${at}`);
  const options = [
    `auto_detect = false, strict_mode = true, header = ${layout.header}, ${AS_THEY_ARE}`,
    `delim = ${text(layout.delimiter)}, quote = ${text(layout.quote)}, escape = ${text(layout.quote)}`,
    "buffer_size = 4194304",
    `columns = {${names.map((name) => `${name}: 'VARCHAR'`).join(", ")}}`,
  ];
  const nulls = layout.nullValues.map(text).join(", ");
  const columns = names.map((name) => ({
    field: field(name, "string"),
    sql: nulls ? `CASE WHEN ${name} NOT IN (${nulls}) THEN ${name} END` : name,
  }));
  const filled = names.length === 1 ? "trim(c0) <> ''" : `(${names.map((name) => `${name} IS NOT NULL`).join(" OR ")})`;
  const source = `read_csv(${fileList(paths)}, ${options.join(", ")}) WHERE ${filled}`;
  return Relation.from(engine, [...columns, ...landedSql(engine, { file: "file_index" })], source);
}

/** Fails on a key that `schema` lacks. */
export async function readJsonLines(engine: Engine, paths: readonly string[], schema: StructType): Promise<Relation> {
  // The engine refuses unknown keys only in a schema that it has detected, so it is shown one row to detect ours from.
  const example = (type: DataType): unknown => {
    if (typeof type === "string" || type.type === "map") return "text";
    return type.type === "array"
      ? [example(type.elementType)]
      : Object.fromEntries(type.fields.map((each) => [each.name, example(each.type)]));
  };
  const template = engine.newPath();
  await writeFile(
    template,
    `{${schema.fields.map(({ name, type }) => `${JSON.stringify(name)}:${JSON.stringify(example(type))}`).join(",")}}\n`,
  );
  const options = `format = 'newline_delimited', records = true, maximum_sample_files = 1, map_inference_threshold = -1, field_appearance_threshold = 0, maximum_object_size = 4194304, ${AS_THEY_ARE}`;
  const columns = schema.fields.map(({ type }, at) => ({ field: field(`c${at}`, type), sql: `c${at}` }));
  const source = `read_json(${fileList([template, ...paths])}, ${options}) AS lines(${columns.map(({ sql }) => sql).join(", ")}) WHERE file_index > 0`;
  return Relation.from(engine, [...columns, ...landedSql(engine, { file: "file_index - 1" })], source);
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
  const options = `format = 'newline_delimited', records = true, columns = {${types}}, maximum_object_size = ${Math.max(longestLine, 2 ** 24)}, ${AS_THEY_ARE}`;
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
