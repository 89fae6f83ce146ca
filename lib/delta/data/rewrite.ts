import { positionColumns, positionsIn } from "../engine/parquet/scan-files.ts";
import { Relation } from "../engine/relation.ts";
import { literal } from "../expression/ast.ts";
import { type Action, type AddFile, type DataFile, removeOf } from "../protocol/actions.ts";
import { encodeVectors } from "../protocol/deletion-vector.ts";
import { partitionValues } from "../protocol/partition-values.ts";
import { amendStatistics, liveRows, physicalRows, totalRows } from "../protocol/statistics.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import type { WriteFilesOptions } from "./new-files.ts";
import { readFiles, splitBySize } from "./read-files.ts";
import type { Workspace } from "./workspace.ts";
import { CHANGE_TYPE, writeChangeFiles, writeDataFiles, writesPages } from "./write-files.ts";

/** Bounds the row positions that are held in memory at once. */
const POSITIONS_PER_VECTOR_FILE = 4_000_000;

/** Changes to the rows of some files. `deleted` and `updated` are stored, and name no row twice. */
export interface Edits {
  /** Positions. */
  readonly deleted?: Relation;
  /** New rows, at the positions of those they replace. */
  readonly updated?: Relation;
  readonly inserted?: Relation;
}

export interface Rewritten {
  readonly actions: Action[];
  readonly deletedRows: number;
  readonly updatedRows: number;
  readonly insertedRows: number;
  /** Unchanged rows that were written again. */
  readonly copiedRows: number;
  readonly added: readonly AddFile[];
  /** Files that are gone, not counting those that only got a new vector. */
  readonly removed: readonly AddFile[];
  readonly changeFiles: number;
  readonly vectorsAdded: number;
}

/** The one path by which rows change: by deletion vectors or by copying files, with change files and row ids. */
export async function applyEdits(
  work: Workspace,
  definition: TableDefinition,
  files: readonly AddFile[],
  edits: Edits,
): Promise<Rewritten> {
  const position = positionColumns(work.engine);
  const [deleted, updated] = [await edits.deleted?.countBy(position[0]), await edits.updated?.countBy(position[0])];
  const lost = new Map(deleted);
  for (const [id, count] of updated ?? []) lost.set(id, (lost.get(id) ?? 0) + count);
  const fileAt = (id: number): AddFile => files[id] as AddFile;
  const partly = [...lost.keys()].filter((id) => liveRows(fileAt(id)) !== lost.get(id));
  const marks = (id: number): boolean => definition.writesDeletionVectors && physicalRows(fileAt(id)) !== undefined;
  const marked = new Set(partly.filter(marks));
  const copied = partly.filter((id) => !marks(id));

  // Change files take the rows a second time, and must get the same values.
  const inserted = definition.writesChanges ? await edits.inserted?.store() : edits.inserted;
  const insertedRows = (await inserted?.count()) ?? 0;
  const gone = [edits.deleted, edits.updated].flatMap((rows) => rows?.pick(position) ?? []);
  let fresh = [
    ...(edits.updated && updated?.size ? [edits.updated] : []),
    ...(inserted && insertedRows > 0 ? [inserted] : []),
  ];
  const added: AddFile[] = [];
  for await (const part of readFiles(work, definition, files, { ids: copied, rowTracking: true })) {
    const kept = copied.length > 0 ? [part.joinUsing(Relation.union(gone), position, "anti")] : [];
    if (kept.length + fresh.length > 0)
      added.push(...(await writeDataFiles(work, definition, Relation.union([...kept, ...fresh]))));
    fresh = [];
  }
  const vectored = marked.size > 0 ? await markRows(work, files, Relation.union(gone), [...marked], lost) : [];
  // Without change files, readers take every add as an insert, which is right when nothing else happened.
  const changes =
    definition.writesChanges && lost.size > 0
      ? await writeChanges(work, definition, files, [...lost.keys()], { ...edits, inserted })
      : [];

  const [deletedRows, updatedRows] = [sum(deleted), sum(updated)];
  return {
    actions: [
      ...[...lost.keys()].map((id) => ({ remove: removeOf(fileAt(id), true) })),
      ...[...vectored, ...added].map((add) => ({ add })),
      ...changes.map((cdc) => ({ cdc })),
    ],
    deletedRows,
    updatedRows,
    insertedRows,
    copiedRows: (totalRows(added) as number) - updatedRows - insertedRows,
    added,
    removed: [...lost.keys()].filter((id) => !marked.has(id)).map(fileAt),
    changeFiles: changes.length,
    vectorsAdded: vectored.length,
  };
}

/** Whether a file's pages hold all that there is to know of its rows. Row ids must be written out when rows move. */
function canCopyPages(work: Workspace, definition: TableDefinition, file: AddFile): boolean {
  return writesPages(work, definition) && !definition.rowTracking && !file.deletionVector;
}

function sum(counts: ReadonlyMap<number, number> | undefined): number {
  return [...(counts?.values() ?? [])].reduce((total, count) => total + count, 0);
}

/** The files again, each with a vector of its old and its newly gone rows. */
async function markRows(
  work: Workspace,
  files: readonly AddFile[],
  gone: Relation,
  ids: readonly number[],
  lost: ReadonlyMap<number, number>,
): Promise<AddFile[]> {
  const sizeOf = (id: number): number => (lost.get(id) ?? 0) + (files[id]?.deletionVector?.cardinality ?? 0);
  const marked: AddFile[] = [];
  for (const run of splitBySize(ids, sizeOf, POSITIONS_PER_VECTOR_FILE)) {
    const positions = await positionsIn(gone, run);
    const sets: number[][] = [];
    for (const id of run) {
      const old = files[id]?.deletionVector;
      sets.push([...(old ? await work.copies.readVector(old) : []), ...(positions.get(id) ?? [])]);
    }
    const { key, bytes, vectors } = await encodeVectors(sets);
    await work.store.put(key, bytes);
    await work.copies.keepVectors({ key, bytes, vectors });
    for (const [at, id] of run.entries()) {
      const file = files[id] as AddFile;
      const stats = amendStatistics(file.stats, { numRecords: physicalRows(file) as number, tightBounds: false });
      marked.push({ ...file, dataChange: true, stats, deletionVector: vectors[at] });
    }
  }
  return marked;
}

function labelled(rows: Relation | undefined, type: string): Relation[] {
  return rows ? [rows.with([{ name: CHANGE_TYPE.name, expression: literal(type) }])] : [];
}

/** Inserts rows for a commit in which other processes change rows, so that adds alone would not tell of them. */
export async function insertBesideEdits(
  work: Workspace,
  definition: TableDefinition,
  rows: Relation,
): Promise<Rewritten> {
  const inserted = await rows.store();
  const done = await applyEdits(work, definition, [], { inserted });
  if (!definition.writesChanges) return done;
  const changes = await writeChangeFiles(work, definition, Relation.union(labelled(inserted, "insert")));
  return { ...done, actions: [...done.actions, ...changes.map((cdc) => ({ cdc }))], changeFiles: changes.length };
}

/** One change file hides the commit's adds and removes from change readers, so these must tell everything. */
async function writeChanges(
  work: Workspace,
  definition: TableDefinition,
  files: readonly AddFile[],
  ids: readonly number[],
  edits: Edits,
): Promise<DataFile[]> {
  const position = positionColumns(work.engine);
  const before = Relation.union([
    ...labelled(edits.deleted?.pick(position), "delete"),
    ...labelled(edits.updated?.pick(position), "update_preimage"),
  ]);
  let after = [...labelled(edits.updated, "update_postimage"), ...labelled(edits.inserted, "insert")];
  const written: DataFile[] = [];
  for await (const part of readFiles(work, definition, files, { ids })) {
    written.push(
      ...(await writeChangeFiles(work, definition, Relation.union([part.joinUsing(before, position), ...after]))),
    );
    after = [];
  }
  return written;
}

/** Writes the live rows of files again, as `arrange` orders them. The caller removes the old files. */
export async function copyFiles(
  work: Workspace,
  definition: TableDefinition,
  files: readonly AddFile[],
  options: WriteFilesOptions,
  arrange?: (rows: Relation) => Relation | Promise<Relation>,
): Promise<AddFile[]> {
  const partitions = new Set(files.map((file) => JSON.stringify(partitionValues(definition, file))));
  const canJoin = !arrange && partitions.size === 1 && files.every((file) => canCopyPages(work, definition, file));
  const joined = canJoin && (await (await import("./pages/join.ts")).joinFiles(work, definition, files, options));
  if (joined) return joined;
  const added: AddFile[] = [];
  for await (const part of readFiles(work, definition, files, { rowTracking: true })) {
    const own = part.without(...positionColumns(work.engine));
    const arranged = (await arrange?.(own)) ?? own;
    // An ordered write of several files has one thread, so the sort runs first, on all of them.
    const oneFile = options.targetBytes === Infinity && definition.partitionFields.length === 0;
    const rows = options.ordered && !oneFile ? await arranged.store() : arranged;
    added.push(...(await writeDataFiles(work, definition, rows, options)));
    await rows.drop();
  }
  return added;
}
