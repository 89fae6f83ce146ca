import { withExactly } from "../../delta/engine/convert/exactly.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { identifier, raise, text } from "../../delta/engine/sql-text.ts";
import { byCurrentName, leadingField, type Renamed } from "../schema/renamed.ts";

/** Where the rows have a column under several names, each row takes the one that has a value. */
export function withCurrentNames(rows: Relation, renamed: Renamed): Relation {
  if (!renamed) return rows;
  const columns = byCurrentName(rows.schema, renamed);
  const casts = columns.flatMap(([, fields]) =>
    fields.length > 1
      ? fields.map(({ name }) => [{ ...leadingField(fields), name, nullable: true }, name] as const)
      : [],
  );
  const typed = casts.length > 0 ? withExactly(rows, casts) : rows;
  const joined = columns.map(([name, fields]) => {
    const names = fields.map((each) => identifier(each.name));
    const value = `coalesce(${names.join(", ")})`;
    const message = `A row has different values in ${fields.map((each) => each.name).join(" and ")}, which the setting renamed makes one column. Correct the row, or the setting.`;
    const differs = names.map((each) => `${each} <> ${value}`).join(" OR ");
    const sql = `CASE WHEN ${differs} THEN ${raise("BAD_VALUE", text(message))} ELSE ${value} END`;
    return { field: { ...leadingField(fields), name }, sql: names.length > 1 ? sql : (names[0] as string) };
  });
  return typed
    .withSql(joined.filter((_, at) => (columns[at]?.[1].length ?? 0) > 1).map(({ field, sql }) => ({ field, sql })))
    .pick(columns.map(([name, [first, other]]) => (other ? name : (first?.name as string))))
    .rename((_, at) => columns[at]?.[0] as string);
}
