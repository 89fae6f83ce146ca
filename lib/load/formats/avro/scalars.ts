/** From Avro's single values, with their logical types, to canonical text in JSON. */

import { isUtf8 } from "node:buffer";
import type avsc from "avsc";
import type { NanosecondRule } from "../../../delta/engine/parquet/read.ts";
import { type DataType, decimal, MAX_DECIMAL_PRECISION } from "../../../delta/protocol/types.ts";
import { MAX_ROW_BYTES } from "../../report/rejection.ts";
import { RETRY_REMEDY } from "../../values/messages.ts";
import { DAY_MS } from "../../values/time-zone.ts";
import type { Cursor } from "./cursor.ts";
import type { Annotation, AvroType } from "./schema.ts";

/** The years 1 to 9999, which Delta holds. */
const FIRST_MS = -62_135_596_800_000;
const END_MS = 253_402_300_800_000;
/** Turning longer bytes into digits takes too long. */
const MAX_DECIMAL_BYTES = 1000;
const FRACTION_DIGITS = { millis: 3, micros: 6, nanos: 9 } as const;

export interface Decoder {
  readonly type: DataType;
  /** Gives JSON, in the form of the exact reader's spool. */
  read(cursor: Cursor): string;
}

/** Where in the schema a value is. */
export interface Place {
  /** The top-level one. */
  readonly column: string;
  readonly nanoseconds: ReturnType<NanosecondRule>;
  /** Makes the row bad, and gives the JSON that stands for the value. */
  fault(message: string): string;
  tooLong(): never;
}

/** A logical type that is unknown, or does not fit its type, is ignored, as the specification asks. */
export function scalarDecoder(type: AvroType, annotation: Annotation, place: Place): Decoder {
  const { logicalType } = annotation;
  switch (type.typeName) {
    case "null":
      return { type: "void", read: () => "null" };
    case "boolean":
      return { type: "boolean", read: (cursor) => cursor.choice(["false", "true"], cursor.byte()) };
    case "int":
      if (logicalType === "date") return { type: "date", read: (cursor) => dateJson(cursor.int(), place) };
      if (logicalType === "time-millis") return timeDecoder(3, place);
      return { type: "integer", read: (cursor) => String(cursor.int()) };
    case "long":
      return longDecoder(String(logicalType), place);
    case "float":
      return { type: "float", read: (cursor) => floatingJson(cursor.buffer.readFloatLE(cursor.skip(4))) };
    case "double":
      return { type: "double", read: (cursor) => floatingJson(cursor.buffer.readDoubleLE(cursor.skip(8))) };
    case "string":
      return { type: "string", read: (cursor) => stringJson(cursor, place) };
    case "enum": {
      const symbols = (type as avsc.types.EnumType).symbols.map((symbol) => JSON.stringify(symbol));
      return { type: "string", read: (cursor) => cursor.choice(symbols) };
    }
    default:
      return bytesDecoder((type as Partial<avsc.types.FixedType>).size, annotation, place);
  }
}

export function stringJson(cursor: Cursor, place: Place): string {
  const start = cursor.skip(Number(cursor.long()));
  if (cursor.position - start > MAX_ROW_BYTES) place.tooLong();
  const text = cursor.buffer.toString("utf8", start, cursor.position);
  if (text.includes("\uFFFD") && !isUtf8(cursor.buffer.subarray(start, cursor.position)))
    place.fault("a string is not UTF-8. Correct it, or write it as bytes.");
  return JSON.stringify(text);
}

function floatingJson(value: number): string {
  return Object.is(value, -0) ? '"-0.0"' : `"${value}"`;
}

function bytesDecoder(size: number | undefined, annotation: Annotation, place: Place): Decoder {
  const { logicalType, precision, scale = 0 } = annotation;
  const bytesOf = (cursor: Cursor): Buffer => {
    const bytes = cursor.bytes(size);
    return bytes.length > MAX_ROW_BYTES ? place.tooLong() : bytes;
  };
  if (logicalType === "uuid" && size === 16) {
    const groups = /(.{8})(.{4})(.{4})(.{4})(.{12})/;
    return { type: "string", read: (cursor) => bytesOf(cursor).toString("hex").replace(groups, '"$1-$2-$3-$4-$5"') };
  }
  if (
    logicalType !== "decimal" ||
    !isCount(precision) ||
    !isCount(scale) ||
    precision < Math.max(scale, 1) ||
    scale > MAX_DECIMAL_BYTES
  )
    return { type: "binary", read: (cursor) => `"${bytesOf(cursor).toString("hex")}"` };
  return {
    type: precision > MAX_DECIMAL_PRECISION ? "string" : decimal(precision, scale),
    read: (cursor) => decimalJson(bytesOf(cursor), precision, scale, place),
  };
}

function isCount(value: unknown): value is number {
  return Number.isInteger(value) && (value as number) >= 0;
}

function decimalJson(bytes: Buffer, precision: number, scale: number, place: Place): string {
  if (bytes.length > MAX_DECIMAL_BYTES) return place.fault(`a decimal has ${bytes.length} bytes. Correct the value.`);
  const unscaled =
    bytes.length > 0 && bytes.length <= 6
      ? bytes.readIntBE(0, bytes.length)
      : BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString("hex")}`));
  const digits = String(unscaled < 0 ? -unscaled : unscaled);
  const padded = digits.padStart(scale + 1, "0");
  const text = (unscaled < 0 ? "-" : "") + (scale > 0 ? `${padded.slice(0, -scale)}.${padded.slice(-scale)}` : padded);
  if (digits.length <= precision) return `"${text}"`;
  return place.fault(
    `${text} does not fit the file's own ${decimal(precision, scale)}. Correct the value or the schema.`,
  );
}

function longDecoder(logicalType: string, place: Place): Decoder {
  if (logicalType === "time-micros") return timeDecoder(6, place);
  const [, local, unit] = /^(local-)?timestamp-(millis|micros|nanos)$/.exec(logicalType) ?? [];
  if (!unit) return { type: "long", read: (cursor) => String(cursor.long()) };
  const digits = FRACTION_DIGITS[unit as keyof typeof FRACTION_DIGITS];
  const [type, zone] = local ? (["timestamp_ntz", ""] as const) : (["timestamp", "Z"] as const);
  const json = (count: number | bigint, places: number): string => {
    const text = isoText(count, places);
    return text
      ? `"${text}"`
      : place.fault(`the ${logicalType} ${count} is outside of the years 1 to 9999. Correct it.`);
  };
  if (digits < 9) return { type, read: (cursor) => json(cursor.long(), digits) };
  if (place.nanoseconds === "text")
    return { type: "string", read: (cursor) => `"${isoText(cursor.long(), 9)}${zone}"` };
  return {
    type,
    read(cursor) {
      const count = BigInt(cursor.long());
      if (place.nanoseconds === "round" || count % 1000n === 0n) return json(floorDivide(count + 500n, 1000n), 6);
      const remedy = `Set "nanoseconds: round", or set columns.${place.column} to string; ${RETRY_REMEDY}`;
      return place.fault(`${isoText(count, 9)}${zone} has nanoseconds, and a timestamp holds microseconds. ${remedy}`);
    },
  };
}

function floorDivide(dividend: bigint, divisor: bigint): bigint {
  return dividend / divisor - (dividend % divisor < 0n ? 1n : 0n);
}

/** `count` is in units of `digits` places after the second, since 1970. Undefined outside of Delta's years. */
function isoText(count: number | bigint, digits: number): string | undefined {
  const unit = 10 ** digits;
  const rest = typeof count === "number" ? count % unit : Number(count % BigInt(unit));
  const whole = typeof count === "number" ? (count - rest) / unit : Number(count / BigInt(unit));
  const milliseconds = (rest < 0 ? whole - 1 : whole) * 1000;
  if (milliseconds < FIRST_MS || milliseconds >= END_MS) return undefined;
  return (
    new Date(milliseconds).toISOString().slice(0, 20) + String(rest < 0 ? rest + unit : rest).padStart(digits, "0")
  );
}

function dateJson(days: number, place: Place): string {
  const text = isoText(days * DAY_MS, 3);
  return text
    ? `"${text.slice(0, 10)}"`
    : place.fault(`the date ${days} is outside of the years 1 to 9999. Correct it.`);
}

/** Delta has no type for a time of day. */
function timeDecoder(digits: number, place: Place): Decoder {
  return {
    type: "string",
    read(cursor) {
      const count = cursor.long();
      const text = isoText(count, digits);
      return text?.startsWith("1970-01-01")
        ? `"${text.slice(11)}"`
        : place.fault(`${count} is no time of day. Correct it.`);
    },
  };
}
