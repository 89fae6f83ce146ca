export interface ObjectInfo {
  /** Relative to the store's root, with `/` between folders and no escaping. */
  readonly key: string;
  readonly size: number;
  /** Epoch milliseconds. */
  readonly modifiedAt: number;
  /** Changes when the object is replaced. Good for validating a cache, never for deciding who wrote it. */
  readonly tag: string;
}

/** From `start` up to, and not including, `end`. */
export interface ByteRange {
  readonly start: number;
  readonly end: number;
}

export interface ReadOptions {
  /** One version of an object in a versioned bucket. */
  readonly versionId?: string;
}

export interface GetOptions extends ReadOptions {
  readonly range?: ByteRange;
}

export interface DownloadOptions extends ReadOptions {
  /** The object's size when known, which saves a request. */
  readonly size?: number;
  /** Fetch only these ranges, each to its own offset of a sparse file of `size` bytes. */
  readonly ranges?: readonly ByteRange[];
  /** May be told how many of the file's first bytes have arrived, as that grows. Not with `ranges`. */
  readonly onArrived?: (bytes: number) => void;
}

export interface PutOptions {
  /** Fail with `OBJECT_EXISTS` unless this call creates the object. A lost reply is never resent. */
  readonly ifAbsent?: boolean;
}

export interface ListOptions {
  /** Only keys that sort after this one. */
  readonly startAfter?: string;
  /** Leave out what is in subfolders of the prefix. */
  readonly shallow?: boolean;
}

/**
 * A tree of immutable objects under one root. Failures are `STORAGE_FAILED`, retryable when transient.
 * An object appears whole or not at all.
 */
export interface ObjectStore {
  /** The root, unescaped and with no trailing slash: `s3://bucket/prefix` or an absolute folder. */
  readonly location: string;
  /** Undefined when there is no such object. */
  get(key: string, options?: GetOptions): Promise<Uint8Array | undefined>;
  head(key: string, options?: ReadOptions): Promise<ObjectInfo | undefined>;
  /** Returns the new object's tag. */
  put(key: string, bytes: Uint8Array, options?: PutOptions): Promise<string>;
  /** Objects whose key starts with `prefix`, in ascending order of key. */
  list(prefix: string, options?: ListOptions): AsyncIterable<ObjectInfo>;
  /** Missing keys count as deleted. */
  delete(keys: readonly string[]): Promise<void>;
  /** Copies an object to a local file. Fails with `NOT_FOUND`. */
  download(key: string, file: string, options?: DownloadOptions): Promise<void>;
  /** Moves a local file into the store: the file is gone afterwards. */
  upload(file: string, key: string): Promise<void>;
  /** Present when the store can take an object of unknown size while it is being made. */
  putStream?(key: string, bytes: AsyncIterable<Uint8Array>): Promise<void>;
  /** The store rooted at a folder under this one. */
  child(folder: string): ObjectStore;
  /** The store at another location of the same kind, with the same credentials. Other kinds are `UNSUPPORTED`. */
  sibling(location: string): ObjectStore;
  /** Removes what deleted and replaced objects have left under the root: a bucket's noncurrent versions, or empty folders. */
  purgeDeleted?(): Promise<void>;
  /** Present when objects are plain files that can be read in place. */
  localPath?(key: string): string;
  /** Present when the store can hand out a link that needs no credentials. */
  signedUrl?(key: string, expiresInSeconds: number): Promise<string>;
}
