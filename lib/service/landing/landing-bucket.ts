import type { ByteRange, DownloadOptions } from "../../storage/object-store.ts";

/** One version of an object. Its bytes never change. */
export interface LandedObject {
  readonly key: string;
  /** `null`, as S3 spells it, for an object written while versioning was off. */
  readonly versionId: string;
  /** Without quotes. It tells apart objects that have no version. */
  readonly etag: string;
  readonly size: number;
  /** Epoch milliseconds. */
  readonly landedAt: number;
}

export interface ListedObject extends LandedObject {
  readonly isLatest: boolean;
  /** When its key was next deleted, if it was. It is 0 where the bucket does not know when. */
  readonly deletedAt?: number;
}

/** For a key that `mayRemove` refuses. */
export const REMOVAL_REMEDY =
  "Deploy with canEraseLandedFiles: true, which lets the service delete the landed files that match a table's source.";

export interface LandedDownload extends Pick<DownloadOptions, "onArrived"> {
  /** Whether a folder keeps a copy of the version. @default true */
  readonly keeps?: boolean;
}

export interface LandingBucket {
  /** A URL, or a local path. */
  readonly location: string;
  /**
   * Every version under `prefix`, in order of key, and for each key newest first. A folder leaves out the files that
   * may still be growing, unless `withNewest` is set.
   */
  versions(
    prefix: string,
    startAfter?: string,
    options?: { readonly withNewest?: boolean },
  ): AsyncIterable<ListedObject>;
  /** Fails with `NOT_FOUND` when that version is gone or archived. */
  download(object: LandedObject, file: string, options?: LandedDownload): Promise<void>;
  /** Fails likewise. */
  read(object: LandedObject, range: ByteRange): Promise<Uint8Array>;
  /** Whether the key has a current version. */
  has(key: string): Promise<boolean>;
  /** Whether the service is allowed to `remove` the key's versions. */
  mayRemove(key: string): boolean;
  /** Deletes one version for good. No older version becomes current in its place. */
  remove(object: LandedObject): Promise<void>;
  /** Creates the object unless its key is taken, and returns the one that is there. */
  create(key: string, bytes: Uint8Array): Promise<LandedObject>;
}
