/** Passes values between columns and Arrow's memory layout. */

import { isUtf8 } from "node:buffer";
import { type Column, entryIndexes, gather, positionsOf, resize, signedWidthOf, valueCountOf } from "./column.ts";
import { unsupported } from "./errors.ts";
import { bytesOf, copyIn, copyOut, kernel, newBytes, newNumbers } from "./memory.ts";
import type { Leaf } from "./schema.ts";

/** One slot for each entry. Under a null it holds zeros, or no bytes. */
export interface Vector {
  readonly length: number;
  readonly nullCount?: number;
  /** A bit for each slot, set where it has a value. Absent if all do. */
  readonly validity?: Uint8Array;
  /** Little-endian numbers, a bit for each boolean, or the bytes of all strings. */
  readonly values: Uint8Array;
  /** For strings, where each starts and the last ends. `values` begins at the first. */
  readonly offsets?: Int32Array;
  /** The bit of the first slot, in `validity` and among booleans. @default 0 */
  readonly firstBit?: number;
}

function packBits(numbers: Uint32Array | Uint8Array, count: number): Uint8Array {
  const bits = newBytes(Math.ceil(count / 8));
  kernel("packBits", numbers, count, 1, bits);
  return copyOut([bits]);
}

function unpackBits(bits: Uint8Array, firstBit: number, count: number): Uint32Array {
  const numbers = newNumbers(count);
  if (bits.length * 8 < firstBit + count) unsupported("a bitmap that is too short");
  kernel("unpackBits", copyIn([bits]), firstBit, 1, numbers, count);
  return numbers;
}

/** `integerBytes` gives integers and decimals another width than they are stored with. */
export function toVector(column: Column, integerBytes?: number): Vector {
  const { leaf, entries: length, definition } = column;
  const indexes = entryIndexes(column);
  const slots = indexes ? gather(column.pool, leaf.width, indexes) : column.pool;
  const isValue = Uint32Array.from({ length: leaf.maxDefinition + 1 }, (_, level) =>
    Number(level === leaf.maxDefinition),
  );
  const validity = definition && packBits(gather(copyIn([isValue]), 4, definition), length);
  const common = { length, nullCount: length - valueCountOf(column), validity };
  if (leaf.type === "boolean") return { ...common, values: packBits(slots, length) };
  if (leaf.type !== "bytes")
    return { ...common, values: copyOut([integerBytes ? resize(slots, signedWidthOf(leaf), integerBytes) : slots]) };
  const [bytes, offsets] = [newBytes(kernel("totalLength", slots, length)), newNumbers(length + 1)];
  kernel("joinStrings", slots, length, bytes, offsets);
  return { ...common, values: copyOut([bytes]), offsets: new Int32Array(copyOut([offsets]).buffer) };
}

/** For a leaf at the top of the schema. `integerBytes` is the vector's width, where it is not the leaf's. */
export function fromVector(vector: Vector, leaf: Leaf, integerBytes?: number): Column {
  const { length, validity, firstBit = 0 } = vector;
  const definition = validity && unpackBits(validity, firstBit, length);
  const present = definition && positionsOf(definition, 1);
  const hasNulls = present !== undefined && present.length < length;
  if (hasNulls && leaf.maxDefinition !== 1) unsupported("a null in a required column");
  const width = integerBytes ?? leaf.width;
  const slots = slotsOf(vector, leaf);
  if (slots.length !== length * width) unsupported("a buffer of the wrong length");
  const values = hasNulls ? gather(slots, width, present) : slots;
  const pool = integerBytes ? resize(values, integerBytes, signedWidthOf(leaf)) : values;
  return { leaf, rows: length, entries: length, definition: hasNulls ? definition : undefined, pool };
}

function slotsOf({ length, values, offsets, firstBit = 0 }: Vector, leaf: Leaf): Uint8Array {
  if (leaf.type === "boolean") return bytesOf(unpackBits(values, firstBit, length));
  if (leaf.type !== "bytes") return copyIn([values]);
  const strings = newBytes(length * leaf.width);
  const isText = leaf.annotation === "string";
  const isSound =
    offsets?.length === length + 1 &&
    (!isText || isUtf8(values)) &&
    kernel("stringsAt", copyIn([offsets]), length, copyIn([values]), values.length, isText, strings);
  return isSound ? strings : unsupported("strings that are not UTF-8, or whose offsets are wrong");
}
