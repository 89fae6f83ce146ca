import type { DeltaLog } from "../log/delta-log.ts";
import { fileTotalsOf, SIZE_BINS } from "../log/file-totals.ts";
import { commitKey } from "../log/listing.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { featuresOf } from "../protocol/features.ts";
import { FEATURE_PREFIX } from "../protocol/properties.ts";
import { typeName } from "../protocol/types.ts";

export interface ColumnDetail {
  readonly name: string;
  /** As Spark SQL spells it. */
  readonly type: string;
  readonly nullable: boolean;
  readonly comment?: string;
}

/** What Spark's DESCRIBE DETAIL gives, with the version, columns and row count. */
export interface TableDetail {
  readonly id: string;
  readonly name?: string;
  readonly description?: string;
  readonly location: string;
  readonly version: number;
  /** ISO 8601. */
  readonly createdAt?: string;
  readonly lastModified?: string;
  readonly columns: readonly ColumnDetail[];
  readonly partitionColumns: readonly string[];
  readonly clusteringColumns: readonly string[];
  readonly numFiles: number;
  readonly sizeInBytes: number;
  /** Absent when a file's statistics have no count. */
  readonly numRows?: number;
  /** How many files have each size. The bins end at 64 KB, 1 MB, 16 MB, 64 MB, 256 MB and 1 GB, and the last is open. */
  readonly fileSizeHistogram: readonly { readonly fromBytes: number; readonly files: number }[];
  readonly properties: Readonly<Record<string, string>>;
  readonly minReaderVersion: number;
  readonly minWriterVersion: number;
  readonly tableFeatures: readonly string[];
}

export async function detail(log: DeltaLog, snapshot: Snapshot): Promise<TableDetail> {
  const { definition, metadata, protocol, version } = snapshot;
  const totals = await fileTotalsOf(log.store, snapshot);
  const iso = (time: number | undefined): string | undefined =>
    time === undefined ? undefined : new Date(time).toISOString();
  return {
    id: metadata.id,
    name: metadata.name,
    description: metadata.description,
    location: log.store.location,
    version,
    createdAt: iso(metadata.createdTime),
    lastModified: iso(
      snapshot.lastCommit?.info?.inCommitTimestamp ?? (await log.store.head(commitKey(version)))?.modifiedAt,
    ),
    columns: definition.schema.fields.map(({ name, type, nullable, metadata: { comment } }) => ({
      name,
      type: typeName(type),
      nullable,
      ...(typeof comment === "string" && { comment }),
    })),
    partitionColumns: metadata.partitionColumns,
    clusteringColumns: definition.clusteringColumns.map((path) => path.join(".")),
    numFiles: totals.files,
    sizeInBytes: totals.bytes,
    numRows: Number.isNaN(totals.rows) ? undefined : totals.rows,
    fileSizeHistogram: SIZE_BINS.map((fromBytes, at) => ({ fromBytes, files: totals.filesBySize[at] as number })),
    properties: metadata.configuration,
    minReaderVersion: protocol.minReaderVersion,
    minWriterVersion: protocol.minWriterVersion,
    tableFeatures: featuresOf(protocol),
  };
}

/** As Spark's SHOW TBLPROPERTIES has them, with the protocol among them. With `key`, that one if the table has it. */
export function shownProperties({ metadata, protocol }: Snapshot, key?: string): Record<string, string> {
  const all: [string, string][] = [
    ...Object.entries(metadata.configuration),
    ["delta.minReaderVersion", String(protocol.minReaderVersion)],
    ["delta.minWriterVersion", String(protocol.minWriterVersion)],
    ...(protocol.writerFeatures ?? []).map((name): [string, string] => [FEATURE_PREFIX + name, "supported"]),
  ];
  return Object.fromEntries(all.filter(([name]) => name === (key ?? name)).sort());
}
