/** Decodes every page of a column chunk, and so proves it sound. */

import { isUtf8 } from "node:buffer";
import { crc32 } from "node:zlib";
import { type Column, resize } from "./column.ts";
import { blaming, damaged, unsupported } from "./errors.ts";
import type { Chunk } from "./file.ts";
import { type Codec, ENCODING, KNOWN_ENCODINGS, PAGE_HEADER, PAGE_TYPE, type PageHeader } from "./format.ts";
import { readRange } from "./local-file.ts";
import { bytesOf, copyIn, kernel, newBytes, newNumbers } from "./memory.ts";
import type { Leaf } from "./schema.ts";
import { ThriftReader } from "./thrift.ts";
import { decompressZstd } from "./zstd.ts";

/** Snappy gives at most 64 bytes for 3, and zstd 128 KiB for 4. */
const MAX_EXPANSION = { snappy: 22, zstd: 2 ** 15 };

/** A page as it is stored. */
export interface Page {
  readonly header: PageHeader;
  readonly body: Uint8Array;
}

export interface DecodedChunk {
  readonly pages: readonly Page[];
  /** One for each data page. */
  readonly columns: readonly Column[];
}

export function decodeChunk(chunk: Chunk): DecodedChunk {
  return blaming(chunk.file, () => {
    const { leaf, codec } = chunk;
    const bytes = "path" in chunk.bytes ? readRange(chunk.bytes, newBytes) : copyIn([chunk.bytes]);
    const reader = new ThriftReader(bytes);
    const pages: Page[] = [];
    const columns: Column[] = [];
    let dictionary: Uint8Array | undefined;
    let [entries, rows] = [0, 0];
    while (entries < chunk.valueCount) {
      const page = readPage(reader, bytes);
      const { header } = page;
      if (header.type === PAGE_TYPE.dictionary && header.dictionary) {
        if (pages.length > 0) damaged("a dictionary follows another page");
        dictionary = decodeDictionary(page, header.dictionary, leaf, codec);
      } else {
        const column = decodeDataPage(page, chunk, dictionary, chunk.valueCount - entries);
        if (entries === 0 && column.repetition?.[0]) damaged("a column chunk starts inside a row");
        columns.push(column);
        entries += column.entries;
        rows += column.rows;
      }
      pages.push(page);
    }
    return rows === chunk.rows ? { pages, columns } : damaged(`a column chunk has ${rows} rows, not ${chunk.rows}`);
  });
}

function readPage(reader: ThriftReader, bytes: Uint8Array): Page {
  const header = reader.read(PAGE_HEADER);
  const body = bytes.subarray(reader.position, reader.position + header.compressedSize);
  if (body.length !== header.compressedSize) damaged("a page is cut short");
  if ([header.data, header.dataV2, header.dictionary].filter(Boolean).length > 1) damaged("a page is of two kinds");
  if (header.crc !== undefined && header.crc !== (crc32(body) | 0)) damaged("a page does not match its checksum");
  reader.position += body.length;
  return { header, body };
}

function decompress(stored: Uint8Array, size: number, codec: Codec): Uint8Array {
  if (codec === "uncompressed" || stored.length === 0)
    return stored.length === size ? copyIn([stored]) : damaged("a page has the wrong size");
  if (size < 0 || size > stored.length * MAX_EXPANSION[codec]) damaged("a page has the wrong size");
  const bytes = newBytes(size);
  if (codec === "zstd") decompressZstd(stored, bytes);
  else if (!kernel("decompress", stored, stored.length, bytes, size)) damaged("a page is not Snappy");
  return bytes;
}

function decodeDictionary(
  { header, body }: Page,
  { encoding, valueCount }: NonNullable<PageHeader["dictionary"]>,
  leaf: Leaf,
  codec: Codec,
): Uint8Array {
  if (encoding !== ENCODING.plain && encoding !== ENCODING.plainDictionary) unsupported("its dictionary's encoding");
  if (leaf.type === "boolean") unsupported("a dictionary of booleans");
  return decodePlain(decompress(body, header.uncompressedSize, codec), valueCount, leaf);
}

/** The three parts of a data page, uncompressed. */
interface Sections {
  readonly repetition: Uint8Array;
  readonly definition: Uint8Array;
  readonly values: Uint8Array;
}

function sectionsOf({ header, body }: Page, { leaf, codec }: Chunk): Sections {
  if (header.type === PAGE_TYPE.dataV2 && header.dataV2) {
    const { repetitionBytes, definitionBytes, isCompressed = true } = header.dataV2;
    const start = repetitionBytes + definitionBytes;
    if (repetitionBytes < 0 || definitionBytes < 0 || start > body.length) damaged("a page's levels are cut short");
    return {
      repetition: body.subarray(0, repetitionBytes),
      definition: body.subarray(repetitionBytes, start),
      values: decompress(body.subarray(start), header.uncompressedSize - start, isCompressed ? codec : "uncompressed"),
    };
  }
  if (header.type !== PAGE_TYPE.data || !header.data) return unsupported("a kind of page");
  let rest = decompress(body, header.uncompressedSize, codec);
  const levels = (max: number, encoding: number): Uint8Array => {
    if (!KNOWN_ENCODINGS.has(encoding)) unsupported("the encoding of its levels");
    if (max === 0) return rest.subarray(0, 0);
    const section = encoding === ENCODING.runs ? afterLength(rest) : unsupported("the encoding of its levels");
    rest = rest.subarray(4 + section.length);
    return section;
  };
  const repetition = levels(leaf.maxRepetition, header.data.repetitionEncoding);
  const definition = levels(leaf.maxDefinition, header.data.definitionEncoding);
  return { repetition, definition, values: rest };
}

/** The bytes that a leading 32-bit length covers. */
function afterLength(bytes: Uint8Array): Uint8Array {
  const length = bytes.length < 4 ? Infinity : new DataView(bytes.buffer, bytes.byteOffset).getUint32(0, true);
  return 4 + length <= bytes.length ? bytes.subarray(4, 4 + length) : damaged("a page is cut short");
}

function decodeDataPage(page: Page, chunk: Chunk, dictionary: Uint8Array | undefined, entriesLeft: number): Column {
  const { leaf } = chunk;
  const sections = sectionsOf(page, chunk);
  const v2 = page.header.type === PAGE_TYPE.dataV2 ? page.header.dataV2 : undefined;
  const { valueCount: entries, encoding } = v2 ?? (page.header.data as NonNullable<PageHeader["data"]>);
  if (entries < 0 || entries > entriesLeft) damaged("a page has more values than its column chunk");
  const levels = (bytes: Uint8Array, max: number): Uint32Array | undefined =>
    max > 0 ? decodeRuns(bytes, bitWidthOf(max), entries, max) : undefined;
  const repetition = levels(sections.repetition, leaf.maxRepetition);
  const definition = levels(sections.definition, leaf.maxDefinition);
  const count = definition ? kernel("countEqual", definition, entries, leaf.maxDefinition) : entries;
  const rows = repetition ? kernel("countEqual", repetition, entries, 0) : entries;
  // Readers use these counts in place of the levels.
  if (v2 && (v2.rowCount !== rows || (leaf.maxRepetition === 0 && v2.nullCount !== entries - count)))
    unsupported("a page whose counts differ from its levels");
  const values = decodeValues(sections.values, encoding, count, leaf, dictionary);
  return { leaf, rows, entries, repetition, definition: count < entries ? definition : undefined, ...values };
}

function decodeValues(
  bytes: Uint8Array,
  encoding: number,
  count: number,
  leaf: Leaf,
  dictionary: Uint8Array | undefined,
): Pick<Column, "pool" | "indexes"> {
  if (encoding === ENCODING.plain) return { pool: decodePlain(bytes, count, leaf) };
  if (encoding === ENCODING.runs && leaf.type === "boolean")
    return { pool: count === 0 ? newBytes(0) : bytesOf(decodeRuns(afterLength(bytes), 1, count, 1)) };
  if (encoding !== ENCODING.dictionary && encoding !== ENCODING.plainDictionary) unsupported("its encoding");
  const pool = dictionary ?? (count === 0 ? newBytes(0) : damaged("a page has no dictionary"));
  return { pool, indexes: decodeRuns(bytes.subarray(1), bytes[0] ?? 0, count, pool.length / leaf.width - 1) };
}

export function bitWidthOf(max: number): number {
  return 32 - Math.clz32(max);
}

function decodeRuns(bytes: Uint8Array, bitWidth: number, count: number, max: number): Uint32Array {
  const numbers = newNumbers(count);
  if (count === 0) return numbers;
  if (bitWidth > 32 || !kernel("decodeRuns", bytes, bytes.length, bitWidth, numbers, count))
    damaged("a page is cut short");
  return kernel("largest", numbers, count) <= max ? numbers : damaged("a level or an index is out of range");
}

function decodePlain(bytes: Uint8Array, count: number, { type, width, annotation }: Leaf): Uint8Array {
  const leastBytes = type === "boolean" ? count / 8 : count * (type === "bytes" ? 4 : width);
  if (count < 0 || leastBytes > bytes.length) damaged("a page is cut short");
  if (annotation === "int8" || annotation === "int16") checkRange(bytes, count, annotation === "int8" ? 1 : 2);
  if (type !== "boolean" && type !== "bytes") return exactly(bytes, leastBytes);
  const values = newBytes(count * width);
  if (type === "boolean") kernel("unpackBits", bytes, 0, 1, values, count);
  else {
    const length = kernel("splitStrings", bytes, bytes.length, count, values);
    if (length < 0) damaged("a string runs past its page");
    const text = exactly(bytes, length);
    if (annotation === "string" && !isUtf8(text)) damaged("its text is not UTF-8");
  }
  return values;
}

/** Readers differ on a small integer that is out of its range: some cut it, and some fail. */
function checkRange(integers: Uint8Array, count: number, width: number): void {
  resize(integers.subarray(0, count * 4), 4, width);
}

/** Some writers pad a page with zeros. Anything else after the values means that the levels or the count are wrong. */
function exactly(bytes: Uint8Array, length: number): Uint8Array {
  return bytes.subarray(length).some(Boolean) ? damaged("a page has more than its values") : bytes.subarray(0, length);
}
