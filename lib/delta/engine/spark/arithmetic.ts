import type { ArithmeticOperator } from "../../expression/ast.ts";
import { isDatetime } from "../../expression/datetime-text.ts";
import {
  type DataType,
  type Decimal,
  decimalOf,
  isFloating,
  isInteger,
  isNumeric,
  typeName,
} from "../../protocol/types.ts";
import { engineType, raise, text } from "../sql-text.ts";
import { bind } from "./binding.ts";
import { castTo } from "./cast.ts";
import { asDecimal, commonType, operandType } from "./coercion.ts";
import {
  addDecimals,
  type DecimalOperand,
  decimalQuotient,
  decimalRemainder,
  divideDecimals,
  multiplyDecimals,
} from "./decimal-arithmetic.ts";
import { invalidSql, type Typed } from "./typed.ts";
import { instant, wallClock } from "./utc.ts";

const DIVISION_BY_ZERO = raise("BAD_VALUE", text("Division by zero. Use try_divide or nullif to get null instead."));

export function arithmetic(operator: ArithmeticOperator, left: Typed, right: Typed): Typed {
  const days = addDays(operator, left, right) ?? (operator === "+" ? addDays(operator, right, left) : undefined);
  if (days) return days;
  const common = left.type === "void" && right.type === "void" ? "double" : commonType(left.type, right.type);
  if (!common || !accepts(operator, common)) {
    const remedy = isDatetime(left.type) ? "Use an INTERVAL, datediff or timestampdiff." : "Add a CAST.";
    throw invalidSql(
      `The operator ${operator} cannot take ${typeName(left.type)} and ${typeName(right.type)}. ${remedy}`,
    );
  }
  if (operator !== "/" && operator !== "%" && operator !== "div") return apply(operator, left, right, common);
  if (right.literal !== undefined && Math.abs(Number(right.literal)) > 0) return apply(operator, left, right, common);
  const divisor = isNumeric(right.type) ? right : { sql: castTo(right, common), type: common };
  const { type } = apply(operator, { ...left, sql: "" }, { ...divisor, sql: "" }, common);
  const sql = bind([left.sql, divisor.sql], (a, b) => {
    const quotient = apply(operator, { ...left, sql: a }, { ...divisor, sql: b }, common).sql;
    return `CASE WHEN ${b} = 0 AND ${a} IS NOT NULL THEN ${DIVISION_BY_ZERO} ELSE ${quotient} END`;
  });
  return { sql, type };
}

function accepts(operator: ArithmeticOperator, type: DataType): boolean {
  if (operator === "&" || operator === "|" || operator === "^") return isInteger(type);
  return isNumeric(type) && !(operator === "div" && isFloating(type));
}

function addDays(operator: ArithmeticOperator, date: Typed, days: Typed): Typed | undefined {
  if (date.type !== "date" || (operator !== "+" && operator !== "-")) return undefined;
  if (!(isInteger(days.type) && days.type !== "long")) return undefined;
  return { sql: `(${date.sql} ${operator} ${castTo(days, "integer")})`, type: "date" };
}

function apply(operator: ArithmeticOperator, left: Typed, right: Typed, common: DataType): Typed {
  if (decimalOf(common)) {
    const [a, b] = [decimalOperand(left, right.type), decimalOperand(right, left.type)];
    if (operator === "+" || operator === "-") return addDecimals(operator, a, b);
    if (operator === "*") return multiplyDecimals(a, b);
    if (operator === "/") return divideDecimals(a, b);
    return operator === "%" ? decimalRemainder(a, b) : decimalQuotient(a, b);
  }
  const type = operator === "/" ? "double" : operator === "div" ? "long" : common;
  const [a, b] = [left, right].map((operand) =>
    castTo(operand.type === "string" ? { sql: castTo(operand, common), type: common } : operand, type),
  );
  if (operator === "^") return { sql: `xor(${a}, ${b})`, type };
  // The smallest integer modulo -1 overflows in the engine.
  if (operator === "%" && isInteger(type) && !(Number(right.literal) > 0)) {
    return { sql: `CAST(CAST(${a} AS HUGEINT) % ${b} AS ${engineType(type)})`, type };
  }
  return { sql: `(${a} ${operator === "div" ? "//" : operator} ${b})`, type };
}

function decimalOperand(value: Typed, other: DataType): DecimalOperand {
  const type = value.type === "void" ? other : operandType(value, other);
  return { ...(asDecimal(type) as Decimal), sql: castTo(value, type) };
}

/** An INTERVAL. It has no Delta type, so it exists only beside a date or a timestamp. */
export interface Interval {
  readonly unit: "month" | "day" | "microsecond";
  /** SQL for a BIGINT. */
  readonly amount: string;
}

export function addInterval(value: Typed, { unit, amount }: Interval): Typed {
  if (!isDatetime(value.type) && value.type !== "string" && value.type !== "void") {
    throw invalidSql(`An INTERVAL cannot be added to a ${typeName(value.type)}. Cast it to a date or a timestamp.`);
  }
  const start: Typed = isDatetime(value.type) ? value : { sql: castTo(value, "timestamp"), type: "timestamp" };
  const span = unit === "microsecond" ? `to_microseconds(${amount})` : `to_${unit}s(CAST(${amount} AS INTEGER))`;
  const wall = `(${wallClock(start)} + ${span})`;
  if (start.type === "timestamp_ntz") return { sql: wall, type: start.type };
  if (start.type === "date" && unit !== "microsecond") return { sql: `CAST(${wall} AS DATE)`, type: start.type };
  const sum: Typed = { sql: instant(wall), type: "timestamp" };
  return value.type === "string" ? { sql: castTo(sum, "string"), type: "string" } : sum;
}
