import { field, struct } from "../protocol/types.ts";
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

/**
 * Each distinct row once, with the sum of its `weight`, and the `latest` columns of its copy that sorts last by them.
 * Rows whose weights cancel are left out.
 */
export function netRows(rows: Relation, weight: string, latest: readonly string[]): Relation {
  const values = rows.without(weight, ...latest);
  const last = latest.map((name) => `arg_max(${identifier(name)}, row(${list(latest)})) AS ${identifier(name)}`);
  const totals = [`CAST(sum(${identifier(weight)}) AS BIGINT) AS ${identifier(weight)}`, ...last];
  const sql = `SELECT ${list(values.names)}, ${totals.join(", ")} FROM (${rows.sql}) GROUP BY ALL HAVING sum(${identifier(weight)}) <> 0`;
  const schema = struct([...values.schema.fields, field(weight, "long"), ...rows.pick(latest).schema.fields]);
  return new Relation(rows.engine, schema, sql);
}

/** The rows that both have. They have the same columns, in the same order. */
export function commonRows(left: Relation, right: Relation): Relation {
  return new Relation(left.engine, left.schema, `(${left.sql}) INTERSECT (${right.sql})`);
}
