import { buffer } from "node:stream/consumers";
import type { BlobItem, ContainerClient } from "@azure/storage-blob";
import { AlluviumError } from "../errors.ts";
import type { StorageOptions } from "./aws-config.ts";
import { type Bucket, BucketStore, optionalPeer, settingReader } from "./bucket-store.ts";
import { parseLocation } from "./location.ts";
import type { ObjectInfo } from "./object-store.ts";

/** Blob Storage, and ADLS Gen2 through its blob endpoint. */
export async function openAzure(
  location: string,
  options: StorageOptions,
  environment = process.env,
): Promise<BucketStore> {
  const sdk = await optionalPeer("@azure/storage-blob", () => import("@azure/storage-blob"));
  const setting = settingReader(options, environment);
  const named = setting("azure_storage_account_name", "account_name");
  const key = setting("azure_storage_account_key", "azure_storage_access_key", "account_key", "access_key");
  const signature = setting("azure_storage_sas_key", "azure_storage_sas_token", "sas_token", "sas_key")?.replace(
    /^\??/,
    "?",
  );
  const identity =
    key || signature ? undefined : await optionalPeer("@azure/identity", () => import("@azure/identity"));
  const [tenant, client, secret] = ["tenant_id", "client_id", "client_secret"].map((name) =>
    setting(`azure_${name}`, `azure_storage_${name}`, name),
  );
  const token =
    identity &&
    (tenant && client && secret
      ? new identity.ClientSecretCredential(tenant, client, secret)
      : new identity.DefaultAzureCredential());

  return new BucketStore((given) => {
    const parsed = parseLocation(given);
    if (parsed.kind !== "azure")
      throw new AlluviumError("UNSUPPORTED", `${given} cannot be reached from a store on Azure.`);
    const [container = "", host] = parsed.bucket.split("@");
    const account = host?.split(".")[0] ?? named;
    if (!account)
      throw new AlluviumError("INVALID_ARGUMENT", `${given} names no account. Set azure_storage_account_name.`);
    // A table's log may hold any URL, and credentials must not follow it to another host.
    if (host && !location.includes(`@${host}`))
      throw new AlluviumError("UNSUPPORTED", `${given} is in another account than ${location}.`);
    const endpoint =
      setting("azure_storage_endpoint", "azure_endpoint", "endpoint") ??
      `https://${host?.replace(".dfs.", ".blob.") ?? `${account}.blob.core.windows.net`}`;
    const connect = (maxTries?: number): ContainerClient =>
      new sdk.ContainerClient(
        `${endpoint.replace(/\/$/, "")}/${container}${signature ?? ""}`,
        key ? new sdk.StorageSharedKeyCredential(account, key) : token,
        { retryOptions: { maxTries } },
      );
    return {
      bucket: containerBucket(connect(), connect(1)),
      prefix: parsed.prefix,
      location: `${parsed.scheme}://${parsed.bucket}/${parsed.prefix}`.replace(/\/$/, ""),
    };
  }, location);
}

function containerBucket(retrying: ContainerClient, once: ContainerClient): Bucket {
  const infoOf = (
    key: string,
    { contentLength = 0, lastModified, etag = "" }: Partial<BlobItem["properties"]>,
  ): ObjectInfo => ({
    key,
    size: contentLength,
    modifiedAt: Number(lastModified),
    // A listing gives it without its quotes.
    tag: etag.replaceAll('"', ""),
  });
  return {
    async read(name, range) {
      const { readableStreamBody } = await retrying
        .getBlobClient(name)
        .download(range?.start, range && range.end - range.start);
      return buffer(readableStreamBody as NodeJS.ReadableStream);
    },
    async describe(name) {
      const { metadata, contentLength, lastModified, etag } = await retrying.getBlobClient(name).getProperties();
      return metadata?.hdi_isfolder ? undefined : infoOf(name, { contentLength, lastModified, etag });
    },
    async write(name, bytes, ifAbsent) {
      const blob = (ifAbsent ? once : retrying).getBlockBlobClient(name);
      return infoOf(name, {
        etag: (await blob.upload(bytes, bytes.length, ifAbsent ? { conditions: { ifNoneMatch: "*" } } : {})).etag,
      }).tag;
    },
    async *list(prefix, { shallow }) {
      const request = { prefix, includeMetadata: true };
      for await (const item of shallow
        ? retrying.listBlobsByHierarchy("/", request)
        : retrying.listBlobsFlat(request)) {
        // With a hierarchical namespace, each folder is an empty blob.
        if ("properties" in item && !item.metadata?.hdi_isfolder) yield infoOf(item.name, item.properties);
      }
    },
    remove: (name) => retrying.deleteBlob(name),
    upload: (file, name) => retrying.getBlockBlobClient(name).uploadFile(file),
    statusOf(error) {
      const { statusCode, code } = error as { statusCode?: number; code?: string };
      return code === "BlobAlreadyExists" ? 412 : code === "ContainerNotFound" ? 400 : statusCode;
    },
  };
}
