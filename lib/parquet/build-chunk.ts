/** Makes one column chunk of a new file. It copies stored pages where they will do, and encodes rows where not. */

import { crc32 } from "node:zlib";
import { type Column, concatenate, convert, cut, isStoredAlike, shapesOf } from "./column.ts";
import { type DecodedChunk, decodeChunk, type Page } from "./decode.ts";
import { encodePages, pageFromDictionary, plainPage } from "./encode.ts";
import type { Chunk } from "./file.ts";
import { type Codec, ENCODING, PAGE_HEADER, PAGE_TYPE } from "./format.ts";
import { copyOut, kernel, newNumbers } from "./memory.ts";
import type { Leaf } from "./schema.ts";
import { combine, EMPTY_SUMMARY, type Summary, summarise } from "./summary.ts";
import { encodeThrift } from "./thrift.ts";
import { fromVector, type Vector } from "./vectors.ts";

/** Smaller pages are slow to read, so they are encoded again as one. */
const MIN_PAGE_ROWS = 1000;

/** Rows of stored chunks, end to end. */
export interface StoredRows {
  readonly chunks: readonly Chunk[];
  /** Only these of them. @default all */
  readonly range?: readonly [from: number, to: number];
}

export interface VectorRows {
  readonly vectors: readonly Vector[];
  readonly integerBytes?: number;
}

export interface ChunkRecipe {
  readonly leaf: Leaf;
  readonly codec: Codec;
  readonly rows: StoredRows | VectorRows;
}

export interface BuiltChunk {
  /** Its pages, each with a checksum. */
  readonly bytes: Uint8Array;
  readonly rows: number;
  readonly valueCount: number;
  readonly uncompressedSize: number;
  /** The length of the dictionary page that it starts with, or 0. */
  readonly dictionaryBytes: number;
  readonly encodings: number[];
  readonly summary: Summary;
  /** See `shapesOf`. */
  readonly shapes: readonly number[];
}

export function buildChunk({ leaf, codec, rows }: ChunkRecipe): BuiltChunk {
  const encoded = (column: Column): BuiltChunk => assemble(encodePages(column, codec), [column]);
  if ("vectors" in rows)
    return encoded(concatenate(rows.vectors.map((each) => fromVector(each, leaf, rows.integerBytes))));
  const decoded = rows.chunks.map(decodeChunk);
  const isAlike = rows.chunks.every((chunk) => chunk.codec === codec && isStoredAlike(chunk.leaf, leaf));
  const pages = rows.range || !isAlike || !decoded.every(holdsOnlyItsRows) ? undefined : joinedPages(decoded, codec);
  if (!pages) return encoded(columnOf(decoded, rows, leaf));
  return assemble(
    pages,
    decoded.flatMap(({ columns }) => columns),
  );
}

function columnOf(decoded: readonly DecodedChunk[], { range }: StoredRows, leaf: Leaf): Column {
  const whole = concatenate(decoded.map(({ columns }) => convert(concatenate(columns), leaf)));
  return range ? (cut(whole, range)[0] as Column) : whole;
}

/** A chunk has one dictionary, so only plain pages can come from several. Undefined unless most can be had cheaply. */
function joinedPages(decoded: readonly DecodedChunk[], codec: Codec): readonly Page[] | undefined {
  if (decoded.length === 1) return decoded[0]?.pages;
  const columns = decoded.flatMap((chunk) => chunk.columns);
  if (columns.reduce((sum, { rows }) => sum + rows, 0) < columns.length * MIN_PAGE_ROWS) return undefined;
  const isPlain = ({ header }: Page): boolean =>
    header.type === PAGE_TYPE.data && header.data?.encoding === ENCODING.plain;
  const cheap = decoded.map((chunk) => {
    if (chunk.pages.every(isPlain)) return chunk.pages;
    // Not every reader takes a page of two zstd frames.
    return codec !== "zstd" && repeatsNoValue(chunk)
      ? [pageFromDictionary(chunk.columns[0] as Column, chunk.pages[0] as Page, codec)]
      : undefined;
  });
  if (cheap.filter(Boolean).length * 2 <= decoded.length) return undefined;
  return decoded.flatMap(({ columns }, at) => cheap[at] ?? columns.map((column) => plainPage(column, codec)));
}

/** Whether a chunk is one page, whose values are its dictionary's in order. A small file's ids and texts often are. */
function repeatsNoValue({ pages, columns }: DecodedChunk): boolean {
  const { indexes } = columns[0] as Column;
  if (columns.length > 1 || !indexes?.length || indexes.length !== pages[0]?.header.dictionary?.valueCount)
    return false;
  for (let at = 0; at < indexes.length; at++) if (indexes[at] !== at) return false;
  return true;
}

/**
 * False if a page is empty, or the dictionary has a value that no row has. pyarrow gives every row group the whole
 * dictionary of a categorical column, so a deleted value would live on in the row groups that are copied.
 */
function holdsOnlyItsRows({ pages, columns }: DecodedChunk): boolean {
  if (columns.some(({ entries }) => entries === 0)) return false;
  const size = pages[0]?.header.dictionary?.valueCount;
  if (size === undefined) return columns.every(({ indexes }) => !indexes);
  const marks = newNumbers(size).fill(0);
  for (const { indexes } of columns) if (indexes) kernel("markIndexes", indexes, indexes.length, marks);
  return !marks.includes(0);
}

function assemble(pages: readonly Page[], columns: readonly Column[]): BuiltChunk {
  const sum = (numbers: readonly number[]): number => numbers.reduce((total, each) => total + each, 0);
  const headers = pages.map(({ header, body }) =>
    encodeThrift(PAGE_HEADER, { ...header, crc: header.crc ?? crc32(body) | 0 }),
  );
  const [first] = pages as [Page];
  const encodings = pages.flatMap(({ header }) => (header.dictionary ?? header.dataV2 ?? header.data)?.encoding ?? []);
  return {
    bytes: copyOut(pages.flatMap(({ body }, at) => [headers[at] as Uint8Array, body])),
    rows: sum(columns.map(({ rows }) => rows)),
    valueCount: sum(columns.map(({ entries }) => entries)),
    uncompressedSize: sum([
      ...headers.map(({ length }) => length),
      ...pages.map(({ header }) => header.uncompressedSize),
    ]),
    dictionaryBytes: first.header.type === PAGE_TYPE.dictionary ? (headers[0]?.length ?? 0) + first.body.length : 0,
    encodings: [...new Set([ENCODING.runs, ...encodings])],
    summary: columns.map(summarise).reduce(combine, EMPTY_SUMMARY),
    shapes: shapesOf(columns),
  };
}
