import { createReadStream } from "node:fs";
import { type FileHandle, open, readFile, rm, stat } from "node:fs/promises";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import {
  DeleteObjectsCommand,
  GetObjectCommand,
  type GetObjectCommandInput,
  type GetObjectCommandOutput,
  HeadObjectCommand,
  ListObjectVersionsCommand,
  type ListObjectVersionsCommandOutput,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
  type S3ClientConfig,
} from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import { getSignedUrl } from "@aws-sdk/s3-request-presigner";
import pLimit, { type LimitFunction } from "p-limit";
import { mapConcurrently } from "../concurrently.ts";
import { AlluviumError } from "../errors.ts";
import { awsClientConfig, type StorageOptions, storageOption } from "./aws-config.ts";
import { downloadParts, PARALLEL_RANGES, partsInOrder, writePart, wrongRange } from "./download-parts.ts";
import { parseLocation } from "./location.ts";
import type {
  ByteRange,
  DownloadOptions,
  GetOptions,
  ListOptions,
  ObjectInfo,
  ObjectStore,
  PutOptions,
  ReadOptions,
} from "./object-store.ts";
import { isAbsent, s3Failure, statusOf } from "./s3-errors.ts";

const UPLOAD_PART = 8 * 2 ** 20;
const MAX_PARTS = 10_000;
const MAX_KEYS_PER_DELETE = 1000;
const BODY_ATTEMPTS = 3;
/** Enough to fill a Lambda's link, and few enough that each keeps moving, within its 1,024 file descriptors. */
const PARALLEL_TRANSFERS = 32;

type Body = NonNullable<GetObjectCommandOutput["Body"]>;

export interface S3Clients {
  readonly retrying: S3Client;
  /** For conditional puts: a resend after a lost reply would be refused by the object that it created. */
  readonly once: S3Client;
  /** Reads and uploads wait their turn here, where no timeout runs. */
  readonly transfers: LimitFunction;
}

export function connectS3(options: StorageOptions = {}, environment = process.env): S3Clients {
  const common = awsClientConfig(options, "s3", environment);
  const isCustom = common.endpoint !== undefined;
  const virtualHosted = storageOption(options, "virtual_hosted_style_request")?.toLowerCase();
  const style = storageOption(options, "s3_addressing_style")?.toLowerCase();
  const config: S3ClientConfig = {
    ...common,
    forcePathStyle: style === "path" || (isCustom && style !== "virtual" && virtualHosted !== "true"),
    followRegionRedirects: !isCustom,
    // Many servers that speak S3 refuse the checksum trailers that the SDK sends by default.
    ...(isCustom && !environment.AWS_REQUEST_CHECKSUM_CALCULATION && { requestChecksumCalculation: "WHEN_REQUIRED" }),
    ...(isCustom && !environment.AWS_RESPONSE_CHECKSUM_VALIDATION && { responseChecksumValidation: "WHEN_REQUIRED" }),
  };
  return {
    retrying: new S3Client(config),
    once: new S3Client({ ...config, maxAttempts: 1 }),
    transfers: pLimit(PARALLEL_TRANSFERS),
  };
}

export class S3Store implements ObjectStore {
  readonly location: string;
  readonly #clients: S3Clients;
  readonly #bucket: string;
  readonly #root: string;

  constructor(clients: S3Clients, location: string) {
    const parsed = parseLocation(location);
    if (parsed.kind !== "s3")
      throw new AlluviumError("UNSUPPORTED", `${location} cannot be reached from a store on S3.`);
    this.#clients = clients;
    this.#bucket = parsed.bucket;
    this.#root = parsed.prefix && `${parsed.prefix}/`;
    this.location = `${parsed.scheme}://${parsed.bucket}${parsed.prefix && `/${parsed.prefix}`}`;
  }

  async get(key: string, { range, versionId }: GetOptions = {}): Promise<Uint8Array | undefined> {
    // HTTP cannot ask for no bytes, and S3 answers a malformed range with the whole object.
    if (range && range.end <= range.start) return (await this.head(key, { versionId })) && new Uint8Array();
    try {
      return await this.#read({ ...this.#address(key), VersionId: versionId }, range, async (body, reply) => {
        const bytes = await body.transformToByteArray();
        checkLength(bytes.length, reply);
        return bytes;
      });
    } catch (error) {
      if (isAbsent(error)) return undefined;
      if (statusOf(error) === 416) return new Uint8Array();
      throw this.#failure("read", key, error);
    }
  }

  async head(key: string, { versionId }: ReadOptions = {}): Promise<ObjectInfo | undefined> {
    try {
      const reply = await this.#clients.retrying.send(
        new HeadObjectCommand({ ...this.#address(key), VersionId: versionId }),
      );
      return { key, size: reply.ContentLength ?? 0, modifiedAt: Number(reply.LastModified), tag: reply.ETag ?? "" };
    } catch (error) {
      if (isAbsent(error)) return undefined;
      throw this.#failure("read", key, error);
    }
  }

  async put(key: string, bytes: Uint8Array, { ifAbsent = false }: PutOptions = {}): Promise<string> {
    const command = new PutObjectCommand({
      ...this.#address(key),
      Body: bytes,
      IfNoneMatch: ifAbsent ? "*" : undefined,
    });
    try {
      return (await (ifAbsent ? this.#clients.once : this.#clients.retrying).send(command)).ETag ?? "";
    } catch (cause) {
      if (ifAbsent && statusOf(cause) === 412) {
        throw new AlluviumError("OBJECT_EXISTS", `${this.location}/${key} already exists.`, { cause });
      }
      throw this.#failure("write", key, cause);
    }
  }

  async *list(prefix: string, { startAfter, shallow }: ListOptions = {}): AsyncGenerator<ObjectInfo> {
    const pages = paginateListObjectsV2(
      { client: this.#clients.retrying },
      {
        Bucket: this.#bucket,
        Prefix: this.#root + prefix,
        StartAfter: startAfter ? this.#root + startAfter : undefined,
        Delimiter: shallow ? "/" : undefined,
      },
    );
    try {
      for await (const page of pages) {
        for (const { Key = "", Size = 0, LastModified, ETag = "" } of page.Contents ?? []) {
          // Consoles and Hadoop leave an empty object to stand for each folder.
          if (Key.endsWith("/")) continue;
          yield { key: Key.slice(this.#root.length), size: Size, modifiedAt: Number(LastModified), tag: ETag };
        }
      }
    } catch (error) {
      throw this.#failure("list", prefix, error);
    }
  }

  delete(keys: readonly string[]): Promise<void> {
    return this.deleteVersions(keys.map((key) => ({ key })));
  }

  /** Delete markers go last: without its marker, a key's older version would be current again. */
  async purgeDeleted(): Promise<void> {
    for (const kind of ["Versions", "DeleteMarkers"] as const) {
      const doomed: { key: string; versionId?: string }[] = [];
      let page: Partial<ListObjectVersionsCommandOutput> = {};
      do {
        const from = { KeyMarker: page.NextKeyMarker, VersionIdMarker: page.NextVersionIdMarker };
        page = await this.#clients.retrying
          .send(new ListObjectVersionsCommand({ Bucket: this.#bucket, Prefix: this.#root, ...from }))
          .catch((error: unknown) => {
            throw this.#failure("list", "", error);
          });
        // A key that was deleted since the first pass still has a version, which may be on the next page.
        const hidden = new Set([...(page.Versions ?? []).map(({ Key }) => Key), page.NextKeyMarker]);
        for (const { Key = "", VersionId, IsLatest } of page[kind] ?? [])
          if (kind === "Versions" ? !IsLatest : !hidden.has(Key))
            doomed.push({ key: Key.slice(this.#root.length), versionId: VersionId });
      } while (page.IsTruncated);
      await this.deleteVersions(doomed);
    }
  }

  /** One that names its version is gone for good. */
  async deleteVersions(versions: readonly { readonly key: string; readonly versionId?: string }[]): Promise<void> {
    for (let start = 0; start < versions.length; start += MAX_KEYS_PER_DELETE) {
      const objects = versions
        .slice(start, start + MAX_KEYS_PER_DELETE)
        .map(({ key, versionId }) => ({ Key: this.#root + key, VersionId: versionId }));
      const { Errors = [] } = await this.#clients.retrying
        .send(new DeleteObjectsCommand({ Bucket: this.#bucket, Delete: { Objects: objects, Quiet: true } }))
        .catch((error: unknown) => {
          throw this.#failure("delete", versions[start]?.key ?? "", error);
        });
      const refusals = Errors.filter(({ Code }) => Code !== "NoSuchKey" && Code !== "NoSuchVersion");
      const [first] = refusals;
      if (first) {
        throw new AlluviumError(
          "STORAGE_FAILED",
          `Could not delete ${refusals.length} of ${objects.length} objects, the first being ` +
            `s3://${this.#bucket}/${first.Key}: ${first.Code}, ${first.Message}`,
          { retryable: refusals.every(({ Code }) => Code === "InternalError" || Code === "SlowDown") },
        );
      }
    }
  }

  async download(
    key: string,
    file: string,
    { versionId, ranges, onArrived, ...known }: DownloadOptions = {},
  ): Promise<void> {
    const missing = (): AlluviumError => new AlluviumError("NOT_FOUND", `${this.location}/${key} does not exist.`);
    // An empty object takes no GET, so nothing else would notice that it is gone.
    const size = known.size || (await this.head(key, { versionId }))?.size;
    if (size === undefined) throw missing();
    const parts = onArrived ? partsInOrder(size) : downloadParts(size, ranges);
    try {
      await using target = await open(file, "w");
      await target.truncate(size);
      await this.#fetchParts({ ...this.#address(key), VersionId: versionId }, parts, size, target, onArrived);
    } catch (error) {
      await rm(file, { force: true });
      throw isAbsent(error) ? missing() : this.#failure("download", key, error);
    }
  }

  async upload(file: string, key: string): Promise<void> {
    try {
      const { size } = await stat(file);
      await this.#clients.transfers(async () => {
        if (size <= UPLOAD_PART) return this.put(key, await readFile(file));
        return new Upload({
          client: this.#clients.retrying,
          params: { ...this.#address(key), Body: createReadStream(file, { highWaterMark: 2 ** 20 }) },
          partSize: Math.max(UPLOAD_PART, Math.ceil(size / MAX_PARTS)),
        }).done();
      });
      await rm(file);
    } catch (error) {
      throw this.#failure("upload", key, error);
    }
  }

  /** It takes no turn among the transfers, since its bytes may be waiting for one. */
  async putStream(key: string, bytes: AsyncIterable<Uint8Array>): Promise<void> {
    const params = { ...this.#address(key), Body: Readable.from(bytes, { highWaterMark: 1 }) };
    await new Upload({ client: this.#clients.retrying, params, partSize: UPLOAD_PART })
      .done()
      .catch((error: unknown) => {
        throw this.#failure("upload", key, error);
      });
  }

  child(folder: string): S3Store {
    return new S3Store(this.#clients, `${this.location}/${folder}`);
  }

  sibling(location: string): S3Store {
    return new S3Store(this.#clients, location);
  }

  signedUrl(key: string, expiresInSeconds: number): Promise<string> {
    return getSignedUrl(this.#clients.retrying, new GetObjectCommand(this.#address(key)), {
      expiresIn: expiresInSeconds,
    });
  }

  async #fetchParts(
    request: GetObjectCommandInput,
    parts: ByteRange[],
    size: number,
    target: FileHandle,
    onArrived: DownloadOptions["onArrived"],
  ): Promise<void> {
    const tags = new Set<string | undefined>();
    const fetchPart = (part: ByteRange): Promise<void> =>
      this.#read(request, part, async (body, reply) => {
        const total = Number(reply.ContentRange?.split("/")[1] ?? reply.ContentLength);
        if (tags.add(reply.ETag).size > 1 || total !== size) {
          await body.transformToWebStream().cancel();
          throw new AlluviumError(
            "STORAGE_FAILED",
            `s3://${request.Bucket}/${request.Key} is not the ${size}-byte object that was asked for: it was replaced or damaged.`,
            { retryable: true },
          );
        }
        checkLength(await writePart(target, body as AsyncIterable<Uint8Array>, part.start), reply);
      });
    // Every part settles before the caller closes the file under it.
    const pending = new Set(parts);
    await mapConcurrently(parts, PARALLEL_RANGES, async (part) => {
      await fetchPart(part);
      pending.delete(part);
      onArrived?.(pending.values().next().value?.start ?? size);
    });
  }

  /** The SDK retries a request until its headers arrive, but not a body that breaks off. */
  #read<T>(
    request: GetObjectCommandInput,
    range: ByteRange | undefined,
    consume: (body: Body, reply: GetObjectCommandOutput) => Promise<T>,
  ): Promise<T> {
    const Range = range && `bytes=${range.start}-${range.end - 1}`;
    return this.#clients.transfers(async () => {
      for (let attempt = 1; ; attempt++) {
        const reply = await this.#clients.retrying.send(new GetObjectCommand({ ...request, Range }));
        const body = reply.Body as Body;
        if (range && !holdsRange(reply, range)) {
          await body.transformToWebStream().cancel();
          throw wrongRange(`s3://${request.Bucket}/${request.Key}`, range, reply.ContentRange ?? "the whole object");
        }
        try {
          return await consume(body, reply);
        } catch (error) {
          if (attempt === BODY_ATTEMPTS || error instanceof AlluviumError) throw error;
          await sleep(Math.random() * 100 * attempt);
        }
      }
    });
  }

  #address(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.#bucket, Key: this.#root + key };
  }

  #failure(verb: string, key: string, cause: unknown): AlluviumError {
    return s3Failure(`${verb} ${this.location}/${key}`, cause);
  }
}

/** Whether a reply holds just the bytes of `range` that the object has. HTTP lets a server ignore `Range`. */
function holdsRange({ ContentRange, ContentLength }: GetObjectCommandOutput, { start, end }: ByteRange): boolean {
  if (ContentRange === undefined) return start === 0 && ContentLength !== undefined && ContentLength <= end;
  const [first, last, total] = (/^bytes (\d+)-(\d+)\/(\d+)$/.exec(ContentRange) ?? []).slice(1).map(Number);
  const stop = Math.min(end, total ?? Number.NaN);
  return first === start && last === stop - 1 && (ContentLength ?? stop - start) === stop - start;
}

/** A body that ends early without a stated length looks complete to HTTP. */
function checkLength(received: number, { ContentRange = "" }: GetObjectCommandOutput): void {
  const [, first, last] = /(\d+)-(\d+)/.exec(ContentRange) ?? [];
  if (first && received !== Number(last) - Number(first) + 1)
    throw new Error(`The reply had ${received} bytes for ${ContentRange}.`);
}
