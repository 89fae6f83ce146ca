import { typeName } from "../../../protocol/types.ts";
import { bind } from "../binding.ts";
import { castTo } from "../cast.ts";
import { requireCommonType } from "../coercion.ts";
import { comparableType, comparison, condition } from "../comparison.ts";
import type { Typed } from "../typed.ts";
import { type FunctionFamily, generic, type SqlFunction, wrongType } from "./definition.ts";

function coalesce(...args: Typed[]): Typed {
  const type = requireCommonType(
    args.map((arg) => arg.type),
    "It",
  );
  return { sql: `coalesce(${args.map((arg) => castTo(arg, type)).join(", ")})`, type };
}

function either(test: string, yes: Typed, no: Typed): Typed {
  const type = requireCommonType([yes.type, no.type], "It");
  return { sql: `CASE WHEN ${test} THEN ${castTo(yes, type)} ELSE ${castTo(no, type)} END`, type };
}

function extreme(name: "greatest" | "least"): SqlFunction {
  return generic(2, Infinity, (...args) => {
    const type = comparableType(
      args.map((arg) => arg.type),
      "It",
      true,
    );
    const text = args.find((arg) => arg.type === "string");
    if (text && type !== "string") throw wrongType(text, `a ${typeName(type)}`);
    return { sql: `${name}(${args.map((arg) => castTo(arg, type)).join(", ")})`, type };
  });
}

export const CONDITIONAL_FUNCTIONS: FunctionFamily = {
  coalesce: generic(1, Infinity, coalesce),
  "nvl ifnull": generic(2, 2, coalesce),
  nvl2: generic(3, 3, (value, yes, no) => either(`${value.sql} IS NOT NULL`, yes, no)),
  if: generic(3, 3, (test, yes, no) => either(condition(test, "It"), yes, no)),
  nullif: generic(2, 2, (value, other) => ({
    sql: bind([value.sql], (sql) => `CASE WHEN ${comparison("=", { ...value, sql }, other)} THEN NULL ELSE ${sql} END`),
    type: value.type,
  })),
  isnull: generic(1, 1, ({ sql }) => ({ sql: `(${sql} IS NULL)`, type: "boolean" })),
  isnotnull: generic(1, 1, ({ sql }) => ({ sql: `(${sql} IS NOT NULL)`, type: "boolean" })),
  equal_null: generic(2, 2, (left, right) => ({ sql: comparison("<=>", left, right), type: "boolean" })),
  greatest: extreme("greatest"),
  least: extreme("least"),
};
