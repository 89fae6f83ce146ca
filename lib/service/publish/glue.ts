import {
  type Column,
  CreateTableCommand,
  GetTableCommand,
  GlueClient,
  type Table,
  type TableInput,
  UpdateTableCommand,
} from "@aws-sdk/client-glue";
import { glueLocationOf } from "../../delta/open-log.ts";
import type { TableDefinition } from "../../delta/protocol/index.ts";
import { type DataType, type StructField, typeName } from "../../delta/protocol/index.ts";
import { AlluviumError, messageOf } from "../../errors.ts";
import type { AwsClientConfig } from "../../storage/aws-config.ts";
import { type Catalog, catalogNameOf } from "./outlets.ts";

export function glueCatalog(config: AwsClientConfig, DatabaseName: string): Catalog {
  const client = new GlueClient(config);
  const upsert = async (Name: string, location: string, definition: TableDefinition): Promise<void> => {
    const existing = await client.send(new GetTableCommand({ DatabaseName, Name })).then(
      (reply) => reply.Table,
      (error: Error) => (error.name === "EntityNotFoundException" ? undefined : Promise.reject(error)),
    );
    if (existing && glueLocationOf(existing) !== location) {
      throw new AlluviumError(
        "TABLE_EXISTS",
        `The Glue table ${DatabaseName}.${Name} is not the table at ${location}. Drop it, or rename one of the two.`,
      );
    }
    const input = { DatabaseName, TableInput: tableInput(Name, location, definition, existing) };
    await (existing ? client.send(new UpdateTableCommand(input)) : client.send(new CreateTableCommand(input)));
  };
  return {
    name: DatabaseName,
    register: (table, location, definition) =>
      upsert(catalogNameOf(table), location, definition).catch((cause: unknown) => {
        if (cause instanceof AlluviumError) throw cause;
        const message =
          `Could not register ${table} in the Glue database ${DatabaseName}: ${messageOf(cause)}. ` +
          "Check that the database exists and that Lake Formation lets the functions alter it.";
        throw new AlluviumError("STORAGE_FAILED", message, { retryable: true, cause });
      }),
  };
}

/** Athena reads the schema from the log. The columns here are for Lake Formation, views and the console. */
function tableInput(Name: string, location: string, definition: TableDefinition, existing?: Table): TableInput {
  const { schema, partitionFields } = definition;
  const known = [...(existing?.StorageDescriptor?.Columns ?? []), ...(existing?.PartitionKeys ?? [])];
  // An update replaces the whole table, so what people have added to it is carried over.
  const column = ({ name, type }: StructField): Column => ({
    ...known.find((each) => each.Name === name.toLowerCase()),
    Name: name.toLowerCase(),
    Type: hiveType(type),
  });
  return {
    Name,
    Description: existing?.Description,
    Owner: existing?.Owner,
    TableType: "EXTERNAL_TABLE",
    Parameters: { ...existing?.Parameters, EXTERNAL: "TRUE", "spark.sql.sources.provider": "delta" },
    PartitionKeys: partitionFields.map(column),
    StorageDescriptor: {
      Location: location,
      Columns: schema.fields.filter((each) => !partitionFields.includes(each)).map(column),
      SerdeInfo: { Parameters: { "serialization.format": "1", path: location } },
    },
  };
}

function hiveType(type: DataType): string {
  if (type === "timestamp_ntz") return "timestamp";
  if (type === "variant") return "struct<metadata:binary,value:binary>";
  if (typeof type === "string") return typeName(type);
  if (type.type === "array") return `array<${hiveType(type.elementType)}>`;
  if (type.type === "map") return `map<${hiveType(type.keyType)},${hiveType(type.valueType)}>`;
  return `struct<${type.fields.map((each) => `${each.name}:${hiveType(each.type)}`).join(",")}>`;
}
