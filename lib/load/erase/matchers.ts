/** Which rows an erase takes from each table, and from its side tables. */

import type { Relation } from "../../delta/engine/relation.ts";
import { identifier } from "../../delta/engine/sql-text.ts";
import { column, compare, inList, literal, not, or } from "../../delta/expression/ast.ts";
import { ALL_ROWS, type RowMatcher } from "../../delta/operations/erase/find.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { type EntryGroup, whereAny, withTest } from "../engine/erased-rows.ts";
import { digestColumn, exceptAll, intersectAll, withDigest } from "../engine/row-counts.ts";
import { withRowValues } from "../engine/row-text.ts";
import { highestOf, sourceColumns } from "../engine/source-columns.ts";
import { fieldFor } from "../schema/names.ts";
import { isComputed } from "../settings/settings.ts";
import { readErased } from "../side-tables/erased.ts";
import type { SideTableName } from "../table/locations.ts";
import { eventColumns } from "../table/lookup.ts";
import type { Erasing, KeptFile, Member, OpenTable } from "./erasing.ts";
import { topOf } from "./search.ts";

/** The digest of each row's values in some columns, of which it may lack some. */
export function digested(rows: Relation, { definition }: OpenTable, columns: readonly string[]): Relation {
  const lacking = definition.schema.fields.filter(({ name }) => columns.includes(name) && !rows.names.includes(name));
  return withDigest(rows.with(lacking.map(({ name, type }) => ({ name, type, expression: literal(null) }))), columns);
}

const orderColumn = ({ engine }: Relation): string => engine.hidden("fileOrder");

export function withOrder(rows: Relation, { order }: KeptFile): Relation {
  return rows.with([{ name: orderColumn(rows), expression: literal(order), type: "long" }]);
}

export async function groupsOf(erasing: Erasing, { rules }: Member): Promise<EntryGroup[]> {
  return (await erasing.sought())
    .ofKind("values")
    .filter((group) => rules.some((rule) => `${rule}` === `${group.rule}`));
}

/** Matches by the member's rules, and by the keys and sequences in `states`. */
async function byRules(erasing: Erasing, member: Member, states?: Relation): Promise<RowMatcher> {
  const sought = await erasing.sought();
  const groups = member.kind === "sharer" ? [] : await groupsOf(erasing, member);
  const needed = [...member.rules.flat().map(topOf), ...(states?.names ?? [])];
  return {
    columns: ({ schema }) => [...new Set(needed.flatMap((name) => fieldFor(schema, name)?.name ?? []))],
    matching(rows) {
      const hasStates = states?.names.every((name) => rows.names.includes(name));
      const listed = (names: readonly string[]): string => `row(${names.map(identifier).join(", ")})`;
      const isState =
        states && hasStates
          ? `${listed(states.names)} IN (SELECT ${listed(states.names)} FROM (${states.sql}))`
          : "false";
      return whereAny(rows, sought.matchesSql(rows, groups), isState);
    },
  };
}

/** The condition also finds the rows that have come since the search. */
async function byCondition(erasing: Erasing, member: Member): Promise<RowMatcher> {
  const { predicate, columns, keys } = await erasing.search();
  const sought = await erasing.sought();
  const groups = sought.ofKind("values").filter(({ rule }) => keys.length > 0 && `${rule}` === `${keys}`);
  const isOfKey = erasing.engine.hidden("isOfKey");
  return {
    columns({ schema }) {
      const lacking = [...columns, ...keys].find((name) => !fieldFor(schema, name));
      if (lacking) throw new AlluviumError("COLUMN_NOT_FOUND", `${member.name} has no column ${lacking}.`);
      return [...columns, ...keys];
    },
    matching: (rows) =>
      withTest(rows, isOfKey, sought.matchesSql(rows, groups))
        .where(or(column(isOfKey), predicate))
        .without(isOfKey),
    predicate: groups.length > 0 ? undefined : predicate,
  };
}

/** Takes no more of each kind of row than were erased, and leaves as many as were not. */
async function byEquality(erasing: Erasing, member: Member): Promise<RowMatcher> {
  const { compared = [] } = member;
  const table = await erasing.table(member.name);
  const digest = [digestColumn(erasing.engine)];
  const leaving = await erasing.read(member.leaving);
  if (!leaving) return { columns: () => [], matching: (rows) => rows.limit(0), predicate: literal(false) };
  const order = orderColumn(leaving);
  const gone = await digested(leaving, table, compared)
    .pick([...digest, order])
    .store();
  let staying = (await erasing.read(member.staying)) ?? gone.limit(0);
  const { replaces, identity } = table.settings.semantics;
  if (replaces !== "nothing" && !identity.history) {
    // An equal row of an earlier file has been replaced by the erased one.
    const erasedIn = erasing.engine.hidden("erasedIn");
    const last = highestOf(gone, order, digest).rename((name) => (name === order ? erasedIn : name));
    staying = staying.joinUsing(last, digest).where(compare(">=", column(order), column(erasedIn)));
  }
  return {
    columns: () => compared,
    matching: (rows) => digested(rows, table, compared).joinUsing(gone, digest, "semi"),
    choose: (matches) => intersectAll(exceptAll(matches, staying), gone),
  };
}

/** Undefined for a table that is computed afresh. */
export async function matcherFor(erasing: Erasing, member: Member): Promise<RowMatcher | undefined> {
  switch (member.kind) {
    case "named":
      return byCondition(erasing, member);
    case "mirror":
      return byRules(erasing, member);
    case "sharer":
      return byEquality(erasing, member);
    case "history":
      return byRules(erasing, member, await erasing.read(member.rows));
    case "computed":
      return undefined;
  }
}

/** The same, with what the tasks have found in the files that they read. */
export async function informedMatcherFor(erasing: Erasing, member: Member): Promise<RowMatcher | undefined> {
  const matcher = await matcherFor(erasing, member);
  const { versions = [], holders = {} } = member.read ?? {};
  const known = new Map<string, number>();
  for (const version of versions) {
    // An attempt that got as far as the purge has left none of them.
    const snapshot = await erasing.host
      .owner(member.name)
      .log.snapshot(version)
      .catch((error: unknown) => (hasCode(error, "VERSION_UNREADABLE") ? undefined : Promise.reject(error)));
    for (const { path } of (await snapshot?.files()) ?? []) known.set(path, holders[path] ?? 0);
  }
  return matcher && { ...matcher, known };
}

/** For a computed table that cannot refresh. It loses every row, unless the erased ones can be told. */
export async function stalledMatcherFor(erasing: Erasing, member: Member): Promise<RowMatcher> {
  const canTell = member.areRulesEnough && (await erasing.host.hasPresentRecipe(member.name));
  return canTell ? byRules(erasing, member) : ALL_ROWS;
}

/** `own` is the table's matcher. */
export async function sideMatcherFor(
  erasing: Erasing,
  member: Member,
  name: SideTableName,
  own: RowMatcher | undefined,
): Promise<RowMatcher | undefined> {
  if (!own || own === ALL_ROWS) return own;
  const { settings, definition } = await erasing.table(member.name);
  if (name === "rejects")
    return isComputed(settings) ? computedRowsMatcher(own, definition) : quarantineMatcher(erasing, member);
  const rows = member.kind === "sharer" || member.kind === "history" ? await erasing.read(member.rows) : undefined;
  const identity = rows ? eventColumns(rows, settings).identity : [];
  const states =
    identity.length > 0 && identity.every((each) => rows?.names.includes(each)) ? rows?.pick(identity) : undefined;
  return withoutSuffixes(await byRules(erasing, member, states), member);
}

/** A remembered delete has its key under the table's names, and its other values with a suffix for their type. */
function withoutSuffixes(matcher: RowMatcher, { rules }: Member): RowMatcher {
  const wanted = rules.flat().map(topOf);
  const plain = (name: string): string => name.replace(/_[\da-f]{8}$/, "");
  const columns = (definition: TableDefinition): string[] => [
    ...matcher.columns(definition),
    ...definition.schema.fields.map(({ name }) => name).filter((name) => wanted.includes(plain(name))),
  ];
  const isNewest = (names: readonly string[], at: number): boolean =>
    names.findLastIndex((each) => plain(each) === plain(names[at] as string)) === at;
  return {
    columns,
    matching: (rows) =>
      matcher.matching(
        rows.rename((name, at) => (wanted.includes(plain(name)) && isNewest(rows.names, at) ? plain(name) : name)),
      ),
  };
}

/** A computed row has no file. Its text gives its values back, and the table's own matcher judges those. */
function computedRowsMatcher(own: RowMatcher, table: TableDefinition): RowMatcher {
  const needed = own.columns(table);
  const fields = table.schema.fields.filter(({ name }) => needed.includes(name));
  return { columns: () => ["raw"], matching: (rows) => own.matching(withRowValues(rows, "raw", fields)) };
}

/** A file that was read has told its own lines. For the others, only the text can. */
async function quarantineMatcher(erasing: Erasing, member: Member): Promise<RowMatcher> {
  const { salt } = await readErased(erasing.engine, await erasing.table(member.name));
  const listed = await erasing.entries(salt, [...(member.entries ?? []), ...(member.images ?? [])]);
  const sought = await erasing.sought();
  const { line, text } = sourceColumns(erasing.engine);
  const isUnread = erasing.engine.hidden("isUnread");
  const wasRead = inList(column("file_id"), (erasing.state.judged ?? []).map(literal));
  return {
    columns: () => ["file_id", "line", "raw"],
    matching(stored) {
      const rows = stored.with([
        { name: line, expression: column("line") },
        { name: text, expression: column("raw") },
        { name: isUnread, expression: member.areRulesEnough ? not(wasRead) : literal(false) },
      ]);
      return whereAny(
        rows,
        listed.isListedSql(rows, '"file_id"'),
        `${identifier(isUnread)} AND ${sought.mentionsSql("raw")}`,
      );
    },
  };
}
