/** Encodes rows as the pages that every reader knows: version 1, plain or with a dictionary. */

import { type Column, cut, definitionOf, gather, valueCountOf, valuesOf } from "./column.ts";
import { bitWidthOf, type Page } from "./decode.ts";
import { type Codec, ENCODING, PAGE_TYPE, type PageHeader } from "./format.ts";
import { copyIn, keepOnly, kernel, newBytes, newNumbers } from "./memory.ts";
import type { Leaf } from "./schema.ts";
import { compressZstd } from "./zstd.ts";

const PAGE_BYTES = 2 ** 20;
const MAX_DICTIONARY_BYTES = 2 ** 22;
/** A dictionary pays if each value comes this often, on average. */
const MIN_REPEATS = 5;
const SNAPPY_TABLE_BYTES = 2 ** 15;

export function encodePages(column: Column, codec: Codec): Page[] {
  const { leaf } = column;
  const indexed = withDictionary(column);
  const whole = indexed ?? { ...column, pool: valuesOf(column), indexes: undefined };
  const size = whole.entries + (indexed ? 2 * valueCountOf(indexed) : plainSize(whole.pool, leaf));
  const count = Math.min(whole.rows, Math.ceil(size / PAGE_BYTES));
  const bounds = Array.from({ length: count + 1 }, (_, at) => Math.floor((whole.rows * at) / count));
  const pages = cut(whole, bounds).map((part) => dataPage(part, codec));
  if (!indexed) return pages;
  const dictionary = { valueCount: indexed.pool.length / leaf.width, encoding: ENCODING.plain };
  return [pageOf({ type: PAGE_TYPE.dictionary, dictionary }, () => [encodePlain(indexed.pool, leaf)], codec), ...pages];
}

/** The same rows on a pool of their distinct values, if those are few. The pool keeps nothing of rows that are gone. */
function withDictionary(column: Column): Column | undefined {
  const { leaf, pool, indexes } = column;
  const count = valueCountOf(column);
  const limit = Math.floor(count / MIN_REPEATS);
  if (leaf.type === "boolean" || limit === 0) return undefined;
  const table = newNumbers(2 ** (bitWidthOf(limit) + 1)).fill(0);
  const known = indexes && newNumbers(pool.length / leaf.width).fill(0);
  const [numbers, firsts] = [newNumbers(count), newNumbers(limit)];
  const values = [pool, leaf.type === "bytes" ? 0 : leaf.width, indexes, count] as const;
  const distinct = kernel("buildDictionary", ...values, limit, table, table.length - 1, known, numbers, firsts);
  if (distinct < 0) return undefined;
  const dictionary = gather(pool, leaf.width, firsts.subarray(0, distinct));
  return plainSize(dictionary, leaf) > MAX_DICTIONARY_BYTES
    ? undefined
    : { ...column, pool: dictionary, indexes: numbers };
}

function dataPage(column: Column, codec: Codec): Page {
  const { leaf, pool, indexes } = column;
  const bitWidth = Math.max(1, bitWidthOf(pool.length / leaf.width - 1));
  const values = (): Uint8Array[] =>
    indexes ? [Uint8Array.of(bitWidth), encodeRuns(indexes, bitWidth)] : [encodePlain(pool, leaf)];
  return pageOf(
    dataHeader(column, indexes ? ENCODING.dictionary : ENCODING.plain),
    () => [...levelsOf(column), ...values()],
    codec,
  );
}

/** One page with no dictionary. */
export function plainPage(column: Column, codec: Codec): Page {
  return dataPage({ ...column, pool: valuesOf(column), indexes: undefined }, codec);
}

/**
 * One page with no dictionary, for a column whose values are exactly those of `dictionary`, in its order. They are not
 * compressed again: Snappy's copies point backwards, so one stream may follow another under a new total length.
 */
export function pageFromDictionary(column: Column, dictionary: Page, codec: Exclude<Codec, "zstd">): Page {
  const levels = pageOf(dataHeader(column, ENCODING.plain), () => levelsOf(column), codec);
  const uncompressedSize = levels.header.uncompressedSize + dictionary.header.uncompressedSize;
  const afterLength = ({ body }: Page): Uint8Array => body.subarray(body.findIndex((byte) => byte < 128) + 1);
  const body = copyIn(
    codec === "snappy"
      ? [varint(uncompressedSize), afterLength(levels), afterLength(dictionary)]
      : [levels.body, dictionary.body],
  );
  return { header: { ...levels.header, uncompressedSize, compressedSize: body.length }, body };
}

function varint(number: number): Uint8Array {
  return number < 128 ? Uint8Array.of(number) : Uint8Array.of((number % 128) + 128, ...varint(number >>> 7));
}

function dataHeader({ entries }: Column, encoding: number): Omit<PageHeader, `${string}Size`> {
  const data = { valueCount: entries, encoding, definitionEncoding: ENCODING.runs, repetitionEncoding: ENCODING.runs };
  return { type: PAGE_TYPE.data, data };
}

function levelsOf(column: Column): ArrayBufferView[] {
  const { leaf, repetition } = column;
  const section = (numbers: Uint32Array, max: number): ArrayBufferView[] => {
    const runs = encodeRuns(numbers, bitWidthOf(max));
    return [Uint32Array.of(runs.length), runs];
  };
  return [
    ...(repetition ? section(repetition, leaf.maxRepetition) : []),
    ...(leaf.maxDefinition > 0 ? section(definitionOf(column), leaf.maxDefinition) : []),
  ];
}

function pageOf(header: Omit<PageHeader, `${string}Size`>, parts: () => ArrayBufferView[], codec: Codec): Page {
  let uncompressedSize = 0;
  const body = keepOnly(() => {
    const content = copyIn(parts());
    uncompressedSize = content.length;
    if (codec === "uncompressed") return content;
    if (codec === "zstd") return copyIn([compressZstd(content)]);
    const room = newBytes(32 + Math.ceil((content.length * 7) / 6));
    return room.subarray(0, kernel("compress", content, content.length, room, newBytes(SNAPPY_TABLE_BYTES)));
  });
  return { header: { ...header, uncompressedSize, compressedSize: body.length }, body };
}

function encodeRuns(numbers: Uint32Array, bitWidth: number): Uint8Array {
  const runs = newBytes(Math.ceil((numbers.length * (bitWidth + 2)) / 8) + 64);
  return runs.subarray(0, kernel("encodeRuns", numbers, numbers.length, bitWidth, runs));
}

function plainSize(values: Uint8Array, { type, width }: Leaf): number {
  const count = values.length / width;
  if (type === "boolean") return Math.ceil(count / 8);
  return type === "bytes" ? 4 * count + kernel("totalLength", values, count) : values.length;
}

function encodePlain(values: Uint8Array, leaf: Leaf): Uint8Array {
  if (leaf.type !== "boolean" && leaf.type !== "bytes") return values;
  const bytes = newBytes(plainSize(values, leaf));
  if (leaf.type === "boolean") kernel("packBits", values, values.length / leaf.width, 1, bytes);
  else kernel("joinStrings", values, values.length / leaf.width, bytes, undefined);
  return bytes;
}
