import { decimalOf, type StructField } from "../protocol/types.ts";
import { type Engine, fileList } from "./engine.ts";
import { text } from "./sql-text.ts";

/** By Delta type: the physical type and the annotations under which every reader takes a column as ours. */
const STORED_AS: Readonly<Record<string, RegExp>> = {
  boolean: /^BOOLEAN {2}$/,
  byte: /^INT32 INT_8 /,
  short: /^INT32 INT_16 /,
  integer: /^INT32 ( $|INT_32 )/,
  long: /^INT64 ( $|INT_64 )/,
  float: /^FLOAT {2}$/,
  double: /^DOUBLE {2}$/,
  string: /^BYTE_ARRAY UTF8 /,
  date: /^INT32 DATE /,
  timestamp: /^INT64 .*isAdjustedToUTC=1.*MICROS=MicroSeconds/,
};
const ENCODINGS = "^((PLAIN|RLE|BIT_PACKED|PLAIN_DICTIONARY|RLE_DICTIONARY)(, |$))+$";
/** Smaller row groups are slow to read, and larger ones hard to split. */
const [MIN_GROUP_ROWS, MAX_GROUP_BYTES] = [30_000, 2 ** 28];

/** The number of rows, if the file has just these columns, and is laid out as plainly as one of our own. */
export async function rowsIfConforming(
  engine: Engine,
  path: string,
  fields: readonly StructField[],
  codec: string,
): Promise<number | undefined> {
  const file = fileList([path]);
  const columns = await engine.rows<[string, string, string, number]>(`
    SELECT name, concat(type, ' ', converted_type, ' ', logical_type), duckdb_type, repetition_type = 'REPEATED'
    FROM parquet_schema(${file}) WHERE column_id > 0`);
  const fits = ({ name, type }: StructField): boolean => {
    const [, stored = "", read, repeated] = columns.find(([own]) => own === name) ?? [];
    if (typeof type !== "string" || repeated) return false;
    return decimalOf(type)
      ? /^(INT|FIXED)/.test(stored) && read === type.toUpperCase()
      : STORED_AS[type]?.test(stored) === true;
  };
  if (columns.length !== fields.length || !fields.every(fits)) return undefined;
  // Spark marks the files whose dates it wrote in another calendar.
  const [[rows, groups, largest, plain, legacy]] = (await engine.rows(`
    SELECT sum(row_group_num_rows) FILTER (column_id = 0), count(DISTINCT row_group_id), max(row_group_bytes),
      bool_and(lower(compression) = ${text(codec)} AND regexp_matches(encodings, '${ENCODINGS}')),
      (SELECT count(*) > 0 FROM parquet_kv_metadata(${file}) WHERE key::VARCHAR LIKE 'org.apache.spark.legacy%')
    FROM parquet_metadata(${file})`)) as [[string, string, string, boolean, boolean]];
  const wellGrouped = Number(rows) / Number(groups) >= MIN_GROUP_ROWS && Number(largest) <= MAX_GROUP_BYTES;
  return plain && !legacy && wellGrouped ? Number(rows) : undefined;
}

/** Whether any row group states a maximum for a column. */
export async function hasFooterBounds(engine: Engine, path: string, name: string): Promise<boolean> {
  const found = await engine.rows(`
    SELECT 1 FROM parquet_metadata(${fileList([path])})
    WHERE path_in_schema = ${text(name)} AND coalesce(stats_max_value, stats_max) IS NOT NULL LIMIT 1`);
  return found.length > 0;
}
