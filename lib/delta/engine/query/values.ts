/** The values that flow through a query's plan, and which stored columns they come from. */

import { text } from "../sql-text.ts";

/** One place where a query reads a table. A `WITH` clause has new ones each time that it is used. */
export interface Reference {
  /** In lower case. */
  readonly table: string;
  /** Whether an outer join may stand nulls in for its rows. */
  isPadded?: boolean;
}

export type Value = {
  /** Equal for values that are equal in every row that has both. */
  readonly id: string;
  /** As DuckDB names it, where that is known. */
  readonly type?: string;
} & (
  | { readonly kind: "stored"; readonly reference: Reference; readonly column: string }
  /** A column of a set operation, which is one of its branches'. */
  | { readonly kind: "either"; readonly of: readonly Value[] }
  /** An outer row's value, as a correlated subquery sees it. */
  | { readonly kind: "outer"; readonly of: Value }
  | { readonly kind: "constant"; readonly value: unknown }
  /** A function, an operator or a cast. */
  | { readonly kind: "call"; readonly name: string; readonly args: readonly Value[] }
  /** An aggregate that can be brought up to date from its changed rows. `rows` is `count(*)`. */
  | { readonly kind: "total"; readonly name: "rows" | "count" | "sum" | "min" | "max" }
  | { readonly kind: "other" }
);

export type StoredValue = Extract<Value, { kind: "stored" }>;
export type Call = Extract<Value, { kind: "call" }>;

export const [CAST, AND, EQUAL, NOT_DISTINCT, COALESCE] = [
  "OPERATOR_CAST",
  "CONJUNCTION_AND",
  "COMPARE_EQUAL",
  "COMPARE_NOT_DISTINCT_FROM",
  "OPERATOR_COALESCE",
];
export const ZONED = "TIMESTAMP WITH TIME ZONE";

export function callOf(name: string, args: readonly Value[], type: string | undefined = "BOOLEAN"): Call {
  return { kind: "call", name, args, type, id: `${name}(${args.map(({ id }) => id)}) ${type}` };
}

export function isCall(value: Value, ...names: readonly string[]): value is Call {
  return value.kind === "call" && names.includes(value.name);
}

/** The same value, with others in place of some that it is made from. They are given by id. */
export function replacing(value: Value, others: ReadonlyMap<string, Value>): Value {
  if (others.has(value.id) || value.kind !== "call") return others.get(value.id) ?? value;
  return callOf(
    value.name,
    value.args.map((arg) => replacing(arg, others)),
    value.type,
  );
}

const INTEGER_DIGITS: Readonly<Record<string, number>> = {
  TINYINT: 3,
  SMALLINT: 5,
  INTEGER: 10,
  BIGINT: 19,
  HUGEINT: 39,
};

/** For a number type that is exact. */
export function digitsOf(type = ""): { whole: number; scale: number } | undefined {
  const [, width, scale = 0] = /^DECIMAL\((\d+),(\d+)\)$/.exec(type) ?? [];
  const whole = width ? Number(width) - Number(scale) : INTEGER_DIGITS[type];
  return whole === undefined ? undefined : { whole, scale: Number(scale) };
}

export const isTemporal = (type = ""): boolean => ["DATE", "TIMESTAMP", ZONED].includes(type);

/** Whether equal values of the type are the same value, and stay so once they are stored. Zero has two doubles. */
export function isExact(type = ""): boolean {
  return digitsOf(type) !== undefined || isTemporal(type) || type === "VARCHAR" || type === "BOOLEAN";
}

/** A function of one value that keeps its order. */
interface Step {
  readonly of: Value;
  /** Two times that it makes equal are at most this many days apart. Undefined for a cast that changes no number. */
  readonly days?: number;
  sql(of: string): string;
}

const DAYS_IN: Readonly<Record<string, number>> = {
  minute: 1,
  hour: 1,
  day: 1,
  week: 7,
  month: 31,
  quarter: 92,
  year: 366,
};
const UNITS_OF_FORMATS: Readonly<Record<string, string>> = { "%Y-%m-%d": "day", "%Y-%m": "month", "%Y": "year" };

function stepOf(value: Value): Step | undefined {
  if (value.kind !== "call") return undefined;
  const { name, args, type } = value;
  const of = args.find(({ kind }) => kind !== "constant");
  const given = String(args.flatMap((arg) => (arg.kind === "constant" ? [arg.value] : []))[0]);
  const inUnits = (unit: string | undefined, sql: Step["sql"]): Step | undefined =>
    of && isTemporal(of.type) && Object.hasOwn(DAYS_IN, unit ?? "")
      ? { of, days: DAYS_IN[unit as string], sql }
      : undefined;
  if (args.length - Number(args.some(({ kind }) => kind === "constant")) !== 1 || !of) return undefined;
  if (name === "year") return inUnits("year", (sql) => `year(${sql})`);
  if (name === "date_trunc") return inUnits(given.toLowerCase(), (sql) => `date_trunc(${text(given)}, ${sql})`);
  if (name === "strftime") return inUnits(UNITS_OF_FORMATS[given], (sql) => `strftime(${sql}, ${text(given)})`);
  if (name !== CAST) return undefined;
  const sql = (inner: string): string => `CAST(${inner} AS ${type})`;
  const [from, to] = [digitsOf(of.type), digitsOf(type)];
  if (from && to) return to.whole >= from.whole && to.scale >= from.scale ? { of, sql } : undefined;
  return isTemporal(type) ? inUnits("day", sql) : undefined;
}

/** A value, as functions that keep order make it from another. */
export interface Derivation {
  /** The value itself comes first, and `root` last. */
  readonly chain: readonly Value[];
  readonly root: Value;
  /** Two roots that give one value are at most this many days apart. Undefined if they are equal. */
  readonly days?: number;
  sql(root: string): string;
}

export function derivationOf(value: Value): Derivation {
  const step = stepOf(value);
  if (!step) return { chain: [value], root: value, sql: (root) => root };
  const inner = derivationOf(step.of);
  return {
    chain: [value, ...inner.chain],
    root: inner.root,
    days: (step.days ?? inner.days) && (step.days ?? 0) + (inner.days ?? 0),
    sql: (root) => step.sql(inner.sql(root)),
  };
}

/** The stored columns that a value is copied from, unless it is null. Undefined if it may come from anywhere else. */
export function originsOf(value: Value): StoredValue[] | undefined {
  const { root, days } = derivationOf(value);
  if (days !== undefined) return undefined;
  if (root.kind === "stored") return [root];
  if (root.kind === "outer") return originsOf(root.of);
  const each = (root.kind === "either" ? root.of : isCall(root, COALESCE) ? root.args : undefined)?.map(originsOf);
  return each?.every((origins) => origins !== undefined) ? each.flat() : undefined;
}
