import { appendFile } from "node:fs/promises";
import type { MappingMode } from "../../protocol/column-mapping.ts";
import type { Positions } from "../../protocol/deletion-vector.ts";
import type { RowTrackingColumns } from "../../protocol/table-definition.ts";
import { type DataType, field, type StructField, struct } from "../../protocol/types.ts";
import { type Engine, fileList } from "../engine.ts";
import { Relation, type SqlColumn } from "../relation.ts";
import { nullOf } from "../spark/literal.ts";
import { engineType, identifier, text } from "../sql-text.ts";
import { groupParquetFiles, type ParquetGroup, storedColumn } from "./read.ts";

/** The positions from `from` up to, and not including, `to`. */
export interface RowSpan {
  readonly from: number;
  readonly to: number;
}

export interface LocalDataFile {
  readonly id: number;
  readonly path: string;
  /** One value for each of the scan's constant columns, spelt as a partition value. */
  readonly constants: readonly (string | null)[];
  /** Rows to leave out. */
  readonly skip?: Positions;
  /** The only rows to keep. */
  readonly only?: Positions;
  /** Present if the file holds only the row groups of these rows. The engine skips the others by their positions. */
  readonly span?: RowSpan;
  readonly baseRowId?: number;
  readonly commitVersion?: number;
}

export interface FileScan {
  readonly mapping: MappingMode;
  /** Columns that the files hold. */
  readonly stored: readonly StructField[];
  /** Columns with one value for a whole file. */
  readonly constant: readonly StructField[];
  readonly rowTracking?: RowTrackingColumns;
}

/** The hidden columns that say where a row is: its file's id, and its position there. */
export function positionColumns(engine: Engine): [file: string, row: string] {
  return [engine.hidden("file"), engine.hidden("row")];
}

/** The scan's columns, and each row's position. */
export async function scanFiles(engine: Engine, files: readonly LocalDataFile[], scan: FileScan): Promise<Relation> {
  const [file, row] = positionColumns(engine);
  const relations: Relation[] = [];
  for (const { group, members } of await groupsOf(engine, files)) {
    const perFile = (type: DataType, value: (file: LocalDataFile) => string | number | null | undefined): string =>
      constantPerFile(type, members.map(value));
    const columns: SqlColumn[] = [
      ...scan.stored.map((field) => ({ field, sql: storedColumn(group, field, scan.mapping) })),
      ...scan.constant.map((field, at) => ({ field, sql: perFile(field.type, (each) => each.constants[at]) })),
      { field: field(file, "integer"), sql: perFile("integer", (each) => each.id) },
      { field: field(row, "long"), sql: "file_row_number" },
    ];
    if (scan.rowTracking) {
      const { id, version } = scan.rowTracking;
      const kept = (column: StructField, fresh: string): SqlColumn => ({
        field: column,
        sql: `coalesce(${storedColumn(group, column, "none")}, ${fresh})`,
      });
      columns.push(kept(id, `${perFile("long", (each) => each.baseRowId)} + file_row_number`));
      columns.push(
        kept(
          version,
          perFile("long", (each) => each.commitVersion),
        ),
      );
    }
    const { span } = members[0] ?? {};
    const within = span ? ` WHERE file_row_number >= ${span.from} AND file_row_number < ${span.to}` : "";
    relations.push(Relation.from(engine, columns, group.source + within));
  }
  let rows = Relation.union(relations);
  if (files.some(({ skip }) => skip))
    rows = rows.joinUsing(await positionRows(engine, files, "skip"), [file, row], "anti");
  if (files.some(({ only }) => only)) {
    const whole = files.flatMap(({ id, only }) => (only ? [] : [id]));
    const listed = `(${identifier(file)}, ${identifier(row)}) IN (${(await positionRows(engine, files, "only")).sql})`;
    rows = rows.having(`WHERE ${identifier(file)} IN (${[-1, ...whole].join(", ")}) OR ${listed}`);
  }
  return rows;
}

/** A file that has a span is a group by itself. */
async function groupsOf(
  engine: Engine,
  files: readonly LocalDataFile[],
): Promise<{ group: ParquetGroup; members: LocalDataFile[] }[]> {
  const sets = [files.filter(({ span }) => !span), ...files.filter(({ span }) => span).map((file) => [file])];
  const found = [];
  for (const set of sets.filter(({ length }) => length > 0))
    for (const group of await groupParquetFiles(
      engine,
      set.map(({ path }) => path),
    ))
      found.push({ group, members: group.members.map((at) => set[at] as LocalDataFile) });
  return found;
}

/** A row for each list of partition values, with its position, or its place in `ids`, in the column `index`. */
export function partitionRows(
  engine: Engine,
  fields: readonly StructField[],
  values: readonly (readonly (string | null)[])[],
  index: string,
  ids?: readonly number[],
): Relation {
  const columns = fields.map((field, at) => ({
    field,
    sql: constantPerFile(
      field.type,
      values.map((each) => each[at]),
    ),
  }));
  const position = { field: field(index, "long"), sql: ids ? constantPerFile("long", ids) : "file_index" };
  return Relation.from(engine, [...columns, position], `range(${values.length}) AS partitions(file_index)`);
}

function constantPerFile(type: DataType, values: readonly (string | number | null | undefined)[]): string {
  const spelt = values.map((value) => {
    if (value === null || value === undefined || value === "" || type === "void") return nullOf(type);
    return type === "binary" ? `encode(${text(String(value))})` : `CAST(${text(String(value))} AS ${engineType(type)})`;
  });
  return new Set(spelt).size === 1 ? (spelt[0] as string) : `[${spelt.join(", ")}][file_index::BIGINT + 1]`;
}

/** Positions cross as text, which is many times faster than binding them one by one. */
async function positionRows(
  engine: Engine,
  files: readonly LocalDataFile[],
  which: "skip" | "only",
): Promise<Relation> {
  const path = engine.newPath();
  await appendFile(path, "-1,-1\n");
  // A file that is read in several spans is listed for each.
  for (const { id, [which]: positions } of new Map(files.map((file) => [file.id, file])).values()) {
    if (positions?.length) await appendFile(path, `${id},${positions.join(`\n${id},`)}\n`);
  }
  const [file, row] = positionColumns(engine);
  const columns = `{${text(file)}: 'INTEGER', ${text(row)}: 'BIGINT'}`;
  const sql = `SELECT * FROM read_csv(${fileList([path])}, auto_detect = false, header = false, columns = ${columns})`;
  return new Relation(engine, struct([field(file, "integer"), field(row, "long")]), sql);
}

/** The positions of some rows, for one file. */
export async function positionsIn(rows: Relation, fileIds: readonly number[]): Promise<Map<number, number[]>> {
  const [file, row] = positionColumns(rows.engine).map(identifier);
  const query = `SELECT ${file}, string_agg(${row}, ',') FROM (${rows.sql}) WHERE ${file} IN (${fileIds.join(", ")}) GROUP BY 1`;
  return new Map((await rows.engine.rows<[number, string]>(query)).map(([id, list]) => [id, JSON.parse(`[${list}]`)]));
}
