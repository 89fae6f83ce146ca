/**
 * A **key** is one column of a query's result, not necessarily unique, that comes from a column of a source. The rows
 * that have some of its values can be computed from a part of the sources.
 */

import { declaredTypeOf } from "../../delta/data/length-limits.ts";
import { type Needs, needsOfKey } from "../../delta/engine/query/needs.ts";
import { runQuery } from "../../delta/engine/query/run.ts";
import { isExact, isTemporal, type Reference } from "../../delta/engine/query/values.ts";
import { Relation } from "../../delta/engine/relation.ts";
import {
  and,
  cast,
  column,
  compare,
  type Expression,
  isNull,
  junction,
  literal,
  typedLiteral,
} from "../../delta/expression/ast.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { type StructField, sameType } from "../../delta/protocol/types.ts";
import { fieldFor } from "../schema/names.ts";
import type { Computation } from "./computation.ts";
import type { KeyCut, Readers } from "./needed-rows.ts";
import type { TableReader } from "./table-reader.ts";

export interface Key {
  /** Of the result. */
  readonly field: StructField;
  readonly needs: Needs;
  /** Present for a key such as a day or a month: two times that give one key are fewer than this many days apart. */
  readonly days?: number;
}

export function keysOf({ shape, fields }: Computation): Key[] {
  return fields.flatMap((field, at) => {
    const needs = shape && isExact(shape.outputs[at]?.type) ? needsOfKey(shape, at) : undefined;
    const derivations = keyCutsOf(needs ?? new Map()).map(([, { derivation }]) => derivation);
    if (!needs || derivations.length === 0) return [];
    if (derivations.every(({ days }) => days === undefined)) return { field, needs };
    // A day more covers the time zone.
    const days = Math.max(...derivations.map((each) => each.days ?? 0)) + 1;
    return derivations.every(({ root }) => isTemporal(root.type)) ? { field, needs, days } : [];
  });
}

export function keyCutsOf(needs: Needs): [Reference, KeyCut][] {
  return [...needs].flatMap(([reference, { cut }]) =>
    cut?.kind === "key" ? [[reference, cut] as [Reference, KeyCut]] : [],
  );
}

/** Whether only some of a table's rows are needed for some of the key's values. */
export function narrows({ needs }: Key, table: string): boolean {
  return [...needs].every(([reference, { cut }]) => reference.table !== table || cut);
}

/** Whether a column of the result is stored as it is. An empty partition value is not, nor is text of a fixed length. */
export function isStoredAsItIs(table: TableDefinition, { name, type }: StructField): boolean {
  const stored = fieldFor(table.schema, name);
  if (!stored || !sameType(stored.type, type) || declaredTypeOf(stored)) return false;
  return type !== "string" || !table.partitionFields.includes(stored);
}

/** The key for which the least must be read, as the sources' statistics tell. */
export async function bestOf(keys: readonly Key[], readers: Readers): Promise<Key | undefined> {
  let best = { key: keys[0], bytes: Infinity };
  for (const key of keys.length > 1 ? keys : []) {
    const shares = new Map<Reference, number>();
    let bytes = 0;
    for (const [reference, { cut }] of key.needs) {
      const reader = readers.get(reference.table) as TableReader;
      const own = cut && "column" in cut ? await reader.overlapOf(cut.column) : 1;
      const inherited = cut?.kind === "link" ? cut.from.map((from) => shares.get(from.reference) ?? 1) : [];
      shares.set(reference, Math.max(own, ...inherited));
      // Reading a table whole costs more than reading all of its row groups, since every row is then copied.
      bytes += reader.bytes * (cut ? Math.max(own, ...inherited) : 2);
    }
    if (bytes < best.bytes) best = { key, bytes };
  }
  return best.key;
}

/** The keys that some values of the sources give, as one column. */
export async function keysGivenBy(
  { field, days }: Key,
  found: readonly { readonly cut: KeyCut; readonly values: Relation }[],
  timeZone: string | undefined,
): Promise<Relation> {
  const named = found.map(({ values }) => values.rename(() => "value").distinct());
  const [{ engine }] = named as [Relation];
  if (days === undefined)
    return Relation.union(named.map((values) => values.select([{ ...field, expression: column("value") }])));
  // Only the query's own engine has its time zone.
  const query = found
    .map(({ cut }, at) => `SELECT DISTINCT ${cut.derivation.sql("value")} FROM t${at}`)
    .join(" UNION ");
  const tables = new Map(
    named.map((rows, at) => [`t${at}`, async () => ({ schema: rows.schema, parts: () => [rows] })]),
  );
  return (await runQuery(engine, query, tables, { timeZone })).rename(() => field.name);
}

const DAY_MS = 86_400_000;
const MAX_RANGES = 100;

/** The days of some dates or times, in UTC and in order. A null comes last. */
export async function daysIn(values: readonly Relation[]): Promise<(string | null)[]> {
  const days = values.map((rows) =>
    rows.select([{ name: "day", expression: cast(column(rows.names[0] as string), "date") }]),
  );
  return (await Relation.union(days).distinct().orderBy(["day"]).texts(Number.MAX_SAFE_INTEGER)).flat();
}

/** Undefined outside the years 1000 to 9999, which leaves that end of a range open. */
export function dayAfter(day: string, days: number): Expression | undefined {
  const time = /^\d{4}-\d\d-\d\d$/.test(day) ? new Date(Date.parse(day) + days * DAY_MS).toISOString() : "";
  return /^[1-9]\d{3}-/.test(time) ? typedLiteral("date", time.slice(0, 10)) : undefined;
}

/** True wherever a column is at most `reach` days from one of some days. */
export function nearDays(name: string, days: readonly (string | null)[], reach: number): Expression {
  const known = days.filter((day) => day !== null);
  const starts = known.flatMap((day, at) =>
    at === 0 || Date.parse(day) - Date.parse(known[at - 1] as string) > 2 * reach * DAY_MS ? at : [],
  );
  const bound = (side: ">=" | "<", day: Expression | undefined): Expression =>
    day ? compare(side, column(name), day) : literal(true);
  const ranges = (starts.length > MAX_RANGES ? [0] : starts).map((first, at, all) =>
    and(
      bound(">=", dayAfter(known[first] as string, -reach)),
      bound("<", dayAfter(known[(all[at + 1] ?? known.length) - 1] as string, reach + 1)),
    ),
  );
  return junction("or", [...ranges, ...(days.includes(null) ? [isNull(column(name))] : [])]);
}
