/**
 * The three ways to bring a table up to date from its sources' changed rows. Each runs the table's own query, on less:
 *
 *     rows     on the rows that came, and on those that went, where each row adds its own to the result
 *     totals   the same for an aggregate, whose results are then folded into the stored groups
 *     keys     on the rows that the affected values of one column depend on, to replace those values' rows
 */

import { type Needs, needsOfChanged, totalsOf } from "../../delta/engine/query/needs.ts";
import type { Operator } from "../../delta/engine/query/plan.ts";
import { Relation } from "../../delta/engine/relation.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { foldTotals } from "../engine/fold-totals.ts";
import { netChanges, type RowChanges } from "../engine/net-changes.ts";
import { fieldFor } from "../schema/names.ts";
import type { Computation } from "./computation.ts";
import { bestOf, daysIn, isStoredAsItIs, type Key, keysGivenBy, keysOf, narrows, nearDays } from "./keys.ts";
import { affectedRows, neededRows, type Readers } from "./needed-rows.ts";
import type { Method } from "./progress.ts";
import { type Filter, type TableReader, whereTrue, withValues } from "./table-reader.ts";

export interface Changed extends RowChanges {
  readonly hasRemoved: boolean;
  /** The source as the table last saw it. */
  before(): Promise<TableReader>;
}

export interface Following {
  readonly computation: Computation;
  readonly timeZone?: string;
  readonly stored: TableReader;
  readonly readers: Readers;
  /** Only the sources that have changed. */
  readonly changes: ReadonlyMap<string, Changed>;
}

/** Rows of the result, and the stored rows whose place they take. */
export interface Increment extends Method {
  readonly rows: Relation;
  readonly replaced?: Relation;
}

/** The ways that the query allows for changes to some tables. Ties and rounding can fall another way each time. */
export function waysFor(
  computation: Computation,
  table: TableDefinition | undefined,
  tables: readonly string[],
): { rows?: "any change" | "appends"; totals?: ReturnType<typeof totalsOf>; keys: Key[] } {
  const { shape, fields } = computation;
  const isKept = (field: (typeof fields)[number]): boolean => !table || isStoredAsItIs(table, field);
  const addsUp = (operator: Operator | undefined): boolean =>
    tables.every((name) => operator && needsOfChanged(operator, name));
  const totals = shape && !shape.dependsOnOrder && fields.every(isKept) ? totalsOf(shape) : undefined;
  return {
    rows: addsUp(shape?.root) ? (shape?.dependsOnOrder ? "appends" : "any change") : undefined,
    totals: addsUp(totals?.input) ? totals : undefined,
    keys: keysOf(computation).filter((key) => isKept(key.field) && tables.every((name) => narrows(key, name))),
  };
}

/** Each way that applies, the cheapest first. */
export async function* incrementsOf(following: Following): AsyncGenerator<Increment> {
  const { computation, stored, changes, readers } = following;
  const { rows, totals, keys } = waysFor(computation, stored.definition, [...changes.keys()]);
  const hasRemoved = [...changes.values()].some((each) => each.hasRemoved);
  if (rows === "any change" || (rows && !hasRemoved)) {
    const results = await resultsOfChanges(following, computation.shape?.root as Operator);
    const net = hasRemoved ? await netChanges(results) : undefined;
    const replaced = net && (await net.removed.count()) > 0 ? net.removed : undefined;
    yield { method: "rows", rows: (net ?? results).added, replaced };
  }
  if (totals) {
    const results = await resultsOfChanges(following, totals.input);
    const names = results.added.names.filter((_, at) => totals.totals[at] === "key");
    const groups = Relation.union([results.added, results.removed]).pick(names);
    const replaced = await storedRows(following, names.length > 0 ? groups : undefined);
    const named = replaced
      .pick(results.added.names.map((name) => storedName(stored, name)))
      .rename((_, at) => results.added.names[at] as string);
    const folded = await foldTotals(named, results, totals.totals);
    // An aggregate with no groups keeps its row, and only the query knows what that is when it has no input.
    if (folded && !(totals.isOneRow && (await folded.count()) === 0))
      yield { method: "totals", rows: folded, replaced };
  }
  const key = await bestOf(keys, readers);
  if (key) yield await byKey(following, key);
}

const storedName = (stored: TableReader, name: string): string => fieldFor(stored.schema, name)?.name ?? name;

/** Those that equal one of `like` in its columns, or else all. */
async function storedRows({ stored }: Following, like: Relation | undefined): Promise<Relation> {
  const filter =
    like &&
    (await withValues(
      like,
      like.names.map((name) => storedName(stored, name)),
      true,
    ));
  return (await stored.rows(filter)).pick(stored.columns);
}

/** It takes the sources in turn, and reads those that are still to come as they were. */
async function resultsOfChanges({ computation, readers, changes }: Following, operator: Operator): Promise<RowChanges> {
  const results = { added: [] as Relation[], removed: [] as Relation[] };
  const turns = [...changes];
  for (const [at, [table, changed]] of turns.entries()) {
    const versions = new Map(readers);
    for (const [later, { before }] of turns.slice(at + 1)) versions.set(later, await before());
    const needs = needsOfChanged(operator, table) as Needs;
    const tables = await neededRows(needs, versions, { changed: Relation.union([changed.added, changed.removed]) });
    const { schema } = readers.get(table) as TableReader;
    for (const side of changed.hasRemoved ? (["added", "removed"] as const) : (["added"] as const))
      results[side].push(await computation.run(tables.set(table, { schema, parts: () => [changed[side]] })));
  }
  const added = Relation.union(results.added);
  return { added, removed: results.removed.length > 0 ? Relation.union(results.removed) : added.limit(0) };
}

async function byKey(following: Following, key: Key): Promise<Increment> {
  const { computation, readers, changes, timeZone } = following;
  const changed = new Map([...changes].map(([table, { added, removed }]) => [table, Relation.union([added, removed])]));
  const affected = await affectedRows(key.needs, readers, changed);
  const keys = await (await keysGivenBy(key, affected, timeZone)).store();
  const { days: reach, field } = key;
  const days = reach === undefined ? [] : await daysIn(affected.map(({ values }) => values));
  const filterOf = ({ column }: { column: string }): Filter | Promise<Filter> =>
    reach === undefined ? withValues(keys, [column], true) : whereTrue(nearDays(column, days, reach));
  const result = await computation.run(await neededRows(key.needs, readers, { filterOf }));
  const rows = (await withValues(keys, [field.name], true)).narrow(result);
  return { method: "keys", key: field.name, rows, replaced: await storedRows(following, keys) };
}
