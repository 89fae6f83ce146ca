/** What the grammar's literals and type names mean. A `RangeError` thrown here is reported at the token. */

import { type DataType, decimal, MAX_DECIMAL_PRECISION, type PrimitiveType } from "../protocol/types.ts";
import { call, type Expression, literal, typedLiteral } from "./ast.ts";
import { MICROS_PER_DAY, parseDatetime } from "./datetime-text.ts";

const INTEGER_SUFFIXES: ReadonlyMap<string, readonly [PrimitiveType, number]> = new Map([
  ["Y", ["byte", 8]],
  ["S", ["short", 16]],
  ["L", ["long", 64]],
]);

export function numberLiteral(text: string, suffix: string): Expression {
  const whole = /^-?\d+$/.test(text);
  const integer = INTEGER_SUFFIXES.get(suffix);
  if (integer) {
    const [type, bits] = integer;
    if (!whole || BigInt.asIntN(bits, BigInt(text)) !== BigInt(text)) {
      throw new RangeError(`${text} is not a whole number of ${bits} bits`);
    }
    return typedLiteral(type, String(BigInt(text)));
  }
  if (suffix === "F" || suffix === "D" || (suffix === "" && /e/i.test(text))) {
    const value = Number(text);
    if (!Number.isFinite(suffix === "F" ? Math.fround(value) : value)) throw new RangeError(`${text} is too large`);
    return typedLiteral(suffix === "F" ? "float" : "double", Object.is(value, -0) ? "-0.0" : String(value));
  }
  const exact = decimalLiteral(text);
  return whole && suffix === "" ? literal(BigInt(text)) : exact;
}

function decimalLiteral(text: string): Expression {
  const [, sign = "", whole = "", fraction = "", exponent = "0"] = /^(-?)(\d*)\.?(\d*)(?:e(.+))?$/i.exec(text) ?? [];
  const shift = Number(exponent) - fraction.length;
  const significant = (whole + fraction).replace(/^0+/, "") || "0";
  const scale = Math.max(-shift, 0);
  const precision = Math.max(significant.length + Math.max(shift, 0), scale);
  if (precision > MAX_DECIMAL_PRECISION) {
    throw new RangeError(`a decimal holds at most ${MAX_DECIMAL_PRECISION} digits; add the suffix D for a double`);
  }
  const digits = (significant + "0".repeat(Math.max(shift, 0))).padStart(scale + 1, "0");
  const plain = scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  return typedLiteral(decimal(precision, scale), sign + plain);
}

const ESCAPES: Readonly<Record<string, string>> = {
  "0": "\0",
  b: "\b",
  n: "\n",
  r: "\r",
  t: "\t",
  Z: "\x1a",
  // These two keep their backslash, so that LIKE sees it.
  "%": "\\%",
  _: "\\_",
};

export function unescapeString(body: string, quote: string): string {
  const value = body.replace(/\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[01][0-7]{2}|.)|''|""/gs, (all, code?: string) => {
    if (code === undefined) return all[0] === quote ? quote : all;
    if (code.length === 1) return ESCAPES[code] ?? code;
    return String.fromCodePoint(code.length === 3 ? Number.parseInt(code, 8) : Number.parseInt(code.slice(1), 16));
  });
  if (/\p{Surrogate}/u.test(value)) throw new RangeError("the string holds half of a surrogate pair");
  return value;
}

export function prefixedLiteral(prefix: string, text: string): Expression {
  if (prefix === "x") {
    if (!/^[0-9a-f]*$/i.test(text)) throw new RangeError(`'${text}' is not hexadecimal`);
    return call("unhex", literal(text));
  }
  const trimmed = text.trim();
  // The engine knows the regions, so it checks them.
  const local = prefix === "date" ? trimmed : trimmed.replace(/(?<=:\d\d(?:\.\d{1,9})?) ?[A-Za-z]+\/[\w/+-]+$/, "");
  if (!parseDatetime(local)) throw new RangeError(`'${text}' is not a ${prefix}; write it as 2024-01-31 13:45:00`);
  return typedLiteral(namedType(prefix, []), trimmed);
}

type IntervalUnit = "month" | "day" | "microsecond";

const INTERVAL_UNITS: ReadonlyMap<string, readonly [IntervalUnit, bigint]> = new Map([
  ["year", ["month", 12n]],
  ["month", ["month", 1n]],
  ["week", ["day", 7n]],
  ["day", ["day", 1n]],
  ["hour", ["microsecond", 3_600_000_000n]],
  ["minute", ["microsecond", 60_000_000n]],
  ["second", ["microsecond", 1_000_000n]],
  ["millisecond", ["microsecond", 1000n]],
  ["microsecond", ["microsecond", 1n]],
]);

type IntervalPart = readonly [amount: string, unit: string];

function unitName(written: string): string {
  return written.toLowerCase().replace(/s$/, "");
}

function intervalPart([amount, written]: IntervalPart): { unit: IntervalUnit; amount: bigint } {
  const name = unitName(written);
  const known = INTERVAL_UNITS.get(name);
  const match = /^([+-]?)(\d{1,19})(?:\.(\d{1,9}))?$/.exec(amount.trim());
  if (!known || !match || (match[3] && name !== "second")) {
    throw new RangeError(`'${amount} ${written}' is not an interval; write it as INTERVAL 7 DAYS`);
  }
  const size = BigInt(match[2] as string) * known[1] + BigInt((match[3] ?? "").padEnd(6, "0").slice(0, 6));
  return { unit: known[0], amount: match[1] === "-" ? -size : size };
}

/** `INTERVAL 1 DAY 2 HOURS` */
export function intervalOfParts(written: readonly IntervalPart[]): Expression {
  const parts = written.map(intervalPart);
  const units = new Set(parts.map((part) => part.unit));
  if (units.has("month") && units.size > 1) {
    throw new RangeError("an interval cannot mix years or months with smaller units; add two intervals");
  }
  const unit = units.size > 1 ? "microsecond" : ([...units][0] as IntervalUnit);
  const amount = parts.reduce((sum, part) => sum + part.amount * (part.unit === unit ? 1n : MICROS_PER_DAY), 0n);
  const stored = unit === "day" ? amount * MICROS_PER_DAY : amount;
  if (BigInt.asIntN(unit === "month" ? 32 : 64, stored) !== stored) throw new RangeError("the interval is too long");
  return { kind: "interval", unit, amount };
}

/** `INTERVAL '1 day 2 hours'` */
export function intervalOfText(text: string): Expression {
  const words = text.trim().split(/\s+/);
  if (words[0]?.toLowerCase() === "interval" && words.length > 1) words.shift();
  return intervalOfParts(words.flatMap((word, at): IntervalPart[] => (at % 2 ? [] : [[word, words[at + 1] ?? ""]])));
}

const RANGE_UNITS = ["year", "month", "day", "hour", "minute", "second"];

/** `INTERVAL '1 02:30' DAY TO MINUTE` */
export function intervalOfRange(text: string, from: string, to: string): Expression {
  const units = RANGE_UNITS.slice(RANGE_UNITS.indexOf(unitName(from)), RANGE_UNITS.indexOf(unitName(to)) + 1);
  const [, sign = "", body = ""] = /^([+-]?)(.*)$/s.exec(text.trim()) ?? [];
  const amounts = body.split(/[-: ]/);
  if (units.length < 2 || amounts.length !== units.length) {
    throw new RangeError(`'${text}' is not an interval of ${from} to ${to}`);
  }
  return intervalOfParts(units.map((unit, at) => [sign + amounts[at], unit]));
}

const TYPE_NAMES: ReadonlyMap<string, PrimitiveType> = new Map(
  Object.entries({
    string: "string",
    bigint: "long",
    long: "long",
    int: "integer",
    integer: "integer",
    smallint: "short",
    short: "short",
    tinyint: "byte",
    byte: "byte",
    float: "float",
    real: "float",
    double: "double",
    boolean: "boolean",
    binary: "binary",
    date: "date",
    timestamp: "timestamp",
    timestamp_ltz: "timestamp",
    timestamp_ntz: "timestamp_ntz",
    variant: "variant",
    void: "void",
  } as const),
);

export function namedType(written: string, sizes: readonly number[]): DataType {
  const name = written.toLowerCase();
  if (["decimal", "dec", "numeric"].includes(name)) {
    const [precision = 10, scale = 0] = sizes;
    if (precision >= 1 && precision <= MAX_DECIMAL_PRECISION && scale <= precision) return decimal(precision, scale);
    throw new RangeError(`a decimal has 1 to ${MAX_DECIMAL_PRECISION} digits, and a scale no larger than that`);
  }
  if (["varchar", "char", "character"].includes(name) && sizes.length < 2) return "string";
  const type = TYPE_NAMES.get(name);
  if (type && sizes.length > 0) throw new RangeError(`the type ${name} takes no size`);
  if (type) return type;
  throw new RangeError(
    `${written} is not a type; use string, tinyint, smallint, int, bigint, float, double, decimal(p,s), boolean, ` +
      "binary, date, timestamp, timestamp_ntz, variant, array<>, map<> or struct<>",
  );
}
