/**
 * Gives each version of a landed file an id that stays with it.
 *
 * A version is named after its change time when it is first seen, since that moves with every write and cannot be set
 * back. It also moves when nothing has landed, so the id is recorded, and a file keeps it in two cases:
 *
 * - Only its metadata has changed, as by `chmod`: it is the same inode, with the same modified time.
 * - The whole data folder has been copied, which a file that nothing else touches gives away.
 */

import { createHash } from "node:crypto";
import {
  type BigIntStats,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";

const FORMAT = 1;
const COMPARED_BYTES = 2 ** 20;
/** The longest that copying a file is taken to last: this, and a millisecond for each kilobyte. */
const COPY_MS = 2000n;

/** How a file looked when it was last seen. Numbers are text, since they have 64 bits. */
interface Stamp {
  readonly inode: string;
  readonly modified: string;
  readonly changed: string;
  readonly size: string;
}

interface Sighting extends Stamp {
  readonly versionId: string;
}

/** The file under a key. */
export interface LandedFile {
  readonly key: string;
  readonly path: string;
  readonly stats: BigIntStats;
  /** Where the bytes of one of the key's versions are, if they have been kept. */
  keptPath(versionId: string): string | undefined;
}

export function newVersionId({ ctimeNs, size }: BigIntStats): string {
  return `${ctimeNs}-${size}`;
}

/** In epoch milliseconds. */
export function landingTimeOf(versionId: string): number {
  return Number(BigInt(versionId.split("-")[0] as string) / 1_000_000n);
}

/** For the one process that holds the data folder. */
export class VersionIds {
  readonly #folder: string;
  readonly #cached = new Map<string, Sighting | undefined>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  idOf(file: LandedFile): string {
    return this.#identify(file, (last, now) => last.inode === now.inode && last.modified === now.modified);
  }

  /** Whatever lands under the key next is new, even if it is the same file moved back. */
  forget(key: string): void {
    if (!this.#sighting(key)) return;
    rmSync(join(this.#folder, nameOf(key)), { force: true });
    this.#cached.set(key, undefined);
  }

  /** Call it first. If the folder is a copy, or has no records yet, it records every one of `files`. */
  async adopt(files: () => AsyncIterable<LandedFile>): Promise<void> {
    const witness = join(this.#folder, "witness");
    mkdirSync(this.#folder, { recursive: true });
    if (!existsSync(witness)) writeFileSync(witness, "");
    const stats = statSync(witness, { bigint: true });
    // A file system may give a copy the inode of an original that has been deleted.
    const place = { ...stampOf(stats), born: String(stats.birthtimeNs) };
    const was = this.#read<typeof place>("witness.json");
    const keepsTimes = was?.modified === place.modified;
    if (keepsTimes && was.inode === place.inode && was.born === place.born) return;
    for await (const file of files())
      this.#identify(file, (last, now) => (keepsTimes ? last.modified === now.modified : !isWrittenAgain(file.stats)));
    this.#write("witness.json", place);
  }

  #identify(file: LandedFile, isUnwritten: (last: Stamp, now: Stamp) => boolean): string {
    const last = this.#sighting(file.key);
    const now = stampOf(file.stats);
    if (last?.changed === now.changed && last.size === now.size && last.inode === now.inode) return last.versionId;
    const isSame =
      last?.size === now.size && isUnwritten(last, now) && !differs(file.path, file.keptPath(last.versionId));
    const sighting = { ...now, versionId: isSame ? last.versionId : newVersionId(file.stats) };
    this.#write(nameOf(file.key), sighting);
    this.#cached.set(file.key, sighting);
    return sighting.versionId;
  }

  #sighting(key: string): Sighting | undefined {
    if (!this.#cached.has(key)) this.#cached.set(key, this.#read(nameOf(key)));
    return this.#cached.get(key);
  }

  #read<Value>(name: string): Value | undefined {
    const path = join(this.#folder, name);
    // A power cut can leave a record empty.
    const text = existsSync(path) && readFileSync(path, "utf8");
    return text ? JSON.parse(text) : undefined;
  }

  #write(name: string, value: object): void {
    const draft = join(this.#folder, "draft");
    writeFileSync(draft, JSON.stringify({ format: FORMAT, ...value }));
    renameSync(draft, join(this.#folder, name));
  }
}

function nameOf(key: string): string {
  return createHash("sha256").update(key).digest("hex");
}

function stampOf({ ino, mtimeNs, ctimeNs, size }: BigIntStats): Stamp {
  return { inode: String(ino), modified: String(mtimeNs), changed: String(ctimeNs), size: String(size) };
}

/** Whether a file was written well after the copy that created it. Some file systems record no birth. */
function isWrittenAgain({ birthtimeMs, mtimeMs, size }: BigIntStats): boolean {
  return birthtimeMs > 0n && mtimeMs > birthtimeMs + COPY_MS + size / 1000n;
}

/** Compares two files of one size. A version that has not been kept was never read, so its bytes have no effect yet. */
function differs(path: string, kept: string | undefined): boolean {
  if (kept === undefined) return false;
  const opened: number[] = [];
  const buffers = [Buffer.alloc(COMPARED_BYTES), Buffer.alloc(COMPARED_BYTES)] as const;
  try {
    for (const each of [path, kept]) opened.push(openSync(each, "r"));
    for (;;) {
      const lengths = opened.map((file, at) => readSync(file, buffers[at] as Buffer));
      if (!buffers[0].equals(buffers[1])) return true;
      if (lengths.includes(0)) return false;
    }
  } catch (error) {
    // The change may have been a chmod that took away the right to read.
    if (["ENOENT", "EACCES"].includes((error as NodeJS.ErrnoException).code ?? "")) return false;
    throw error;
  } finally {
    for (const file of opened) closeSync(file);
  }
}
