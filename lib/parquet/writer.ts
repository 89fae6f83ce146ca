/** Lays built column chunks out as a file, and writes the footer that describes them. */

import type { BuiltChunk } from "./build-chunk.ts";
import { GREGORIAN_MARK } from "./calendar.ts";
import { unsupported } from "./errors.ts";
import { CODECS, type Codec, FILE_METADATA, MAGIC, PHYSICAL_TYPES, type RowGroupMetadata } from "./format.ts";
import { elementsFrom, type Leaf, leavesOf, type SchemaNode } from "./schema.ts";
import { combine, EMPTY_SUMMARY, footerStatistics, type Summary } from "./summary.ts";
import { encodeThrift } from "./thrift.ts";

/** parquet-mr ignores string statistics unless it can read a name and a version here. */
const CREATED_BY = "alluvium version 1.0.0 (build pages)";

/** Each method returns the next bytes of the file. */
export class ParquetWriter {
  readonly leaves: readonly Leaf[];
  /** For each leaf, over all the row groups so far. */
  summaries: readonly Summary[];
  rows = 0;
  size = 0;
  readonly #groups: RowGroupMetadata[] = [];

  constructor(
    private readonly columns: readonly SchemaNode[],
    private readonly codec: Codec,
  ) {
    this.leaves = leavesOf(columns);
    this.summaries = this.leaves.map(() => EMPTY_SUMMARY);
  }

  start(): Uint8Array {
    this.size = MAGIC.length;
    return Buffer.from(MAGIC);
  }

  /** Takes a chunk for each leaf. */
  addGroup(chunks: readonly BuiltChunk[]): Uint8Array[] {
    const [{ rows }] = chunks as [BuiltChunk];
    if (chunks.length !== this.leaves.length || chunks.some((chunk) => chunk.rows !== rows))
      throw new Error("The column chunks of a row group do not match.");
    this.#checkShapes(chunks);
    const fileOffset = this.size;
    const columns = chunks.map((chunk, at) => {
      const [leaf, start] = [this.leaves[at] as Leaf, this.size];
      this.size += chunk.bytes.length;
      const metadata = {
        type: PHYSICAL_TYPES.indexOf(leaf.type),
        encodings: chunk.encodings,
        path: [...leaf.path],
        codec: CODECS[this.codec],
        valueCount: chunk.valueCount,
        uncompressedSize: chunk.uncompressedSize,
        compressedSize: chunk.bytes.length,
        dataPageOffset: start + chunk.dictionaryBytes,
        dictionaryPageOffset: chunk.dictionaryBytes > 0 ? start : undefined,
        statistics: footerStatistics(chunk.summary, leaf),
      };
      return { fileOffset: 0, metadata };
    });
    const uncompressedSize = chunks.reduce((sum, chunk) => sum + chunk.uncompressedSize, 0);
    this.#groups.push({
      columns,
      uncompressedSize,
      rowCount: rows,
      fileOffset,
      compressedSize: this.size - fileOffset,
    });
    this.summaries = this.summaries.map((summary, at) => combine(summary, (chunks[at] as BuiltChunk).summary));
    this.rows += rows;
    return chunks.map(({ bytes }) => bytes);
  }

  /** Each chunk is sound alone, but a map with more keys than values, say, would make the file unreadable. */
  #checkShapes(chunks: readonly BuiltChunk[]): void {
    for (const [at, { shapes }] of chunks.entries()) {
      const [path, before] = [this.leaves[at]?.path, this.leaves[at - 1]?.path];
      for (let depth = 0; depth < shapes.length && path?.[depth] === before?.[depth]; depth++)
        if (shapes[depth] !== chunks[at - 1]?.shapes[depth]) unsupported("parts of a column that disagree");
    }
  }

  finish(): Uint8Array {
    const footer = encodeThrift(FILE_METADATA, {
      version: 1,
      schema: elementsFrom(this.columns),
      rowCount: this.rows,
      rowGroups: this.#groups,
      keyValues: [GREGORIAN_MARK],
      createdBy: CREATED_BY,
      columnOrders: this.leaves.map(() => ({ byType: {} })),
    });
    const bytes = fileEnd(footer);
    this.size += bytes.length;
    return bytes;
  }
}

export function fileEnd(footer: Uint8Array): Uint8Array {
  const bytes = Buffer.concat([footer, Buffer.alloc(4), Buffer.from(MAGIC)]);
  bytes.writeUInt32LE(footer.length, footer.length);
  return bytes;
}
