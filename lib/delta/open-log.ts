import { awsClientConfig, type StorageOptions, storageOption } from "../storage/aws-config.ts";
import { openStore } from "../storage/open.ts";
import { resolveLocation } from "./catalogs/glue.ts";
import { DeltaLog } from "./log/delta-log.ts";

export { glueLocationOf } from "./catalogs/glue.ts";

/** How to reach a table. */
export interface ConnectionOptions {
  /** Credentials, region and endpoint, under the names that delta-rs uses. @default the usual environment variables */
  readonly storageOptions?: StorageOptions;
  /** A DynamoDB table to commit through, as Spark's S3DynamoDBLogStore does. @default conditional puts alone */
  readonly lockTable?: string;
  /** How Spark spells the table's URL, since each spelling is a lock of its own. @default as the location is spelt */
  readonly lockScheme?: "s3" | "s3a";
}

export async function openLog(name: string, options: ConnectionOptions): Promise<DeltaLog> {
  const { storageOptions = {} } = options;
  const store = /^uc:\/\//i.test(name)
    ? await (await import("./catalogs/unity.ts")).openUnityTable(name, storageOptions)
    : await openStore(await resolveLocation(name, storageOptions), storageOptions);
  const byProvider =
    storageOption(storageOptions, "s3_locking_provider")?.toLowerCase() === "dynamodb" ? "delta_log" : undefined;
  const tableName = options.lockTable ?? storageOption(storageOptions, "delta_dynamo_table_name") ?? byProvider;
  if (tableName === undefined) return new DeltaLog(store);
  const { DynamoDBClient } = await import("@aws-sdk/client-dynamodb");
  const scheme = options.lockScheme ?? (store.location.startsWith("s3a:") ? "s3a" : "s3");
  return new DeltaLog(store, {
    lock: { client: new DynamoDBClient(awsClientConfig(storageOptions, "dynamodb")), tableName, scheme },
  });
}
