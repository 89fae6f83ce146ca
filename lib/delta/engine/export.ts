import { type DataType, decimalOf, isFloating, MAX_DECIMAL_PRECISION } from "../protocol/types.ts";
import { fileList } from "./engine.ts";
import { rebuild } from "./nested.ts";
import { compressionSetting, PARQUET_FORMAT } from "./parquet/write.ts";
import { Relation } from "./relation.ts";
import { identifier, text } from "./sql-text.ts";

export interface Exported {
  readonly rows: number;
  /** CSV cells that got a leading apostrophe, so that a spreadsheet shows them and does not run them. */
  readonly guardedCells: number;
}

/** Text that a spreadsheet would run. A plain signed number is harmless. */
const FORMULA = String.raw`^[=+\-@\t\r]`;
const SIGNED_NUMBER = String.raw`^[+-]\d+(\.\d+)?$`;

const ANY_PARQUET = `${PARQUET_FORMAT}, WRITE_BLOOM_FILTER false`;
const PARQUET = `${ANY_PARQUET}, ${compressionSetting("zstd")}`;

async function copy(rows: Relation, columns: readonly string[], path: string, options: string): Promise<number> {
  const sql = `COPY (SELECT ${columns.join(", ")} FROM (${rows.sql})) TO ${text(path)} (${options})`;
  return Number((await rows.engine.rows(sql))[0]?.[0]);
}

/** The same rows with each variant as JSON text, which is how a variant leaves a table. */
export function withVariantsAsText(rows: Relation): Relation {
  const leaf = (sql: string, type: DataType): string =>
    type === "variant" ? `CAST(CAST(${sql} AS JSON) AS VARCHAR)` : sql;
  return rows.project(rows.columns.map(({ field, sql }) => ({ field, sql: rebuild(sql, field.type, { leaf }) })));
}

export async function exportParquet(rows: Relation, path: string): Promise<Exported> {
  return { rows: await copy(withVariantsAsText(rows), ["*"], path, PARQUET), guardedCells: 0 };
}

/** Uncompressed scratch files of about `bytes` each, in the rows' order. */
export async function exportParquetPieces(rows: Relation, bytes: number): Promise<string[]> {
  const options = `${ANY_PARQUET}, COMPRESSION uncompressed, FILE_SIZE_BYTES ${bytes}, RETURN_FILES`;
  const sql = `COPY (${withVariantsAsText(rows).sql}) TO ${text(rows.engine.newPath())} (${options})`;
  return (await rows.engine.rowsOnOneThread<[string, string[]]>(sql))[0]?.[1] ?? [];
}

/** Joins files that `exportParquet` wrote for `like`'s schema. */
export async function concatenateParquet(like: Relation, parts: readonly string[], path: string): Promise<void> {
  const all = new Relation(
    like.engine,
    like.schema,
    `SELECT * FROM read_parquet(${fileList(parts)}, hive_partitioning = false)`,
  );
  await copy(all, ["*"], path, PARQUET);
}

function textLeaf(sql: string, type: DataType): string {
  if (type === "timestamp") return `strftime(make_timestamp(epoch_us(${sql})), '%Y-%m-%dT%H:%M:%S.%fZ')`;
  if (type === "timestamp_ntz") return `strftime(${sql}, '%Y-%m-%dT%H:%M:%S.%f')`;
  if (type === "binary") return `to_base64(${sql})`;
  if (type === "variant") return `CAST(${sql} AS JSON)`;
  if (/^decimal/.test(String(type))) return `regexp_replace(CAST(${sql} AS VARCHAR), '^(-?)\\.', '\\10.')`;
  if (!isFloating(type)) return sql;
  return `CASE WHEN isfinite(${sql}) THEN CAST(${sql} AS VARCHAR) WHEN isnan(${sql}) THEN 'NaN' WHEN ${sql} > 0 THEN 'Infinity' WHEN ${sql} < 0 THEN '-Infinity' END`;
}

/** JSON has no number for NaN or infinity, so those are strings. */
function jsonLeaf(sql: string, type: DataType): string {
  const spelt = textLeaf(sql, type);
  const scale = decimalOf(type)?.scale;
  // The engine prints only a wide decimal digit for digit, and one with no whole digit without the zero that JSON needs.
  if (scale !== undefined && scale < MAX_DECIMAL_PRECISION) return `CAST(${sql} AS DECIMAL(38, ${scale}))`;
  if (!isFloating(type)) return spelt;
  return `CASE WHEN isfinite(${sql}) THEN to_json(CAST(${spelt} AS DOUBLE)) ELSE to_json(${spelt}) END`;
}

export async function exportJsonLines(rows: Relation, path: string): Promise<Exported> {
  const members = rows.columns.map(
    ({ field, sql }) => `${identifier(field.name)} := ${rebuild(sql, field.type, { leaf: jsonLeaf })}`,
  );
  const options = "FORMAT csv, HEADER false, QUOTE '', ESCAPE '', COMPRESSION none";
  return { rows: await copy(rows, [`to_json(struct_pack(${members.join(", ")}))`], path, options), guardedCells: 0 };
}

export interface CsvExport {
  readonly header: boolean;
  readonly guardFormulas: boolean;
}

/** Null is an empty cell and the empty string is `""`. Nested values are JSON. */
export async function exportCsv(rows: Relation, path: string, { header, guardFormulas }: CsvExport): Promise<Exported> {
  const sequence = rows.engine.newName();
  const counter = text(sequence);
  await rows.engine.run(`CREATE TEMP SEQUENCE ${identifier(sequence)}`);
  const runs = (name: string): boolean =>
    guardFormulas && new RegExp(FORMULA).test(name) && !new RegExp(SIGNED_NUMBER).test(name);
  const columns = rows.columns.map(({ field: { name, type }, sql }) => {
    const guarded = `CASE WHEN regexp_matches(${sql}, ${text(FORMULA)}) AND NOT regexp_matches(${sql}, ${text(SIGNED_NUMBER)})
      THEN repeat('''', sign(nextval(${counter}))) || ${sql} ELSE ${sql} END`;
    const plain = typeof type === "string" ? textLeaf(sql, type) : `to_json(${rebuild(sql, type, { leaf: jsonLeaf })})`;
    return `${type === "string" && guardFormulas ? guarded : plain} AS ${identifier(runs(name) ? `'${name}` : name)}`;
  });
  const count = await copy(rows, columns, path, `FORMAT csv, HEADER ${header}, COMPRESSION none`);
  const cells = Number((await rows.engine.rows(`SELECT nextval(${counter}) - 1`))[0]?.[0]);
  return { rows: count, guardedCells: cells + (header ? rows.names.filter(runs).length : 0) };
}
