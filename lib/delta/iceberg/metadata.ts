/** Iceberg's table metadata, format version 2. Its files are numbered as those of a table with no catalog are. */

import { isDeepStrictEqual } from "node:util";
import type { ObjectStore } from "../../storage/object-store.ts";
import { putIfAbsent } from "../../storage/put-if-absent.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { icebergFields, idOf, nameMapping } from "./schema.ts";

export const ICEBERG_FOLDER = "metadata/";
export const VERSION_HINT = `${ICEBERG_FOLDER}version-hint.text`;
/** A snapshot's id is this plus its Delta version. Some readers take an id of 0 for none. */
export const FIRST_SNAPSHOT_ID = 1_000_000_000;
/** Every commit writes the whole list again. */
const MAX_SNAPSHOTS = 1000;
/** A catalog may point at an older file for a moment. */
const KEPT_METADATA_FILES = 10;
const FIRST_PARTITION_ID = 1000;

export interface IcebergSnapshot {
  readonly "snapshot-id": number;
  readonly "parent-snapshot-id"?: number;
  readonly "sequence-number": number;
  readonly "timestamp-ms": number;
  readonly "manifest-list": string;
  readonly "schema-id": number;
  readonly summary: Readonly<Record<string, string>>;
}

interface PartitionSpec {
  readonly "spec-id": number;
  readonly fields: readonly { readonly "source-id": number; readonly "field-id": number }[];
}

export interface TableMetadata {
  readonly "table-uuid": string;
  readonly location: string;
  readonly "current-schema-id": number;
  readonly schemas: readonly { readonly "schema-id": number; readonly fields: readonly object[] }[];
  readonly "default-spec-id": number;
  readonly "partition-specs": readonly PartitionSpec[];
  readonly properties: Readonly<Record<string, string>>;
  /** Oldest first. The last is the current one. */
  readonly snapshots: readonly IcebergSnapshot[];
}

export interface StoredMetadata {
  /** Of the newest file, or 0. */
  readonly number: number;
  readonly metadata?: TableMetadata;
}

export const metadataKey = (number: number): string => `${ICEBERG_FOLDER}v${number}.metadata.json`;

/** 0 for a path that is no metadata file's. */
export const metadataNumberOf = (path: string): number => Number(/\/v(\d+)\.metadata\.json$/.exec(path)?.[1] ?? 0);

export const currentSchema = (metadata: TableMetadata): object | undefined =>
  metadata.schemas.find((each) => each["schema-id"] === metadata["current-schema-id"]);

export const currentSpec = (metadata: TableMetadata): PartitionSpec =>
  metadata["partition-specs"][metadata["default-spec-id"]] as PartitionSpec;

export const deltaVersionOf = (snapshot: IcebergSnapshot): number => snapshot["snapshot-id"] - FIRST_SNAPSHOT_ID;

/** 0 if there is none. */
async function newestMetadataNumber(store: ObjectStore): Promise<number> {
  let newest = 0;
  for await (const { key } of store.list(`${ICEBERG_FOLDER}v`, { shallow: true }))
    newest = Math.max(newest, metadataNumberOf(key));
  return newest;
}

export async function readMetadata(store: ObjectStore): Promise<StoredMetadata> {
  const number = await newestMetadataNumber(store);
  const bytes = number > 0 ? await store.get(metadataKey(number)) : undefined;
  if (number > 0 && !bytes) return readMetadata(store);
  return { number, metadata: bytes && JSON.parse(new TextDecoder().decode(bytes)) };
}

/** Writes the file after `previous`. False if another writer has. */
export async function writeMetadata(store: ObjectStore, previous: number, metadata: TableMetadata): Promise<boolean> {
  const snapshots = metadata.snapshots.slice(-MAX_SNAPSHOTS);
  const { "snapshot-id": id, "sequence-number": sequence, "timestamp-ms": time } = snapshots.at(-1) as IcebergSnapshot;
  const whole = {
    "format-version": 2,
    ...metadata,
    "last-sequence-number": sequence,
    "last-updated-ms": Math.max(Date.now(), time),
    "default-sort-order-id": 0,
    "sort-orders": [{ "order-id": 0, fields: [] }],
    "current-snapshot-id": id,
    refs: { main: { "snapshot-id": id, type: "branch" } },
    schemas: metadata.schemas.filter((schema) => snapshots.some((each) => each["schema-id"] === schema["schema-id"])),
    snapshots,
    "snapshot-log": snapshots.map((each) => ({
      "snapshot-id": each["snapshot-id"],
      "timestamp-ms": each["timestamp-ms"],
    })),
  };
  if (!(await putIfAbsent(store, metadataKey(previous + 1), Buffer.from(JSON.stringify(whole))))) return false;
  await store.put(VERSION_HINT, Buffer.from(String(previous + 1)));
  if (previous >= KEPT_METADATA_FILES) await store.delete([metadataKey(previous + 1 - KEPT_METADATA_FILES)]);
  return true;
}

/** The metadata with `definition` as its current schema and partitions. */
export function withDefinition(
  before: TableMetadata | undefined,
  definition: TableDefinition,
  location: string,
): TableMetadata {
  const fields = icebergFields(definition.schema.fields);
  const [schemas, specs] = [before?.schemas ?? [], before?.["partition-specs"] ?? []];
  const schema = schemas.find((each) => isDeepStrictEqual(each.fields, fields)) ?? {
    type: "struct",
    "schema-id": (schemas.at(-1)?.["schema-id"] ?? -1) + 1,
    fields,
  };
  // A column's id is never used again, so a partition's id can follow from it.
  const partitions = definition.partitionFields.map((field) => ({
    name: field.name,
    transform: "identity",
    "source-id": idOf(field),
    "field-id": FIRST_PARTITION_ID + idOf(field),
  }));
  const sourcesOf = (spec: Pick<PartitionSpec, "fields">): string =>
    spec.fields.map((each) => each["source-id"]).join();
  const known = specs.findIndex((spec) => sourcesOf(spec) === sourcesOf({ fields: partitions }));
  const specId = known < 0 ? specs.length : known;
  const lastColumnId = definition.property("columnMapping.maxColumnId");
  const ids = { "last-column-id": lastColumnId, "last-partition-id": FIRST_PARTITION_ID + lastColumnId };
  return {
    "table-uuid": definition.metadata.id,
    location,
    ...ids,
    "current-schema-id": schema["schema-id"],
    schemas: schemas.includes(schema) ? schemas : [...schemas, schema],
    "default-spec-id": specId,
    "partition-specs": specs.toSpliced(specId, 1, { "spec-id": specId, fields: partitions }),
    properties: {
      "schema.name-mapping.default": JSON.stringify(nameMapping(definition)),
      // The data files are Delta's, so dropping the Iceberg table must not delete them.
      "gc.enabled": "false",
      "alluvium.formatVersion": "2",
    },
    snapshots: before?.snapshots.map(withFirstAsAppend) ?? [],
  };
}

/** Format 1 calls a snapshot with no parent an overwrite, and incremental readers pass over its rows. */
function withFirstAsAppend(snapshot: IcebergSnapshot): IcebergSnapshot {
  if (snapshot["parent-snapshot-id"] !== undefined) return snapshot;
  return { ...snapshot, summary: { ...snapshot.summary, operation: "append" } };
}
