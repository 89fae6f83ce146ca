import type { FileMetadata, Storage } from "@google-cloud/storage";
import { AlluviumError } from "../errors.ts";
import type { StorageOptions } from "./aws-config.ts";
import { type Bucket, BucketStore, optionalPeer, settingReader } from "./bucket-store.ts";
import { parseLocation } from "./location.ts";
import type { ObjectInfo } from "./object-store.ts";

export async function openGcs(
  location: string,
  options: StorageOptions,
  environment = process.env,
): Promise<BucketStore> {
  const sdk = await optionalPeer("@google-cloud/storage", () => import("@google-cloud/storage"));
  const setting = settingReader(options, environment);
  const key = setting("google_service_account_key", "service_account_key");
  const config = {
    keyFilename: setting(
      "google_service_account",
      "google_service_account_path",
      "service_account",
      "service_account_path",
      "google_application_credentials",
    ),
    credentials: key ? JSON.parse(key) : undefined,
    apiEndpoint: setting("google_base_url", "base_url"),
    // No call here needs a project, and without one the SDK goes looking for it.
    projectId: "none",
  };
  // The SDK turns retries off for a whole client while it makes one call that must not be repeated.
  const retrying = new sdk.Storage({
    ...config,
    retryOptions: { idempotencyStrategy: sdk.IdempotencyStrategy.RetryAlways },
  });
  const once = new sdk.Storage({ ...config, retryOptions: { autoRetry: false } });
  return new BucketStore((given) => {
    const parsed = parseLocation(given);
    if (parsed.kind !== "gcs")
      throw new AlluviumError("UNSUPPORTED", `${given} cannot be reached from a store on Google Cloud.`);
    return {
      bucket: gcsBucket(retrying, once, parsed.bucket),
      prefix: parsed.prefix,
      location: `gs://${parsed.bucket}/${parsed.prefix}`.replace(/\/$/, ""),
    };
  }, location);
}

function infoOf({ name = "", size, updated = "", generation }: FileMetadata): ObjectInfo {
  return { key: name, size: Number(size ?? 0), modifiedAt: Date.parse(updated), tag: String(generation) };
}

function gcsBucket(retrying: Storage, once: Storage, bucketName: string): Bucket {
  const bucket = retrying.bucket(bucketName);
  return {
    read: async (name, range) =>
      (await bucket.file(name).download(range && { start: range.start, end: range.end - 1 }))[0],
    describe: async (name) => infoOf((await bucket.file(name).getMetadata())[0]),
    async write(name, bytes, ifAbsent) {
      const file = (ifAbsent ? once.bucket(bucketName) : bucket).file(name);
      await file.save(bytes, { resumable: false, ...(ifAbsent && { preconditionOpts: { ifGenerationMatch: 0 } }) });
      return infoOf(file.metadata).tag;
    },
    async *list(prefix, { startAfter, shallow }) {
      for await (const file of bucket.getFilesStream({
        prefix,
        startOffset: startAfter,
        ...(shallow && { delimiter: "/" }),
      })) {
        yield infoOf(file.metadata);
      }
    },
    remove: (name) => bucket.file(name).delete(),
    upload: (file, name) => bucket.upload(file, { destination: name, resumable: false }),
    statusOf: (error) => Number((error as { code?: unknown }).code) || undefined,
  };
}
