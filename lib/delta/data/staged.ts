import { randomUUID } from "node:crypto";
import { mapConcurrently } from "../../concurrently.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import type { Engine } from "../engine/engine.ts";
import { groupParquetFiles, storedColumn } from "../engine/parquet/read.ts";
import { writeParquetFiles } from "../engine/parquet/write.ts";
import { Relation } from "../engine/relation.ts";
import { field, type StructField, type StructType, struct } from "../protocol/types.ts";

const PARALLEL_TRANSFERS = 16;

export interface StagedFile {
  readonly key: string;
  readonly size: number;
  readonly rows: number;
  /** Its rows' value in the column that they were shared out by. */
  readonly share: number;
}

/** Rows that one process leaves in a store for another, as plain data. */
export interface StagedRows {
  readonly schema: StructType;
  readonly files: readonly StagedFile[];
}

/** Writes new files under `folder`, apart for each value of the integer column `by`, which is not kept. */
export async function stageRows(rows: Relation, store: ObjectStore, folder: string, by?: string): Promise<StagedRows> {
  const fields = rows.schema.fields.map(({ name, type }) => field(name, type));
  const [stored, partitions] = [fields.filter(({ name }) => name !== by), fields.filter(({ name }) => name === by)];
  const layout = { mapping: "none", stored, partitions, summarised: [], targetBytes: 2 ** 28, ordered: false } as const;
  const files = await mapConcurrently(await writeParquetFiles(rows, layout, {}), PARALLEL_TRANSFERS, async (file) => {
    const key = `${folder}${randomUUID()}`;
    await store.upload(file.path, key);
    return { key, size: file.size, rows: file.rows, share: Number(file.partitionValues[0] ?? 0) };
  });
  return { schema: struct(stored), files };
}

export async function readStaged(
  engine: Engine,
  store: ObjectStore,
  { schema, files }: { readonly schema: StructType; readonly files: readonly { key: string; size?: number }[] },
): Promise<Relation> {
  if (files.length === 0) return Relation.empty(engine, schema);
  const paths = await mapConcurrently(files, PARALLEL_TRANSFERS, async ({ key, size }) => {
    const inPlace = store.localPath?.(key);
    if (inPlace && engine.canRead(inPlace)) return inPlace;
    const path = engine.newPath();
    await store.download(key, path, { size });
    return path;
  });
  const groups = (await groupParquetFiles(engine, paths)).map((group) => {
    const columns = schema.fields.map((each: StructField) => ({ field: each, sql: storedColumn(group, each, "none") }));
    return Relation.from(engine, columns, group.source);
  });
  return Relation.union(groups);
}

/** Rows of one schema, as one. Undefined for none. */
export function joinStaged(parts: readonly (StagedRows | undefined)[]): StagedRows | undefined {
  const schema = parts.find((part) => part)?.schema;
  return schema && { schema, files: parts.flatMap((part) => part?.files ?? []) };
}

/** The rows of each share that has any. */
export function sharesOf(rows: StagedRows | undefined): Map<number, StagedRows> {
  const shares = new Map<number, StagedRows & { files: StagedFile[] }>();
  for (const file of rows?.files ?? []) {
    if (!shares.get(file.share)?.files.push(file))
      shares.set(file.share, { schema: (rows as StagedRows).schema, files: [file] });
  }
  return shares;
}

export function rowCountOf(rows: StagedRows | undefined): number {
  return rows?.files.reduce((sum, file) => sum + file.rows, 0) ?? 0;
}
