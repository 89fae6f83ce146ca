/** The queries that checks are made of. */

import { shown } from "../../delta/engine/convert/exactly.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { identifier } from "../../delta/engine/sql-text.ts";
import { field, struct } from "../../delta/protocol/types.ts";
import { contentSql } from "./differing-rows.ts";
import { sourceColumns, sourceSql } from "./source-columns.ts";

const SHOWN_ROWS = 5;
const SHOWN_COLUMNS = 8;

const listOf = (names: readonly string[]): string => names.map(identifier).join(", ");

/** A few of the rows' values in some columns, as in `id = 2; id = 7`. */
export async function examplesOf(rows: Relation, names: readonly string[]): Promise<string> {
  const columns = names.slice(0, SHOWN_COLUMNS).map(identifier);
  const first = `SELECT DISTINCT ${columns.join(", ")} FROM (${rows.sql}) ORDER BY ALL LIMIT ${SHOWN_ROWS + 1}`;
  const found = await rows.engine.rows(
    `SELECT ${columns.map((each, at) => `${shown(each)} AS ${identifier(rows.engine.hidden(`shown${at}`))}`).join(", ")} FROM (${first}) ORDER BY ${columns.join(", ")}`,
  );
  const examples = found
    .slice(0, SHOWN_ROWS)
    .map((row) => row.map((value, at) => `${names[at]} = ${value}`).join(", "));
  return [...examples, ...(found.length > SHOWN_ROWS ? ["and others"] : [])].join("; ");
}

/** The rows that have a value in each of some columns. */
export function withValuesIn(rows: Relation, names: readonly string[]): Relation {
  return rows.having(`WHERE ${names.map((name) => `${identifier(name)} IS NOT NULL`).join(" AND ")}`);
}

/** Some columns as text, for a comparison with columns of another kind. */
export function withTextIn(rows: Relation, names: readonly string[]): Relation {
  return rows.withSql(
    names.map((name) => ({ field: field(name, "string"), sql: `CAST(${identifier(name)} AS VARCHAR)` })),
  );
}

export interface Repeats {
  /** The table's rows, as it would be, whose values in `columns` another has too. */
  readonly repeated: Relation;
  readonly columns: readonly string[];
  /** Present in a merge, where a landed row is known in the table by its keys, and several may stand for one. */
  readonly keys?: readonly string[];
  /** The rows of `repeated` that the table has already. Landing again takes no key from them. */
  readonly stored?: Relation;
  /** A column that numbers the landed rows in their order. */
  readonly place: string;
}

/** The hidden column of `laterHolders` that has the file whose row came first, or null if that is a stored row. */
export const firstHolderColumn = ({ engine }: Relation): string => engine.hidden("firstHolder");

/** The landed rows without which the others would be unique: all that have a stored row's values, and else all but the first. */
export function laterHolders(landed: Relation, { repeated, columns, keys, stored, place }: Repeats): Relation {
  const { engine } = landed;
  const [file, order, holder] = [sourceColumns(engine).file, place, firstHolderColumn(landed)].map(identifier);
  const [unitFile, unitPlace, isStored, total] = ["unitFile", "unitPlace", "isStored", "total"].map((role) =>
    identifier(engine.hidden(role)),
  );
  const matched = [...new Set([...columns, ...(keys ?? [])])];
  const unit = keys ? matched : [...matched, place];
  const mark = stored ? `(${listOf(matched)}) IN (SELECT (${listOf(matched)}) FROM (${stored.sql}))` : "false";
  const units = `SELECT ${listOf(unit)}, min(${file}) AS ${unitFile}, min(${order}) AS ${unitPlace}, bool_or(${mark}) AS ${isStored}
    FROM (${landed.joinUsing(repeated, matched, "semi").sql}) GROUP BY ${listOf(unit)}`;
  const totals = `SELECT ${listOf(columns)}, count(*) AS ${total} FROM (${repeated.sql}) GROUP BY ALL`;
  const hasOthers = `${total} > count(*) OVER (PARTITION BY ${listOf(columns)})`;
  const inOrder = `(PARTITION BY ${listOf(columns)} ORDER BY ${isStored} DESC, ${unitPlace})`;
  const later = new Relation(
    engine,
    struct([...landed.pick(unit).schema.fields, field(firstHolderColumn(landed), "integer")]),
    `SELECT ${listOf(unit)}, CASE WHEN NOT (${hasOthers}) THEN first_value(${unitFile}) OVER ${inOrder} END AS ${holder}
      FROM (${units}) JOIN (${totals}) USING (${listOf(columns)}) QUALIFY ${hasOthers} OR row_number() OVER ${inOrder} > 1`,
  );
  return landed.joinUsing(later, unit).pick([...landed.names, firstHolderColumn(landed)]);
}

/** Adds a column that counts the rows in the order of their files and lines. */
export function inLandedOrder(rows: Relation, name: string): Relation {
  const { file, line, ordinal, text } = sourceColumns(rows.engine);
  return rows.withSql([
    { field: field(name, "long"), sql: `row_number() OVER (ORDER BY ${listOf([file, line, ordinal, text])})` },
  ]);
}

/** For rows that have no text. It sorts in their order, and where they have none, in that of their values in `names`. */
export function withNumbersAsText(rows: Relation, names: readonly string[]): Relation {
  const { file, line, ordinal, text } = sourceColumns(rows.engine);
  const number = `row_number() OVER (ORDER BY ${listOf([file, line, ordinal])}, ${contentSql(rows, names)})`;
  return rows.withSql([{ field: field(text, "string"), sql: `lpad(CAST(${number} AS VARCHAR), 12, '0')` }]);
}

/** The same rows as the first file of a batch. Only their text is left to order them. */
export function asOneFile(rows: Relation): Relation {
  return rows.withSql(sourceSql(rows.engine, { text: identifier(sourceColumns(rows.engine).text) }));
}
