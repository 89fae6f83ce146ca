/** Statistics, worked out from the values themselves. A footer's own are never believed. */

import { type Column, gather, positionsOf, valueCountOf } from "./column.ts";
import type { Statistics } from "./format.ts";
import { kernel, newNumbers, stringAt } from "./memory.ts";
import type { Leaf } from "./schema.ts";

/** A string bound is cut after one byte more than this, and is then left out of the footer. */
const MAX_BOUND_BYTES = 1024;

/** Integers and decimals are bigints, booleans and floats are numbers, and strings are bytes. */
export type Bound = bigint | number | Uint8Array;

export interface Summary {
  readonly nullCount: number;
  readonly hasNaN: boolean;
  /** Absent if there is no value, or a NaN. */
  readonly bounds?: readonly [min: Bound, max: Bound];
}

export const EMPTY_SUMMARY: Summary = { nullCount: 0, hasNaN: false };

const BOUNDS = {
  boolean: "integerBounds",
  int32: "integerBounds",
  int64: "integerBounds",
  int96: "decimalBounds",
  fixed: "decimalBounds",
  float: "floatBounds",
  double: "floatBounds",
  bytes: "stringBounds",
} as const;

export function summarise(column: Column): Summary {
  const { leaf } = column;
  const nullCount = column.entries - valueCountOf(column);
  if (nullCount === column.entries) return { nullCount, hasNaN: false };
  const values = valuesInUse(column);
  const found = newNumbers(2);
  if (!kernel(BOUNDS[leaf.type], values, values.length / leaf.width, leaf.width, found))
    return { nullCount, hasNaN: true };
  const bound = (side: number): Bound => boundAt(values, found[side] as number, leaf);
  return { nullCount, hasNaN: false, bounds: [bound(0), bound(1)] };
}

function valuesInUse({ pool, indexes, leaf }: Column): Uint8Array {
  if (!indexes) return pool;
  if (pool.length / leaf.width >= indexes.length) return gather(pool, leaf.width, indexes);
  const marks = newNumbers(pool.length / leaf.width).fill(0);
  kernel("markIndexes", indexes, indexes.length, marks);
  return gather(pool, leaf.width, positionsOf(marks, 1));
}

function boundAt(values: Uint8Array, position: number, { type, width }: Leaf): Bound {
  if (type === "bytes") return stringAt(values, position).slice(0, MAX_BOUND_BYTES + 1);
  const bytes = Buffer.from(values.buffer, values.byteOffset + position * width, width);
  if (type === "float") return bytes.readFloatLE();
  if (type === "double") return bytes.readDoubleLE();
  if (type === "boolean") return bytes.readInt32LE();
  if (type === "int32") return BigInt(bytes.readInt32LE());
  return type === "int64" ? bytes.readBigInt64LE() : BigInt.asIntN(8 * width, BigInt(`0x${bytes.toString("hex")}`));
}

function isBelow(left: Bound, right: Bound): boolean {
  return typeof left === "object" ? Buffer.compare(left, right as Uint8Array) < 0 : left < (right as number);
}

export function combine(left: Summary, right: Summary): Summary {
  const [nullCount, hasNaN] = [left.nullCount + right.nullCount, left.hasNaN || right.hasNaN];
  if (hasNaN) return { nullCount, hasNaN };
  if (!left.bounds || !right.bounds) return { nullCount, hasNaN, bounds: left.bounds ?? right.bounds };
  const min = isBelow(right.bounds[0], left.bounds[0]) ? right.bounds[0] : left.bounds[0];
  const max = isBelow(left.bounds[1], right.bounds[1]) ? right.bounds[1] : left.bounds[1];
  return { nullCount, hasNaN, bounds: [min, max] };
}

export function footerStatistics({ nullCount, bounds }: Summary, leaf: Leaf): Statistics {
  if (!bounds || bounds.some((bound) => typeof bound === "object" && bound.length > MAX_BOUND_BYTES))
    return { nullCount };
  // The format asks that a zero bound cover both zeros.
  const [min, max] = [bounds[0] === 0 ? -0 : bounds[0], bounds[1] === 0 ? 0 : bounds[1]];
  return { nullCount, min: plainBound(min, leaf), max: plainBound(max, leaf), isMinExact: true, isMaxExact: true };
}

function plainBound(bound: Bound, { type, width }: Leaf): Uint8Array {
  if (typeof bound === "object") return bound;
  if (typeof bound === "number") {
    if (type === "boolean") return Uint8Array.of(bound);
    return new Uint8Array((type === "float" ? Float32Array : Float64Array).of(bound).buffer);
  }
  const digits = BigInt.asUintN(8 * width, bound).toString(16);
  const bigEndian = Buffer.from(digits.padStart(2 * width, "0"), "hex");
  return type === "fixed" ? bigEndian : bigEndian.reverse();
}
