import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { AlluviumError } from "../errors.ts";

export type Location =
  | { readonly kind: "local"; readonly folder: string }
  | { readonly kind: "s3"; readonly scheme: "s3" | "s3a"; readonly bucket: string; readonly prefix: string }
  /** On Azure the bucket is a container, which `@` and its account's host may follow. On HDFS it is the name node. */
  | {
      readonly kind: "azure" | "gcs" | "hdfs" | "lakefs";
      readonly scheme: string;
      readonly bucket: string;
      readonly prefix: string;
    };

/** The path of an S3 location is taken as written, as the AWS command line takes it. */
export function parseLocation(location: string): Location {
  const [, scheme, bucket = "", path = ""] = /^([a-z][a-z0-9+.-]+):\/\/([^/]*)(.*)$/is.exec(location) ?? [];
  const kind = /^file:\//i.test(location) ? "file" : scheme?.toLowerCase();
  if (location === "" || (kind !== undefined && kind !== "file" && bucket === "")) {
    throw new AlluviumError("INVALID_ARGUMENT", `"${location}" is not a location. Give a folder or s3://bucket/path.`);
  }
  switch (kind) {
    case undefined:
      return { kind: "local", folder: resolve(location) };
    case "file":
      return { kind: "local", folder: folderOfUrl(location) };
    case "s3":
    case "s3a":
      return { kind: "s3", scheme: kind, bucket, prefix: path.replace(/^\/+|\/+$/g, "") };
    case "gs":
    case "az":
    case "azure":
    case "adl":
    case "abfs":
    case "abfss":
      return { kind: kind === "gs" ? "gcs" : "azure", scheme: kind, bucket, prefix: path.replace(/^\/+|\/+$/g, "") };
    case "hdfs":
    case "lakefs":
      return { kind, scheme: kind, bucket, prefix: path.replace(/^\/+|\/+$/g, "") };
    default:
      throw new AlluviumError(
        "UNSUPPORTED",
        `${kind}:// locations are not supported (${location}). Give a folder, or a file://, s3://, az://, abfss://, gs://, hdfs:// or lakefs:// URL.`,
      );
  }
}

function folderOfUrl(url: string): string {
  try {
    return resolve(fileURLToPath(url));
  } catch (cause) {
    throw new AlluviumError("INVALID_ARGUMENT", `${url} is not a local file URL. Write it like file:///data/orders.`, {
      cause,
    });
  }
}
