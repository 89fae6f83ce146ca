/** Which type two values meet in, by the rules of Spark's ANSI mode. */

import { isDatetime } from "../../expression/datetime-text.ts";
import {
  type DataType,
  type Decimal,
  decimal,
  decimalOf,
  field,
  INTEGER_TYPES,
  isFloating,
  isInteger,
  isNumeric,
  MAX_DECIMAL_PRECISION,
  sameName,
  struct,
  typeName,
} from "../../protocol/types.ts";
import { invalidSql, type Typed } from "./typed.ts";

const INTEGER_DIGITS = { byte: 3, short: 5, integer: 10, long: 20 } as const;
const DATETIME_TYPES: readonly DataType[] = ["date", "timestamp_ntz", "timestamp"];

/** The decimal that holds every value of an integer or decimal type. */
export function asDecimal(type: DataType): Decimal | undefined {
  return isInteger(type) ? { precision: INTEGER_DIGITS[type], scale: 0 } : decimalOf(type);
}

/** The type that `value` has beside `other` in an operator: next to a decimal, `100` is a decimal(3,0). */
export function operandType(value: Typed, other: DataType): DataType {
  if (value.literal === undefined || !isInteger(value.type) || value.type === "byte") return value.type;
  return decimalOf(other) ? decimal(value.literal.replace("-", "").length, 0) : value.type;
}

function widerNumber(left: DataType, right: DataType): DataType {
  if (isFloating(left) || isFloating(right)) return "double";
  if (isInteger(left) && isInteger(right)) {
    return INTEGER_TYPES.indexOf(left) > INTEGER_TYPES.indexOf(right) ? left : right;
  }
  const [a, b] = [asDecimal(left), asDecimal(right)] as [Decimal, Decimal];
  const whole = Math.max(a.precision - a.scale, b.precision - b.scale);
  const scale = Math.min(Math.max(a.scale, b.scale), MAX_DECIMAL_PRECISION - whole);
  return decimal(whole + scale, scale);
}

function besideString(other: DataType): DataType | undefined {
  if (typeof other !== "string" || other === "variant") return undefined;
  if (isNumeric(other)) return isInteger(other) ? "long" : "double";
  return other;
}

export function commonType(left: DataType, right: DataType): DataType | undefined {
  if (left === right || right === "void") return left;
  if (left === "void") return right;
  if (left === "string") return besideString(right);
  if (right === "string") return besideString(left);
  if (isNumeric(left) && isNumeric(right)) return widerNumber(left, right);
  if (isDatetime(left) && isDatetime(right)) {
    return DATETIME_TYPES.indexOf(left) > DATETIME_TYPES.indexOf(right) ? left : right;
  }
  if (typeof left === "string" || typeof right === "string") return undefined;
  if (left.type === "array" && right.type === "array") {
    const elementType = commonType(left.elementType, right.elementType);
    return elementType && { type: "array", elementType, containsNull: true };
  }
  if (left.type === "map" && right.type === "map") {
    const keyType = commonType(left.keyType, right.keyType);
    const valueType = commonType(left.valueType, right.valueType);
    return keyType && valueType && { type: "map", keyType, valueType, valueContainsNull: true };
  }
  if (left.type !== "struct" || right.type !== "struct" || left.fields.length !== right.fields.length) return undefined;
  const fields = left.fields.flatMap((each, at) => {
    const other = right.fields[at];
    const type = other && sameName(each.name, other.name) ? commonType(each.type, other.type) : undefined;
    return type ? [field(each.name, type)] : [];
  });
  return fields.length === left.fields.length ? struct(fields) : undefined;
}

/** `place` names the construct, for the error. */
export function requireCommonType(types: readonly DataType[], place: string): DataType {
  return types.reduce((left, right) => {
    const common = commonType(left, right);
    if (common) return common;
    throw invalidSql(`${place} cannot mix ${typeName(left)} with ${typeName(right)}. Add a CAST.`);
  }, "void");
}

/** Whether a column or a function's parameter of primitive type `to` takes `from` without a CAST. */
export function isImplicit(from: DataType, to: DataType): boolean {
  if (from === to || from === "void") return true;
  if (typeof from !== "string" || typeof to !== "string" || to === "void" || to === "variant") return false;
  if (from === "string" || to === "string") return true;
  return (isNumeric(from) && isNumeric(to)) || (isDatetime(from) && isDatetime(to));
}
