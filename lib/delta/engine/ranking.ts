import { field, findField, type StructField, struct } from "../protocol/types.ts";
import { Relation } from "./relation.ts";
import { identifier } from "./sql-text.ts";

function list(names: readonly string[], suffix = ""): string {
  return names.map((name) => identifier(name) + suffix).join(", ");
}

/** For each key, the one row that sorts last. */
export function lastPerKey(rows: Relation, keys: readonly string[], order: readonly string[]): Relation {
  return rows.having(
    `QUALIFY row_number() OVER (PARTITION BY ${list(keys)} ORDER BY ${list(order, " DESC NULLS LAST")}) = 1`,
  );
}

/** For each key, every row with the highest value of `by`. */
export function highestPerKey(rows: Relation, keys: readonly string[], by: string): Relation {
  return rows.having(`QUALIFY ${identifier(by)} = max(${identifier(by)}) OVER (PARTITION BY ${list(keys)})`);
}

/** Adds `name`: the first `order` column's value in the key's next row. */
export function withNext(
  rows: Relation,
  name: string,
  keys: readonly string[],
  order: readonly [string, ...string[]],
): Relation {
  const { type } = findField(rows.schema, order[0]) as StructField;
  return rows.withSql([
    {
      field: field(name, type),
      sql: `lead(${identifier(order[0])}) OVER (PARTITION BY ${list(keys)} ORDER BY ${list(order)})`,
    },
  ]);
}

/** Each distinct row once, with the sum of its `weight` and its highest `version`. Rows whose weights cancel are left out. */
export function netRows(rows: Relation, weight: string, version: string): Relation {
  const values = rows.without(weight, version);
  const totals = `CAST(sum(${identifier(weight)}) AS BIGINT) AS ${identifier(weight)}, max(${identifier(version)}) AS ${identifier(version)}`;
  const sql = `SELECT ${list(values.names)}, ${totals} FROM (${rows.sql}) GROUP BY ALL HAVING sum(${identifier(weight)}) <> 0`;
  return new Relation(
    rows.engine,
    struct([...values.schema.fields, field(weight, "long"), findField(rows.schema, version) as StructField]),
    sql,
  );
}
