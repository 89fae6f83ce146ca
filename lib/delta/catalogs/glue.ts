import type { Table } from "@aws-sdk/client-glue";
import { AlluviumError, messageOf } from "../../errors.ts";
import { awsClientConfig, type StorageOptions } from "../../storage/aws-config.ts";

/** Where a Glue table's Delta log is, or nothing if it is not a Delta table. */
export function glueLocationOf({ Parameters = {}, StorageDescriptor }: Table): string | undefined {
  // Spark sets the first, and Athena's DDL the second.
  const kinds = [Parameters["spark.sql.sources.provider"], Parameters.table_type];
  if (!kinds.some((kind) => kind?.toLowerCase() === "delta")) return undefined;
  // Spark may leave a placeholder in Location, and keeps the real one as the SerDe's path.
  return (StorageDescriptor?.SerdeInfo?.Parameters?.path ?? StorageDescriptor?.Location)?.replace(/\/+$/, "");
}

/** Looks up `glue://database/table`. Any other location is returned as it is. */
export async function resolveLocation(location: string, options: StorageOptions): Promise<string> {
  if (!/^glue:\/\//i.test(location)) return location;
  const [, DatabaseName, Name] = /^glue:\/\/([^/]+)\/([^/]+)\/?$/i.exec(location) ?? [];
  if (!Name) throw new AlluviumError("INVALID_ARGUMENT", `${location} names no table. Write glue://database/table.`);
  const { GetTableCommand, GlueClient } = await import("@aws-sdk/client-glue");
  const client = new GlueClient(awsClientConfig(options, "glue"));
  const { Table: table } = await client
    .send(new GetTableCommand({ DatabaseName, Name }))
    .catch((cause: Error) => {
      throw cause.name === "EntityNotFoundException"
        ? new AlluviumError("TABLE_NOT_FOUND", `Glue has no table ${DatabaseName}.${Name}. Check the name and region.`)
        : new AlluviumError(
            "STORAGE_FAILED",
            `Could not look up ${location}: ${messageOf(cause)}. Check the region, and that glue:GetTable is allowed.`,
            { cause },
          );
    })
    .finally(() => client.destroy());
  const found = table && glueLocationOf(table);
  // A catalog that others can edit must not be able to point at this computer's files.
  if (found && /^s3a?:\/\//.test(found)) return found;
  throw new AlluviumError(
    "UNSUPPORTED",
    `Glue does not list ${location} as a Delta table on S3. Open it by its location.`,
  );
}
