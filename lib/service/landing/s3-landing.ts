import {
  DeleteObjectCommand,
  HeadObjectCommand,
  ListObjectVersionsCommand,
  type ListObjectVersionsCommandOutput,
} from "@aws-sdk/client-s3";
import { AlluviumError, messageOf } from "../../errors.ts";
import { matchesPolicyPattern } from "../../patterns.ts";
import type { ByteRange } from "../../storage/object-store.ts";
import { putIfAbsent } from "../../storage/put-if-absent.ts";
import { type S3Clients, S3Store } from "../../storage/s3.ts";
import { isAbsent, isArchived, s3Failure, statusOf } from "../../storage/s3-errors.ts";
import type { LandedDownload, LandedObject, LandingBucket, ListedObject } from "./landing-bucket.ts";

export class S3Landing implements LandingBucket {
  readonly #clients: S3Clients;
  readonly #bucket: string;
  readonly #store: S3Store;
  readonly #removable: readonly string[];

  /** `removable` are the IAM patterns of the keys that the job's role may delete. */
  constructor(clients: S3Clients, bucket: string, removable: readonly string[] = []) {
    this.#removable = removable;
    this.#clients = clients;
    this.#bucket = bucket;
    this.#store = new S3Store(clients, `s3://${bucket}`);
  }

  get location(): string {
    return this.#store.location;
  }

  async *versions(prefix: string, startAfter?: string): AsyncGenerator<ListedObject> {
    let page: Partial<ListObjectVersionsCommandOutput> = { NextKeyMarker: startAfter };
    let deletions = new Map<string | undefined, number[]>();
    do {
      // A key's deletions come before its older versions, and so may be on the page before.
      deletions = new Map([[page.NextKeyMarker, deletions.get(page.NextKeyMarker) ?? []]]);
      const markers = { KeyMarker: page.NextKeyMarker, VersionIdMarker: page.NextVersionIdMarker };
      const command = new ListObjectVersionsCommand({ Bucket: this.#bucket, Prefix: prefix, ...markers });
      page = await this.#call(this.#clients.retrying.send(command));
      for (const { Key, LastModified } of page.DeleteMarkers ?? [])
        deletions.set(Key, [...(deletions.get(Key) ?? []), Number(LastModified)]);
      for (const { Key = "", Size, IsLatest = false, ...version } of page.Versions ?? []) {
        const object = landed(Key, Size, version);
        const later = IsLatest ? [] : (deletions.get(Key) ?? []).filter((time) => time >= object.landedAt);
        yield { ...object, isLatest: IsLatest, ...(later.length > 0 && { deletedAt: Math.min(...later) }) };
      }
    } while (page.IsTruncated);
  }

  async download(object: LandedObject, file: string, { onArrived }: LandedDownload = {}): Promise<void> {
    const { key, versionId, size } = object;
    await this.#store
      .download(key, file, { versionId, size: versionId === "null" ? undefined : size, onArrived })
      .catch(unlessArchived);
    await this.#checkUnchanged(object);
  }

  async read(object: LandedObject, range: ByteRange): Promise<Uint8Array> {
    const bytes = await this.#store.get(object.key, { versionId: object.versionId, range }).catch(unlessArchived);
    if (!bytes) throw new AlluviumError("NOT_FOUND", `s3://${this.#bucket}/${object.key} does not exist.`);
    await this.#checkUnchanged(object);
    return bytes;
  }

  /** Nothing pins an object without a version, so it is checked after it has been read. */
  async #checkUnchanged({ key, versionId, etag }: LandedObject): Promise<void> {
    if (versionId !== "null" || unquoted((await this.#store.head(key, { versionId }))?.tag) === etag) return;
    throw new AlluviumError("NOT_FOUND", `${key} was replaced. Turn on versioning for the bucket ${this.#bucket}.`);
  }

  async has(key: string): Promise<boolean> {
    for await (const listed of this.versions(key)) return listed.key === key && listed.isLatest;
    return false;
  }

  mayRemove(key: string): boolean {
    return this.#removable.some((pattern) => matchesPolicyPattern(pattern, key));
  }

  async remove(object: LandedObject): Promise<void> {
    const { key, versionId, etag } = object;
    const versions = await this.#versionsOf(key);
    const listed = versions.find(
      (each) => each.versionId === versionId && (versionId !== "null" || each.etag === etag),
    );
    if (!listed) return;
    const marker = listed.isLatest && versions.length > 1 ? await this.#hide(listed) : undefined;
    // While versioning is suspended, a marker takes the place of the version that has no id, and so has its name.
    if (marker !== versionId) await this.#store.deleteVersions([object]);
  }

  /** Puts a delete marker over the current version, and returns its id. Undefined if another has landed meanwhile. */
  async #hide({ key, versionId, etag }: LandedObject): Promise<string | undefined> {
    const command = new DeleteObjectCommand({ Bucket: this.#bucket, Key: key, IfMatch: `"${etag}"` });
    // A second try would leave a second marker.
    const hidden = await this.#clients.once.send(command).catch((cause: unknown) => {
      if (statusOf(cause) === 412 || isAbsent(cause)) return undefined;
      throw s3Failure(`delete s3://${this.#bucket}/${key}`, cause);
    });
    if (!hidden) return undefined;
    const { VersionId: marker = "null" } = hidden;
    // The condition lets the same bytes land again, and some stores ignore it.
    const isOvertaken = (await this.#versionsOf(key)).findIndex((each) => each.versionId === versionId) > 0;
    if (!isOvertaken) return marker;
    await this.#store.deleteVersions([{ key, versionId: marker }]);
    return undefined;
  }

  async #versionsOf(key: string): Promise<ListedObject[]> {
    const versions: ListedObject[] = [];
    for await (const listed of this.versions(key)) {
      if (listed.key !== key) break;
      versions.push(listed);
    }
    return versions;
  }

  async create(key: string, bytes: Uint8Array): Promise<LandedObject> {
    await putIfAbsent(this.#store, key, bytes);
    const head = await this.#call(
      this.#clients.retrying.send(new HeadObjectCommand({ Bucket: this.#bucket, Key: key })),
    );
    return landed(key, head.ContentLength, head);
  }

  #call<T>(request: Promise<T>): Promise<T> {
    return request.catch((cause: unknown) => {
      const message = `Could not read the landing bucket ${this.#bucket}: ${messageOf(cause)}`;
      throw new AlluviumError("STORAGE_FAILED", message, { retryable: true, cause });
    });
  }
}

/** A restore takes hours and a person, and the table's other files must not wait for it. */
function unlessArchived(cause: unknown): never {
  throw isArchived(cause) ? new AlluviumError("NOT_FOUND", messageOf(cause), { cause }) : cause;
}

function landed(
  key: string,
  size: number | undefined,
  { VersionId = "null", ETag, LastModified }: { VersionId?: string; ETag?: string; LastModified?: Date },
): LandedObject {
  return { key, versionId: VersionId, etag: unquoted(ETag), size: size ?? 0, landedAt: Number(LastModified) };
}

function unquoted(etag = ""): string {
  return etag.replaceAll('"', "");
}
