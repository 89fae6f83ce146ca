/** One small table for each thing that a reader might stumble on. */

import { DeltaTable } from "../../lib/index.ts";
import { sql } from "../delta/tables.ts";

interface Sample {
  readonly properties?: Readonly<Record<string, string>>;
  /** The type of column `v`, and its value in the row with a given id. */
  readonly column?: readonly [type: string, value: (id: number) => string];
  readonly layout?: string;
  /** Runs after the first rows are in. */
  readonly alter?: string;
}

const BY_NAME = { "columnMapping.mode": "name" };
const ICEBERG = { "universalFormat.enabledFormats": "iceberg" };
const VECTORS = { enableDeletionVectors: "true" };
const NESTED = [
  "STRUCT<a: ARRAY<INT>, m: MAP<STRING, INT>>",
  (id: number) => `named_struct('a', array(${id}, 7), 'm', map('k', ${id}))`,
] as const;
const time = (type: string) => [type, (id: number) => `${type} '2026-01-0${id} 01:02:03'`] as const;
const partitionedBy = (type: string, value: (id: number) => string): Sample => ({
  column: [type, value],
  layout: "PARTITIONED BY (v)",
});

export const SAMPLES: Readonly<Record<string, Sample>> = {
  "nested columns and partitions": { column: NESTED, layout: "PARTITIONED BY (part)" },
  "what only writers must know": {
    properties: {
      enableChangeDataFeed: "true",
      enableInCommitTimestamps: "true",
      enableRowTracking: "true",
      "parquet.compression.codec": "zstd",
      "parquet.format.version": "2.12.0",
    },
    layout: "CLUSTER BY (id)",
    alter: "ALTER TABLE t ADD CONSTRAINT known CHECK (id > 0)",
  },
  "statistics as structs": {
    properties: {
      "checkpoint.writeStatsAsJson": "false",
      "checkpoint.writeStatsAsStruct": "true",
      "parquet.compression.codec": "gzip",
    },
    column: time("TIMESTAMP"),
    layout: "PARTITIONED BY (part)",
  },
  "deletion vectors": { properties: VECTORS, column: NESTED },
  "deletion vectors and partitions": { properties: VECTORS, layout: "PARTITIONED BY (part)" },
  "dropped deletion vectors": { properties: VECTORS, alter: "ALTER TABLE t DROP FEATURE deletionVectors" },
  "mapping by name": { properties: BY_NAME, column: NESTED, alter: "ALTER TABLE t RENAME COLUMN part TO piece" },
  "mapping by id": { properties: { "columnMapping.mode": "id" } },
  "mapping that is not used": { properties: { minReaderVersion: "2", minWriterVersion: "5" } },
  "reader version 3": { properties: { minReaderVersion: "3" } },
  "mapping and partitions": { properties: BY_NAME, layout: "PARTITIONED BY (part)" },
  "mapping and in-commit timestamps": { properties: { ...BY_NAME, enableInCommitTimestamps: "true" } },
  "mapping and deletion vectors": { properties: { ...BY_NAME, ...VECTORS } },
  Iceberg: { properties: ICEBERG, column: NESTED },
  "Iceberg at reader version 3": { properties: { ...ICEBERG, minReaderVersion: "3" }, column: NESTED },
  "Iceberg and partitions": { properties: { ...ICEBERG, minReaderVersion: "3" }, layout: "PARTITIONED BY (part)" },
  "v2 checkpoints": { properties: { checkpointPolicy: "v2" } },
  timestamp_ntz: { column: time("TIMESTAMP_NTZ") },
  variant: { column: ["VARIANT", (id) => `parse_json('{"a":${id}}')`] },
  "variant shredding": { properties: { "feature.variantShredding": "supported" } },
  "variants that are not used": { properties: { "feature.variantType": "supported" } },
  void: { column: ["VOID", () => "NULL"] },
  "type widening": {
    properties: { enableTypeWidening: "true" },
    alter: "ALTER TABLE t ALTER COLUMN v TYPE DECIMAL(12, 2)",
  },
  "the vacuum check": { properties: { "feature.vacuumProtocolCheck": "supported" } },
  lz4: { properties: { "parquet.compression.codec": "lz4" } },
  lz4_raw: { properties: { "parquet.compression.codec": "lz4_raw" } },
  "partitions by a time": partitionedBy(...time("TIMESTAMP")),
  "partitions by a local time": partitionedBy(...time("TIMESTAMP_NTZ")),
  "partitions by a decimal": partitionedBy("DECIMAL(9, 2)", (id) => `-${id}.25`),
  "partitions by bytes": partitionedBy("BINARY", (id) => `CAST('word${id}' AS BINARY)`),
  "partitions by a date": partitionedBy("DATE", (id) => `DATE '2026-01-0${id}'`),
};

/** It has rows from before and after a checkpoint, and has had a delete and an update. */
export async function buildSample(
  location: string,
  { properties = {}, column = ["INT", String], layout = "", alter }: Sample,
) {
  const [type, value] = column;
  const insert = (...ids: number[]) =>
    `INSERT INTO t VALUES ${ids.map((id) => `(${id}, 'a b:${id % 2}', ${value(id)})`)}`;
  const pairs = Object.entries(properties).map(([key, text]) => `'delta.${key}' = '${text}'`);
  await sql(
    location,
    `CREATE TABLE t (id INT, part STRING, v ${type}) ${layout} ${pairs.length > 0 ? `TBLPROPERTIES (${pairs})` : ""}`,
    insert(1, 2, 3, 4, 5, 6),
    "DELETE FROM t WHERE id = 1",
    ...(alter ? [alter] : []),
  );
  await (await DeltaTable.open(location)).checkpoint();
  await sql(location, insert(7), "UPDATE t SET id = 9 WHERE id = 2");
}
