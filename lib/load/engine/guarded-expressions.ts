/** Expressions whose failure gives one row a fault, where it would fail the whole query. */

import { convertExactly, firstFault, shown } from "../../delta/engine/convert/exactly.ts";
import { Relation, type SqlColumn } from "../../delta/engine/relation.ts";
import { translate, translatePredicate } from "../../delta/engine/spark/translate.ts";
import { identifier, RAISED, text } from "../../delta/engine/sql-text.ts";
import { columnsOf, isDeterministic } from "../../delta/expression/ast.ts";
import { field, type StructField } from "../../delta/protocol/types.ts";
import { fieldFor } from "../schema/names.ts";
import { copiedColumn, type SelectItem } from "../schema/selection.ts";
import { remedyFor } from "../values/messages.ts";
import { sourceColumns } from "./source-columns.ts";
import { UNCHANGED } from "./unchanged-values.ts";

/** The engine's `try` refuses to hold its `error`, but catches a cast. */
const FAIL = "CREATE OR REPLACE TEMP MACRO fail_row(message) AS CASE WHEN CAST(message AS BOOLEAN) THEN NULL END";

/** The hidden column that holds what `where` says of a row. It is true for a bad row, which nothing may hide. */
export function passesColumn(rows: Relation): string {
  return rows.engine.hidden("passes");
}

/** Gives each item's value as its field, and keeps the hidden columns. A row that `where` leaves out gets no new fault. */
export async function selectGuarded(
  rows: Relation,
  outputs: readonly (readonly [SelectItem, StructField])[],
  where: SelectItem | undefined,
): Promise<Relation> {
  const { engine } = rows;
  await engine.run(FAIL);
  const [source, scopes] = [sourceColumns(engine), [{ schema: rows.schema }]];
  const attempts: string[] = [];
  const attempt = (item: SelectItem, sql: string): { value: string; fault?: string } => {
    if (copiedColumn(item) || !isDeterministic(item.expression)) return { value: sql };
    const name = identifier(engine.hidden(`tried${attempts.length}`));
    // The line keeps the cast from being a constant, which would fail as the query is planned.
    const failing = `fail_row(concat(${identifier(source.line)}, '${RAISED}`;
    attempts.push(`try([${sql.replaceAll(`error(concat('${RAISED}`, failing)}]) AS ${name}`);
    return {
      value: `${name}[1]`,
      fault: firstFault([leftOut(rows, item), `CASE WHEN ${name} IS NULL THEN ${failure(rows, item)} END`]),
    };
  };
  const rules = {
    spelling: () => ({}),
    remedy: (name: string, type: StructField["type"]) => remedyFor(name, type, null),
  };
  const computed = outputs.map(([item, wanted]) => {
    const { sql, type } = translate(item.expression, scopes);
    const { value, fault } = attempt(item, sql);
    const converted = convertExactly(value, type, wanted.type, wanted.name, rules);
    return { field: wanted, sql: converted.lenient, fault: firstFault([fault, converted.fault]) };
  });
  const filter = where ? attempt(where, translatePredicate(where.expression, scopes)) : { value: "true" };
  const earlier = firstFault([identifier(source.fault), filter.fault]);
  const own = firstFault(computed.map(({ fault }) => fault)) ?? "NULL";
  const hidden: SqlColumn[] = [
    ...rows.columns.filter(({ field }) => Object.values(source).includes(field.name) && field.name !== source.fault),
    { field: field(source.fault, "string"), sql: `coalesce(${earlier}, CASE WHEN ${filter.value} THEN ${own} END)` },
    { field: field(passesColumn(rows), "boolean"), sql: `(${earlier} IS NOT NULL OR ${filter.value})` },
  ];
  return Relation.from(
    engine,
    [...computed, ...hidden],
    `(SELECT ${["*", ...attempts].join(", ")} FROM (${rows.sql}))`,
  );
}

function failure(rows: Relation, { expression, text: written }: SelectItem): string {
  const paths = new Map(columnsOf(expression).map((path) => [path.join("."), path]));
  const values = [...paths].map(
    ([name, path]) =>
      `${text(`${name} = `)} || ${shown(translate({ kind: "column", path }, [{ schema: rows.schema }]).sql)}`,
  );
  const remedy = ". Correct the row, or give null with try_cast or CASE.";
  return `${text(`${written} fails for `)} || concat_ws(', ', ${values.join(", ") || "'any row'"}) || ${text(remedy)}`;
}

/** A change event may leave out a large value that did not change, and nothing can be computed from that. */
function leftOut(rows: Relation, { expression, text: written }: SelectItem): string | undefined {
  if (!rows.names.includes(UNCHANGED)) return undefined;
  const names = columnsOf(expression).map(([name = ""]) => text(fieldFor(rows.schema, name)?.name ?? name));
  const message = `the event leaves out a large value that ${written} needs. Compute it in a table that follows this one.`;
  return `CASE WHEN list_has_any(json_keys(${identifier(UNCHANGED)}), [${names.join(", ")}]::VARCHAR[]) THEN ${text(message)} END`;
}
