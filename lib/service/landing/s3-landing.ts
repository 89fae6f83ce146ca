import { HeadObjectCommand, ListObjectVersionsCommand, type ListObjectVersionsCommandOutput } from "@aws-sdk/client-s3";
import { AlluviumError, messageOf } from "../../errors.ts";
import type { ByteRange } from "../../storage/object-store.ts";
import { putIfAbsent } from "../../storage/put-if-absent.ts";
import { type S3Clients, S3Store } from "../../storage/s3.ts";
import { isArchived } from "../../storage/s3-errors.ts";
import type { LandedObject, LandingBucket, ListedObject } from "./landing-bucket.ts";

export class S3Landing implements LandingBucket {
  readonly #clients: S3Clients;
  readonly #bucket: string;
  readonly #store: S3Store;

  constructor(clients: S3Clients, bucket: string) {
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

  async download(object: LandedObject, file: string): Promise<void> {
    const { key, versionId, size } = object;
    await this.#store
      .download(key, file, { versionId, size: versionId === "null" ? undefined : size })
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

  async remove(object: LandedObject): Promise<void> {
    const { key, versionId, etag } = object;
    if (versionId === "null" && unquoted((await this.#store.head(key, { versionId }))?.tag) !== etag) return;
    await this.#store.deleteVersions([object]);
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
