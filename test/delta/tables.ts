import { readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DataType } from "apache-arrow";
import { stringify } from "lossless-json";
import { DeltaTable, executeSql, queryTables } from "../../lib/index.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

export const DAY = 86_400_000;

/** A value in the shape that the Spark peer gives it. Arrow's own accessors round times and hide a decimal's scale. */
function valueAt(vector, row) {
  const { type } = vector;
  if (!vector.isValid(row)) return null;
  if (DataType.isStruct(type)) {
    return Object.fromEntries(type.children.map(({ name }, at) => [name, valueAt(vector.getChildAt(at), row)]));
  }
  if (DataType.isList(type) || DataType.isMap(type)) {
    const [start, end] = vector.data[0].valueOffsets.subarray(row, row + 2);
    const items = Array.from({ length: end - start }, (_, at) => valueAt(vector.getChildAt(0), start + at));
    return DataType.isList(type) ? items : new Map(items.map(Object.values));
  }
  if (DataType.isTimestamp(type)) {
    const micros = vector.data[0].values[row];
    const fraction = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n;
    const whole = new Date(Number((micros - fraction) / 1000n)).toISOString().slice(0, -4);
    return `${whole}${String(fraction).padStart(6, "0")}${type.timezone ? "Z" : ""}`;
  }
  const value = vector.get(row);
  if (DataType.isDate(type)) return new Date(value).toISOString().slice(0, 10);
  if (DataType.isBinary(type)) return new Uint8Array(value);
  if (!DataType.isDecimal(type)) return value;
  const [, sign, digits] = /^(-?)(\d+)$/.exec(String(value));
  const padded = digits.padStart(type.scale + 1, "0");
  return sign + (type.scale > 0 ? `${padded.slice(0, -type.scale)}.${padded.slice(-type.scale)}` : padded);
}

/** The rows in a fixed order, so that two sets compare equal. */
export function sorted(rows) {
  const keyed = rows.map((row) => [stringify(Object.entries(row).sort(([a], [b]) => (a < b ? -1 : 1))), row]);
  return keyed
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }) || (a < b ? -1 : 1))
    .map(([, row]) => row);
}

/** Plain objects, in the order that the batches give them. */
export async function rowsInOrder(batches) {
  const rows = [];
  for await (const batch of batches) {
    const columns = batch.schema.fields.map(({ name }, at) => [name, batch.getChildAt(at)]);
    for (let row = 0; row < batch.numRows; row++) {
      rows.push(Object.fromEntries(columns.map(([name, vector]) => [name, valueAt(vector, row)])));
    }
  }
  return rows;
}

export async function rowsOf(batches) {
  return sorted(await rowsInOrder(batches));
}

/** A table's rows, through a log that has cached nothing. */
export async function read(location, { where, columns, ...asOf } = {}) {
  return rowsOf((await DeltaTable.open(location, asOf)).scan({ where, columns }));
}

/** One column's values, in the order of `sorted`. */
export async function valuesOf(location, name, options = {}) {
  return (await read(location, { ...options, columns: [name] })).map((row) => Object.values(row)[0]);
}

/** Rows from a SELECT in DuckDB's dialect. */
export function select(query) {
  return queryTables(query, {});
}

/** Runs statements in which `t` is the table at `location`, and gives the last one's result. */
export async function sql(location, ...statements) {
  const results = [];
  for (const statement of statements) results.push(await executeSql(statement, { tables: { t: location } }));
  return results.at(-1);
}

/** The folder of a new table, which `statements` create as `t`. */
export async function tableOf(...statements) {
  const location = temporaryFolder();
  await sql(location, ...statements);
  return location;
}

export function logFile(location, version, ending = "json") {
  return join(location, "_delta_log", `${String(version).padStart(20, "0")}.${ending}`);
}

/** One commit's actions of one kind, straight from its file. */
export function actionsOf(location, version, kind) {
  const lines = readFileSync(logFile(location, version), "utf8").trim().split("\n");
  return lines.flatMap((line) => JSON.parse(line)[kind] ?? []);
}

/** Rewrites a commit as another writer might have made it. */
export function editCommit(location, version, edit) {
  const path = logFile(location, version);
  writeFileSync(path, edit(readFileSync(path, "utf8")));
}

/** For `editCommit`: gives the first column that has nested ids the protocol's key for them too. */
export function withNestedIdsTwice(commit) {
  return commit.replace(/delta\.columnMapping(\.nested\.ids.*?\})/, '$&,\\"parquet.field$1');
}

export function writeCommit(location, version, actions) {
  writeFileSync(logFile(location, version), actions.map((action) => `${stringify(action)}\n`).join(""));
}

export function filesUnder(location) {
  return readdirSync(location, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name).slice(location.length + 1))
    .sort();
}

export function setTime(path, time) {
  utimesSync(path, new Date(time), new Date(time));
}

export function failure(code, message = /./) {
  return { code, message: { asymmetricMatch: (text) => message.test(text), toString: () => String(message) } };
}
