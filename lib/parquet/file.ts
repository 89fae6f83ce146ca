/** Reads a footer, and fetches column chunks. It decodes no page. */

import { allFinished } from "../concurrently.ts";
import { blaming, damaged, unsupported } from "./errors.ts";
import {
  CODECS,
  type Codec,
  type ColumnMetadata,
  FILE_METADATA,
  KNOWN_CODECS,
  KNOWN_ENCODINGS,
  LZ4_RAW,
  MAGIC,
  PHYSICAL_TYPES,
  type RowGroupMetadata,
  type SchemaElement,
} from "./format.ts";
import { type FileRange, readRange } from "./local-file.ts";
import { type Leaf, leavesOf, type SchemaNode, schemaFrom } from "./schema.ts";
import { ThriftReader } from "./thrift.ts";

/** A file up to this size is fetched whole, with one request. */
const WHOLE_BYTES = 2 ** 20;
const FOOTER_GUESS_BYTES = 2 ** 16;
const LOCAL_GUESS_BYTES = 2 ** 11;
const MAX_FOOTER_BYTES = 2 ** 25;
/** A gap this small is cheaper to fetch than to skip. */
const MIN_GAP_BYTES = 2 ** 18;

export interface ByteSource {
  /** For errors. */
  readonly name: string;
  readonly size: number;
  /** Present for a local file, whose chunks are read by the task that decodes them. */
  readonly path?: string;
  read(start: number, end: number): Promise<Uint8Array>;
}

/** One column of one row group. Plain data, so that another thread can decode it. */
export interface Chunk {
  readonly file: string;
  readonly leaf: Leaf;
  readonly codec: Codec;
  readonly rows: number;
  /** Nulls and empty lists count too. */
  readonly valueCount: number;
  readonly bytes: Uint8Array | FileRange;
}

interface ChunkPlace extends Omit<Chunk, "bytes"> {
  readonly start: number;
  readonly end: number;
  readonly uncompressedSize: number;
}

/** Positions in a file, from 0. `to` is the first that is left out. */
export interface RowRange {
  readonly from: number;
  readonly to: number;
}

export interface RowGroup {
  /** The position of its first row in the file. */
  readonly firstRow: number;
  readonly rows: number;
  readonly chunks: readonly ChunkPlace[];
}

export function sourceOf(name: string, bytes: Uint8Array): ByteSource {
  return { name, size: bytes.length, read: async (start, end) => bytes.subarray(start, end) };
}

export function localSource(name: string, path: string, size: number): ByteSource {
  return { name, size, path, read: async (start, end) => readRange({ path, start, end }, Buffer.allocUnsafe) };
}

export async function readFooter(source: ByteSource): Promise<Uint8Array> {
  const { name, size, path } = source;
  let tail = await source.read(Math.max(0, size - (path ? LOCAL_GUESS_BYTES : FOOTER_GUESS_BYTES)), size);
  const length = blaming(name, () => footerLength(tail, size));
  if (length + 8 > tail.length) tail = await source.read(size - length - 8, size);
  return tail.subarray(-length - 8, -8);
}

/** What can be known of any file, whatever its codecs and encodings. */
export interface Outline {
  readonly rows: number;
  readonly schema: readonly SchemaElement[];
  readonly keyValues: ReadonlyMap<string, string | undefined>;
  readonly hasRawLz4: boolean;
}

export async function outlineOf(source: ByteSource): Promise<Outline> {
  const { rowCount, schema, keyValues, rowGroups } = new ThriftReader(await readFooter(source)).read(FILE_METADATA);
  return {
    rows: rowCount,
    schema,
    keyValues: new Map(keyValues?.map(({ key, value }) => [key, value])),
    hasRawLz4: rowGroups.some(({ columns }) => columns.some(({ metadata }) => metadata?.codec === LZ4_RAW)),
  };
}

export class ParquetFile {
  readonly columns: readonly SchemaNode[];
  readonly leaves: readonly Leaf[];
  /** Those that have rows. */
  readonly groups: readonly RowGroup[];
  readonly rows: number;
  readonly keyValues: ReadonlyMap<string, string | undefined>;
  #leafPositions?: ReadonlyMap<SchemaNode, number>;

  private constructor(
    private readonly source: ByteSource,
    footer: Uint8Array,
  ) {
    const metadata = new ThriftReader(footer).read(FILE_METADATA);
    if (metadata.encryption) unsupported("encryption");
    ({ columns: this.columns, leaves: this.leaves } = schemaOf(metadata.schema));
    this.keyValues = new Map(metadata.keyValues?.map(({ key, value }) => [key, value]));
    let rows = 0;
    this.groups = metadata.rowGroups.flatMap((group) => {
      if (group.rowCount === 0) return [];
      rows += group.rowCount;
      const chunks = this.#placesOf(group, source.size - footer.length - 8);
      return { firstRow: rows - group.rowCount, rows: group.rowCount, chunks };
    });
    this.rows = rows === metadata.rowCount ? rows : unsupported("row groups that do not add up to the file's rows");
  }

  /** Fails with `unsupported` if the footer names a codec or an encoding that this layer lacks. */
  static async open(given: ByteSource): Promise<ParquetFile> {
    const { name, size } = given;
    const source = size <= WHOLE_BYTES && !given.path ? sourceOf(name, await given.read(0, size)) : given;
    const footer = await readFooter(source);
    return blaming(name, () => new ParquetFile(source, footer));
  }

  /** The position among the leaves of one of this file's nodes, or -1 for a group. */
  leafOf(node: SchemaNode): number {
    const under = (each: SchemaNode): SchemaNode[] => each.children?.flatMap(under) ?? [each];
    this.#leafPositions ??= new Map(this.columns.flatMap(under).map((leaf, at) => [leaf, at]));
    return this.#leafPositions.get(node) ?? -1;
  }

  /** The chunks of some leaves, in the order asked for. Neighbours share a request. */
  async read(group: RowGroup, leaves: readonly number[]): Promise<Chunk[]> {
    const places = leaves.map((leaf) => group.chunks[leaf] as ChunkPlace);
    const { path } = this.source;
    if (path) return places.map((place) => chunkAt(place, { path, start: place.start, end: place.end }));
    const ranges: { start: number; end: number }[] = [];
    for (const { start, end } of places.toSorted((left, right) => left.start - right.start)) {
      const last = ranges.at(-1);
      if (last && start - last.end < MIN_GAP_BYTES) last.end = Math.max(last.end, end);
      else ranges.push({ start, end });
    }
    const fetched = await allFinished(ranges.map(({ start, end }) => this.source.read(start, end)));
    return places.map((place) => {
      const { start, end } = place;
      const at = ranges.findLastIndex((range) => range.start <= start);
      const from = start - (ranges[at]?.start as number);
      return chunkAt(place, (fetched[at] as Uint8Array).subarray(from, from + end - start));
    });
  }

  #placesOf({ columns, rowCount }: RowGroupMetadata, dataEnd: number): ChunkPlace[] {
    if (columns.length !== this.leaves.length || rowCount < 0) damaged("a row group does not fit the schema");
    return columns.map(({ filePath, metadata }, at) => {
      const leaf = this.leaves[at] as Leaf;
      if (filePath || !metadata) return unsupported("a column chunk that is kept elsewhere");
      if (PHYSICAL_TYPES[metadata.type] !== leaf.type) damaged("a column chunk has the wrong type");
      if (!metadata.encodings.every((encoding) => KNOWN_ENCODINGS.has(encoding))) unsupported("its encodings");
      if (leaf.width < 1 || leaf.width > 16) unsupported("values this wide");
      const start = chunkStart(metadata);
      const end = start + metadata.compressedSize;
      if (!(start >= MAGIC.length && end > start && end <= dataEnd)) damaged("a column chunk lies outside the file");
      const { valueCount, uncompressedSize } = metadata;
      const codec = KNOWN_CODECS.find((name) => CODECS[name] === metadata.codec) ?? unsupported("its codec");
      return {
        file: this.source.name,
        leaf,
        codec,
        rows: rowCount,
        valueCount,
        start,
        end,
        uncompressedSize,
      };
    });
  }
}

/** Writers put 0 for a page that is not there. */
export function chunkStart({ dictionaryPageOffset, dataPageOffset }: ColumnMetadata): number {
  return Math.min(dictionaryPageOffset || Infinity, dataPageOffset || Infinity);
}

let lastSchema: { text: string; columns: SchemaNode[]; leaves: Leaf[] } | undefined;

/** A table's files mostly have one schema, and then share the objects that describe it. */
function schemaOf(elements: readonly SchemaElement[]): NonNullable<typeof lastSchema> {
  const text = JSON.stringify(elements);
  if (lastSchema?.text === text) return lastSchema;
  const columns = schemaFrom(elements);
  lastSchema = { text, columns, leaves: leavesOf(columns) };
  return lastSchema;
}

function chunkAt({ file, leaf, codec, rows, valueCount }: ChunkPlace, bytes: Chunk["bytes"]): Chunk {
  return { file, leaf, codec, rows, valueCount, bytes };
}

function footerLength(tail: Uint8Array, size: number): number {
  const bytes = Buffer.from(tail.buffer, tail.byteOffset, tail.length);
  if (bytes.length < 12 || bytes.toString("latin1", bytes.length - 4) !== MAGIC) unsupported("a file with no footer");
  const length = bytes.readUInt32LE(bytes.length - 8);
  if (length > size - 12) damaged("its footer is longer than the file");
  return length > MAX_FOOTER_BYTES ? unsupported("a footer this large") : length;
}

/** The uncompressed size of some of a row group's leaves. */
export function sizeOf(group: RowGroup, leaves: readonly number[]): number {
  return leaves.reduce((sum, leaf) => {
    const { uncompressedSize, start, end } = group.chunks[leaf] as ChunkPlace;
    return sum + Math.max(uncompressedSize, end - start);
  }, 0);
}
