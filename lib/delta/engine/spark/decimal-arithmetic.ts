/**
 * Spark's result types and half-up rounding for decimals. Spark computes with unlimited digits and the engine with
 * 38, so a step that needs more fails the query; no result is approximate.
 */

import { type Decimal, decimal, MAX_DECIMAL_PRECISION as MAX } from "../../protocol/types.ts";
import { bind } from "./binding.ts";
import { invalidSql, type Typed } from "./typed.ts";

export interface DecimalOperand extends Decimal {
  readonly sql: string;
}

/** Past 38 digits Spark gives up fraction digits, but keeps six. */
function bounded(whole: number, scale: number): Decimal {
  if (whole + scale <= MAX) return { precision: whole + scale, scale };
  return { precision: MAX, scale: Math.max(MAX - whole, Math.min(scale, 6)) };
}

function wholeDigits({ precision, scale }: Decimal): number {
  return precision - scale;
}

function as(sql: string, precision: number, scale: number): string {
  return `CAST(${sql} AS DECIMAL(${Math.min(precision, MAX)},${scale}))`;
}

function result(sql: string, { precision, scale }: Decimal): Typed {
  return { sql: as(sql, precision, scale), type: decimal(precision, scale) };
}

function tooManyDigits(): Error {
  return invalidSql(`The decimals need more than ${MAX} fraction digits between them. Cast one to a smaller scale.`);
}

export function addDecimals(operator: "+" | "-", left: DecimalOperand, right: DecimalOperand): Typed {
  const scale = Math.max(left.scale, right.scale);
  const whole = Math.max(wholeDigits(left), wholeDigits(right)) + 1;
  const sum = `${as(left.sql, whole + scale, scale)} ${operator} ${as(right.sql, whole + scale, scale)}`;
  return result(sum, bounded(whole, scale));
}

export function decimalRemainder(left: DecimalOperand, right: DecimalOperand): Typed {
  const scale = Math.max(left.scale, right.scale);
  const type = bounded(Math.min(wholeDigits(left), wholeDigits(right)), scale);
  return result(`${as(left.sql, MAX, scale)} % ${as(right.sql, MAX, scale)}`, type);
}

export function multiplyDecimals(left: DecimalOperand, right: DecimalOperand): Typed {
  const scale = left.scale + right.scale;
  const precision = left.precision + right.precision;
  if (scale > MAX) throw tooManyDigits();
  const type = bounded(precision + 1 - scale, scale);
  const [wideLeft, wideRight] = [as(left.sql, precision, left.scale), as(right.sql, precision, right.scale)];
  if (type.scale === scale || precision <= MAX) return result(`${wideLeft} * ${wideRight}`, type);
  // Only the product of the two fractions needs the full scale. Digits past the one that decides the rounding are cut.
  const kept = Math.max(left.scale, right.scale, type.scale + 1);
  const product = bind([wideLeft, wideRight], (a, b) => {
    const [fractionA, fractionB] = [`(${a} - trunc(${a}))`, `(${b} - trunc(${b}))`];
    const terms = [
      `${fractionA} * trunc(${b})`,
      `trunc(${a}) * ${fractionB}`,
      `trunc(${fractionA} * ${fractionB}, ${kept})`,
    ];
    const rest = terms.map((term) => as(term, MAX, kept)).join(" + ");
    return `${as(`trunc(${a}) * trunc(${b})`, MAX, type.scale)} + ${as(rest, MAX, type.scale)}`;
  });
  return result(product, type);
}

function unscaled({ sql, scale }: DecimalOperand): string {
  return `CAST(${scale === 0 ? sql : `replace(CAST(${sql} AS VARCHAR), '.', '')`} AS HUGEINT)`;
}

/** Long division of the digits, since the engine's own decimal division rounds halves to even. */
export function divideDecimals(left: DecimalOperand, right: DecimalOperand): Typed {
  const type = bounded(wholeDigits(left) + right.scale, Math.max(6, left.scale + right.precision + 1));
  const shift = type.scale + right.scale - left.scale;
  if (shift > MAX) throw tooManyDigits();
  const power = `'${10n ** BigInt(shift)}'::HUGEINT`;
  const digits = bind([unscaled(left), unscaled(right)], (a, b) => {
    const rest = `(abs(${a}) % abs(${b}) * ${power} + abs(${b}) // 2) // abs(${b})`;
    return `(abs(${a}) // abs(${b}) * ${power} + ${rest}) * sign(${a}) * sign(${b})`;
  });
  return result(`${as(digits, MAX, 0)} * '1e-${type.scale}'::DECIMAL(${MAX},${type.scale})`, type);
}

/** The whole part of the quotient. */
export function decimalQuotient(left: DecimalOperand, right: DecimalOperand): Typed {
  const scale = Math.max(left.scale, right.scale);
  const digits = ({ sql }: DecimalOperand): string => unscaled({ sql: as(sql, MAX, scale), precision: MAX, scale });
  return { sql: `CAST(${digits(left)} // ${digits(right)} AS BIGINT)`, type: "long" };
}
