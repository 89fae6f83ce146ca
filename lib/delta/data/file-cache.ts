/**
 * Data files and deletion vectors never change, so a process may keep its copies from one load to the next.
 *
 * Only the index in memory says what is here, and a file enters it once it is complete. So what a killed process has
 * left is never read, and `tidy` removes it. Files come and go as hard links: DuckDB needs no access to the folder, and
 * evicting a file takes nothing from a load that is reading it.
 */

import { createReadStream, rmSync } from "node:fs";
import { link, mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import type { ByteRange } from "../../storage/object-store.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { erasedAt } from "../protocol/erasure.ts";

/** How long erased rows can stay in a process that does not read their table again. docs/undo.md promises it. */
export const MAX_CACHED_MS = 3_600_000;
/** What the smallest file counts as, which bounds the number of files. */
const MIN_BYTES = 16 * 2 ** 10;

/** One table's part of the cache, for one load. A failure of the disk is only a miss. */
export interface CachedFiles {
  /** Links the file to `path`, and returns the ranges that it holds. */
  take(name: string, path: string): Promise<readonly ByteRange[] | undefined>;
  /** Nothing may write to the file afterwards. */
  keep(name: string, path: string, ranges: readonly ByteRange[]): Promise<void>;
  clear(): void;
}

/** A table between two erases. It has no id before its first commit. */
interface Era {
  id?: string;
  readonly erasedAt?: number;
}

interface Entry {
  readonly era: Era;
  readonly path: string;
  readonly ranges: readonly ByteRange[];
  readonly bytes: number;
  readonly checksum: number;
  readonly expiresAt: number;
  lastUser: CachedFiles;
}

export class FileCache {
  /** By the table's location. */
  readonly #eras = new Map<string, Era>();
  /** The least recently used comes first. */
  readonly #entries = new Map<string, Entry>();
  #bytes = 0;
  #names = 0;
  #isOwnFolder = false;
  #pausedUntil = 0;

  constructor(
    private readonly folder: string,
    private readonly maxBytes: number,
    private readonly now: () => number = Date.now,
  ) {}

  /** Removes what has expired, and what an earlier process left. Call it before each invocation. */
  async tidy(): Promise<void> {
    if (!this.#isOwnFolder) {
      await rm(this.folder, { recursive: true, force: true });
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      this.#isOwnFolder = true;
    }
    const now = this.now();
    this.#removeWhere(({ expiresAt }) => expiresAt <= now);
    const used = new Set([...this.#entries.values()].map(({ era }) => era));
    for (const [location, era] of this.#eras) if (!used.has(era)) this.#eras.delete(location);
  }

  /** Takes note of a table's newest version. Its files go if it has been erased from, dropped or made again. */
  see(location: string, snapshot: Snapshot | undefined): void {
    const seen = { id: snapshot?.metadata.id, erasedAt: erasedAt(snapshot?.definition) };
    const known = this.#eras.get(location);
    if (known && (known.id ?? seen.id) === seen.id && known.erasedAt === seen.erasedAt) known.id = seen.id;
    else {
      this.#eras.set(location, seen);
      if (known) this.#removeWhere(({ era }) => era === known);
    }
  }

  /** For the table as it was last seen. Once `see` has removed its files, this keeps no more. */
  open(location: string): CachedFiles | undefined {
    const era = this.#eras.get(location);
    if (!era || this.now() < this.#pausedUntil) return undefined;
    const expiresAt = this.now() + MAX_CACHED_MS;
    const isCurrent = (): boolean => this.#eras.get(location) === era;
    const user: CachedFiles = {
      take: async (name, path) => (isCurrent() ? this.#take(`${location}/${name}`, path, user) : undefined),
      keep: async (name, source, ranges) => {
        const held = ranges.reduce((sum, { start, end }) => sum + end - start, 0);
        const bytes = Math.max(MIN_BYTES, held);
        if (!this.#victims(bytes, user)) return;
        const [key, path] = [`${location}/${name}`, join(this.folder, String(this.#names++))];
        const checksum = await linkAndSum(source, path, ranges);
        const victims = this.#victims(bytes, user);
        if (checksum === undefined || !victims || !isCurrent()) return rm(path, { force: true });
        for (const victim of [key, ...victims]) this.#remove(victim);
        this.#entries.set(key, { era, path, ranges, bytes, checksum, expiresAt, lastUser: user });
        this.#bytes += bytes;
      },
      clear: () => this.#removeWhere((entry) => entry.era === era),
    };
    return user;
  }

  /** For work that has filled the disk: empties the cache, and leaves it empty for a time. Returns whether that freed any. */
  giveWay(): boolean {
    const heldAny = this.#entries.size > 0;
    this.#removeWhere(() => true);
    this.#pausedUntil = this.now() + MAX_CACHED_MS;
    return heldAny;
  }

  async #take(key: string, path: string, user: CachedFiles): Promise<readonly ByteRange[] | undefined> {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    entry.lastUser = user;
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    // Parquet has no checksums as a rule, so damage could otherwise pass for other values.
    if ((await linkAndSum(entry.path, path, entry.ranges)) === entry.checksum) return entry.ranges;
    this.#remove(key);
    await rm(path, { force: true });
    return undefined;
  }

  /** What must go to make room, if that can be made. A load spares its own files, or a large table would never hit. */
  #victims(bytes: number, user: CachedFiles): string[] | undefined {
    const victims: string[] = [];
    let excess = this.#bytes + bytes - this.maxBytes;
    for (const [key, entry] of this.#entries) {
      if (excess <= 0 || entry.lastUser === user) break;
      victims.push(key);
      excess -= entry.bytes;
    }
    return excess <= 0 ? victims : undefined;
  }

  #removeWhere(test: (entry: Entry) => boolean): void {
    for (const [key, entry] of this.#entries) if (test(entry)) this.#remove(key);
  }

  #remove(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    rmSync(entry.path, { force: true });
    this.#entries.delete(key);
    this.#bytes -= entry.bytes;
  }
}

/** The checksum of the ranges, or undefined if the disk fails. */
async function linkAndSum(source: string, path: string, ranges: readonly ByteRange[]): Promise<number | undefined> {
  try {
    await link(source, path);
    let checksum = 0;
    for (const { start, end } of ranges)
      for await (const chunk of createReadStream(path, { start, end: end - 1, highWaterMark: 2 ** 20 }))
        checksum = crc32(chunk, checksum);
    return checksum;
  } catch {
    return undefined;
  }
}
