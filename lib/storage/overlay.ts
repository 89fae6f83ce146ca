import { LocalStore } from "./local.ts";
import type {
  DownloadOptions,
  GetOptions,
  ListOptions,
  ObjectInfo,
  ObjectStore,
  PutOptions,
  ReadOptions,
} from "./object-store.ts";

/** For trying a write out. It reads as `base` does, but what is written goes to a local folder. A listing shows only `base`. */
export class OverlayStore implements ObjectStore {
  readonly location: string;
  readonly #written: LocalStore;

  constructor(
    private readonly base: ObjectStore,
    private readonly folder: string,
  ) {
    this.location = base.location;
    this.#written = new LocalStore(folder);
  }

  async #holderOf(key: string): Promise<ObjectStore> {
    return (await this.#written.head(key)) ? this.#written : this.base;
  }

  async get(key: string, options?: GetOptions): Promise<Uint8Array | undefined> {
    return (await this.#holderOf(key)).get(key, options);
  }

  async head(key: string, options?: ReadOptions): Promise<ObjectInfo | undefined> {
    return (await this.#holderOf(key)).head(key, options);
  }

  async download(key: string, file: string, options?: DownloadOptions): Promise<void> {
    return (await this.#holderOf(key)).download(key, file, options);
  }

  list(prefix: string, options?: ListOptions): AsyncIterable<ObjectInfo> {
    return this.base.list(prefix, options);
  }

  put(key: string, bytes: Uint8Array, options?: PutOptions): Promise<string> {
    return this.#written.put(key, bytes, options);
  }

  upload(file: string, key: string): Promise<void> {
    return this.#written.upload(file, key);
  }

  delete(keys: readonly string[]): Promise<void> {
    return this.#written.delete(keys);
  }

  child(folder: string): ObjectStore {
    return new OverlayStore(this.base.child(folder), `${this.folder}/${folder}`);
  }

  sibling(location: string): ObjectStore {
    return this.base.sibling(location);
  }
}
