/** Queries that know erased rows by salted digests of their values. */

import { Relation } from "../../delta/engine/relation.ts";
import { identifier, text } from "../../delta/engine/sql-text.ts";
import { field, struct } from "../../delta/protocol/types.ts";
import { fieldFor } from "../schema/names.ts";
import { sourceColumns } from "./source-columns.ts";

/** `columns` is a JSON list of names. */
export const DIGESTS = struct([field("columns", "string"), field("digest", "string")]);

/** The cells of CSV and the values of JSON, roughly. */
const WORD = String.raw`[^,;\t|"{}:\[\]\r\n]+`;
/** So that a number is known under any type. */
const TRAILING_ZEROS = String.raw`^(-?\d+)\.0+$|^(-?\d+\.\d*[1-9])0+$`;

/** A shorter value, such as a small id, is too likely to be in somebody else's row by chance. */
const DISTINCTIVE_LENGTH = 6;
/** Between the names of a nested field, in a rule. */
export const NESTED = "\u001f";
/** The rule that knows a row by its text in its file, whatever the settings make of that. */
export const AS_WRITTEN = [`${NESTED}text`];

/** Gives the name that a column of a rule has in some rows. */
export type Naming = (name: string) => string;

/** A row is erased if, for one of the rules, its values in the rule's columns have one of the digests. */
export class ErasedRows {
  constructor(
    readonly salt: string,
    readonly rules: readonly (readonly string[])[],
    readonly digests: Relation,
    private readonly naming: Naming = (name) => name,
  ) {}

  #digestSql(values: readonly string[]): string {
    const texts = values.map((value) => `regexp_replace(CAST(${value} AS VARCHAR), ${text(TRAILING_ZEROS)}, '\\1\\2')`);
    return `sha256(${text(this.salt)} || CAST(to_json([${texts.join(", ")}]) AS VARCHAR))`;
  }

  #storedSql(rule: readonly string[]): string {
    return `FROM (${this.digests.sql}) WHERE "columns" = ${text(JSON.stringify(rule))}`;
  }

  #columnSql(rows: Relation, path: string): string | undefined {
    if (path === AS_WRITTEN[0])
      return rows.names.includes(sourceColumns(rows.engine).text)
        ? identifier(sourceColumns(rows.engine).text)
        : undefined;
    const [top = "", ...within] = path.split(NESTED);
    const fields = [fieldFor(rows.schema, this.naming(top))];
    for (const name of within) fields.push(fieldFor(fields.at(-1)?.type, name));
    return fields.every((each) => each !== undefined)
      ? fields.map(({ name }) => identifier(name)).reduce((all, name) => `(${all}).${name}`)
      : undefined;
  }

  /** Undefined if the rows cannot tell. A column that a landed file lacks is null in its rows. */
  #columnsSql(rows: Relation, rule: readonly string[]): string[] | undefined {
    const found = rule.map((path) => this.#columnSql(rows, path));
    const isLanded = rows.names.includes(sourceColumns(rows.engine).fault);
    return (isLanded ? found.some(Boolean) : found.every(Boolean)) ? found.map((sql) => sql ?? "NULL") : undefined;
  }

  digestsOf(rows: Relation, rule: readonly string[]): Relation {
    return this.#digests(rows, rule, this.#columnsSql(rows, rule));
  }

  /** The digests of a rule of one column, for the values in the only column of `rows`. */
  digestsOfValues(rows: Relation, rule: readonly string[]): Relation {
    return this.#digests(rows, rule, rows.names.map(identifier));
  }

  #digests(rows: Relation, rule: readonly string[], values: readonly string[] | undefined): Relation {
    if (!values) return Relation.empty(rows.engine, DIGESTS);
    const sql = [text(JSON.stringify(rule)), this.#digestSql(values)];
    const columns = DIGESTS.fields.map((each, at) => ({ field: each, sql: sql[at] as string }));
    return Relation.from(rows.engine, columns, `(${rows.sql})`).distinct();
  }

  /** Itself, if it has them all. */
  async with(rule: readonly string[], digests: Relation): Promise<ErasedRows> {
    const added = await digests.joinUsing(this.digests, ["columns", "digest"], "anti").distinct().store();
    if ((await added.count()) === 0) return added.drop().then(() => this);
    const rules = this.rules.some((each) => `${each}` === `${rule}`) ? this.rules : [...this.rules, rule];
    return new ErasedRows(this.salt, rules, await Relation.union([this.digests, added]).store(), this.naming);
  }

  /** SQL for whether some text has a cell that is an erased value, and at least so long. */
  #mentionsSql(column: string, rules: ErasedRows["rules"], length: number): string {
    const all = `regexp_extract_all(${identifier(column)}, ${text(WORD)})`;
    const words = `[${this.#digestSql(["trim(word)"])} FOR word IN ${all} IF length(trim(word)) >= ${length}]`;
    const tests = rules
      .filter((rule) => rule.length === 1)
      .map((rule) => `list_has_any(${words}, (SELECT list(digest) ${this.#storedSql(rule)}))`);
    return `coalesce(${tests.join(" OR ") || "false"}, false)`;
  }

  /** Adds a column that says whether each row is erased. A bad row's cells may be unread or out of place, so its text counts too. */
  marking(rows: Relation, name: string): Relation {
    const { fault, text: written } = sourceColumns(rows.engine);
    const tests = this.rules.flatMap((rule) => {
      const values = this.#columnsSql(rows, rule);
      return values ? `${this.#digestSql(values)} IN (SELECT digest ${this.#storedSql(rule)})` : [];
    });
    if (rows.names.includes(fault))
      tests.push(
        `CASE WHEN ${identifier(fault)} IS NOT NULL THEN ${this.#mentionsSql(written, this.rules, DISTINCTIVE_LENGTH)} END`,
      );
    return rows.withSql([{ field: field(name, "boolean"), sql: `coalesce(${tests.join(" OR ") || "false"}, false)` }]);
  }

  /** The rows of the quarantine that may be erased ones, where their text is all that is left to go by. */
  mentionedIn(rows: Relation, column: string): Relation {
    return rows.having(`WHERE ${this.#mentionsSql(column, this.rules, 1)}`);
  }
}
