import type { ComparisonOperator } from "../../expression/ast.ts";
import { isComparedAsDecimal } from "../../expression/decimal-text.ts";
import { type DataType, isStruct, typeName } from "../../protocol/types.ts";
import { castTo } from "./cast.ts";
import { operandType, requireCommonType } from "./coercion.ts";
import { invalidSql, type Typed } from "./typed.ts";

function hasEquality(type: DataType): boolean {
  if (typeof type === "string") return type !== "variant";
  if (isStruct(type)) return type.fields.every((each) => hasEquality(each.type));
  return type.type === "array" && hasEquality(type.elementType);
}

/** The type in which values are tested for equality or, if `ordered`, for order. */
export function comparableType(types: readonly DataType[], place: string, ordered: boolean): DataType {
  const type = requireCommonType(types, place);
  // Inside an array or a struct, Spark sorts null first and the engine sorts it last.
  if (hasEquality(type) && !(ordered && typeof type !== "string")) return type;
  throw invalidSql(`${place} cannot compare values of type ${typeName(type)}. Compare their parts.`);
}

function isExactText({ type, literal }: Typed, other: Typed): boolean {
  return type === "string" && literal !== undefined && isComparedAsDecimal(literal, other.type);
}

function comparedType(value: Typed, other: Typed): DataType {
  return isExactText(value, other) ? other.type : operandType(value, other.type);
}

export function comparison(operator: ComparisonOperator, left: Typed, right: Typed): string {
  const types = [comparedType(left, right), comparedType(right, left)];
  const type = comparableType(types, `The operator ${operator}`, !["=", "!=", "<=>"].includes(operator));
  return `(${castTo(left, type)} ${operator === "<=>" ? "IS NOT DISTINCT FROM" : operator} ${castTo(right, type)})`;
}

export function membership(value: Typed, list: readonly Typed[]): string {
  const type = comparableType(
    [value.type, ...list.map((each) => (isExactText(each, value) ? value : each).type)],
    "IN",
    false,
  );
  return `(${castTo(value, type)} IN (${list.map((each) => castTo(each, type)).join(", ")}))`;
}

/** `place` names the construct that needs a boolean, for the error. */
export function condition(value: Typed, place: string): string {
  if (value.type === "boolean" || value.type === "void") return castTo(value, "boolean");
  throw invalidSql(`${place} needs true or false, but got a ${typeName(value.type)}. Compare it with something.`);
}
