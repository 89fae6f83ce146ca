import { mapConcurrently } from "../../concurrently.ts";
import { KNOWN_CODECS } from "../../parquet/format.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { type FileLayout, type WrittenFile, writeParquetFiles } from "../engine/parquet/write.ts";
import type { Relation } from "../engine/relation.ts";
import type { AddFile, DataFile } from "../protocol/actions.ts";
import { encodePath } from "../protocol/paths.ts";
import { CHANGE_COLUMNS } from "../protocol/redefine.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { field, type StructField } from "../protocol/types.ts";
import { EarlyUploads } from "./early-uploads.ts";
import {
  addOf,
  dataColumns,
  newDataFile,
  summarisedLeaves,
  targetFileBytes,
  type WriteFilesOptions,
  writerFor,
} from "./new-files.ts";
import type { ArrowSource } from "./pages/from-arrow.ts";
import type { Workspace } from "./workspace.ts";

const PARALLEL_UPLOADS = 8;

export const CHANGE_TYPE = field(CHANGE_COLUMNS.type, "string");

/** Where rows came from, if no value of theirs has changed but by a cast. */
export interface Origin {
  /** A Parquet file, whose order they have. */
  readonly file?: string;
  readonly arrow?: ArrowSource;
  /** False if reading the rows cannot fail, so that they need not be read. */
  readonly hasChecks?: boolean;
}

/** Whether `lib/parquet` may write this table's files, as the caller wants them. */
export function writesPages(work: Workspace, definition: TableDefinition): boolean {
  const { compression, rowGroupSize, bloomFilters } = writerFor(work, definition);
  const isPlain = KNOWN_CODECS.some((codec) => codec === compression) && rowGroupSize === undefined && !bloomFilters;
  return work.engine.copiesPages && isPlain && !definition.storesPartitionColumns;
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
  const { store, engine } = work;
  const output = engine.newPath();
  const writing = writeParquetFiles(rows, layout, writerFor(work, definition), output);
  // A partition's file has no key until its values are known.
  await using early =
    takesStreams(store) && !store.localPath && definition.partitionFields.length === 0
      ? new EarlyUploads(store, output, writing, () => newDataFile(definition, []).key)
      : undefined;
  return await mapConcurrently(await writing, PARALLEL_UPLOADS, async (written) => {
    const file = await place(work, definition, written, { early });
    work.engine.progress.add({ filesWritten: 1, rowsWritten: written.rows });
    return addOf(file, written, options.dataChange);
  });
}

function takesStreams(store: ObjectStore): store is ObjectStore & Required<Pick<ObjectStore, "putStream">> {
  return store.putStream !== undefined;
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

/** The rows also have `CHANGE_TYPE`. */
export async function writeChangeFiles(
  work: Workspace,
  definition: TableDefinition,
  rows: Relation,
): Promise<DataFile[]> {
  const written = await writeParquetFiles(rows, layoutOf(work, definition, [CHANGE_TYPE]), writerFor(work, definition));
  return mapConcurrently(written, PARALLEL_UPLOADS, async (file) => ({
    ...(await place(work, definition, file, { kind: "cdc" })),
    dataChange: false,
  }));
}

function layoutOf(work: Workspace, definition: TableDefinition, extra: readonly StructField[]): FileLayout {
  const repeated = definition.storesPartitionColumns ? definition.partitionFields : [];
  return {
    mapping: definition.mapping,
    stored: [...dataColumns(definition), ...repeated, ...extra],
    partitions: definition.partitionFields,
    summarised: [],
    targetBytes: targetFileBytes(work, definition),
    ordered: false,
  };
}

/** Moves a scratch file into the table's store. */
async function place(
  work: Workspace,
  definition: TableDefinition,
  written: WrittenFile,
  { kind, early }: { readonly kind?: "cdc"; readonly early?: EarlyUploads },
): Promise<Omit<DataFile, "dataChange">> {
  const started = early?.keyOf(written.path);
  const { key, ...file } = started
    ? { key: started, path: encodePath(started), partitionValues: {} }
    : newDataFile(definition, written.partitionValues, kind);
  if (!kind) await work.copies.keepWritten({ path: file.path, size: written.size }, written.path);
  await (early && started ? early.finish(written.path) : work.store.upload(written.path, key));
  return { ...file, size: written.size };
}
