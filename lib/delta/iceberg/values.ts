/** Partition values and bounds, from Delta's text to Iceberg's binary forms. */

import { scaled } from "../arrow/build-batch.ts";
import { isDatetime, MICROS_PER_DAY, microsOf } from "../expression/datetime-text.ts";
import { type DataType, type Decimal, decimalOf, isFloating, isInteger } from "../protocol/types.ts";

/** A maximum of this length may be a prefix, to which writers add different last characters. */
const CUT_TEXT_LENGTH = 32;

/** The whole number that Iceberg stores for an integer, a decimal, a date or a time. */
function wholeNumberOf(text: string, type: DataType): bigint | undefined {
  if (!isDatetime(type)) return scaled(text, decimalOf(type)?.scale ?? 0);
  const micros = microsOf(text, type);
  return type === "date" && micros !== undefined ? micros / MICROS_PER_DAY : micros;
}

function isFourBytes(type: DataType): boolean {
  return type === "date" || (isInteger(type) && type !== "long");
}

function bigEndian(value: bigint, length: number): Buffer {
  return Buffer.from(
    BigInt.asUintN(length * 8, value)
      .toString(16)
      .padStart(length * 2, "0"),
    "hex",
  );
}

function decimalBytes({ precision }: Decimal): number {
  return Math.ceil((Math.log2(10) * precision + 1) / 8);
}

export function avroTypeOf(type: DataType, name: string): unknown {
  const decimal = decimalOf(type);
  if (decimal) return { type: "fixed", name, size: decimalBytes(decimal), logicalType: "decimal", ...decimal };
  if (type === "date") return { type: "int", logicalType: "date" };
  if (isDatetime(type)) return { type: "long", logicalType: "timestamp-micros", "adjust-to-utc": type === "timestamp" };
  return isFourBytes(type) ? "int" : type === "binary" ? "bytes" : type;
}

/** A partition value as `avroTypeOf` takes it. */
export function avroValueOf(text: string, type: DataType): unknown {
  if (type === "string") return text;
  if (type === "binary") return Buffer.from(text);
  if (type === "boolean") return text.toLowerCase() === "true";
  if (isFloating(type)) return Number(text);
  const [whole, decimal] = [wholeNumberOf(text, type), decimalOf(type)];
  if (whole === undefined) throw new Error(`The partition value ${text} is not a ${type}.`);
  return decimal ? bigEndian(whole, decimalBytes(decimal)) : isFourBytes(type) ? Number(whole) : whole;
}

/** Undefined where Delta's bound may not be one by Iceberg's rules, as with NaN among floats. */
export function boundOf(text: string, type: DataType, side: "lower" | "upper"): Buffer | undefined {
  if (type === "string") return side === "lower" || text.length < CUT_TEXT_LENGTH ? Buffer.from(text) : undefined;
  const whole = isInteger(type) || isDatetime(type) || decimalOf(type) ? wholeNumberOf(text, type) : undefined;
  if (whole === undefined) return undefined;
  // Spark cuts a time down to its millisecond.
  const slack = side === "upper" && isDatetime(type) && type !== "date" ? 999n : 0n;
  return bytesOfWhole(whole + slack, type);
}

function bytesOfWhole(whole: bigint, type: DataType): Buffer {
  if (decimalOf(type)) return bigEndian(whole, ((whole < 0n ? ~whole : whole).toString(2).length >> 3) + 1);
  return bigEndian(whole, isFourBytes(type) ? 4 : 8).reverse();
}

/** What a manifest list says of one partition column in one manifest, so that a reader need not open it. */
export interface PartitionSummary {
  readonly contains_null: boolean;
  readonly contains_nan: boolean;
  readonly lower_bound: Buffer | null;
  readonly upper_bound: Buffer | null;
}

/** `values` are as `avroValueOf` gives them, or null. */
export function summaryOf(values: readonly unknown[], type: DataType): PartitionSummary {
  const known = values.filter((value) => value !== null && !Number.isNaN(value));
  const bounds = sortedBounds(known, type);
  return {
    contains_null: values.includes(null),
    contains_nan: values.includes(Number.NaN),
    lower_bound: bounds[0] ?? null,
    upper_bound: bounds.at(-1) ?? null,
  };
}

function sortedBounds(values: readonly unknown[], type: DataType): Buffer[] {
  if (type === "string" || type === "binary" || type === "boolean")
    return values
      .map((value) => (type === "boolean" ? Buffer.of(Number(value)) : Buffer.from(value as string)))
      .sort(Buffer.compare);
  if (isFloating(type)) {
    // A typed array puts -0 before 0, as Iceberg does.
    const Floats = type === "float" ? Float32Array : Float64Array;
    return Array.from(Float64Array.from(values as number[]).sort(), (value) => Buffer.from(Floats.of(value).buffer));
  }
  const wholes = values.map((value) =>
    Buffer.isBuffer(value)
      ? BigInt.asIntN(value.length * 8, BigInt(`0x${value.toString("hex")}`))
      : BigInt(value as number),
  );
  return wholes.sort((left, right) => Number(left - right)).map((whole) => bytesOfWhole(whole, type));
}
