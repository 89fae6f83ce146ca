import type { StorageOptions } from "./aws-config.ts";
import { LocalStore } from "./local.ts";
import { parseLocation } from "./location.ts";
import type { ObjectStore } from "./object-store.ts";

/** Opens the store at a folder or a URL. It makes no request and creates nothing. */
export async function openStore(location: string, storageOptions: StorageOptions = {}): Promise<ObjectStore> {
  const parsed = parseLocation(location);
  if (parsed.kind === "local") return new LocalStore(parsed.folder);
  if (parsed.kind === "azure") return (await import("./azure.ts")).openAzure(location, storageOptions);
  if (parsed.kind === "gcs") return (await import("./gcs.ts")).openGcs(location, storageOptions);
  if (parsed.kind === "hdfs") return (await import("./hdfs.ts")).openHdfs(location, storageOptions);
  if (parsed.kind === "lakefs") return (await import("./lakefs/store.ts")).openLakeFs(location, storageOptions);
  // The SDK takes longer to load than most local commands take to run.
  const { S3Store, connectS3 } = await import("./s3.ts");
  return new S3Store(connectS3(storageOptions), location);
}
