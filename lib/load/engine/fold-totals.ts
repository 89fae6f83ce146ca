/** Brings the groups of an aggregate up to date from the same aggregate of the rows that came, and of those that went. */

import type { Totals } from "../../delta/engine/query/needs.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { engineType, identifier } from "../../delta/engine/sql-text.ts";
import { field } from "../../delta/protocol/types.ts";
import type { RowChanges } from "./net-changes.ts";

/** `stored` has the groups as they were. Undefined if only a group's own rows can tell what it is now. */
export async function foldTotals(
  stored: Relation,
  { added, removed }: RowChanges,
  totals: Totals,
): Promise<Relation | undefined> {
  const { engine, schema, names } = added;
  const [sign, isGone, isDoubtful] = ["sign", "isGone", "isDoubtful"].map((role) => engine.hidden(role)) as [
    string,
    string,
    string,
  ];
  const went = `${identifier(sign)} < 0`;
  const signed = (rows: Relation, sql: string): Relation =>
    rows.pick(names).withSql([{ field: field(sign, "integer"), sql, isConstant: true }]);
  const all = Relation.union([signed(stored, "1"), signed(added, "1"), signed(removed, "-1")]);
  const columns = schema.fields.map((each, at) => {
    const [kind, own] = [totals[at], `given.${identifier(each.name)}`];
    if (kind === "key") return { field: each, sql: own };
    if (kind === "min" || kind === "max") {
      const [kept, lost] = [`${kind}(${own}) FILTER (NOT ${went})`, `${kind}(${own}) FILTER (${went})`];
      return {
        field: each,
        sql: kept,
        provesRows: `${kept} IS NOT NULL`,
        doubt: `${lost} ${kind === "min" ? "<=" : ">="} ${kept}`,
      };
    }
    const sum = `sum(CASE WHEN ${went} THEN -${own} ELSE ${own} END)`;
    // A sum of no values is null, and one of values that cancel is zero.
    const doubt = kind === "sum" ? `${sum} = 0 AND count(${own}) FILTER (${went}) > 0` : undefined;
    return { field: each, sql: `CAST(${sum} AS ${engineType(each.type)})`, provesRows: `${sum} <> 0`, doubt };
  });
  const any = (tests: readonly (string | undefined)[]): string =>
    `coalesce(${tests.filter(Boolean).join(" OR ") || "false"}, false)`;
  const keys = columns.flatMap(({ sql }, at) => (totals[at] === "key" ? sql : []));
  const rowCount = columns[totals.indexOf("rows")]?.sql;
  const hasRows = any([`NOT bool_or(${went})`, ...columns.map(({ provesRows }) => provesRows)]);
  const gone = rowCount ? `${rowCount} = 0` : "false";
  const flags = [
    { field: field(isGone, "boolean"), sql: gone },
    {
      field: field(isDoubtful, "boolean"),
      sql: `NOT ${gone} AND (NOT ${hasRows} OR ${any(columns.map(({ doubt }) => doubt))})`,
    },
  ];
  const folded = await new Relation(
    engine,
    { ...schema, fields: [...schema.fields, ...flags.map((flag) => flag.field)] },
    Relation.from(engine, [...columns, ...flags], `(${all.sql}) AS given GROUP BY ${keys.join(", ") || "()"}`).sql,
  ).store();
  if ((await folded.having(`WHERE ${identifier(isDoubtful)}`).count()) > 0) return undefined;
  return folded.having(`WHERE NOT ${identifier(isGone)}`).pick(names);
}
