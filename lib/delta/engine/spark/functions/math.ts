import { decimal, decimalOf, isFloating, isInteger, MAX_DECIMAL_PRECISION } from "../../../protocol/types.ts";
import { engineType } from "../../sql-text.ts";
import { arithmetic } from "../arithmetic.ts";
import { bind } from "../binding.ts";
import { castTo } from "../cast.ts";
import { invalidSql, type Typed } from "../typed.ts";
import {
  argument,
  constant,
  type FunctionFamily,
  fixed,
  generic,
  numberArgument,
  type SqlFunction,
  typed,
  wrongType,
} from "./definition.ts";

function keepingType(body: (value: string) => string): SqlFunction {
  return generic(1, 1, (arg) => {
    const { sql, type } = numberArgument(arg);
    return typed(body(sql), type);
  });
}

function ofDouble(name: string): SqlFunction {
  return fixed(["double"], "double", (value) => `${name}(${value})`);
}

/** Null, not infinity or NaN, for zero and below. */
function logarithm(name: string, value: string): string {
  return `CASE WHEN ${value} > 0 THEN ${name}(${value}) END`;
}

function toWhole(name: "ceil" | "floor"): SqlFunction {
  return generic(1, 1, (arg) => {
    const value = numberArgument(arg);
    if (isInteger(value.type)) return typed(value.sql, "long");
    const exact = decimalOf(value.type);
    if (exact)
      return typed(`${name}(${value.sql})`, decimal(exact.precision - exact.scale + Math.min(exact.scale, 1), 0));
    // Java's conversion to long stops at the limits and turns NaN into 0.
    const clamped = (wide: string): string =>
      `coalesce(TRY_CAST(${name}(${wide}) AS BIGINT), CASE WHEN isnan(${wide}) THEN 0
        WHEN ${wide} > 0 THEN 9223372036854775807 WHEN ${wide} < 0 THEN -9223372036854775808 END)`;
    return typed(bind([castTo(value, "double")], clamped), "long");
  });
}

/** Spark rounds a double's shortest text, so round(1.005, 2) is 1.01. */
function roundFloating(value: string, places: number): string {
  const exact = `TRY_CAST(CAST(CAST(${value} AS DOUBLE) AS VARCHAR) AS DECIMAL(38,${Math.max(places, 0)}))`;
  const rounded = places >= 0 ? exact : `round(TRY_CAST(trunc(${value}) AS DECIMAL(38,0)), ${places})`;
  return `coalesce(CAST(CAST(${rounded} AS VARCHAR) AS DOUBLE), ${value})`;
}

const MOST_PLACES = 20;

function round(arg: Typed, digits?: Typed): Typed {
  const { sql, type } = numberArgument(arg);
  const places = digits ? Number(constant(digits, "number of places")) : 0;
  if (!Number.isInteger(places) || Math.abs(places) > (isFloating(type) ? MOST_PLACES : MAX_DECIMAL_PRECISION)) {
    throw invalidSql(`It cannot round to ${places} places. Use a whole number from -${MOST_PLACES} to ${MOST_PLACES}.`);
  }
  if (isFloating(type))
    return typed(
      bind([sql], (value) => roundFloating(value, places)),
      type,
    );
  const exact = decimalOf(type);
  if (!exact) return typed(places >= 0 ? sql : `round(CAST(${sql} AS DECIMAL(38,0)), ${places})`, type);
  const scale = Math.max(Math.min(exact.scale, places), 0);
  const precision = Math.max(exact.precision - exact.scale + 1 + scale, 1 - places);
  const result = decimal(Math.min(precision, MAX_DECIMAL_PRECISION), scale);
  return typed(places >= 0 ? sql : `round(CAST(${sql} AS DECIMAL(38,${exact.scale})), ${places})`, result);
}

function positiveModulo(left: Typed, right: Typed): Typed {
  const { type } = arithmetic("%", left, right);
  const sql = bind([right.sql], (divisor) => {
    const by = { ...right, sql: divisor };
    return bind([arithmetic("%", left, by).sql], (rest) => {
      const wrapped = castTo(arithmetic("%", arithmetic("+", { sql: rest, type }, by), by), type);
      return `CASE WHEN ${rest} < 0 THEN ${wrapped} ELSE ${rest} END`;
    });
  });
  return { sql, type };
}

/** Java shifts by the count's low bits and drops what overflows, where the engine fails. */
function shift(direction: "<<" | ">>"): SqlFunction {
  return generic(2, 2, (value, count) => {
    const [type, bits] = value.type === "long" ? (["long", 64n] as const) : (["integer", 32n] as const);
    const by = `(${argument(count, "integer")} & ${bits - 1n})`;
    if (direction === ">>") return typed(`${argument(value, type)} >> ${by}`, type);
    const half = `'${1n << (bits - 1n)}'::HUGEINT`;
    const product = `CAST(${argument(value, type)} AS HUGEINT) * (1::HUGEINT << ${by})`;
    return typed(`((${product} + ${half}) & '${(1n << bits) - 1n}'::HUGEINT) - ${half}`, type);
  });
}

export const MATH_FUNCTIONS: FunctionFamily = {
  abs: keepingType((value) => `abs(${value})`),
  negative: keepingType((value) => `-(${value})`),
  positive: keepingType((value) => value),
  "~": generic(1, 1, (value) => {
    if (!isInteger(value.type)) throw wrongType(value, "a whole number");
    return typed(`~(${value.sql})`, value.type);
  }),
  shiftleft: shift("<<"),
  shiftright: shift(">>"),
  "sign signum": fixed(
    ["double"],
    "double",
    (value) => `CASE WHEN isnan(${value}) OR ${value} = 0 THEN ${value} ELSE sign(${value}) END`,
  ),
  "ceil ceiling": toWhole("ceil"),
  floor: toWhole("floor"),
  round: generic(1, 2, round),
  mod: generic(2, 2, (left, right) => arithmetic("%", left, right)),
  pmod: generic(2, 2, positiveModulo),
  try_divide: generic(2, 2, (left, right) => {
    const divisor = numberArgument(right);
    const sql = bind(
      [divisor.sql],
      (value) => `CASE WHEN ${value} <> 0 THEN CAST(${value} AS ${engineType(divisor.type)}) END`,
    );
    return arithmetic("/", left, Math.abs(Number(divisor.literal)) > 0 ? divisor : { ...divisor, sql });
  }),
  "pow power": fixed(["double", "double"], "double", (base, exponent) => `pow(${base}, ${exponent})`),
  ln: fixed(["double"], "double", (value) => logarithm("ln", value)),
  log10: fixed(["double"], "double", (value) => logarithm("log10", value)),
  log2: fixed(["double"], "double", (value) => `${logarithm("ln", value)} / ln(2)`),
  log: fixed(
    ["double", "double"],
    "double",
    (first, second?: string) =>
      second ? `${logarithm("ln", second)} / ${logarithm("ln", first)}` : logarithm("ln", first),
    1,
  ),
  ...Object.fromEntries(
    "sqrt cbrt exp sin cos tan asin acos atan degrees radians".split(" ").map((name) => [name, ofDouble(name)]),
  ),
  atan2: fixed(["double", "double"], "double", (y, x) => `atan2(${y}, ${x})`),
  pi: fixed([], "double", () => "pi()"),
  "rand random": fixed([], "double", () => "random()"),
  isnan: fixed(["double"], "boolean", (value) => `coalesce(isnan(${value}), FALSE)`),
  nanvl: generic(2, 2, (value, other) => {
    const type = value.type === "float" && other.type === "float" ? "float" : "double";
    const body = (first: string): string => `CASE WHEN isnan(${first}) THEN ${argument(other, type)} ELSE ${first} END`;
    return typed(bind([argument(value, type)], body), type);
  }),
};
