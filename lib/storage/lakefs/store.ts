import { AlluviumError } from "../../errors.ts";
import { type StorageOptions, storageOption } from "../aws-config.ts";
import { BucketStore } from "../bucket-store.ts";
import { parseLocation } from "../location.ts";
import { Repository } from "./api.ts";
import { LakeFsBranch } from "./branch.ts";

/** The options have delta-rs's names. In the environment those would be AWS's own keys, so there it takes lakectl's. */
export function openLakeFs(location: string, options: StorageOptions, environment = process.env): BucketStore {
  const endpoint = storageOption(options, "endpoint", "endpoint_url") ?? environment.LAKECTL_SERVER_ENDPOINT_URL;
  const keyId = storageOption(options, "access_key_id") ?? environment.LAKECTL_CREDENTIALS_ACCESS_KEY_ID;
  const secret = storageOption(options, "secret_access_key") ?? environment.LAKECTL_CREDENTIALS_SECRET_ACCESS_KEY;
  if (!endpoint || !keyId || !secret)
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      "lakeFS needs the storage options endpoint, access_key_id and secret_access_key. Give all three.",
    );
  const authorization = `Basic ${Buffer.from(`${keyId}:${secret}`).toString("base64")}`;
  const branches = new Map<string, LakeFsBranch>();
  return new BucketStore((given) => {
    const parsed = parseLocation(given);
    if (parsed.kind !== "lakefs")
      throw new AlluviumError("UNSUPPORTED", `${given} cannot be reached from a store on lakeFS.`);
    const [branch, ...folders] = parsed.prefix.split("/");
    if (!branch)
      throw new AlluviumError("INVALID_ARGUMENT", `${given} names no branch. Write lakefs://repository/branch/path.`);
    const root = `lakefs://${parsed.bucket}/${branch}`;
    const bucket =
      branches.get(root) ??
      new LakeFsBranch(new Repository(endpoint, authorization, parsed.bucket), encodeURIComponent(branch));
    branches.set(root, bucket);
    return { bucket, prefix: folders.join("/"), location: [root, ...folders].join("/") };
  }, location);
}
