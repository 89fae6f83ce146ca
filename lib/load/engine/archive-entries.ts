import { withExactly } from "../../delta/engine/convert/exactly.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { identifier, text } from "../../delta/engine/sql-text.ts";
import { field, type StructType } from "../../delta/protocol/types.ts";
import { fieldFor } from "../schema/names.ts";
import { sourceColumns } from "./source-columns.ts";

/** An entry's ordinals start at its place times this. */
export const ROWS_PER_ENTRY = 2 ** 40;

/** One entry's rows under its archive's columns. They keep their own lines, and their faults name the entry. */
export function asEntry(rows: Relation, schema: StructType, name: string, place: number): Relation {
  const { line, ordinal, fault } = sourceColumns(rows.engine);
  const named = rows.rename((each) => fieldFor(schema, each)?.name ?? each);
  const own = schema.fields.filter((each) => named.names.includes(each.name));
  const within = `coalesce(${identifier(ordinal)}, ${identifier(line)})`;
  return withExactly(
    named,
    own.map((each) => [each, each.name]),
  ).withSql([
    { field: field(ordinal, "long"), sql: `CAST(${place * ROWS_PER_ENTRY} AS BIGINT) + ${within}` },
    { field: field(fault, "string"), sql: `${text(`in ${name}, `)} || ${identifier(fault)}` },
  ]);
}

/** Takes one file's rows as they are read, and gives each an ordinal that counts on from `before`, whatever the reader. */
export function withOrdinals(rows: Relation, before = 0): Relation {
  const { ordinal } = sourceColumns(rows.engine);
  const ofEntry = `coalesce(${identifier(ordinal)}, 0) // ${ROWS_PER_ENTRY} * ${ROWS_PER_ENTRY}`;
  return rows.withSql([{ field: field(ordinal, "long"), sql: `${ofEntry} + ${before} + row_number() OVER ()` }]);
}
