/** Decodes one column chunk into buffers that outlive the task. */

import { concatenate, cut, valueCountOf } from "./column.ts";
import { decodeChunk } from "./decode.ts";
import type { Chunk } from "./file.ts";
import { toVector, type Vector } from "./vectors.ts";

export interface ChunkReading {
  readonly chunk: Chunk;
  /** The rows at which each vector starts, and at which the last ends. */
  readonly bounds: readonly number[];
  readonly integerBytes?: number;
}

/** A nested leaf with no value has no slots, but only levels. */
export interface NestedVector extends Vector {
  /** For each slot. Absent if each row has one. */
  readonly repetition?: Uint8Array;
  /** For each slot, where the validity does not tell it. */
  readonly definition?: Uint8Array;
}

export function readChunk({ chunk, bounds, integerBytes }: ChunkReading): NestedVector[] {
  return cut(concatenate(decodeChunk(chunk).columns), bounds).map((column) => {
    const { entries, repetition, definition } = column;
    if (chunk.leaf.path.length === 1 && !repetition) return toVector(column, integerBytes);
    const isEmpty = valueCountOf(column) === 0;
    return {
      ...(isEmpty ? { length: entries, nullCount: entries, values: new Uint8Array() } : toVector(column, integerBytes)),
      repetition: repetition && entries > column.rows ? new Uint8Array(repetition) : undefined,
      definition: definition && new Uint8Array(definition),
    };
  });
}
