import { realpath, rm, writeFile } from "node:fs/promises";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import type { ByteRange, ObjectStore } from "../../storage/object-store.ts";
import type { Engine } from "../engine/engine.ts";
import { type ColumnChunk, rowGroupsOf } from "../engine/parquet/read.ts";
import type { RowSpan } from "../engine/parquet/scan-files.ts";
import { objectAt, type StoredObject } from "../log/readability.ts";
import type { RowGroupFilter } from "./select-row-groups.ts";

const PARALLEL_DOWNLOADS = 16;
/** Below this size, fetching a file whole costs less than finding its columns. */
const SPARSE_FROM_BYTES = 4 * 2 ** 20;
const FOOTER_GUESS_BYTES = 64 * 2 ** 10;
/** A gap this small is cheaper to fetch than to skip. */
const MIN_GAP_BYTES = 256 * 2 ** 10;

export interface WantedFile {
  readonly path: string;
  readonly size: number;
}

interface Copy {
  readonly path: string;
  readonly size: number;
  /** The physical columns that a sparse copy holds. */
  readonly columns?: readonly string[];
  /** Present if it holds only the row groups of these rows. */
  readonly span?: RowSpan;
}

/** A table's data files where the engine can read them: in place if they are local, or else in the scratch folder. */
export class LocalCopies {
  readonly #copies = new Map<string, Copy>();

  constructor(
    private readonly engine: Engine,
    private readonly store: ObjectStore,
  ) {}

  /** The bytes to ask for at once. The rest of the disk is for output and spilling. */
  get budget(): number {
    return this.store.localPath ? Infinity : this.engine.diskBudget / 3;
  }

  /**
   * The paths hold until the next call. Without `columns`, files are fetched whole. With `keeps` too, a copy may lack the
   * row groups at its start and its end that this refuses, and `spanOf` then says which rows it has.
   */
  async fetch(files: readonly WantedFile[], columns?: readonly string[], keeps?: RowGroupFilter): Promise<string[]> {
    const wanted = new Map(files.map((file) => [file.path, file]));
    await this.#makeRoom(wanted);
    const paths = await mapConcurrently([...wanted.values()], PARALLEL_DOWNLOADS, async (file) => {
      this.engine.signal?.throwIfAborted();
      return [file.path, await this.#fetchOne(file, columns, keeps)] as const;
    });
    const local = new Map(paths);
    return files.map(({ path }) => local.get(path) as string);
  }

  spanOf(path: string): RowSpan | undefined {
    return this.#copies.get(path)?.span;
  }

  /** The path of a file that has been fetched with all of its columns. It holds until the next `fetch`. */
  wholeCopyOf(path: string): string | undefined {
    const copy = this.#copies.get(path);
    return copy?.columns ? undefined : copy?.path;
  }

  /** Takes a file in the scratch folder as the whole copy of `file`. */
  adopt(file: WantedFile, path: string): void {
    this.#copies.set(file.path, { path, size: file.size });
  }

  async clear(): Promise<void> {
    for (const { path } of this.#copies.values()) await rm(path, { force: true });
    this.#copies.clear();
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
    if (inPlace && this.engine.canRead(inPlace)) return inPlace;
    const held = this.#copies.get(file.path);
    if (held && !held.span && (!held.columns || columns?.every((name) => held.columns?.includes(name))))
      return held.path;
    if (held) await rm(held.path);

    const path = this.engine.newPath();
    try {
      const sparse = columns && !inPlace && file.size >= SPARSE_FROM_BYTES;
      const { ranges, span } = sparse ? await this.#rangesOf(object, file.size, columns, keeps) : {};
      await object.store.download(object.key, path, { size: file.size || undefined, ranges });
      this.#copies.set(file.path, { path, size: file.size, columns: ranges && columns, span });
      return path;
    } catch (cause) {
      if (!hasCode(cause, "NOT_FOUND")) throw cause;
      const message = `The data file ${file.path} of ${this.store.location} is gone. If it was vacuumed, read a later version. Otherwise restore it from a backup, or give up its rows with repair (FSCK REPAIR TABLE).`;
      throw new AlluviumError("VERSION_UNREADABLE", message, { cause });
    }
  }

  /** Everything but the unwanted chunks, so that indexes and Bloom filters come along. */
  async #rangesOf(
    { store, key }: StoredObject,
    size: number,
    columns: readonly string[],
    keeps: RowGroupFilter = () => true,
  ): Promise<{ ranges?: ByteRange[]; span?: RowSpan }> {
    const path = this.engine.newPath();
    const tail = async (length: number): Promise<Buffer> =>
      Buffer.from((await store.get(key, { range: { start: size - length, end: size } })) ?? new Uint8Array(8));
    let footer = await tail(FOOTER_GUESS_BYTES);
    const length = footer.readUInt32LE(footer.length - 8) + 8;
    if (length === 8 || length > size) return { ranges: [{ start: 0, end: size }] };
    if (length > footer.length) footer = await tail(length);
    await writeFile(path, Buffer.concat([Buffer.from("PAR1"), footer]));

    const groups = await rowGroupsOf(this.engine, path);
    await rm(path);

    const [first, end] = [Math.max(0, groups.findIndex(keeps)), groups.findLastIndex(keeps) + 1];
    const rowsBefore = (at: number): number => groups.slice(0, at).reduce((sum, { rows }) => sum + rows, 0);
    const span = first > 0 || end < groups.length ? { from: rowsBefore(first), to: rowsBefore(end) } : undefined;
    const isWanted = ({ path }: ColumnChunk): boolean =>
      columns.some((name) => `${path}, `.startsWith(`${name.toLowerCase()}, `));
    const unwanted = groups.flatMap(({ chunks }, at) =>
      chunks.filter((chunk) => at < first || at >= end || !isWanted(chunk)),
    );
    const gaps: ByteRange[] = [];
    for (const { start, end } of unwanted.sort((a, b) => a.start - b.start))
      gaps.push({ start: gaps.at(-1)?.end === start ? (gaps.pop() as ByteRange).start : start, end });
    const skipped = gaps.filter(({ start, end }) => end - start >= MIN_GAP_BYTES);
    const ranges = [...skipped, { start: size, end: size }].map(({ start }, at) => ({
      start: skipped[at - 1]?.end ?? 0,
      end: start,
    }));
    return { ranges, span };
  }
}
