import type {
  DownloadOptions,
  GetOptions,
  ListOptions,
  ObjectInfo,
  ObjectStore,
  PutOptions,
  ReadOptions,
} from "./object-store.ts";

/** A store whose credentials expire. Each call goes to the store that `current` gives, which has credentials for it. */
export class RenewingStore implements ObjectStore {
  constructor(
    readonly location: string,
    private readonly current: () => Promise<ObjectStore>,
  ) {}

  async get(key: string, options?: GetOptions): Promise<Uint8Array | undefined> {
    return (await this.current()).get(key, options);
  }

  async head(key: string, options?: ReadOptions): Promise<ObjectInfo | undefined> {
    return (await this.current()).head(key, options);
  }

  async put(key: string, bytes: Uint8Array, options?: PutOptions): Promise<string> {
    return (await this.current()).put(key, bytes, options);
  }

  async *list(prefix: string, options?: ListOptions): AsyncGenerator<ObjectInfo> {
    yield* (await this.current()).list(prefix, options);
  }

  async delete(keys: readonly string[]): Promise<void> {
    return (await this.current()).delete(keys);
  }

  async download(key: string, file: string, options?: DownloadOptions): Promise<void> {
    return (await this.current()).download(key, file, options);
  }

  async upload(file: string, key: string): Promise<void> {
    return (await this.current()).upload(file, key);
  }

  async purgeDeleted(): Promise<void> {
    return (await this.current()).purgeDeleted?.();
  }

  child(folder: string): ObjectStore {
    return this.sibling(`${this.location}/${folder}`);
  }

  sibling(location: string): ObjectStore {
    return new RenewingStore(location.replace(/\/+$/, ""), async () => (await this.current()).sibling(location));
  }
}
