/** A rewrite that keeps each row in its place, and encodes only the column chunks in which a value changes. */

import { allFinished, mapConcurrently } from "../../../concurrently.ts";
import { unsupported } from "../../../parquet/errors.ts";
import { type ParquetFile, sizeOf } from "../../../parquet/file.ts";
import { partitionRows, positionColumns, positionsIn } from "../../engine/parquet/scan-files.ts";
import type { Relation } from "../../engine/relation.ts";
import { cast, column, inList, literal } from "../../expression/ast.ts";
import { type AddFile, totalSize } from "../../protocol/actions.ts";
import { partitionValues } from "../../protocol/partition-values.ts";
import { physicalRows } from "../../protocol/statistics.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import type { StructField } from "../../protocol/types.ts";
import { dataColumns } from "../new-files.ts";
import { splitBySize } from "../read-files.ts";
import type { Edits } from "../rewrite.ts";
import type { Workspace } from "../workspace.ts";
import { findColumns } from "./columns.ts";
import { readRange, spoolRows } from "./computed-rows.ts";
import { openDataFile, unlessUnsupported } from "./files.ts";
import { isFasterInEngine, type PatchedGroup } from "./patch-cost.ts";
import { isWellGrouped } from "./row-groups.ts";
import { type PlannedGroup, writeGroups } from "./write.ts";

/** Bound the positions and the footers that are held at once. */
const [POSITIONS_PER_RUN, FILES_PER_RUN] = [4_000_000, 100];
const PARALLEL_OPENS = 16;

/** A file that has no deletion vector, and `edited` rows that are deleted or updated. */
export interface EditedFile {
  readonly id: number;
  readonly file: AddFile;
  readonly edited: number;
}

type OpenFile = EditedFile & { readonly parquet: ParquetFile };

export interface Patched {
  readonly added: readonly AddFile[];
  /** Of the files that those replace. The others are left to the engine. */
  readonly ids: ReadonlySet<number>;
}

export async function patchFiles(
  work: Workspace,
  definition: TableDefinition,
  files: readonly EditedFile[],
  edits: Edits,
): Promise<Patched> {
  const done = { added: [] as AddFile[], ids: new Set<number>() };
  const weigh = ({ edited }: EditedFile): number => Math.max(edited, POSITIONS_PER_RUN / FILES_PER_RUN);
  for (const run of splitBySize(files, weigh, POSITIONS_PER_RUN)) {
    const moving = await filesWithMovingRows(definition, run, edits.updated);
    const staying = run.filter(({ id }) => !moving.has(id));
    const open = (await mapConcurrently(staying, PARALLEL_OPENS, (each) => openIfFit(work, definition, each))).flat();
    const added = open.length > 0 && (await unlessUnsupported(work, patchRun(work, definition, open, edits)));
    if (!added) continue;
    done.added.push(...added);
    for (const { id } of open) done.ids.add(id);
  }
  return done;
}

/** The files that an update takes a row from, for another partition. */
async function filesWithMovingRows(
  definition: TableDefinition,
  files: readonly EditedFile[],
  updated: Relation | undefined,
): Promise<ReadonlyMap<number, number>> {
  const fields = definition.partitionFields;
  if (!updated || fields.length === 0) return new Map();
  const { engine } = updated;
  const [id] = positionColumns(engine);
  const values = files.map(({ file }) => partitionValues(definition, file));
  // As text, in which 0.0 and -0.0 differ, as their partitions do.
  const asText = (rows: Relation, role: string): Relation =>
    rows.select([
      { name: id, expression: column(id) },
      ...fields.map(({ name }, at) => ({ name: engine.hidden(role + at), expression: cast(column(name), "string") })),
    ]);
  const before = asText(
    partitionRows(
      engine,
      fields,
      values,
      id,
      files.map((each) => each.id),
    ),
    "before",
  );
  const pairs = fields.map((_, at) => [engine.hidden(`before${at}`), engine.hidden(`after${at}`)] as const);
  return asText(updated, "after").joinUsing(before, [id]).whereDifferent(pairs).countBy(id);
}

async function openIfFit(work: Workspace, definition: TableDefinition, edited: EditedFile): Promise<OpenFile[]> {
  const parquet = await unlessUnsupported(work, openDataFile(work, edited.file));
  const found = parquet && findColumns(parquet, dataColumns(definition), definition.mapping);
  const fits = found && parquet.rows === physicalRows(edited.file) && isWellGrouped(parquet, found.leaves);
  return fits ? [{ ...edited, parquet }] : [];
}

async function patchRun(
  work: Workspace,
  definition: TableDefinition,
  files: readonly OpenFile[],
  edits: Edits,
): Promise<AddFile[]> {
  const [fields, { mapping }] = [dataColumns(definition), definition];
  const position = positionColumns(work.engine);
  const ids = files.map(({ id }) => id);
  const [deleted, replaced] = [
    edits.deleted && (await positionsIn(edits.deleted, ids)),
    edits.updated && (await positionsIn(edits.updated, ids)),
  ];
  const inOrder = edits.updated?.where(inList(column(position[0]), ids.map(literal))).orderBy(position);
  const fresh = inOrder && replaced?.size ? await spoolRows(inOrder, fields, mapping) : undefined;
  const freshLeaves = fresh && (findColumns(fresh, fields, mapping) ?? unsupported("a type")).leaves;
  const getsNoNulls = (field: StructField): boolean => fresh?.hasNoNulls(definition.physicalName(field)) ?? true;

  function* plan(): Generator<PatchedGroup> {
    let used = 0;
    for (const { id, file, parquet } of files.toSorted((left, right) => left.id - right.id)) {
      const { columns, leaves } = findColumns(parquet, fields, mapping, getsNoNulls) ?? unsupported("another schema");
      const destination = { columns, partitionValues: partitionValues(definition, file) };
      const [nextDeleted, nextReplaced] = [byGroup(deleted?.get(id)), byGroup(replaced?.get(id))];
      for (const group of parquet.groups) {
        const patch = { deleted: nextDeleted(group.rows), replaced: nextReplaced(group.rows) };
        const from = used;
        used += patch.replaced.length;
        if (patch.deleted.length === group.rows) continue;
        const isEdited = patch.deleted.length + patch.replaced.length > 0;
        const contents: PlannedGroup["contents"] = async () => {
          const [chunks, replacements] = await allFinished([
            parquet.read(group, leaves),
            fresh && freshLeaves && patch.replaced.length > 0
              ? readRange(fresh, freshLeaves, from, from + patch.replaced.length)
              : [],
          ]);
          return chunks.map((chunk, at) => ({
            rows: { chunks: [chunk] },
            patch: isEdited ? { ...patch, replacements: replacements[at] ?? { chunks: [] } } : undefined,
          }));
        };
        const leafBytes = leaves.map((leaf) => sizeOf(group, [leaf]));
        yield { destination, bytes: sizeOf(group, leaves), contents, isEdited, leafBytes };
      }
    }
    if (used !== (fresh?.rows ?? 0)) throw new Error("Some updated rows have no place in their files.");
  }
  const groups = [...plan()];
  if (await isFasterInEngine(groups)) unsupported("an edit to a column of long text in most row groups");
  return writeGroups(work, definition, groups, { expectedBytes: totalSize(files.map(({ file }) => file)) });
}

/** Hands out a file's positions for one row group after another, each counted from that group's first row. */
function byGroup(positions: readonly number[] = []): (rows: number) => Uint32Array {
  const sorted = Float64Array.from(positions).sort();
  let [next, firstRow] = [0, 0];
  return (rows) => {
    const [from, start] = [next, firstRow];
    firstRow += rows;
    while (next < sorted.length && (sorted[next] as number) < firstRow) next++;
    return new Uint32Array(sorted.subarray(from, next).map((row) => row - start));
  };
}
