/** What a new data file holds, is named, and records in the log, whichever writer makes it. */

import { randomUUID } from "node:crypto";
import { parseSize } from "../../units.ts";
import type { WriterOptions, WrittenFile } from "../engine/parquet/write.ts";
import { parseColumnList } from "../expression/parse.ts";
import type { AddFile, DataFile } from "../protocol/actions.ts";
import { physicalPath } from "../protocol/column-mapping.ts";
import { LockoutError, lockedOutBy, readersOf } from "../protocol/lockouts.ts";
import { CHANGE_FOLDER, encodePath, partitionFolder } from "../protocol/paths.ts";
import { RAW_LZ4 } from "../protocol/readers.ts";
import { allFields } from "../protocol/schema.ts";
import { serializeStatistics } from "../protocol/statistics.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { isStruct, type StructField, struct } from "../protocol/types.ts";
import type { Workspace } from "./workspace.ts";

export interface WriteFilesOptions {
  /** False for rows that only move. @default true */
  readonly dataChange?: boolean;
  /** Keep the rows' order. */
  readonly ordered?: boolean;
  readonly targetBytes?: number;
}

export function addOf(
  file: Omit<DataFile, "dataChange">,
  { rows, columns }: Pick<WrittenFile, "rows" | "columns">,
  dataChange = true,
): AddFile {
  return { ...file, modificationTime: Date.now(), dataChange, stats: serializeStatistics(rows, columns) };
}

export function targetFileBytes(work: Pick<Workspace, "writer">, definition: TableDefinition): number {
  return parseSize(work.writer.targetFileSize ?? definition.property("targetFileSize"));
}

export function dataColumns(definition: TableDefinition): StructField[] {
  return definition.schema.fields.filter((each) => !definition.partitionFields.includes(each));
}

export interface SummarisedLeaf extends Pick<StructField, "type"> {
  /** Physical. */
  readonly path: readonly string[];
  readonly logicalPath: readonly string[];
}

/** The leaves that the table's properties want statistics for, and those under `also`. */
export function summarisedLeaves(definition: TableDefinition, also = definition.clusteringColumns): SummarisedLeaf[] {
  const leaves = [...allFields(struct(dataColumns(definition)))].filter(
    (each) => !each.inCollection && !isStruct(each.field.type),
  );
  const listed = definition.property("dataSkippingStatsColumns");
  const named = [...parseColumnList(listed ?? ""), ...also];
  const first = listed ? 0 : definition.property("dataSkippingNumIndexedCols");
  const isNamed = (path: readonly string[]): boolean =>
    named.some((prefix) => prefix.every((name, at) => name.toLowerCase() === path[at]?.toLowerCase()));
  return leaves
    .filter(({ path }, at) => first < 0 || at < first || isNamed(path))
    .map(({ field, path }) => ({
      type: field.type,
      logicalPath: path,
      path: physicalPath(definition.schema, path, definition.mapping) as string[],
    }));
}

/** Chooses a new file's key. */
export function newDataFile(
  definition: TableDefinition,
  partitionValues: WrittenFile["partitionValues"],
  kind: "part" | "cdc" = "part",
): { key: string } & Pick<DataFile, "path" | "partitionValues"> {
  const values = definition.partitionFields.map(
    (each, at) => [definition.physicalName(each), partitionValues[at] ?? null] as const,
  );
  const key = `${kind === "cdc" ? `${CHANGE_FOLDER}/` : ""}${partitionFolder(values)}${kind}-${randomUUID()}.parquet`;
  return { key, path: encodePath(key), partitionValues: Object.fromEntries(values) };
}

const CODECS_BY_PROPERTY: Readonly<Record<string, WriterOptions["compression"]>> = {
  zstd: "zstd",
  gzip: "gzip",
  lz4_raw: "lz4_raw",
  uncompressed: "uncompressed",
  none: "uncompressed",
};

/**
 * The caller's options, with the table's codec unless they name one, and zstd if neither does. A codec that we cannot write
 * gives way to Snappy. So does `lz4`, which means Hadoop's framing: the engine has only `lz4_raw`, which fewer readers take.
 */
export function writerFor({ writer }: Pick<Workspace, "writer">, { configuration }: TableDefinition): WriterOptions {
  const locked = writer.compression === "lz4_raw" ? lockedOutBy(RAW_LZ4, readersOf(configuration)) : [];
  if (locked.length > 0) throw new LockoutError(RAW_LZ4, locked, false);
  const asked = configuration["delta.parquet.compression.codec"]?.trim().toLowerCase() ?? "zstd";
  return { ...writer, compression: writer.compression ?? CODECS_BY_PROPERTY[asked] ?? "snappy" };
}
