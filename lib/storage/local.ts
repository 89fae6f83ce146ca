import { randomUUID } from "node:crypto";
import { type BigIntStats, constants, type Dirent } from "node:fs";
import { copyFile, link, mkdir, open, readdir, readFile, rename, rm, rmdir, stat, unlink } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { allFinished } from "../concurrently.ts";
import { AlluviumError, messageOf } from "../errors.ts";
import { parseLocation } from "./location.ts";
import type {
  ByteRange,
  DownloadOptions,
  GetOptions,
  ListOptions,
  ObjectInfo,
  ObjectStore,
  PutOptions,
} from "./object-store.ts";
import { writeChunks } from "./write-chunks.ts";

/** How long a draft that nobody touches is taken for a living writer's. */
const DRAFT_MS = 2000;
const UNFINISHED = ".alluvium-tmp";
const ABSENT = ["ENOENT", "ENOTDIR", "EISDIR"];
const TRANSIENT = ["EMFILE", "ENFILE", "EAGAIN", "EBUSY", "ENOSPC", "EIO"];
const STATS_AT_ONCE = 64;

/** A folder as an object store. It keeps one version of each object, so it ignores `versionId`. */
export class LocalStore implements ObjectStore {
  readonly location: string;

  constructor(folder: string) {
    this.location = resolve(folder);
  }

  localPath(key: string): string {
    if (key.includes("\0") || key.split(process.platform === "win32" ? /[\\/]/ : "/").includes("..")) {
      throw new AlluviumError("INVALID_ARGUMENT", `The key "${key}" does not name a file inside ${this.location}.`);
    }
    return join(this.location, key);
  }

  get(key: string, { range }: GetOptions = {}): Promise<Uint8Array | undefined> {
    return this.#attempt("read", key, (path) => unlessAbsent(range ? readRange(path, range) : readFile(path)));
  }

  head(key: string): Promise<ObjectInfo | undefined> {
    return this.#attempt("read", key, async (path) => {
      const stats = await unlessAbsent(stat(path, { bigint: true }));
      if (!stats?.isFile()) return undefined;
      return { key, size: Number(stats.size), modifiedAt: Number(stats.mtimeMs), tag: tagOf(stats) };
    });
  }

  put(key: string, bytes: Uint8Array, { ifAbsent = false }: PutOptions = {}): Promise<string> {
    return this.#attempt("write", key, (path) =>
      throughDraft(path, async (draft) => {
        await using file = await open(draft, "wx");
        await file.writeFile(bytes);
        await file.sync();
        const tag = tagOf(await file.stat({ bigint: true }));
        if (!ifAbsent) await removeChecksum(path);
        // A rename replaces silently; a hard link is the portable way to create a whole file only if absent.
        await (ifAbsent ? link(draft, path) : rename(draft, path)).catch((error: unknown) => {
          if (errnoOf(error) === "EEXIST") throw new AlluviumError("OBJECT_EXISTS", `${path} already exists.`);
          throw error;
        });
        return tag;
      }),
    );
  }

  list(prefix: string, options: ListOptions = {}): AsyncIterable<ObjectInfo> {
    return this.#walk(prefix.slice(0, prefix.lastIndexOf("/") + 1), prefix, options);
  }

  async delete(keys: readonly string[]): Promise<void> {
    for (const key of keys)
      await this.#attempt("delete", key, (path) => removeChecksum(path).then(() => unlessAbsent(rm(path))));
  }

  /** A writer that loses its draft or its folder fails, and has written nothing. */
  async purgeDeleted(): Promise<void> {
    const names = (await unlessAbsent(readdir(this.location, { recursive: true }))) ?? [];
    for (const path of ["", ...names]
      .map((name) => join(this.location, name))
      .sort()
      .reverse()) {
      const stats = await unlessAbsent(stat(path));
      if (path.endsWith(UNFINISHED) && stats && stats.ctimeMs < Date.now() - DRAFT_MS) await rm(path, { force: true });
      else if (stats?.isDirectory())
        await unlessAbsent(rmdir(path)).catch((error: unknown) =>
          errnoOf(error) === "ENOTEMPTY" ? undefined : Promise.reject(error),
        );
    }
  }

  async download(key: string, file: string, _options?: DownloadOptions): Promise<void> {
    if (!(await this.head(key))) throw new AlluviumError("NOT_FOUND", `${this.localPath(key)} does not exist.`);
    await this.#attempt("copy", key, (path) => copyFile(path, file, constants.COPYFILE_FICLONE));
  }

  upload(file: string, key: string): Promise<void> {
    return this.#attempt("write", key, (path) =>
      throughDraft(path, async (draft) => {
        await rename(file, draft).catch(async (error: unknown) => {
          if (errnoOf(error) !== "EXDEV") throw error;
          await copyFile(file, draft);
          await rm(file);
        });
        await flush(draft, "r+");
        await rename(draft, path);
      }),
    );
  }

  putStream(key: string, bytes: AsyncIterable<Uint8Array>): Promise<void> {
    return this.#attempt("write", key, (path) =>
      throughDraft(path, async (draft) => {
        await writeChunks(draft, bytes, { flags: "wx", flush: true });
        await rename(draft, path);
      }),
    );
  }

  child(folder: string): LocalStore {
    return new LocalStore(this.localPath(folder));
  }

  sibling(location: string): LocalStore {
    const parsed = parseLocation(location);
    if (parsed.kind === "local") return new LocalStore(parsed.folder);
    throw new AlluviumError("UNSUPPORTED", `${location} cannot be reached from the local folder ${this.location}.`);
  }

  async *#walk(folder: string, prefix: string, options: ListOptions): AsyncGenerator<ObjectInfo> {
    const { startAfter = "", shallow = false } = options;
    const entries = await this.#attempt("list", folder, (path) => unlessAbsent(readdir(path, { withFileTypes: true })));
    // A folder sorts with its slash, as its keys do. Names are filtered first: only the survivors cost a stat.
    const keys = (entries ?? [])
      .map((entry: Dirent) => folder + entry.name + (entry.isDirectory() ? "/" : ""))
      .filter((key) => key.startsWith(prefix) && !key.endsWith(UNFINISHED))
      .filter((key) =>
        key.endsWith("/") ? !shallow && (key > startAfter || startAfter.startsWith(key)) : key > startAfter,
      )
      .sort();
    for (let start = 0; start < keys.length; start += STATS_AT_ONCE) {
      const page = keys.slice(start, start + STATS_AT_ONCE);
      const infos = await allFinished(page.map((key) => (key.endsWith("/") ? undefined : this.head(key))));
      for (const [index, key] of page.entries()) {
        const info = infos[index];
        if (info) yield info;
        else if (key.endsWith("/")) yield* this.#walk(key, prefix, options);
      }
    }
  }

  async #attempt<T>(verb: string, key: string, action: (path: string) => Promise<T>): Promise<T> {
    const path = this.localPath(key);
    try {
      return await action(path);
    } catch (cause) {
      if (cause instanceof AlluviumError) throw cause;
      throw new AlluviumError("STORAGE_FAILED", `Could not ${verb} ${path}: ${messageOf(cause)}`, {
        retryable: TRANSIENT.includes(errnoOf(cause)),
        cause,
      });
    }
  }
}

/** Gives `publish` a hidden name beside `path` to write under, and makes the result survive a power cut. */
async function throughDraft<T>(path: string, publish: (draft: string) => Promise<T>): Promise<T> {
  const folder = dirname(path);
  const firstCreated = await mkdir(folder, { recursive: true });
  const draft = join(folder, `.${randomUUID()}${UNFINISHED}`);
  const result = await publish(draft).finally(() => rm(draft, { force: true }));
  // Windows cannot open a folder to flush it.
  if (process.platform === "win32") return result;
  const top = firstCreated === undefined ? folder : dirname(firstCreated);
  for (let changed = folder; ; changed = dirname(changed)) {
    await flush(changed, "r");
    if (changed === top) return result;
  }
}

/** Hadoop keeps a checksum beside each local file that it writes, and refuses a file that no longer matches it. */
async function removeChecksum(path: string): Promise<void> {
  await unlink(join(dirname(path), `.${basename(path)}.crc`)).catch((error: unknown) => {
    if (![...ABSENT, "ENAMETOOLONG"].includes(errnoOf(error))) throw error;
  });
}

async function flush(path: string, mode: "r" | "r+"): Promise<void> {
  await using handle = await open(path, mode);
  await handle.sync();
}

async function readRange(path: string, { start, end }: ByteRange): Promise<Uint8Array> {
  await using file = await open(path, "r");
  const bytes = Buffer.allocUnsafeSlow(Math.max(0, Math.min(end, (await file.stat()).size) - start));
  let filled = 0;
  while (filled < bytes.length) {
    const { bytesRead } = await file.read(bytes, filled, bytes.length - filled, start + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return bytes.subarray(0, filled);
}

function unlessAbsent<T>(pending: Promise<T>): Promise<T | undefined> {
  return pending.catch((error: unknown) => {
    if (ABSENT.includes(errnoOf(error))) return undefined;
    throw error;
  });
}

function tagOf(stats: BigIntStats): string {
  return `${stats.ino}-${stats.mtimeNs}-${stats.size}`;
}

function errnoOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? "";
}
