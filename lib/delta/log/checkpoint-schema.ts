import type { TableDefinition } from "../protocol/table-definition.ts";
import { type DataType, field, isStruct, type StructField, type StructType, struct } from "../protocol/types.ts";

/** § Checkpoints. Wider than the specification's sample, which would drop vectors, domains and row ids. */

const TEXT_MAP: DataType = { type: "map", keyType: "string", valueType: "string", valueContainsNull: true };
const TEXT_LIST: DataType = { type: "array", elementType: "string", containsNull: true };

/** Parquet has no empty struct, so a member without a type, or without members, is left out. */
function record(members: Readonly<Record<string, DataType | undefined | false>>): StructType {
  const present = Object.entries(members).filter(([, type]) => type && !(isStruct(type) && type.fields.length === 0));
  return struct(present.map(([name, type]) => field(name, type as DataType)));
}

const FILE = {
  path: "string",
  partitionValues: TEXT_MAP,
  size: "long",
  dataChange: "boolean",
  tags: TEXT_MAP,
  deletionVector: record({
    storageType: "string",
    pathOrInlineDv: "string",
    offset: "integer",
    sizeInBytes: "integer",
    cardinality: "long",
  }),
  baseRowId: "long",
  defaultRowCommitVersion: "long",
} as const;

export function checkpointSchema(definition: TableDefinition): StructType {
  const asStruct = definition.property("checkpoint.writeStatsAsStruct");
  const partitions = definition.partitionFields.map((each) => [definition.physicalName(each), each.type]);
  const v2 = definition.property("checkpointPolicy") === "v2";
  return record({
    txn: record({ appId: "string", version: "long", lastUpdated: "long" }),
    add: record({
      ...FILE,
      modificationTime: "long",
      clusteringProvider: "string",
      stats: definition.property("checkpoint.writeStatsAsJson") && "string",
      stats_parsed: asStruct && statisticsSchema(definition),
      partitionValues_parsed: asStruct && record(Object.fromEntries(partitions)),
    }),
    remove: record({ ...FILE, deletionTimestamp: "long", extendedFileMetadata: "boolean" }),
    metaData: record({
      id: "string",
      name: "string",
      description: "string",
      format: record({ provider: "string", options: TEXT_MAP }),
      schemaString: "string",
      partitionColumns: TEXT_LIST,
      configuration: TEXT_MAP,
      createdTime: "long",
    }),
    protocol: record({
      minReaderVersion: "integer",
      minWriterVersion: "integer",
      readerFeatures: TEXT_LIST,
      writerFeatures: TEXT_LIST,
    }),
    domainMetadata: record({ domain: "string", configuration: "string", removed: "boolean" }),
    checkpointMetadata: v2 && record({ version: "long", tags: TEXT_MAP }),
    sidecar: v2 && record({ path: "string", sizeInBytes: "long", modificationTime: "long", tags: TEXT_MAP }),
  });
}

function statisticsSchema(definition: TableDefinition): StructType {
  const perLeaf = (fields: readonly StructField[], typeOf: (leaf: DataType) => DataType | false): StructType =>
    record(
      Object.fromEntries(
        fields.map((each) => [
          definition.physicalName(each),
          isStruct(each.type) ? perLeaf(each.type.fields, typeOf) : typeOf(each.type),
        ]),
      ),
    );
  const columns = definition.schema.fields.filter((each) => !definition.partitionFields.includes(each));
  const bounds = perLeaf(
    columns,
    (type) => typeof type === "string" && !/^(boolean|binary|variant|void)$/.test(type) && type,
  );
  return record({
    numRecords: "long",
    minValues: bounds,
    maxValues: bounds,
    nullCount: perLeaf(columns, () => "long"),
    tightBounds: definition.supports("deletionVectors") && "boolean",
  });
}
