import { createReadStream } from "node:fs";
import { open, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { writePart } from "../../storage/download-parts.ts";
import type { ByteRange, ObjectStore } from "../../storage/object-store.ts";
import type { Engine } from "../engine/engine.ts";
import { type ColumnChunk, type RowGroup, rowGroupsOf } from "../engine/parquet/read.ts";
import type { RowSpan } from "../engine/parquet/scan-files.ts";
import { objectAt, type StoredObject } from "../log/readability.ts";
import type { DeletionVector } from "../protocol/actions.ts";
import { decodeVector, type Positions, type VectorFile, vectorPath, vectorRange } from "../protocol/deletion-vector.ts";
import type { CachedFiles } from "./file-cache.ts";
import type { RowGroupFilter } from "./select-row-groups.ts";

const PARALLEL_DOWNLOADS = 16;
/** Below this size, fetching a file whole costs less than finding its columns. */
const SPARSE_FROM_BYTES = 4 * 2 ** 20;
const FOOTER_GUESS_BYTES = 64 * 2 ** 10;
/** A gap this small is cheaper to fetch than to skip. */
const MIN_GAP_BYTES = 256 * 2 ** 10;
/** Each run of row groups is a scan of its own. */
const MAX_SPANS = 8;
/** Of the stored vectors that one operation holds in memory. */
const MAX_VECTOR_BYTES = 32 * 2 ** 20;

export interface WantedFile {
  readonly path: string;
  readonly size: number;
}

interface Copy {
  readonly path: string;
  readonly size: number;
  /** The bytes that it holds, in order. The footer is always among them. */
  readonly ranges: readonly ByteRange[];
  /** The physical columns that a sparse copy was last fetched for. */
  readonly columns?: readonly string[];
  /** Present if it holds only the row groups of these rows. */
  readonly spans?: readonly RowSpan[];
}

/**
 * A table's data files where the engine can read them: in place if they are local, or else in the scratch folder. It
 * fetches only the bytes that neither an earlier copy nor `cache` has.
 */
export class LocalCopies {
  readonly #copies = new Map<string, Copy>();
  readonly #vectors = new Map<string, Uint8Array>();
  readonly #readInPlace = new Set<string>();
  #vectorBytes = 0;

  constructor(
    private readonly engine: Engine,
    private readonly store: ObjectStore,
    private readonly cache?: CachedFiles,
  ) {}

  /** The bytes to ask for at once. The rest of the disk is for output and spilling. */
  get budget(): number {
    return this.store.localPath ? Infinity : this.engine.diskBudget / 3;
  }

  /**
   * The paths hold until the next call. Without `columns`, files are fetched whole. With `keeps` too, a copy may lack the
   * row groups that this refuses, and `spansOf` then says which rows it has.
   */
  async fetch(
    files: readonly WantedFile[],
    columns?: readonly string[],
    keeps?: (path: string) => RowGroupFilter | undefined,
  ): Promise<string[]> {
    const wanted = new Map(files.map((file) => [file.path, file]));
    await this.#makeRoom(wanted);
    const paths = await mapConcurrently([...wanted.values()], PARALLEL_DOWNLOADS, async (file) => {
      this.engine.signal?.throwIfAborted();
      return [file.path, await this.#fetchOne(file, columns, keeps?.(file.path))] as const;
    });
    const local = new Map(paths);
    return files.map(({ path }) => local.get(path) as string);
  }

  spansOf(path: string): readonly RowSpan[] | undefined {
    return this.#copies.get(path)?.spans;
  }

  /** It reads only the footer. Undefined if the file is too small to be read in parts, or does not end as Parquet does. */
  async rowGroupsOf(file: WantedFile): Promise<RowGroup[] | undefined> {
    return file.size < SPARSE_FROM_BYTES ? undefined : this.#fetchRowGroups(objectAt(this.store, file.path), file.size);
  }

  /** The path of a file that has been fetched with all of its columns. It holds until the next `fetch`. */
  wholeCopyOf(path: string): string | undefined {
    const copy = this.#copies.get(path);
    return copy?.columns ? undefined : copy?.path;
  }

  /** Takes a file in the scratch folder as the whole copy of `file`. */
  adopt(file: WantedFile, path: string): void {
    this.#copies.set(file.path, { path, size: file.size, ranges: whole(file.size) });
  }

  /** Offers the cache a scratch file that is to become the table's `file`. */
  async keepWritten(file: WantedFile, path: string): Promise<void> {
    await this.#cacheFor(file.path)?.keep(nameOf(file), path, whole(file.size));
  }

  async keepVectors({ bytes, vectors }: VectorFile): Promise<void> {
    for (const vector of vectors) {
      const { start, end } = vectorRange(vector);
      await this.#keepVector(vector, bytes.subarray(start, end));
    }
  }

  async readVector(vector: DeletionVector): Promise<Positions> {
    const path = vectorPath(vector);
    if (path === undefined) return decodeVector(vector, undefined);
    const name = nameOfVector(vector);
    const known = this.#vectors.get(name) ?? (await this.#cachedVector(path, name));
    const { store, key } = objectAt(this.store, path);
    const bytes = known ?? (await store.get(key, { range: vectorRange(vector) }));
    if (!bytes) {
      const message = `The deletion vector ${path} is gone, most likely vacuumed. Read a later version.`;
      throw new AlluviumError("VERSION_UNREADABLE", message);
    }
    const positions = await decodeVector(vector, bytes);
    if (!known) await this.#keepVector(vector, bytes);
    if (!this.#vectors.has(name) && this.#vectorBytes + bytes.length <= MAX_VECTOR_BYTES) {
      this.#vectors.set(name, bytes);
      this.#vectorBytes += bytes.length;
    }
    return positions;
  }

  async clear(): Promise<void> {
    for (const { path } of this.#copies.values()) await rm(path, { force: true });
    this.#copies.clear();
  }

  /** Only the table's own files are cached, since only its own erase empties the cache. */
  #cacheFor(path: string): CachedFiles | undefined {
    return this.store.localPath || objectAt(this.store, path).store !== this.store ? undefined : this.cache;
  }

  async #cachedVector(path: string, name: string): Promise<Uint8Array | undefined> {
    const copy = this.engine.newPath();
    return (await this.#cacheFor(path)?.take(name, copy)) && readFile(copy).finally(() => rm(copy));
  }

  async #keepVector(vector: DeletionVector, bytes: Uint8Array): Promise<void> {
    const cache = this.#cacheFor(vectorPath(vector) as string);
    if (!cache) return;
    const copy = this.engine.newPath();
    await writeFile(copy, bytes);
    await cache.keep(nameOfVector(vector), copy, whole(bytes.length));
    await rm(copy);
  }

  async #makeRoom(wanted: ReadonlyMap<string, WantedFile>): Promise<void> {
    const idle = [...this.#copies].filter(([key]) => !wanted.has(key));
    let bytes = [...wanted.values(), ...idle.map(([, copy]) => copy)].reduce((sum, { size }) => sum + size, 0);
    for (const [key, copy] of idle) {
      if (bytes <= this.budget) return;
      this.#copies.delete(key);
      await rm(copy.path);
      bytes -= copy.size;
    }
  }

  async #fetchOne(file: WantedFile, columns: readonly string[] | undefined, keeps?: RowGroupFilter): Promise<string> {
    const object = objectAt(this.store, file.path);
    const inPlace =
      object.store.localPath && (await realpath(object.store.localPath(object.key)).catch(() => undefined));
    if (inPlace && this.engine.canRead(inPlace)) {
      if (!this.#readInPlace.has(inPlace)) this.engine.bytesRead += file.size;
      this.#readInPlace.add(inPlace);
      return inPlace;
    }
    const own = this.#copies.get(file.path);
    if (own && !own.spans && (!own.columns || columns?.every((name) => own.columns?.includes(name)))) return own.path;
    const held = own ?? (await this.#cachedCopy(file));
    try {
      const sparse = columns && !inPlace && file.size >= SPARSE_FROM_BYTES && !(held && isWhole(held));
      const { ranges, spans } = sparse ? await this.#rangesOf(object, file.size, held, columns, keeps) : {};
      const copy = await this.#complete(file, object, held, ranges);
      this.#copies.set(file.path, { ...copy, columns: ranges && columns, spans });
      return copy.path;
    } catch (cause) {
      if (!hasCode(cause, "NOT_FOUND")) throw cause;
      const message = `The data file ${file.path} of ${this.store.location} is gone. If it was vacuumed, read a later version. Otherwise restore it from a backup, or give up its rows with repair (FSCK REPAIR TABLE).`;
      throw new AlluviumError("VERSION_UNREADABLE", message, { cause });
    }
  }

  async #cachedCopy(file: WantedFile): Promise<Copy | undefined> {
    const path = this.engine.newPath();
    const ranges = await this.#cacheFor(file.path)?.take(nameOf(file), path);
    return ranges && { path, size: file.size, ranges };
  }

  /** A copy that has the `wanted` ranges, or without those the whole file, and all that `held` had. */
  async #complete(
    file: WantedFile,
    { store, key }: StoredObject,
    held: Copy | undefined,
    wanted: readonly ByteRange[] | undefined,
  ): Promise<Copy> {
    const { size } = file;
    const missing = held ? without(wanted ?? whole(size), held.ranges) : wanted;
    if (held && missing?.length === 0) return held;
    // The cache may share the earlier copy, so that one is never written to.
    const path = this.engine.newPath();
    await store.download(key, path, { size: size || undefined, ranges: missing });
    for (const { start, end } of missing ?? whole(size)) this.engine.bytesRead += end - start;
    if (held) await moveRanges(held, path);
    const absent = without(without(whole(size), missing ?? whole(size)), held?.ranges ?? []);
    const ranges = without(whole(size), absent);
    if (size > 0) await this.#cacheFor(file.path)?.keep(nameOf(file), path, ranges);
    return { path, size, ranges };
  }

  /** Undefined if the file does not end as Parquet does. */
  async #fetchRowGroups({ store, key }: StoredObject, size: number): Promise<RowGroup[] | undefined> {
    const tail = async (length: number): Promise<Buffer> =>
      Buffer.from((await store.get(key, { range: { start: size - length, end: size } })) ?? new Uint8Array(8));
    let footer = await tail(FOOTER_GUESS_BYTES);
    const length = footer.readUInt32LE(footer.length - 8) + 8;
    if (length === 8 || length > size) return undefined;
    if (length > footer.length) footer = await tail(length);
    const path = this.engine.newPath();
    await writeFile(path, Buffer.concat([Buffer.from("PAR1"), footer]));
    return rowGroupsOf(this.engine, path).finally(() => rm(path));
  }

  /** Everything but the unwanted chunks, so that indexes and Bloom filters come along. */
  async #rangesOf(
    object: StoredObject,
    size: number,
    held: Copy | undefined,
    columns: readonly string[],
    keeps: RowGroupFilter = () => true,
  ): Promise<{ ranges?: ByteRange[]; spans?: RowSpan[] }> {
    const groups = held ? await rowGroupsOf(this.engine, held.path) : await this.#fetchRowGroups(object, size);
    if (!groups) return { ranges: whole(size) };
    const spans = groups.every(keeps) ? undefined : spansOver(groups.filter(keeps));
    const isKept = ({ firstRow }: RowGroup): boolean =>
      spans?.some(({ from, to }) => firstRow >= from && firstRow < to) ?? true;
    const isWanted = ({ path }: ColumnChunk): boolean =>
      columns.some((name) => `${path}, `.startsWith(`${name.toLowerCase()}, `));
    const unwanted = groups.flatMap((group) => group.chunks.filter((chunk) => !isKept(group) || !isWanted(chunk)));
    const gaps: ByteRange[] = [];
    for (const { start, end } of unwanted.sort((a, b) => a.start - b.start))
      gaps.push({ start: gaps.at(-1)?.end === start ? (gaps.pop() as ByteRange).start : start, end });
    const skipped = gaps.filter(({ start, end }) => end - start >= MIN_GAP_BYTES);
    return { ranges: without(whole(size), skipped), spans };
  }
}

/** The fewest rows that hold these groups, in at most `MAX_SPANS` runs. */
function spansOver(groups: readonly RowGroup[]): RowSpan[] {
  const gaps = groups.slice(1).map(({ firstRow }, at) => ({ from: endOf(groups[at] as RowGroup), to: firstRow }));
  const widest = gaps.filter(({ from, to }) => to > from).sort((a, b) => b.to - b.from - (a.to - a.from));
  const left = widest.slice(0, MAX_SPANS - 1).sort((a, b) => a.from - b.from);
  const [first, last] = [groups[0], groups.at(-1)];
  if (!first || !last) return [];
  return [...left, { from: endOf(last) }].map((gap, at) => ({
    from: left[at - 1]?.to ?? first.firstRow,
    to: gap.from,
  }));
}

const endOf = ({ firstRow, rows }: RowGroup): number => firstRow + rows;

function nameOf({ path, size }: WantedFile): string {
  return `${path} ${size}`;
}

function nameOfVector(vector: DeletionVector): string {
  const { start, end } = vectorRange(vector);
  return `${vectorPath(vector)} ${start}-${end}`;
}

function whole(size: number): ByteRange[] {
  return [{ start: 0, end: size }];
}

function isWhole({ size, ranges }: Copy): boolean {
  return without(whole(size), ranges).length === 0;
}

/** Both lists are in order. */
function without(ranges: readonly ByteRange[], holes: readonly ByteRange[]): ByteRange[] {
  return ranges.flatMap(({ start, end }) => {
    const inside = holes.filter((hole) => hole.end > start && hole.start < end);
    return [...inside, { start: end }]
      .map((hole, at) => ({ start: inside[at - 1]?.end ?? start, end: hole.start }))
      .filter((left) => left.start < left.end);
  });
}

async function moveRanges(from: Copy, path: string): Promise<void> {
  await using target = await open(path, "r+");
  for (const { start, end } of from.ranges)
    await writePart(target, createReadStream(from.path, { start, end: end - 1, highWaterMark: 2 ** 20 }), start);
  await rm(from.path);
}
