import type { Engine } from "../engine.ts";
import { foreignRows, groupParquetFiles } from "../read-parquet.ts";
import { Relation } from "../relation.ts";
import { identifier } from "../sql-text.ts";
import { landedColumns, landedSql } from "./columns.ts";

/** The files have the same columns, under the same Delta types. */
export async function readParquet(engine: Engine, paths: readonly string[], keepText: boolean): Promise<Relation> {
  const groups = await groupParquetFiles(engine, paths);
  const rows = groups.map((group) => {
    const file = `[${group.members.join(", ")}][file_index::BIGINT + 1]`;
    return foreignRows(engine, group, landedSql(engine, { file, line: "file_row_number + 1" }));
  });
  return withText(Relation.union(rows), keepText);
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
