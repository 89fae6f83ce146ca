import { randomUUID } from "node:crypto";
import { mapConcurrently } from "../../concurrently.ts";
import { parseSize } from "../../units.ts";
import type { Relation } from "../engine/relation.ts";
import { type FileLayout, type WrittenFile, writeParquetFiles } from "../engine/write-parquet.ts";
import { parseColumnList } from "../expression/parse.ts";
import type { AddFile, DataFile } from "../protocol/actions.ts";
import { physicalPath } from "../protocol/column-mapping.ts";
import { CHANGE_FOLDER, encodePath, partitionFolder } from "../protocol/paths.ts";
import { CHANGE_COLUMNS } from "../protocol/redefine.ts";
import { allFields } from "../protocol/schema.ts";
import { serializeStatistics } from "../protocol/statistics.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { field, isStruct, type StructField, struct } from "../protocol/types.ts";
import type { ArrowSource } from "./pages/from-arrow.ts";
import type { Workspace } from "./workspace.ts";

const PARALLEL_UPLOADS = 8;

export const CHANGE_TYPE = field(CHANGE_COLUMNS.type, "string");

export interface WriteFilesOptions {
  /** False for rows that only move. @default true */
  readonly dataChange?: boolean;
  /** Keep the rows' order. */
  readonly ordered?: boolean;
  readonly targetBytes?: number;
}

/** Where rows came from, if no value of theirs has changed but by a cast. */
export interface Origin {
  /** A Parquet file, whose order they have. */
  readonly file?: string;
  readonly arrow?: ArrowSource;
  /** False if reading the rows cannot fail, so that they need not be read. */
  readonly hasChecks?: boolean;
}

/** Whether `lib/parquet` may write this table's files, as the caller wants them. */
export function writesPages({ engine, writer }: Workspace, definition: TableDefinition): boolean {
  const { compression = "snappy", rowGroupSize, bloomFilters } = writer;
  const isPlain =
    (compression === "snappy" || compression === "uncompressed") && rowGroupSize === undefined && !bloomFilters;
  return engine.copiesPages && isPlain && !definition.supports("materializePartitionColumns");
}

/** Writes rows that have every column of the table, and puts the files in its store. It checks no constraint. */
export async function writeDataFiles(
  work: Workspace,
  definition: TableDefinition,
  rows: Relation,
  { origin, ...options }: WriteFilesOptions & { readonly origin?: Origin } = {},
): Promise<AddFile[]> {
  const fromPages = origin && (await writeFromOrigin(work, definition, rows, origin));
  if (fromPages) return fromPages;
  const tracking = Object.values(definition.rowTracking ?? {}).filter(({ name }) => rows.names.includes(name));
  const layout = { ...layoutOf(work, definition, tracking), summarised: summarisedLeaves(definition), ...options };
  const files = await writeParquetFiles(rows, layout, work.writer);
  return mapConcurrently(files, PARALLEL_UPLOADS, async (written) =>
    addOf(await place(work, definition, written), written, options.dataChange),
  );
}

async function writeFromOrigin(
  work: Workspace,
  definition: TableDefinition,
  rows: Relation,
  { file, arrow, hasChecks = true }: Origin,
): Promise<AddFile[] | undefined> {
  if (!writesPages(work, definition) || definition.partitionFields.length > 0) return undefined;
  if (file) return (await import("./pages/from-parquet.ts")).writeFromParquet(work, definition, file, rows);
  if (!arrow) return undefined;
  return (await import("./pages/from-arrow.ts")).writeFromArrow(work, definition, arrow, hasChecks ? rows : undefined);
}

export function addOf(
  file: Omit<DataFile, "dataChange">,
  { rows, columns }: Pick<WrittenFile, "rows" | "columns">,
  dataChange = true,
): AddFile {
  return { ...file, modificationTime: Date.now(), dataChange, stats: serializeStatistics(rows, columns) };
}

/** The rows also have `CHANGE_TYPE`. */
export async function writeChangeFiles(
  work: Workspace,
  definition: TableDefinition,
  rows: Relation,
): Promise<DataFile[]> {
  const written = await writeParquetFiles(rows, layoutOf(work, definition, [CHANGE_TYPE]), work.writer);
  return mapConcurrently(written, PARALLEL_UPLOADS, async (file) => ({
    ...(await place(work, definition, file, "cdc")),
    dataChange: false,
  }));
}

export function targetFileBytes(work: Pick<Workspace, "writer">, definition: TableDefinition): number {
  return parseSize(work.writer.targetFileSize ?? definition.property("targetFileSize"));
}

export function dataColumns(definition: TableDefinition): StructField[] {
  return definition.schema.fields.filter((each) => !definition.partitionFields.includes(each));
}

function layoutOf(work: Workspace, definition: TableDefinition, extra: readonly StructField[]): FileLayout {
  const repeated = definition.supports("materializePartitionColumns") ? definition.partitionFields : [];
  return {
    mapping: definition.mapping,
    stored: [...dataColumns(definition), ...repeated, ...extra],
    partitions: definition.partitionFields,
    summarised: [],
    targetBytes: targetFileBytes(work, definition),
    ordered: false,
  };
}

export interface SummarisedLeaf extends Pick<StructField, "type"> {
  /** Physical. */
  readonly path: readonly string[];
  readonly logicalPath: readonly string[];
}

/** The leaves that the table's properties want statistics for, and its clustering columns. */
export function summarisedLeaves(definition: TableDefinition): SummarisedLeaf[] {
  const leaves = [...allFields(struct(dataColumns(definition)))].filter(
    (each) => !each.inCollection && !isStruct(each.field.type),
  );
  const listed = definition.property("dataSkippingStatsColumns");
  const named = [...parseColumnList(listed ?? ""), ...definition.clusteringColumns];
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

/** Moves a scratch file into the table's store. */
async function place(
  work: Workspace,
  definition: TableDefinition,
  written: WrittenFile,
  kind?: "cdc",
): Promise<Omit<DataFile, "dataChange">> {
  const { key, ...file } = newDataFile(definition, written.partitionValues, kind);
  await work.store.upload(written.path, key);
  return { ...file, size: written.size };
}
