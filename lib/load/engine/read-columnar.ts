import { type Engine, fileList } from "../../delta/engine/engine.ts";
import { foreignRows, groupParquetFiles } from "../../delta/engine/read-parquet.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { identifier } from "../../delta/engine/sql-text.ts";
import { landedColumns, landedSql } from "./source-columns.ts";

/** The files have the same columns, under the same Delta types. Row groups outside of `range` are not touched. */
export async function readParquet(
  engine: Engine,
  paths: readonly string[],
  keepText: boolean,
  range?: { readonly from: number; readonly to: number },
): Promise<Relation> {
  const within = range ? ` WHERE file_row_number >= ${range.from} AND file_row_number < ${range.to}` : "";
  const groups = await groupParquetFiles(engine, paths);
  const rows = groups.map((group) => {
    const file = `[${group.members.join(", ")}][file_index::BIGINT + 1]`;
    return foreignRows(
      engine,
      { ...group, source: group.source + within },
      landedSql(engine, { file, line: "file_row_number + 1" }),
    );
  });
  return withText(Relation.union(rows), keepText);
}

export interface RowGroup {
  readonly rows: number;
  /** Its column chunks lie between these offsets. */
  readonly start: number;
  readonly end: number;
}

/** Needs only the file's footer. */
export async function rowGroupsOf(engine: Engine, path: string): Promise<RowGroup[]> {
  const start = "least(nullif(data_page_offset, 0), nullif(dictionary_page_offset, 0))";
  const groups = await engine.rows(`
    SELECT any_value(row_group_num_rows), min(${start}), max(${start} + total_compressed_size)
    FROM parquet_metadata(${fileList([path])}) GROUP BY row_group_id ORDER BY row_group_id`);
  return groups.map(([rows, start, end]) => ({ rows: Number(rows), start: Number(start), end: Number(end) }));
}

export function withRowNumbers(rows: Relation, keepText: boolean): Relation {
  return withText(rows.withSql(landedSql(rows.engine, { line: "row_number() OVER ()" })), keepText);
}

/** A row that never was text is set aside as JSON. */
function withText(rows: Relation, keepText: boolean): Relation {
  if (!keepText) return rows;
  const hidden = Object.values(landedColumns(rows.engine));
  const members = rows.names
    .filter((name) => !hidden.includes(name))
    .map((name) => `${identifier(name)} := ${identifier(name)}`);
  const { text } = landedColumns(rows.engine);
  return rows.withSql(
    landedSql(rows.engine, { text: `to_json(struct_pack(${members.join(", ")}))` }).filter(
      ({ field }) => field.name === text,
    ),
  );
}
