/** Decodes one column chunk into buffers that outlive the task. */

import { concatenate, cut } from "./column.ts";
import { decodeChunk } from "./decode.ts";
import type { Chunk } from "./file.ts";
import { toVector, type Vector } from "./vectors.ts";

export interface ChunkReading {
  readonly chunk: Chunk;
  /** The rows at which each vector starts, and at which the last ends. */
  readonly bounds: readonly number[];
  readonly integerBytes?: number;
}

export interface NestedVector extends Vector {
  /** For each slot. Absent outside lists. */
  readonly repetition?: Uint8Array;
  /** For each slot, where the validity does not tell it. */
  readonly definition?: Uint8Array;
}

export function readChunk({ chunk, bounds, integerBytes }: ChunkReading): NestedVector[] {
  return cut(concatenate(decodeChunk(chunk).columns), bounds).map((column) => ({
    ...toVector(column, integerBytes),
    repetition: column.repetition && new Uint8Array(column.repetition),
    definition: chunk.leaf.path.length > 1 && column.definition ? new Uint8Array(column.definition) : undefined,
  }));
}
