/**
 * Who reads what. Every entry but Athena's is held to the real reader by test/interop/readers.test.ts. Athena's follow its
 * documentation, or Trino's, from which it takes code, where that says nothing.
 */

import { containsType } from "./schema.ts";
import type { TableDefinition } from "./table-definition.ts";
import type { DataType } from "./types.ts";

export const READER_NAMES = ["athena", "spark", "trino", "duckdb", "deltalake", "polars"] as const;
export type ReaderName = (typeof READER_NAMES)[number];

/** Something about a table that not every reader takes. */
export interface Obstacle {
  /** Follows "cannot read". */
  readonly name: string;
  /** The readers that fail with an error. */
  readonly stops: readonly ReaderName[];
  /** The readers that give wrong values, with no error. */
  readonly misleads?: readonly ReaderName[];
  /** How to do without it. */
  readonly remedy: string;
  /** How a table that has it is rid of it, if it can be. */
  readonly removal?: string;
}

/** One that a table's definition shows. */
interface DefinedObstacle extends Obstacle {
  isIn(table: TableDefinition): boolean;
}

const hasFeature =
  (name: string) =>
  (table: TableDefinition): boolean =>
    table.supports(name);
const hasColumn =
  (type: "variant" | "void") =>
  (table: TableDefinition): boolean =>
    containsType(table.schema, type);
const isPartitioned = (table: TableDefinition): boolean => table.partitionFields.length > 0;
const isPartitionedBy =
  (type: DataType) =>
  (table: TableDefinition): boolean =>
    table.partitionFields.some((each) => each.type === type);

const DROP_VECTORS = "Run ALTER TABLE ... DROP FEATURE deletionVectors";
const REPARTITION = "Rebuild or replace it with other partitions";
const RAISE_READER_VERSION = "Set delta.minReaderVersion to 3";

/** Only the paths of a table's files show it. These readers look for every file under the table's own folder. */
export const SHALLOW_CLONE: Obstacle = {
  name: "the borrowed files of a shallow clone",
  stops: ["athena", "trino", "duckdb", "deltalake", "polars"],
  remedy: "Choose a version whose files are the table's own",
  removal: "Make a clone that is not shallow",
};

export const RAW_LZ4: DefinedObstacle = {
  name: "the codec lz4_raw",
  isIn: ({ configuration }) => configuration["delta.parquet.compression.codec"]?.trim().toLowerCase() === "lz4_raw",
  stops: ["athena", "trino"],
  remedy: "Use snappy or zstd",
  removal: "Choose another codec and run REORG TABLE ... APPLY (PURGE)",
};

/** A refusal names the first that applies. */
export const OBSTACLES: readonly DefinedObstacle[] = [
  {
    name: "deletion vectors",
    isIn: hasFeature("deletionVectors"),
    stops: ["deltalake"],
    remedy: "Leave delta.enableDeletionVectors off",
    removal: DROP_VECTORS,
  },
  {
    name: "deletion vectors in a partitioned table",
    isIn: (table) => table.supports("deletionVectors") && isPartitioned(table),
    stops: ["athena", "trino"],
    remedy: "Do without partitions, or turn deletion vectors off and run ALTER TABLE ... DROP FEATURE deletionVectors",
    removal: DROP_VECTORS,
  },
  {
    name: "column mapping",
    isIn: ({ mapping, protocol }) => mapping !== "none" || protocol.readerFeatures?.includes("columnMapping") === true,
    stops: ["deltalake", "polars"],
    remedy: "Leave delta.columnMapping.mode off, and Iceberg, which needs it",
  },
  {
    name: "column mapping in a partitioned table",
    isIn: (table) => table.mapping !== "none" && isPartitioned(table),
    stops: [],
    misleads: ["duckdb"],
    remedy: "Do without partitions, or without delta.columnMapping.mode and Iceberg",
    removal: "Rebuild or replace it with no partitions",
  },
  {
    name: "column mapping at reader version 2 and writer version 7",
    isIn: (table) =>
      table.protocol.minReaderVersion === 2 && table.protocol.writerFeatures?.includes("columnMapping") === true,
    stops: ["trino"],
    remedy: `${RAISE_READER_VERSION} as well`,
    removal: RAISE_READER_VERSION,
  },
  {
    name: "reader version 2",
    isIn: ({ protocol }) => protocol.minReaderVersion === 2,
    stops: ["polars"],
    remedy: "Leave delta.minReaderVersion and delta.minWriterVersion unset",
  },
  {
    name: "v2 checkpoints",
    isIn: hasFeature("v2Checkpoint"),
    stops: ["athena", "trino", "polars"],
    remedy: "Leave delta.checkpointPolicy at classic",
  },
  {
    name: "type widening",
    isIn: hasFeature("typeWidening"),
    stops: ["athena", "trino", "deltalake", "polars"],
    remedy: "Leave delta.enableTypeWidening off",
  },
  {
    name: "a variant column",
    isIn: hasColumn("variant"),
    stops: ["athena", "trino"],
    misleads: ["deltalake", "polars"],
    remedy: "Make the column a string",
    // The feature variantType outlives the column.
    removal: "Declare that column a string (for athena or trino, in a new table)",
  },
  {
    name: "a void column",
    isIn: hasColumn("void"),
    stops: ["athena", "trino", "duckdb"],
    remedy: "Give the column a type",
    removal: "Overwrite it with a type for that column",
  },
  {
    name: "the feature variantShredding",
    isIn: hasFeature("variantShredding"),
    stops: ["athena", "trino", "duckdb", "deltalake", "polars"],
    remedy: "Leave delta.feature.variantShredding unset",
  },
  {
    name: "the feature variantType",
    isIn: hasFeature("variantType"),
    stops: ["athena", "trino"],
    remedy: "Leave delta.feature.variantType unset",
  },
  {
    name: "the feature vacuumProtocolCheck",
    isIn: hasFeature("vacuumProtocolCheck"),
    stops: ["athena", "trino", "deltalake", "polars"],
    remedy: "Leave delta.feature.vacuumProtocolCheck unset",
  },
  RAW_LZ4,
  {
    name: "a timestamp partition column",
    isIn: isPartitionedBy("timestamp"),
    stops: ["trino"],
    remedy: "Partition by a date",
    removal: REPARTITION,
  },
  {
    name: "a binary partition column",
    isIn: isPartitionedBy("binary"),
    stops: ["athena", "trino"],
    remedy: "Partition by a string",
    removal: REPARTITION,
  },
];
