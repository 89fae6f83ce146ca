/** Typed rows as JSON text, for those that have no file to be quoted from. */

import type { Relation, SqlColumn } from "../../delta/engine/relation.ts";
import { engineType, identifier, text } from "../../delta/engine/sql-text.ts";
import { field, type StructField } from "../../delta/protocol/types.ts";

/** JSON holds these exactly. Any other plain value is written as a string. */
const UNQUOTED = ["boolean", "byte", "short", "integer", "long"];

/** Sets the column `name` to an object of `fields`. It leaves out nulls, so that a new column changes no row's text. */
export function withRowText(rows: Relation, name: string, fields: readonly StructField[]): Relation {
  const members = fields.map(({ name, type }) => {
    const isQuoted = typeof type === "string" && !UNQUOTED.includes(type);
    const value = isQuoted ? `CAST(${identifier(name)} AS VARCHAR)` : identifier(name);
    return `${text(`${JSON.stringify(name)}:`)} || CAST(to_json(${value}) AS VARCHAR)`;
  });
  const sql = `'{' || concat_ws(',', ${members.join(", ") || "NULL"}) || '}'`;
  return rows.withSql([{ field: field(name, "string"), sql }]);
}

/** Reads `fields` back from the column `name`. */
export function withRowValues(rows: Relation, name: string, fields: readonly StructField[]): Relation {
  const readBack = (each: StructField): SqlColumn => {
    const pointer = text(`/${each.name.replaceAll("~", "~0").replaceAll("/", "~1")}`);
    const extract = typeof each.type === "string" ? "json_extract_string" : "json_extract";
    return { field: each, sql: `TRY_CAST(${extract}(${identifier(name)}, ${pointer}) AS ${engineType(each.type)})` };
  };
  return rows.withSql(fields.map(readBack));
}
