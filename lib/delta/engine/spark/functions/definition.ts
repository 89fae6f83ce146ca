import { type DataType, isNumeric, type PrimitiveType, typeName } from "../../../protocol/types.ts";
import { engineType } from "../../sql-text.ts";
import { bind } from "../binding.ts";
import { castTo } from "../cast.ts";
import { isImplicit } from "../coercion.ts";
import { invalidSql, type Typed } from "../typed.ts";

export interface SqlFunction {
  /** The fewest and the most arguments. */
  readonly arity: readonly [number, number];
  emit(...args: Typed[]): Typed;
}

/** Each key is a function's names, with spaces between them. */
export type FunctionFamily = Readonly<Record<string, SqlFunction>>;

/** A function whose types depend on its arguments. */
export function generic(least: number, most: number, emit: (...args: Typed[]) => Typed): SqlFunction {
  return { arity: [least, most], emit };
}

/**
 * A function of fixed types. `body` may repeat its arguments, and its result is cast to `returns`. Those after the
 * first `required` may be left out, and `body` gives them defaults.
 */
export function fixed(
  parameters: readonly PrimitiveType[],
  returns: DataType,
  body: (...args: string[]) => string,
  required: number = parameters.length,
): SqlFunction {
  return generic(required, parameters.length, (...args) => {
    const values = args.map((arg, at) => argument(arg, parameters[at] as PrimitiveType));
    return typed(bind(values, body), returns);
  });
}

export function typed(sql: string, type: DataType): Typed {
  return { sql: `CAST(${sql} AS ${engineType(type)})`, type };
}

export function wrongType(value: Typed, wanted: string): Error {
  return invalidSql(`It needs ${wanted}, but got a ${typeName(value.type)}. Add a CAST.`);
}

export function argument(value: Typed, type: PrimitiveType): string {
  if (!isImplicit(value.type, type)) throw wrongType(value, `a ${typeName(type)}`);
  return castTo(value, type);
}

/** Any number as it is, and text as a double. */
export function numberArgument(value: Typed): Typed {
  return isNumeric(value.type) ? value : { sql: argument(value, "double"), type: "double" };
}

/** An argument that decides what SQL is emitted. `role` names it, for the error. */
export function constant(value: Typed, role: string): string {
  if (value.literal === undefined) throw invalidSql(`The ${role} must be a literal. Write it out.`);
  return value.literal;
}

/** The entry of `choices` that a literal argument names, ignoring case. Keys are as in a family. */
export function choice<Value>(value: Typed, role: string, choices: Readonly<Record<string, Value>>): Value {
  const written = constant(value, role);
  const entry = Object.entries(choices).find(([names]) => names.split(" ").includes(written.toLowerCase()));
  if (entry) return entry[1];
  const known = Object.keys(choices).map((names) => names.split(" ")[0]);
  throw invalidSql(`The ${role} '${written}' is not supported. Use one of: ${known.join(", ")}.`);
}
