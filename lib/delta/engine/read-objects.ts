import { mapLeaves } from "../protocol/schema.ts";
import { type DataType, field, findField, type StructField, type StructType } from "../protocol/types.ts";
import { convertExactly } from "./convert/exactly.ts";
import { type Engine, fileList } from "./engine.ts";
import { member, rebuild } from "./nested.ts";
import { Relation } from "./relation.ts";
import { engineType, text } from "./sql-text.ts";

const DEFAULT_LINE_BYTES = 2 ** 24;

export interface ObjectLines {
  /** Each line is `{"row": {...}, "group": 0}`. */
  readonly paths: readonly string[];
  readonly longestLine: number;
  /** What the rows are parsed as. A part that is `void` here is null in every row. Binary is hex. */
  readonly written: StructType;
}

/** The rows of one group, with `fields` alone, each converted exactly. */
export function readObjectLines(
  engine: Engine,
  { paths, longestLine, written }: ObjectLines,
  group: number,
  fields: readonly StructField[],
): Relation {
  const parsed = mapLeaves(written, (type) => (type === "void" || type === "binary" ? "string" : type));
  const source = `(SELECT "row" FROM read_json(${fileList(paths)}, format = 'newline_delimited', records = true,
    hive_partitioning = false, compression = 'uncompressed', columns = {"row": ${text(engineType(parsed))}, "group": 'INT'},
    maximum_object_size = ${Math.max(longestLine + 1, DEFAULT_LINE_BYTES)}) WHERE "group" = ${group})`;
  const leaf = (sql: string, type: DataType): string => (type === "binary" ? `unhex(${sql})` : sql);
  const columns = fields.map(({ name, type }) => {
    const given = findField(written, name)?.type as DataType;
    const value = rebuild(member('"row"', name), given, { leaf });
    return { field: field(name, type), sql: convertExactly(value, given, type, name).strict };
  });
  return Relation.from(engine, columns, source);
}
