import { open, rm } from "node:fs/promises";
import { mapConcurrently } from "../concurrently.ts";
import { AlluviumError, messageOf } from "../errors.ts";
import { downloadParts, wrongRange } from "./download-parts.ts";
import type {
  ByteRange,
  DownloadOptions,
  GetOptions,
  ListOptions,
  ObjectInfo,
  ObjectStore,
  PutOptions,
} from "./object-store.ts";

const PARALLEL_PARTS = 4;
const PARALLEL_DELETES = 16;

/** A vendor's calls on one bucket or container, by full object name. They throw the vendor's own errors. */
export interface Bucket {
  read(name: string, range?: ByteRange): Promise<Uint8Array>;
  describe(name: string): Promise<ObjectInfo | undefined>;
  /** Returns the tag. A conditional write is sent once. */
  write(name: string, bytes: Uint8Array, ifAbsent: boolean): Promise<string>;
  /** In ascending order. It may ignore `startAfter`. */
  list(prefix: string, options: ListOptions): AsyncIterable<ObjectInfo>;
  remove(name: string): Promise<unknown>;
  /** Present where one call for many names costs far less. Missing names count as removed. */
  removeAll?(names: readonly string[]): Promise<void>;
  upload(file: string, name: string): Promise<unknown>;
  /** The HTTP status behind an error, with 412 for an object that a conditional write found. */
  statusOf(error: unknown): number | undefined;
}

/** The bucket and the folder in it that a location names, with the location's plain spelling. */
export type Locate = (location: string) => { bucket: Bucket; prefix: string; location: string };

/** An object store over the few calls that every cloud has. */
export class BucketStore implements ObjectStore {
  readonly location: string;
  readonly #bucket: Bucket;
  readonly #root: string;

  constructor(
    private readonly locate: Locate,
    given: string,
  ) {
    const { bucket, prefix, location } = locate(given);
    this.location = location;
    this.#bucket = bucket;
    this.#root = prefix && `${prefix}/`;
  }

  async get(key: string, { range }: GetOptions = {}): Promise<Uint8Array | undefined> {
    if (range && range.end <= range.start) return (await this.head(key)) && new Uint8Array();
    const bytes = await this.#attempt("read", key, (name) => this.#bucket.read(name, range), {
      404: undefined,
      416: new Uint8Array(),
    });
    if (!range || !bytes || bytes.length === range.end - range.start) return bytes;
    // A range is cut short only by the object's end.
    const size = (await this.head(key))?.size ?? 0;
    if (bytes.length === Math.max(0, Math.min(range.end, size) - range.start)) return bytes;
    throw wrongRange(`${this.location}/${key}`, range, `${bytes.length} bytes`);
  }

  async head(key: string): Promise<ObjectInfo | undefined> {
    const info = await this.#attempt("read", key, (name) => this.#bucket.describe(name), { 404: undefined });
    return info && { ...info, key };
  }

  async put(key: string, bytes: Uint8Array, { ifAbsent = false }: PutOptions = {}): Promise<string> {
    const tag = await this.#attempt<string | undefined>(
      "write",
      key,
      (name) => this.#bucket.write(name, bytes, ifAbsent),
      ifAbsent ? { 412: undefined } : {},
    );
    if (tag === undefined) throw new AlluviumError("OBJECT_EXISTS", `${this.location}/${key} already exists.`);
    return tag;
  }

  async *list(prefix: string, { startAfter = "", shallow }: ListOptions = {}): AsyncGenerator<ObjectInfo> {
    try {
      for await (const info of this.#bucket.list(this.#root + prefix, {
        startAfter: this.#root + startAfter,
        shallow,
      })) {
        const key = info.key.slice(this.#root.length);
        if (key > startAfter && !key.endsWith("/")) yield { ...info, key };
      }
    } catch (error) {
      throw this.#failure("list", prefix, error);
    }
  }

  async delete(keys: readonly string[]): Promise<void> {
    const names = keys.map((key) => this.#root + key);
    if (this.#bucket.removeAll)
      return this.#bucket
        .removeAll(names)
        .catch((error: unknown) => Promise.reject(this.#failure("delete", keys[0] ?? "", error)));
    await mapConcurrently(keys, PARALLEL_DELETES, (key) =>
      this.#attempt("delete", key, (name) => this.#bucket.remove(name), { 404: undefined }),
    );
  }

  async download(key: string, file: string, options: DownloadOptions = {}): Promise<void> {
    const missing = (): AlluviumError => new AlluviumError("NOT_FOUND", `${this.location}/${key} does not exist.`);
    const size = options.size || (await this.head(key))?.size;
    if (size === undefined) throw missing();
    const parts = downloadParts(size, options.ranges);
    await using target = await open(file, "w");
    await target.truncate(size);
    await mapConcurrently(parts, PARALLEL_PARTS, async (range) => {
      const bytes = await this.get(key, { range });
      if (!bytes) throw missing();
      const { bytesWritten } = await target.write(bytes, 0, bytes.length, range.start);
      if (bytesWritten !== range.end - range.start)
        throw this.#failure("download", key, "it is shorter than it should be, or the disk is full");
    });
  }

  async upload(file: string, key: string): Promise<void> {
    await this.#attempt("upload", key, (name) => this.#bucket.upload(file, name), {});
    await rm(file);
  }

  child(folder: string): BucketStore {
    return this.sibling(`${this.location}/${folder}`);
  }

  sibling(location: string): BucketStore {
    return new BucketStore(this.locate, location);
  }

  /** `byStatus` gives the result for each status that is no failure. */
  async #attempt<Result>(
    verb: string,
    key: string,
    call: (name: string) => Promise<Result>,
    byStatus: Readonly<Record<number, Result | undefined>>,
  ): Promise<Result | undefined> {
    try {
      return await call(this.#root + key);
    } catch (error) {
      const status = this.#bucket.statusOf(error) ?? 0;
      if (status in byStatus) return byStatus[status];
      throw this.#failure(verb, key, error);
    }
  }

  #failure(verb: string, key: string, cause: unknown): AlluviumError {
    const status = this.#bucket.statusOf(cause) ?? 500;
    const retryable = status >= 500 || [408, 409, 429].includes(status);
    return new AlluviumError(
      "STORAGE_FAILED",
      `Could not ${verb} ${this.location}/${key}: ${messageOf(cause).split("\n")[0]}`,
      { cause, retryable },
    );
  }
}

/** Loads a vendor's SDK, which only its users install. */
export async function optionalPeer<Module>(name: string, load: () => Promise<Module>): Promise<Module> {
  return load().catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== "ERR_MODULE_NOT_FOUND") throw cause;
    throw new AlluviumError(
      "UNSUPPORTED",
      `This location needs a package that is not installed. Run: npm install ${name}`,
      { cause },
    );
  });
}

/** Looks a setting up in the storage options under any of its names, and then in the environment under the first. */
export function settingReader(
  options: Readonly<Record<string, string>>,
  environment: NodeJS.ProcessEnv,
): (...names: string[]) => string | undefined {
  const given = new Map(Object.entries(options).map(([name, value]) => [name.toLowerCase(), value]));
  return (...names) =>
    names.map((name) => given.get(name)).find(Boolean) ??
    (environment[(names[0] as string).toUpperCase()] || undefined);
}
