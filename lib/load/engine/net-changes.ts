/** Rows that come and rows that go, as multisets. */

import { Relation } from "../../delta/engine/relation.ts";
import { identifier } from "../../delta/engine/sql-text.ts";
import { field, isFloating, struct } from "../../delta/protocol/types.ts";
import { contentSql } from "./differing-rows.ts";

/** The two have the same columns. */
export interface RowChanges {
  readonly added: Relation;
  readonly removed: Relation;
}

/** Each copy of a row on one side cancels one on the other. What is left is stored. */
export async function netChanges({ added, removed }: RowChanges): Promise<RowChanges> {
  const { engine, schema, names } = added;
  const weight = field(engine.hidden("weight"), "long");
  const copies = identifier(weight.name);
  const weighed = (rows: Relation, sql: string): Relation =>
    rows.pick(names).withSql([{ field: weight, sql, isConstant: true }]);
  const both = Relation.union([weighed(added, "1"), weighed(removed, "-1")]);
  const columns = schema.fields.map(({ name, type }) => {
    const own = `given.${identifier(name)}`;
    if (typeof type === "string" && type !== "variant" && !isFloating(type)) return { keys: [own], sql: own };
    // Grouping takes -0.0 for 0.0.
    const keys = isFloating(type) ? [own, `${own} = 0 AND signbit(${own})`] : [contentSql(added, [name])];
    return { keys, sql: `first(${own}) AS ${identifier(name)}` };
  });
  const totals = [...columns.map(({ sql }) => sql), `CAST(sum(given.${copies}) AS BIGINT) AS ${copies}`];
  const keys = columns.flatMap(({ keys }) => keys).join(", ") || "()";
  const net = await new Relation(
    engine,
    struct([...schema.fields, weight]),
    `SELECT ${totals.join(", ")} FROM (${both.sql}) AS given GROUP BY ${keys} HAVING sum(given.${copies}) <> 0`,
  ).store();
  const repeated = (times: string): Promise<Relation> =>
    Relation.from(
      engine,
      added.columns,
      `(SELECT *, unnest(range(${times})) FROM (${net.sql}) WHERE ${times} > 0)`,
    ).store();
  const changes = { added: await repeated(copies), removed: await repeated(`-${copies}`) };
  await net.drop();
  return changes;
}
