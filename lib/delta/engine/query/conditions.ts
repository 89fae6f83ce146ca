/** A query's conditions on one table, in the form by which files and row groups are skipped. */

import {
  and,
  type ComparisonOperator,
  column,
  compare,
  type Expression,
  inList,
  isNull,
  junction,
  literal,
  not,
  typedLiteral,
} from "../../expression/ast.ts";
import { MICROS_PER_DAY, parseDatetime } from "../../expression/datetime-text.ts";
import { decimal } from "../../protocol/types.ts";
import type { Need, Needs } from "./needs.ts";
import {
  AND,
  CAST,
  derivationOf,
  digitsOf,
  EQUAL,
  isCall,
  isTemporal,
  type Reference,
  type Value,
  ZONED,
} from "./values.ts";

/** None is strict, since a wide decimal may be rounded for the comparison. */
const OPERATORS: Readonly<Record<string, readonly [asWritten: ComparisonOperator, mirrored: ComparisonOperator]>> = {
  [EQUAL]: ["=", "="],
  COMPARE_LESSTHAN: ["<=", ">="],
  COMPARE_LESSTHANOREQUALTO: ["<=", ">="],
  COMPARE_GREATERTHAN: [">=", "<="],
  COMPARE_GREATERTHANOREQUALTO: [">=", "<="],
};

/** True for every row of the table that the query needs, and perhaps for more. Undefined if that is all of them. */
export function conditionOnTable(needs: Needs, table: string): Expression | undefined {
  return anyOf(
    [...needs].flatMap(([reference, need]) => (reference.table === table ? [conditionOn(reference, need)] : [])),
  );
}

export function conditionOn(reference: Reference, { facts }: Need): Expression | undefined {
  return allOf(facts.map((fact) => loosely(fact, reference)));
}

function allOf(terms: readonly (Expression | undefined)[]): Expression | undefined {
  const known = terms.filter((term) => term !== undefined);
  return known.length > 0 ? junction("and", known) : undefined;
}

function anyOf(terms: readonly (Expression | undefined)[]): Expression | undefined {
  return terms.every((term) => term !== undefined) ? junction("or", terms) : undefined;
}

function loosely(fact: Value, reference: Reference): Expression | undefined {
  const columnOf = (value: Value | undefined): Expression | undefined =>
    value?.kind === "stored" && value.reference === reference ? column(value.column) : undefined;
  if (fact.kind !== "call") return fact.type === "BOOLEAN" ? columnOf(fact) : undefined;
  const [first, ...others] = fact.args as [Value, ...Value[]];
  const [subject, operators] = [columnOf(first), OPERATORS[fact.name]];
  if (fact.name === AND) return allOf(fact.args.map((arg) => loosely(arg, reference)));
  if (fact.name === "CONJUNCTION_OR") return anyOf(fact.args.map((arg) => loosely(arg, reference)));
  if (fact.name === "OPERATOR_IS_NULL") return subject && isNull(subject);
  if (fact.name === "OPERATOR_IS_NOT_NULL") return subject && not(isNull(subject));
  if (fact.name === "COMPARE_IN") {
    const values = others.map((other) => literalOf(other));
    if (subject && values.every((value) => value !== undefined)) return inList(subject, values);
    return anyOf(others.map((other) => comparison("=", first, other, reference)));
  }
  const other = others[0] as Value;
  return (
    operators &&
    (comparison(operators[0], first, other, reference) ?? comparison(operators[1], other, first, reference))
  );
}

function comparison(
  operator: ComparisonOperator,
  value: Value,
  constant: Value,
  reference: Reference,
): Expression | undefined {
  const { root, days } = derivationOf(value);
  if (root.kind !== "stored" || root.reference !== reference) return undefined;
  const subject = column(root.column);
  if (!isTemporal(root.type)) {
    const other = literalOf(constant);
    return other && compare(operator, subject, other);
  }
  const micros = isCall(value, "year") ? startOfYear(constant) : microsOf(constant);
  if (micros === undefined) return undefined;
  // A day on either side covers every time zone.
  const margin = days === undefined && root.type !== ZONED ? 0n : MICROS_PER_DAY * BigInt((days ?? 0) + 1);
  const bound = (side: ">=" | "<=", at: bigint): Expression => {
    const [day = "", time] = new Date(Number(at / 1000n)).toISOString().slice(0, -1).split("T");
    if (!/^[1-9]\d{3}-/.test(day)) return literal(true);
    const type = root.type === "DATE" ? "date" : root.type === ZONED ? "timestamp" : "timestamp_ntz";
    return compare(side, subject, typedLiteral(type, type === "date" ? day : `${day} ${time}`));
  };
  // A bound has only milliseconds.
  const [low, high] = [bound(">=", micros - margin - 1000n), bound("<=", micros + margin + 1000n)];
  return operator === "=" ? and(low, high) : operator.startsWith(">") ? low : high;
}

/** A constant, under any casts that cannot change it. */
function literalOf(value: Value): Expression | undefined {
  if (isCall(value, CAST)) {
    const inner = value.args[0] as Value;
    const [from, to] = [digitsOf(inner.type), digitsOf(value.type)];
    const found = literalOf(inner);
    if (value.type === "DOUBLE" && from && found?.kind === "literal" && (found.text?.length ?? 0) <= 15)
      return typedLiteral("double", found.text);
    return (inner.type === "VARCHAR" && value.type === "VARCHAR") || (from && to && to.scale >= from.scale)
      ? found
      : undefined;
  }
  if (value.kind !== "constant") return undefined;
  if (value.type === "VARCHAR" && typeof value.value === "string") return literal(value.value);
  const { scale } = digitsOf(value.type) ?? {};
  if (scale === undefined || typeof value.value !== "number") return undefined;
  if (scale === 0) return literal(value.value);
  const digits = String(Math.abs(value.value)).padStart(scale + 1, "0");
  const text = `${value.value < 0 ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  return digits.length > 38 ? undefined : typedLiteral(decimal(digits.length, scale), text);
}

function startOfYear(value: Value): bigint | undefined {
  const year = literalOf(value);
  return year?.kind === "literal" && /^\d{4}$/.test(year.text ?? "")
    ? parseDatetime(year.text as string)?.local
    : undefined;
}

/** Since 1970, give or take a time zone where the type has one. */
function microsOf(value: Value): bigint | undefined {
  if (!isTemporal(value.type)) return undefined;
  if (value.kind === "constant" && typeof value.value === "number") {
    const micros = BigInt(value.value) * (value.type === "DATE" ? MICROS_PER_DAY : 1n);
    return micros > -(2n ** 57n) && micros < 2n ** 57n ? micros : undefined;
  }
  const inner = isCall(value, CAST) ? (value.args[0] as Value) : undefined;
  if (inner?.type === "DATE") return microsOf(inner);
  const text = inner && literalOf(inner);
  const written = text?.kind === "literal" && text.type === "string" ? (text.text as string) : "";
  const form = value.type === "DATE" ? /^\d{4}-\d\d-\d\d$/ : /^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$/;
  return form.test(value.type === ZONED ? written.replace(/(?<=:\d\d(\.\d+)?)(Z|[+-]\d\d(:\d\d)?)$/, "") : written)
    ? parseDatetime(written)?.local
    : undefined;
}
