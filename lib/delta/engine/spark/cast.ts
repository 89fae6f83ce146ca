/** CAST as in Spark's ANSI mode: a value that does not fit fails the query, and a fraction is cut off, not rounded. */

import { isDatetime } from "../../expression/datetime-text.ts";
import {
  type DataType,
  type Decimal,
  decimalOf,
  isFloating,
  isInteger,
  isNumeric,
  type StructField,
  type StructType,
  sameType,
  typeName,
} from "../../protocol/types.ts";
import { engineType, identifier, raise, text } from "../sql-text.ts";
import { bind, mapList, unlessNull } from "./binding.ts";
import { asDecimal } from "./coercion.ts";
import { fromText } from "./from-text.ts";
import { nullOf, plainConstant } from "./literal.ts";
import { toText } from "./to-text.ts";
import { invalidSql, type Typed } from "./typed.ts";
import { floorMicros, instant, wallClock } from "./utc.ts";

/** What sets CAST, TRY_CAST and storing into a column apart. */
export interface CastRules {
  /** Whether to consider a conversion between two primitive types at all. */
  allows(from: DataType, to: DataType): boolean;
  /** The source of each field of `to`, or undefined if the structs do not match. */
  pairFields(from: StructType, to: StructType): readonly (StructField | undefined)[] | undefined;
  refuse(from: DataType, to: DataType): Error;
  /** The words after a value that does not fit. Without them, such a value becomes null. */
  complaint?(to: DataType): string;
}

const TRY_CAST: CastRules = {
  allows: () => true,
  pairFields: (from, to) => (from.fields.length === to.fields.length ? from.fields : undefined),
  refuse: (from, to) =>
    invalidSql(`A ${typeName(from)} cannot be cast to ${typeName(to)}. Convert it with a function.`),
};

const CAST: CastRules = {
  ...TRY_CAST,
  complaint: (to) => `cannot be cast to ${typeName(to)}. Correct it, or use TRY_CAST to get null.`,
};

export function castTo(value: Typed, to: DataType): string {
  return convert(value, to, CAST);
}

export function tryCastTo(value: Typed, to: DataType): string {
  return convert(value, to, TRY_CAST);
}

export function convert(value: Typed, to: DataType, rules: CastRules): string {
  const from = value.type;
  if (sameType(from, to)) return value.sql;
  if (from === "void") return nullOf(to);
  if (typeof to !== "string") return convertNested(value, to, rules);
  if (!rules.allows(from, to)) throw rules.refuse(from, to);
  if (value.literal !== undefined && (from === "string" || (isInteger(from) && isNumeric(to)))) {
    const constant = plainConstant(value.literal, to);
    if (constant) return constant;
  }
  const certain = alwaysFits(value, to);
  if (certain) return certain;
  return bind([value.sql], (sql) => {
    const attempt = nullUnlessFits({ sql, type: from }, to);
    if (!attempt) throw rules.refuse(from, to);
    if (!rules.complaint) return attempt;
    const message = `concat('The value ''', left(CAST(${sql} AS VARCHAR), 200), ${text(`' ${rules.complaint(to)}`)})`;
    return `coalesce(${attempt}, CAST(${unlessNull([sql], raise("BAD_VALUE", message))} AS ${engineType(to)}))`;
  });
}

function convertNested({ sql, type: from }: Typed, to: Exclude<DataType, string>, rules: CastRules): string {
  if (typeof from === "string") throw rules.refuse(from, to);
  if (from.type === "array" && to.type === "array") {
    return mapList(sql, (element) => convert({ sql: element, type: from.elementType }, to.elementType, rules));
  }
  if (from.type === "map" && to.type === "map") {
    const entries = mapList(`map_entries(${sql})`, (entry) => {
      const key = convert({ sql: `(${entry}).key`, type: from.keyType }, to.keyType, rules);
      const value = convert({ sql: `(${entry}).value`, type: from.valueType }, to.valueType, rules);
      return `{'key': ${key}, 'value': ${value}}`;
    });
    return `map_from_entries(${entries})`;
  }
  const sources = from.type === "struct" && to.type === "struct" ? rules.pairFields(from, to) : undefined;
  if (!sources || to.type !== "struct") throw rules.refuse(from, to);
  return bind([sql], (whole) => {
    const fields = to.fields.map(({ name, type }, at) => {
      const source = sources[at];
      const member = source && { sql: `(${whole}).${identifier(source.name)}`, type: source.type };
      return `${identifier(name)} := ${member ? convert(member, type, rules) : nullOf(type)}`;
    });
    return unlessNull([whole], `struct_pack(${fields.join(", ")})`);
  });
}

function holdsEvery(from: DataType, to: DataType): boolean {
  const [source, target] = [asDecimal(from), isInteger(from) ? asDecimal(to) : decimalOf(to)];
  if (!source || !target) return false;
  const whole = ({ precision, scale }: Decimal): number => precision - scale;
  return target.scale >= source.scale && whole(target) >= whole(source);
}

function alwaysFits(value: Typed, to: DataType): string | undefined {
  const { sql, type: from } = value;
  const native = (source: string): string => `CAST(${source} AS ${engineType(to)})`;
  if (to === "string") return toText(value);
  if (to === "variant") return typeof from === "string" ? native(sql) : undefined;
  if (to === "binary") return from === "string" ? `encode(${sql})` : undefined;
  if (to === "boolean") return isNumeric(from) ? `(${sql} <> 0)` : undefined;
  if (isDatetime(from) && isDatetime(to)) return to === "timestamp" ? instant(sql) : native(wallClock(value));
  if (!isFloating(to)) return holdsEvery(from, to) ? native(sql) : undefined;
  if (from === "timestamp") return native(`epoch_us(${sql}) / 1000000`);
  if (from === "double") {
    return bind([sql], (wide) => `coalesce(TRY_CAST(${wide} AS FLOAT), ${native(`${wide} * 'inf'::DOUBLE`)})`);
  }
  // The engine divides a decimal's digits by a power of ten, which rounds twice once they outgrow the float.
  const digits = decimalOf(from)?.precision ?? 0;
  if (digits > (to === "float" ? 6 : 15)) return native(`CAST(${sql} AS VARCHAR)`);
  return isNumeric(from) || from === "boolean" ? native(sql) : undefined;
}

/** `value` must be bound. */
function nullUnlessFits({ sql, type: from }: Typed, to: DataType): string | undefined {
  const attempt = (source: string): string => `TRY_CAST(${source} AS ${engineType(to)})`;
  if (from === "string") return fromText(sql, to);
  if (to === "timestamp" && isNumeric(from)) {
    const seconds = isFloating(from)
      ? `CAST(${sql} AS DOUBLE)`
      : `CAST(${sql} AS DECIMAL(38, ${Math.min(asDecimal(from)?.scale ?? 0, 18)}))`;
    return `TRY(make_timestamptz(CAST(trunc(${seconds} * 1000000) AS BIGINT)))`;
  }
  if (!isNumeric(to)) return undefined;
  if (from === "boolean") return attempt(`CAST(${sql} AS INTEGER)`);
  if (from === "timestamp") {
    const micros = `epoch_us(${sql})`;
    return attempt(isInteger(to) ? floorMicros(micros, 1_000_000) : `CAST(${micros} AS DECIMAL(19, 0)) * 0.000001`);
  }
  if (!isNumeric(from)) return undefined;
  if (isInteger(to)) return attempt(isInteger(from) ? sql : `trunc(${sql})`);
  // Spark rounds the shortest text of a double, so 1.005 becomes 1.01 although the double is a little less.
  return attempt(isFloating(from) ? `CAST(CAST(${sql} AS DOUBLE) AS VARCHAR)` : sql);
}
