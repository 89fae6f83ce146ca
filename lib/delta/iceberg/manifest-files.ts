/** Iceberg's two kinds of Avro file: a manifest lists data files, and a manifest list lists a snapshot's manifests. */

import { parse } from "lossless-json";
import type { AddFile } from "../protocol/actions.ts";
import { partitionValue } from "../protocol/partition-values.ts";
import { absolutePath } from "../protocol/paths.ts";
import { parseStatistics, physicalRows } from "../protocol/statistics.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { encodeAvro, record } from "./avro.ts";
import { currentSchema, currentSpec, type TableMetadata } from "./metadata.ts";
import { idOf } from "./schema.ts";
import { avroTypeOf, avroValueOf, boundOf, type PartitionSummary } from "./values.ts";

export const STATUS = { existing: 0, added: 1, deleted: 2 } as const;

export interface ManifestEntry {
  readonly status: number;
  readonly snapshot_id: bigint;
  readonly sequence_number: bigint;
  readonly file_sequence_number: bigint;
  readonly data_file: {
    readonly file_path: string;
    readonly record_count: bigint;
    readonly partition: Readonly<Record<string, unknown>>;
  };
}

export interface ListedManifest {
  readonly manifest_path: string;
  /** Ours, which other readers pass over. The manifest holds the files from this path up to the next manifest's. */
  readonly first_path: string;
  readonly partition_spec_id: number;
  readonly added_snapshot_id: bigint;
  readonly added_files_count: number;
  readonly existing_files_count: number;
  readonly deleted_files_count: number;
  readonly added_rows_count: bigint;
  readonly existing_rows_count: bigint;
  readonly deleted_rows_count: bigint;
  /** One for each partition column. */
  readonly partitions?: readonly PartitionSummary[];
}

/** The snapshot that is being written. */
export interface SnapshotIds {
  readonly id: bigint;
  readonly sequence: bigint;
}

function mapById(keyId: number, valueType: string): unknown[] {
  const entry = record(`k${keyId}_v${keyId + 1}`, [
    [keyId, "key", "int"],
    [keyId + 1, "value", valueType],
  ]);
  return [{ type: "array", logicalType: "map", items: entry }];
}

export function entryOf(
  definition: TableDefinition,
  location: string,
  file: AddFile,
  snapshot: SnapshotIds,
): ManifestEntry {
  const stats = parseStatistics<Record<string, Record<string, unknown>>>(file.stats, parse);
  const byId = (member: string, read: (text: string, type: Parameters<typeof boundOf>[1]) => unknown): object[] =>
    definition.schema.fields.flatMap((field) => {
      const found = typeof field.type === "string" ? stats[member]?.[definition.physicalName(field)] : undefined;
      const value = found === undefined || found === null ? undefined : read(String(found), field.type);
      return value === undefined ? [] : [{ key: idOf(field), value }];
    });
  const rows = BigInt(physicalRows(file) as number);
  const partition = definition.partitionFields.map((field, at) => {
    const text = partitionValue(definition, file, field);
    return [`p${at}`, text === null ? null : avroValueOf(text, field.type)];
  });
  const data_file = {
    content: 0,
    file_path: absolutePath(location, file.path),
    file_format: "PARQUET",
    partition: Object.fromEntries(partition),
    record_count: rows,
    file_size_in_bytes: BigInt(file.size),
    value_counts: byId("nullCount", () => rows),
    null_value_counts: byId("nullCount", BigInt),
    lower_bounds: byId("minValues", (text, type) => boundOf(text, type, "lower")),
    upper_bounds: byId("maxValues", (text, type) => boundOf(text, type, "upper")),
  };
  const { id, sequence } = snapshot;
  return {
    status: STATUS.added,
    snapshot_id: id,
    sequence_number: sequence,
    file_sequence_number: sequence,
    data_file,
  };
}

export function encodeManifest(
  definition: TableDefinition,
  metadata: TableMetadata,
  entries: readonly ManifestEntry[],
): Buffer {
  const spec = currentSpec(metadata);
  const partition = definition.partitionFields.map(
    ({ type }, at) => [spec.fields[at]?.["field-id"] as number, `p${at}`, [avroTypeOf(type, `fixed${at}`)]] as const,
  );
  const dataFile = record("r2", [
    [134, "content", "int"],
    [100, "file_path", "string"],
    [101, "file_format", "string"],
    [102, "partition", record("r102", partition)],
    [103, "record_count", "long"],
    [104, "file_size_in_bytes", "long"],
    [109, "value_counts", mapById(119, "long")],
    [110, "null_value_counts", mapById(121, "long")],
    [125, "lower_bounds", mapById(126, "bytes")],
    [128, "upper_bounds", mapById(129, "bytes")],
  ]);
  const schema = record("manifest_entry", [
    [0, "status", "int"],
    [1, "snapshot_id", ["long"]],
    [3, "sequence_number", ["long"]],
    [4, "file_sequence_number", ["long"]],
    [2, "data_file", dataFile],
  ]);
  return encodeAvro(schema, entries, {
    schema: JSON.stringify(currentSchema(metadata)),
    "schema-id": String(metadata["current-schema-id"]),
    "partition-spec": JSON.stringify(spec.fields),
    "partition-spec-id": String(spec["spec-id"]),
    "format-version": "2",
    content: "data",
  });
}

/** What the manifest list says of a manifest. */
export function listingOf(
  manifest: { readonly path: string; readonly length: number } & Pick<
    ListedManifest,
    "partition_spec_id" | "partitions"
  >,
  entries: readonly ManifestEntry[],
  snapshot: SnapshotIds,
): ListedManifest {
  const totals = Object.entries(STATUS).flatMap(([name, status]) => {
    const own = entries.filter((entry) => entry.status === status);
    return [
      [`${name}_files_count`, own.length],
      [`${name}_rows_count`, own.reduce((sum, entry) => sum + entry.data_file.record_count, 0n)],
    ];
  });
  return {
    manifest_path: manifest.path,
    manifest_length: BigInt(manifest.length),
    partition_spec_id: manifest.partition_spec_id,
    content: 0,
    sequence_number: snapshot.sequence,
    min_sequence_number: BigInt(Math.min(...entries.map((entry) => Number(entry.sequence_number)))),
    added_snapshot_id: snapshot.id,
    first_path: entries[0]?.data_file.file_path,
    partitions: manifest.partitions,
    ...Object.fromEntries(totals),
  };
}

const PARTITION_SUMMARY = record("r508", [
  [509, "contains_null", "boolean"],
  [518, "contains_nan", ["boolean"]],
  [510, "lower_bound", ["bytes"]],
  [511, "upper_bound", ["bytes"]],
]);

const MANIFEST_LIST = record("manifest_file", [
  [500, "manifest_path", "string"],
  [501, "manifest_length", "long"],
  [502, "partition_spec_id", "int"],
  [517, "content", "int"],
  [515, "sequence_number", "long"],
  [516, "min_sequence_number", "long"],
  [503, "added_snapshot_id", "long"],
  [504, "added_files_count", "int"],
  [505, "existing_files_count", "int"],
  [506, "deleted_files_count", "int"],
  [512, "added_rows_count", "long"],
  [513, "existing_rows_count", "long"],
  [514, "deleted_rows_count", "long"],
  [507, "partitions", [{ type: "array", "element-id": 508, items: PARTITION_SUMMARY }]],
  [100_000, "first_path", "string"],
]);

export function encodeManifestList(manifests: readonly ListedManifest[], { id, sequence }: SnapshotIds): Buffer {
  const header = { "snapshot-id": String(id), "sequence-number": String(sequence), "format-version": "2" };
  return encodeAvro(MANIFEST_LIST, manifests, header);
}
