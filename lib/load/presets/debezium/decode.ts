/**
 * From Debezium's encodings to values that the grammar reads. A value is decoded only into a column of the type that it
 * stands for, so a table that stores the raw numbers keeps doing so.
 */

import { LosslessNumber } from "lossless-json";
import { isDatetime } from "../../../delta/expression/datetime-text.ts";
import {
  type DataType,
  decimal,
  decimalOf,
  field,
  isNumeric,
  MAX_DECIMAL_PRECISION,
  type StructField,
  struct,
} from "../../../delta/protocol/types.ts";
import { withGivenType } from "../../reading/file-profile.ts";
import { kindOf } from "../../reading/json-value.ts";
import { cleanName, elementTypeOf } from "../../schema/names.ts";
import type { DebeziumOptions } from "../preset.ts";
import type { ConnectSchema, Json } from "./event.ts";

const NANOSECONDS = { millis: 1_000_000n, micros: 1000n, nanos: 1n, days: 86_400_000_000_000n } as const;
type Unit = keyof typeof NANOSECONDS;

/** By the last part of a logical type's name. A time of day is text, since Delta has no type for one. */
const TEMPORAL: Readonly<Record<string, readonly [DataType, Unit]>> = {
  Date: ["date", "days"],
  Timestamp: ["timestamp", "millis"],
  MicroTimestamp: ["timestamp", "micros"],
  NanoTimestamp: ["timestamp", "nanos"],
  Time: ["string", "millis"],
  MicroTime: ["string", "micros"],
  NanoTime: ["string", "nanos"],
};
const NAMED: Readonly<Record<string, DataType>> = {
  ZonedTimestamp: "timestamp",
  IsoTimestamp: "timestamp",
  IsoDate: "date",
  // The source gives such a column no scale.
  VariableScaleDecimal: decimal(MAX_DECIMAL_PRECISION, 18),
};
/** Whole numbers are as wide as inferred ones, so that widening the source's column changes nothing here. */
const PRIMITIVE: Readonly<Record<string, DataType>> = {
  ...Object.fromEntries(["int8", "int16", "int32", "int64"].map((name) => [name, "long"])),
  float: "double",
  double: "double",
  boolean: "boolean",
  string: "string",
  bytes: "binary",
};
const BASE64 = /^(?:[\w+/-]{4})*(?:[\w+/-]{2}==|[\w+/-]{3}=|[\w+/-]{4})$/;

function logicalName({ name }: ConnectSchema): string {
  return /^(?:io\.debezium|org\.apache\.kafka)\..*\.([A-Z]\w+)$/.exec(String(name))?.[1] ?? "";
}

/** Undefined leaves the type to inference. */
function typeOf(schema: ConnectSchema | undefined, depth = 0): DataType | undefined {
  if (!schema || depth > 8) return undefined;
  const name = logicalName(schema);
  if (name === "Decimal") {
    const scale = Math.min(Math.max(Number(schema.parameters?.scale) || 0, 0), MAX_DECIMAL_PRECISION);
    const given = Number(schema.parameters?.["connect.decimal.precision"]);
    const precision = Number(schema.parameters?.scale) >= 0 && given >= scale ? given : Infinity;
    return decimal(Math.min(precision, MAX_DECIMAL_PRECISION), scale);
  }
  const inner = typeOf(schema.items ?? schema.values, depth + 1);
  if (schema.type === "array") return inner && { type: "array", elementType: inner, containsNull: true };
  if (schema.type === "map")
    return inner && { type: "map", keyType: "string", valueType: inner, valueContainsNull: true };
  const known =
    TEMPORAL[name]?.[0] ??
    NAMED[name] ??
    (Object.hasOwn(PRIMITIVE, String(schema.type)) ? PRIMITIVE[String(schema.type)] : undefined);
  if (known || !Array.isArray(schema.fields)) return known;
  const members = schema.fields.map((each) =>
    field(cleanName(String(each.field)), typeOf(each, depth + 1) ?? "string"),
  );
  return members.length > 0 ? struct(members) : undefined;
}

/** Decodes the values of one file, in order. */
export class ValueDecoder {
  /** The columns in which a decimal has been seen that could only be Base64. */
  readonly #encoded = new Set<string>();

  #wasGuessed = false;

  constructor(private readonly options: DebeziumOptions = {}) {}

  /** Also gives the type that the schema asks for, unless the column has one of another kind. */
  decode(
    name: string,
    value: unknown,
    schema?: ConnectSchema,
    stored?: DataType,
  ): { decoded: unknown; type?: DataType; isGuess: boolean } {
    const type = typeOf(schema);
    this.#wasGuessed = false;
    const decoded = this.#decode(name, value, schema, withGivenType(stored, type));
    return { decoded, type, isGuess: this.#wasGuessed };
  }

  #decode(name: string, value: unknown, schema: ConnectSchema | undefined, type: DataType | undefined): unknown {
    if (value === null || type === undefined) return value;
    if (Array.isArray(value)) return value.map((each) => this.#decode(name, each, schema?.items, elementTypeOf(type)));
    if (isNumeric(type)) return this.#number(name, value, schema, type);
    if (!(value instanceof LosslessNumber) || !/^-?\d{1,19}$/.test(value.value)) return value;
    const [count, [meant, given] = []] = [BigInt(value.value), schema && TEMPORAL[logicalName(schema)]];
    if (meant === "string" && type === "string") return timeOfDay(count * NANOSECONDS[given as Unit]);
    if (!isDatetime(type) || (schema && !given)) return value;
    const unit = given ?? (type === "date" ? "days" : (this.options.timestampUnits?.[name] ?? unitBySize(count)));
    return localTime(count * NANOSECONDS[unit], unit === "days") ?? value;
  }

  #number(name: string, value: unknown, schema: ConnectSchema | undefined, type: DataType): unknown {
    const { scale, value: bytes } = (kindOf(value) === "object" ? value : {}) as Json;
    if (typeof bytes === "string" && scale instanceof LosslessNumber)
      return unscaled(bytes, Number(scale.value)) ?? value;
    if (typeof value !== "string") return value;
    if (schema)
      return (logicalName(schema) === "Decimal" && unscaled(value, Number(schema.parameters?.scale))) || value;
    // Text such as 1234 is also Base64, and is taken for that only beside values which are nothing else.
    const declared = decimalOf(type);
    if (!declared || this.options.decimals === "string" || !BASE64.test(value)) return value;
    if (Number.isNaN(Number(value)) || this.options.decimals === "precise") this.#encoded.add(name);
    else this.#wasGuessed = true;
    return this.#encoded.has(name) ? unscaled(value, declared.scale) : value;
  }
}

/** For a table that stored raw values, and whose settings now declare the type that they stand for. */
export function storedDecoder(
  from: StructField,
  to: StructField,
  options?: DebeziumOptions,
): ((value: unknown) => unknown) | undefined {
  const [stored, wanted] = [from.type, to.type].map(function leaf(type): DataType {
    return typeof type === "object" && type.type === "array" ? leaf(type.elementType) : type;
  }) as [DataType, DataType];
  const isRaw =
    stored === "string" ? decimalOf(wanted) || wanted === "binary" : isNumeric(stored) && isDatetime(wanted);
  const decoder = new ValueDecoder(options);
  return isRaw ? (value) => decoder.decode(to.name, value, undefined, to.type).decoded : undefined;
}

/** A big-endian two's complement integer in Base64, and the digits after its point. */
function unscaled(base64: string, scale: number): LosslessNumber | undefined {
  const bytes = Buffer.from(base64, "base64");
  if (bytes.length === 0 || bytes.length > 200 || !BASE64.test(base64) || !Number.isInteger(scale)) return undefined;
  return new LosslessNumber(`${BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString("hex")}`))}e${-scale}`);
}

/** Milliseconds up to the year 2286 and in the year 9999, which many use for "never". Microseconds up to the year 9999. */
function unitBySize(count: bigint): Unit {
  const size = count < 0n ? -count : count;
  if (size < 10n ** 13n || (count >= 253_370_764_800_000n && count < 253_402_300_800_000n)) return "millis";
  return size < 253_402_300_800_000_000n ? "micros" : "nanos";
}

/** As it reads on a clock at the source, which gives it no zone. Undefined outside the calendar, as infinity is. */
function localTime(nanoseconds: bigint, isDate: boolean): string | undefined {
  const fraction = ((nanoseconds % 10n ** 9n) + 10n ** 9n) % 10n ** 9n;
  const whole = new Date(Number((nanoseconds - fraction) / NANOSECONDS.millis));
  if (Number.isNaN(Number(whole))) return undefined;
  return isDate
    ? whole.toISOString().slice(0, -14)
    : `${whole.toISOString().slice(0, -5)}.${String(fraction).padStart(9, "0")}`;
}

/** MySQL's may be negative, or longer than a day. */
function timeOfDay(nanoseconds: bigint): string {
  const size = nanoseconds < 0n ? -nanoseconds : nanoseconds;
  const seconds = size / 10n ** 9n;
  const clock = [seconds / 3600n, (seconds / 60n) % 60n, seconds % 60n].map((part) => String(part).padStart(2, "0"));
  const fraction = `.${String(size % 10n ** 9n).padStart(9, "0")}`.replace(/\.?0+$/, "");
  return `${nanoseconds < 0n ? "-" : ""}${clock.join(":")}${fraction}`;
}
