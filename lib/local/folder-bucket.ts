import { randomUUID } from "node:crypto";
import { type BigIntStats, constants, statSync } from "node:fs";
import { copyFile, mkdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { AlluviumError } from "../errors.ts";
import type { LandedObject, LandingBucket, ListedObject } from "../service/landing/landing-bucket.ts";
import { LocalStore } from "../storage/local.ts";
import type { ByteRange } from "../storage/object-store.ts";
import { putIfAbsent } from "../storage/put-if-absent.ts";
import { openForWriting } from "./open-files.ts";

/** How long a file must stay unchanged, besides being closed, before it counts as complete. */
export const QUIET_MS = 700;

/** A folder as the landing bucket. It keeps only each file's newest version. */
export class FolderBucket implements LandingBucket {
  readonly store: LocalStore;

  constructor(folder: string) {
    this.store = new LocalStore(folder);
  }

  /** The file under `key` as it is now. */
  current(key: string): LandedObject | undefined {
    let stats: BigIntStats;
    try {
      stats = statSync(this.store.localPath(key), { bigint: true });
    } catch {
      return undefined;
    }
    if (!stats.isFile()) return undefined;
    // The change time moves with every write and rename, and unlike the modified time it cannot be set back.
    const versionId = `${stats.ctimeNs}-${stats.size}`;
    return { key, versionId, etag: versionId, size: Number(stats.size), landedAt: Number(stats.ctimeMs) };
  }

  /** Those of `objects` that nobody is writing, and that have not changed since they were seen. */
  async closed(objects: readonly LandedObject[]): Promise<LandedObject[]> {
    const written = await openForWriting(objects.map(({ key }) => this.store.localPath(key)));
    return objects.filter((object) => !written.has(this.store.localPath(object.key)) && this.#isCurrent(object));
  }

  async *versions(prefix: string, startAfter?: string): AsyncGenerator<ListedObject> {
    const quiet: LandedObject[] = [];
    for await (const { key } of this.store.list(prefix, { startAfter })) {
      const object = this.current(key);
      if (object && object.landedAt < Date.now() - QUIET_MS) quiet.push(object);
    }
    for (const object of await this.closed(quiet)) yield { ...object, isLatest: true };
  }

  async download(object: LandedObject, file: string): Promise<void> {
    await this.store.download(object.key, file);
    this.#checkCurrent(object);
  }

  async read(object: LandedObject, range: ByteRange): Promise<Uint8Array> {
    const bytes = await this.store.get(object.key, { range });
    this.#checkCurrent(object);
    return bytes as Uint8Array;
  }

  #checkCurrent(object: LandedObject): void {
    if (!this.#isCurrent(object))
      throw new AlluviumError("NOT_FOUND", `${object.key} was replaced before it was loaded.`);
  }

  async create(key: string, bytes: Uint8Array): Promise<LandedObject> {
    await putIfAbsent(this.store, key, bytes);
    return this.#landed(key);
  }

  /** Lands a copy of `file` in one step. */
  async copyIn(file: string, key: string): Promise<LandedObject> {
    const path = this.store.localPath(key);
    const draft = join(dirname(path), `.${randomUUID()}`);
    await mkdir(dirname(path), { recursive: true });
    try {
      await copyFile(file, draft, constants.COPYFILE_FICLONE);
      await rename(draft, path);
    } finally {
      await rm(draft, { force: true });
    }
    return this.#landed(key);
  }

  #landed(key: string): LandedObject {
    const object = this.current(key);
    if (!object) throw new AlluviumError("NOT_FOUND", `${key} was removed as soon as it had landed.`);
    return object;
  }

  #isCurrent({ key, versionId }: LandedObject): boolean {
    return this.current(key)?.versionId === versionId;
  }
}
