import { existsSync } from "node:fs";
import { allFinished, mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import type { Input } from "../engine/failures.ts";
import { type FileScan, type LocalDataFile, positionColumns, scanFiles } from "../engine/parquet/scan-files.ts";
import { Relation } from "../engine/relation.ts";
import type { Expression } from "../expression/ast.ts";
import { PARALLEL_READS } from "../log/commit.ts";
import type { AddFile, DeletionVector } from "../protocol/actions.ts";
import type { Positions } from "../protocol/deletion-vector.ts";
import { partitionValues } from "../protocol/partition-values.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { field, type StructField, struct } from "../protocol/types.ts";
import { groupsHolding, type RowGroupFilter, rowGroupFilter } from "./select-row-groups.ts";
import type { Workspace } from "./workspace.ts";

/** Bounds the size of one query's text, and the vectors held at once. */
const MAX_FILES_PER_PART = 5000;

export interface ReadableFile
  extends Pick<
    AddFile,
    "path" | "size" | "partitionValues" | "deletionVector" | "baseRowId" | "defaultRowCommitVersion"
  > {
  /** Read only the rows that this other vector marks. */
  readonly within?: DeletionVector;
  /** A value for each of the read's `constant` columns. */
  readonly constants?: readonly string[];
}

export interface ReadOptions {
  /** Positions in the list of files. @default all */
  readonly ids?: Iterable<number>;
  /** The table's columns to read. @default all */
  readonly columns?: readonly string[];
  /** Rows for which this is not true may be left out, where that saves fetching them. */
  readonly wanted?: Expression;
  /** Adds the row tracking columns, where the table has them. */
  readonly rowTracking?: boolean;
  /** Columns that the files hold beside the table's. */
  readonly stored?: readonly StructField[];
  readonly constant?: readonly StructField[];
  /** The most bytes of files in one part. @default as many as can be fetched at once */
  readonly partBytes?: number;
}

/**
 * The live rows of files, in at least one part. Each row has its position, in which a file's id is its place in
 * `files`. A part must be used up before the next is asked for, since they share the disk.
 */
export async function* readFiles(
  work: Workspace,
  definition: TableDefinition,
  files: readonly ReadableFile[],
  options: ReadOptions = {},
): AsyncGenerator<Relation> {
  const chosen = options.columns && new Set(options.columns);
  const wanted = definition.schema.fields.filter(({ name }) => chosen?.has(name) ?? true);
  const rowTracking = options.rowTracking ? definition.rowTracking : undefined;
  const stored = [...wanted.filter((each) => !definition.partitionFields.includes(each)), ...(options.stored ?? [])];
  const scan = {
    mapping: definition.mapping,
    stored,
    constant: [...definition.partitionFields, ...(options.constant ?? [])],
    rowTracking,
  };
  const [file, row] = positionColumns(work.engine);
  const tracking = rowTracking ? [rowTracking.id, rowTracking.version] : [];
  const schema = struct([
    ...wanted,
    ...(options.stored ?? []),
    ...(options.constant ?? []),
    ...tracking,
    field(file, "integer"),
    field(row, "long"),
  ]);
  // Under mapping by id, a file may call its columns anything.
  const isNarrowed =
    wanted.length < definition.schema.fields.length || options.wanted || files.some(({ within }) => within);
  const keeps = options.wanted && rowGroupFilter(definition, options.wanted);
  const physical =
    isNarrowed && definition.mapping !== "id"
      ? [...stored, ...tracking].map((each) => definition.physicalName(each))
      : undefined;

  const parts = splitBySize(
    [...(options.ids ?? files.keys())],
    (id) => (files[id] as ReadableFile).size,
    options.partBytes ?? work.copies.budget,
  );
  if (parts.length === 0) yield Relation.empty(work.engine, schema);
  for (const ids of parts) {
    const members = ids.map((id) => files[id] as ReadableFile);
    const vectorOf = (vector: DeletionVector | undefined): Promise<Positions> | undefined =>
      vector && work.copies.readVector(vector);
    const fetching = (marked: readonly Marks[] = []): Promise<string[]> =>
      work.copies.fetch(
        members,
        physical,
        (path) => keeps ?? groupsMarked(marked.filter((each) => each.path === path)),
      );
    const marking = mapConcurrently(members, PARALLEL_READS, async ({ path, deletionVector, within }) => ({
      path,
      skip: await vectorOf(deletionVector),
      only: await vectorOf(within),
    }));
    const [marks, paths] = await allFinished([
      marking,
      members.some(({ within }) => within) ? marking.then(fetching) : fetching(),
    ]);
    const local = members.flatMap((each, at) => {
      const file: LocalDataFile = {
        ...marks[at],
        id: ids[at] as number,
        path: paths[at] as string,
        constants: [...partitionValues(definition, each), ...(each.constants ?? [])],
        baseRowId: each.baseRowId,
        commitVersion: each.defaultRowCommitVersion,
      };
      const runs = work.copies.spansOf(each.path)?.map((span) => ({ ...file, span })) ?? [file];
      for (const run of runs) work.engine.watchForDamage(inputOf(work, each, run, scan));
      return runs;
    });
    const rows = local.length > 0 ? await scanFiles(work.engine, local, scan) : Relation.empty(work.engine, schema);
    yield rows.pick(schema.fields.map(({ name }) => name));
    work.engine.progress.add({ filesRead: ids.length });
  }
}

/** The rows that one read of a file leaves out, and the only ones that it keeps. */
type Marks = Pick<LocalDataFile, "path" | "skip" | "only">;

function groupsMarked(reads: readonly Marks[]): RowGroupFilter | undefined {
  const filters = reads.flatMap(({ only, skip }) => (only ? groupsHolding(only, skip) : []));
  return filters.length === reads.length && reads.length > 0
    ? (group) => filters.some((keeps) => keeps(group))
    : undefined;
}

function inputOf(
  { engine, store }: Workspace,
  file: ReadableFile,
  { id, path, constants, span }: LocalDataFile,
  scan: FileScan,
): Input {
  return {
    path,
    async read() {
      // A scratch copy is removed once its part has been used.
      if (!existsSync(path)) return;
      for await (const _ of engine.chunks((await scanFiles(engine, [{ id, path, constants, span }], scan)).sql));
    },
    damaged(cause) {
      const message = `The data file ${file.path} of ${store.location} is not readable Parquet. Restore it from a backup.`;
      return new AlluviumError("CORRUPT_TABLE", message, { cause });
    },
  };
}

/** Runs of items, in order, each within `bytes` unless one item alone is larger. */
export function splitBySize<Item>(items: readonly Item[], sizeOf: (item: Item) => number, bytes: number): Item[][] {
  const runs: Item[][] = [];
  let held = 0;
  for (const item of items) {
    const last = runs.at(-1);
    if (last && held + sizeOf(item) <= bytes && last.length < MAX_FILES_PER_PART) last.push(item);
    else {
      runs.push([item]);
      held = 0;
    }
    held += sizeOf(item);
  }
  return runs;
}

/** Stores what `shape` makes of each part, so that the result outlives the parts. */
export async function gather(
  parts: AsyncIterable<Relation> | Iterable<Relation>,
  shape: (part: Relation) => Relation | Promise<Relation> = (part) => part,
): Promise<Relation> {
  const stored: Relation[] = [];
  for await (const part of parts) stored.push(await (await shape(part)).store());
  return Relation.union(stored);
}
