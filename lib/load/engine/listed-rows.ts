/** Names a file's rows without their values: by line, by a digest of the text where rows share one, and by how many are equal. */

import type { Relation } from "../../delta/engine/relation.ts";
import { identifier, text } from "../../delta/engine/sql-text.ts";
import { field, struct } from "../../delta/protocol/types.ts";
import { RETRY_REMEDY } from "../values/messages.ts";
import { sourceColumns } from "./source-columns.ts";

/** A list of rows that checks have set aside, as it is stored. */
export const SET_ASIDE_SCHEMA = struct([
  field("line", "long"),
  field("digest", "string"),
  field("shares_lines", "boolean"),
  field("check", "string"),
  field("problem", "string"),
]);

const digestSql = (sql: string): string => `left(sha256(coalesce(${sql}, '')), 16)`;

/** The hidden column that names the check which has set a row aside. */
export const checkColumn = ({ engine }: Relation): string => engine.hidden("failedCheck");

/** Puts its digest in place of each row's text. */
export function withTextDigest(rows: Relation): Relation {
  const name = sourceColumns(rows.engine).text;
  return rows.withSql([{ field: field(name, "string"), sql: digestSql(identifier(name)) }]);
}

/** Takes rows whose text is its digest. They keep their file column. */
export function asSetAsideList(rows: Relation, sharesLines: boolean, check: string, problem: string): Relation {
  const names = sourceColumns(rows.engine);
  const values = [
    identifier(names.line),
    identifier(names.text),
    String(sharesLines),
    text(check),
    text(checkFault(check, problem)),
  ];
  return rows.project([
    { field: field(names.file, "integer"), sql: identifier(names.file) },
    ...SET_ASIDE_SCHEMA.fields.map((each, at) => ({ field: each, sql: values[at] as string })),
  ]);
}

/** The start of the fault of a row that a check has set aside. */
export function checkFault(check: string, problem: string): string {
  return `the check ${check} fails: ${problem}`;
}

/** Gives the sound rows that a list names their faults, and their `checkColumn`. Takes stored rows. */
export async function withListedFaults(rows: Relation, list: Relation): Promise<Relation> {
  const { engine } = rows;
  const { line, text: own, fault } = sourceColumns(engine);
  const [digest, problem] = [engine.hidden("textDigest"), engine.hidden("problem")];
  // An erase may rewrite a row's text, and keeps its line.
  const byText = (await rows.hasRepeats([line])) || (await list.having("WHERE shares_lines").limit(1).count()) > 0;
  const names: Record<string, string> = { line, digest, check: checkColumn(rows), problem };
  const listed = list.pick(Object.keys(names)).rename((name) => names[name] as string);
  const digested = rows.withSql([{ field: field(digest, "string"), sql: digestSql(identifier(own)) }]);
  const joined = joinCopies(
    digested,
    byText ? listed : listed.without(digest),
    byText ? [line, digest] : [line],
    "left",
  );
  const [check, isSound] = [identifier(checkColumn(rows)), `${identifier(fault)} IS NULL`];
  const message = `${identifier(problem)} || ${text(`. Put that right, ${RETRY_REMEDY}`)}`;
  return joined
    .withSql([
      { field: field(fault, "string"), sql: `coalesce(${identifier(fault)}, ${message})` },
      { field: field(checkColumn(rows), "string"), sql: `CASE WHEN ${isSound} THEN ${check} END` },
    ])
    .pick([...rows.names, checkColumn(rows)]);
}

/** A join in which each of `listed` matches one row. Of equal rows the last are matched first, as a check keeps the first. */
export function joinCopies(
  rows: Relation,
  listed: Relation,
  by: readonly string[],
  kind: "left" | "semi" | "anti",
): Relation {
  const copy = rows.engine.hidden("copy");
  const numbered = (some: Relation, order = ""): Relation =>
    some.withSql([
      { field: field(copy, "long"), sql: `row_number() OVER (PARTITION BY ${by.map(identifier).join(", ")} ${order})` },
    ]);
  const fromLast = `ORDER BY ${identifier(sourceColumns(rows.engine).ordinal)} DESC`;
  return numbered(rows, fromLast)
    .joinUsing(numbered(listed), [...by, copy], kind)
    .without(copy);
}

/** How many entries of a list each check has made. */
export async function countByCheck(list: Relation): Promise<[check: string, count: number][]> {
  const found = await list.engine.rows<[string, string]>(
    `SELECT "check", count(*) FROM (${list.sql}) GROUP BY 1 ORDER BY 1`,
  );
  return found.map(([check, count]) => [check, Number(count)]);
}
