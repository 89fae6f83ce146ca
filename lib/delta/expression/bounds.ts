/** Turns statistics, partition values and literals into spans that JavaScript's `<` orders as Spark would. */

import { type DataType, decimalOf, isFloating, isInteger, isNumeric, type StructField } from "../protocol/types.ts";
import { type DatetimeType, isDatetime, microsOf } from "./datetime-text.ts";

export type Key = number | bigint | string;

/** A value known only to lie between two keys, inclusive. */
export interface Span {
  readonly low: Key;
  readonly high: Key;
}

export interface Constant {
  readonly type: DataType;
  readonly text: string;
}

/** How one column compares with a set of constants. Each method gives undefined for what it cannot place. */
export interface Ordering {
  constant(value: Constant): Span | undefined;
  partitionValue(text: string): Span | undefined;
  minimum(value: unknown): Key | undefined;
  maximum(value: unknown): Key | undefined;
}

const UNKNOWN = (): undefined => undefined;

function point(key: Key | undefined): Span | undefined {
  return key === undefined ? undefined : { low: key, high: key };
}

/** Moves surrogates above every other code unit, which makes UTF-16 order equal UTF-8 order. */
function stringKey(text: string): string {
  return text.replace(/[\ud800-\uffff]/g, (unit) => {
    const code = unit.charCodeAt(0);
    return String.fromCharCode(code < 0xe000 ? code + 0x2000 : code - 0x800);
  });
}

/** Every string that starts with `prefix`. No character's key starts with U+FFFF. */
export function prefixSpan(prefix: string): Span {
  const key = stringKey(prefix);
  return { low: key, high: `${key}\uffff` };
}

/** A maximum may have been cut short, then given a tie-breaker that is too low, or left with half a character. */
const CUT_END = /[\x7f\ufffd\p{Surrogate}]$/u;

const STRINGS: Ordering = {
  constant: ({ text }) => point(stringKey(text)),
  partitionValue: (text) => point(stringKey(text)),
  minimum: (value) => (typeof value === "string" ? stringKey(value.replace(CUT_END, "")) : undefined),
  maximum: (value) => (typeof value === "string" ? prefixSpan(value.replace(CUT_END, "")).high : undefined),
};

function booleanKey(value: unknown): number | undefined {
  if (value === true || value === "true") return 1;
  return value === false || value === "false" ? 0 : undefined;
}

const BOOLEANS: Ordering = {
  constant: ({ text }) => point(booleanKey(text)),
  partitionValue: (text) => point(booleanKey(text)),
  minimum: booleanKey,
  maximum: booleanKey,
};

function datetimes(type: DatetimeType): Ordering {
  // Writers cut timestamps to milliseconds, some of them towards 1970.
  const slack = type === "date" ? 0n : 1000n;
  const bound = (value: unknown, shift: bigint): bigint | undefined => {
    const micros = typeof value === "string" ? microsOf(value, type) : undefined;
    return micros === undefined ? undefined : micros + shift;
  };
  return {
    constant: (value) => point(microsOf(value.text, isDatetime(value.type) ? value.type : type)),
    partitionValue: (text) => point(microsOf(text, type)),
    minimum: (value) => bound(value, -slack),
    maximum: (value) => bound(value, slack),
  };
}

/** Decimals of this many digits keep their order, and stay distinct, as doubles. */
const DOUBLE_DIGITS = 15;

/** A few units in the last place: some writers reach a decimal's double by dividing, which rounds twice. */
function around(value: number, slack = 0): Span {
  const error = Math.abs(value) * 2 ** -50 + slack;
  return { low: value - error, high: value + error };
}

function numberOf(value: unknown): number | undefined {
  if (typeof value === "string" && !/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(value)) return undefined;
  if (typeof value !== "string" && typeof value !== "number" && typeof value !== "bigint") return undefined;
  return Number.isFinite(Number(value)) ? Number(value) : undefined;
}

/** Where a value of `type` lies, given the double nearest to its text. */
function numberSpans(type: DataType): (value: number) => Span {
  const exactly = (value: number): Span => ({ low: value, high: value });
  if (type === "float") return (value) => exactly(Math.fround(value));
  if (isInteger(type)) return (value) => (Number.isSafeInteger(value) ? exactly(value) : around(value));
  return (decimalOf(type)?.precision ?? 0) <= DOUBLE_DIGITS ? exactly : around;
}

/** Where no decimal holds all the types, Spark compares after rounding to fewer places: the size of the last. */
function roundingStep(types: readonly DataType[]): number {
  let [whole, scale] = [0, 0];
  for (const type of new Set(types)) {
    const digits = decimalOf(type) ?? { precision: type === "long" ? 20 : 10, scale: 0 };
    [whole, scale] = [Math.max(whole, digits.precision - digits.scale), Math.max(scale, digits.scale)];
  }
  return whole + scale > 38 ? 10 ** (whole - 38) : 0;
}

function numbers({ type, metadata }: StructField, others: readonly DataType[]): Ordering {
  const step = isFloating(type) ? 0 : roundingStep([type, ...others]);
  // A file from before the column was widened has the shortest text of a float, which is another double.
  const wasFloat = type === "double" && "delta.typeChanges" in metadata;
  const spanOf = numberSpans(type);
  const stored = (written: unknown): Span | undefined => {
    const value = numberOf(written);
    if (value === undefined) return undefined;
    if (wasFloat) return { low: Math.min(value, Math.fround(value)), high: Math.max(value, Math.fround(value)) };
    return spanOf(value);
  };
  return {
    constant: (constant) => {
      const value = numberOf(constant.text);
      if (value === undefined) return undefined;
      if (step > 0) return around(value, step);
      return numberSpans(constant.type !== "string" ? constant.type : isInteger(type) ? "long" : "double")(value);
    },
    partitionValue: stored,
    minimum: (value) => stored(value)?.low,
    maximum: (value) => stored(value)?.high,
  };
}

/** Undefined if statistics say nothing about how `column` compares with constants of these types. */
export function orderingOf(column: StructField, types: readonly DataType[]): Ordering | undefined {
  const { type } = column;
  const all = (test: (each: DataType) => boolean): boolean => types.every(test);
  const allText = all((each) => each === "string");
  if (type === "boolean") return allText || all((each) => each === "boolean") ? BOOLEANS : undefined;
  if (isDatetime(type)) return allText || all(isDatetime) ? datetimes(type) : undefined;
  if (isNumeric(type)) return allText || all(isNumeric) ? numbers(column, types) : undefined;
  if (type !== "string") return undefined;
  if (allText) return STRINGS;
  // In `year = 2024` the text is converted, so its own bounds are in the wrong order; one partition value is usable.
  const converted = all(isInteger) ? "long" : all((each) => each === "date") ? "date" : undefined;
  const ordering = converted && orderingOf({ ...column, type: converted }, types);
  return ordering && { ...ordering, minimum: UNKNOWN, maximum: UNKNOWN };
}
