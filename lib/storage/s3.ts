import { createReadStream } from "node:fs";
import { type FileHandle, open, readFile, rm, stat } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import {
  DeleteObjectsCommand,
  GetObjectCommand,
  type GetObjectCommandInput,
  type GetObjectCommandOutput,
  HeadObjectCommand,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
  type S3ClientConfig,
} from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import { getSignedUrl } from "@aws-sdk/s3-request-presigner";
import pLimit from "p-limit";
import { AlluviumError, messageOf } from "../errors.ts";
import { awsClientConfig, type StorageOptions, storageOption } from "./aws-config.ts";
import { downloadParts, writePart } from "./download-parts.ts";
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

const UPLOAD_PART = 8 * 2 ** 20;
const MAX_PARTS = 10_000;
const MAX_KEYS_PER_DELETE = 1000;
const PARALLEL_RANGES = 8;
const BODY_ATTEMPTS = 3;

export interface S3Clients {
  readonly retrying: S3Client;
  /** For conditional puts: a resend after a lost reply would be refused by the object that it created. */
  readonly once: S3Client;
}

export function connectS3(options: StorageOptions = {}, environment?: NodeJS.ProcessEnv): S3Clients {
  const common = awsClientConfig(options, "s3", environment);
  const isCustom = common.endpoint !== undefined;
  const virtualHosted = storageOption(options, "virtual_hosted_style_request")?.toLowerCase();
  const style = storageOption(options, "s3_addressing_style")?.toLowerCase();
  const config: S3ClientConfig = {
    ...common,
    forcePathStyle: style === "path" || (isCustom && style !== "virtual" && virtualHosted !== "true"),
    followRegionRedirects: !isCustom,
    // Many servers that speak S3 refuse the checksum trailers that the SDK sends by default.
    ...(isCustom && { requestChecksumCalculation: "WHEN_REQUIRED", responseChecksumValidation: "WHEN_REQUIRED" }),
  };
  return { retrying: new S3Client(config), once: new S3Client({ ...config, maxAttempts: 1 }) };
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
      const request = { ...this.#address(key), VersionId: versionId, Range: range && rangeHeader(range) };
      return await this.#read(request, (body) => body.transformToByteArray());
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

  async delete(keys: readonly string[]): Promise<void> {
    for (let start = 0; start < keys.length; start += MAX_KEYS_PER_DELETE) {
      const objects = keys.slice(start, start + MAX_KEYS_PER_DELETE).map((key) => ({ Key: this.#root + key }));
      const { Errors = [] } = await this.#clients.retrying
        .send(new DeleteObjectsCommand({ Bucket: this.#bucket, Delete: { Objects: objects, Quiet: true } }))
        .catch((error: unknown) => {
          throw this.#failure("delete", keys[start] ?? "", error);
        });
      const refusals = Errors.filter(({ Code }) => Code !== "NoSuchKey");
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

  async download(key: string, file: string, { versionId, ranges, ...known }: DownloadOptions = {}): Promise<void> {
    const missing = (): AlluviumError => new AlluviumError("NOT_FOUND", `${this.location}/${key} does not exist.`);
    // An empty object takes no GET, so nothing else would notice that it is gone.
    const size = known.size || (await this.head(key, { versionId }))?.size;
    if (size === undefined) throw missing();
    const parts = downloadParts(size, ranges);
    try {
      await using target = await open(file, "w");
      await target.truncate(size);
      await this.#fetchParts({ ...this.#address(key), VersionId: versionId }, parts, size, target);
    } catch (error) {
      await rm(file, { force: true });
      throw isAbsent(error) ? missing() : this.#failure("download", key, error);
    }
  }

  async upload(file: string, key: string): Promise<void> {
    try {
      const { size } = await stat(file);
      if (size <= UPLOAD_PART) await this.put(key, await readFile(file));
      else {
        await new Upload({
          client: this.#clients.retrying,
          params: { ...this.#address(key), Body: createReadStream(file, { highWaterMark: 2 ** 20 }) },
          partSize: Math.max(UPLOAD_PART, Math.ceil(size / MAX_PARTS)),
        }).done();
      }
      await rm(file);
    } catch (error) {
      throw this.#failure("upload", key, error);
    }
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
  ): Promise<void> {
    const tags = new Set<string | undefined>();
    const failures: unknown[] = [];
    const fetchPart = (part: ByteRange): Promise<void> =>
      this.#read({ ...request, Range: rangeHeader(part) }, async (body, reply) => {
        const total = Number(reply.ContentRange?.split("/")[1] ?? reply.ContentLength);
        if (tags.add(reply.ETag).size > 1 || total !== size) {
          await body.transformToWebStream().cancel();
          throw new AlluviumError(
            "STORAGE_FAILED",
            `s3://${request.Bucket}/${request.Key} is not the ${size}-byte object that was asked for: it was replaced.`,
            { retryable: true },
          );
        }
        await writePart(target, body as AsyncIterable<Uint8Array>, part.start);
      });
    // Every part settles before the caller closes the file under it.
    const limit = pLimit(PARALLEL_RANGES);
    const unlessFailed = async (part: ByteRange): Promise<void> => {
      if (failures.length === 0) await fetchPart(part).catch((error: unknown) => failures.push(error));
    };
    await Promise.all(parts.map((part) => limit(unlessFailed, part)));
    if (failures.length > 0) throw failures[0];
  }

  /** The SDK retries a request until its headers arrive, but not a body that breaks off. */
  async #read<T>(
    request: GetObjectCommandInput,
    consume: (body: NonNullable<GetObjectCommandOutput["Body"]>, reply: GetObjectCommandOutput) => Promise<T>,
  ): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      const reply = await this.#clients.retrying.send(new GetObjectCommand(request));
      try {
        return await consume(reply.Body as NonNullable<GetObjectCommandOutput["Body"]>, reply);
      } catch (error) {
        if (attempt === BODY_ATTEMPTS || error instanceof AlluviumError) throw error;
        await sleep(Math.random() * 100 * attempt);
      }
    }
  }

  #address(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.#bucket, Key: this.#root + key };
  }

  #failure(verb: string, key: string, cause: unknown): AlluviumError {
    if (cause instanceof AlluviumError) return cause;
    const status = statusOf(cause);
    const { name, message, code } = cause as NodeJS.ErrnoException;
    const isSetup = name === "CredentialsProviderError" || message === "Region is missing";
    const isTransient = status === undefined ? !isSetup : status >= 500 || [408, 409, 429].includes(status);
    const remedy = isSetup
      ? " Set AWS_PROFILE, or AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
      : status === 403
        ? " Check the credentials, and that they allow s3:ListBucket as well as access to the objects."
        : "";
    const detail = status === undefined ? messageOf(cause) || code : `${name} (${status}), ${message}`;
    return new AlluviumError("STORAGE_FAILED", `Could not ${verb} ${this.location}/${key}: ${detail}${remedy}`, {
      retryable: isTransient || name === "RequestTimeout" || name === "ExpiredToken",
      cause,
    });
  }
}

function rangeHeader({ start, end }: ByteRange): string {
  return `bytes=${start}-${end - 1}`;
}

function statusOf(error: unknown): number | undefined {
  return (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode;
}

function isAbsent(error: unknown): boolean {
  return statusOf(error) === 404 && (error as Error).name !== "NoSuchBucket";
}
