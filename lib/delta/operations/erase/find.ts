/** Finds where a table's files hold some rows, also behind deletion vectors. */

import { hasCode } from "../../../errors.ts";
import { gather, readFiles } from "../../data/read-files.ts";
import { columnsUsed, selectFiles } from "../../data/select-files.ts";
import type { Workspace } from "../../data/workspace.ts";
import { positionColumns } from "../../engine/parquet/scan-files.ts";
import type { Relation } from "../../engine/relation.ts";
import type { Expression } from "../../expression/ast.ts";
import type { DeltaLog } from "../../log/delta-log.ts";
import { missingFiles } from "../../log/readability.ts";
import type { Snapshot } from "../../log/snapshot.ts";
import { listTags, type Tag } from "../../log/tags.ts";
import type { AddFile } from "../../protocol/actions.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";

/** Says which rows are to be erased. */
export interface RowMatcher {
  /** The columns that it reads. It fails if the table lacks what it needs. */
  columns(definition: TableDefinition): readonly string[];
  matching(rows: Relation): Relation;
  /** True of every such row, for skipping files. */
  readonly predicate?: Expression;
}

export function matcherOf(predicate: Expression): RowMatcher {
  return {
    columns: ({ schema }) => columnsUsed(schema, predicate),
    matching: (rows) => rows.where(predicate),
    predicate,
  };
}

/** A file with the rows that its deletion vector hides. */
export const unmasked = ({ deletionVector: _, ...file }: AddFile): AddFile => file;

export interface Holders {
  readonly files: readonly AddFile[];
  /** Of the matching rows, in `files`. */
  readonly positions: Relation;
  /** The number of them in each file that has any, by its place in `files`. */
  readonly counts: ReadonlyMap<number, number>;
  readonly rows: number;
}

export async function findHolders(work: Workspace, snapshot: Snapshot, matcher: RowMatcher): Promise<Holders> {
  const { covers } = await selectFiles(snapshot, matcher.predicate, snapshot.definition, []);
  // Statistics need not speak for hidden rows.
  const files = [...(await snapshot.files())].filter((file) => file.deletionVector || covers(file));
  return holdersAmong(work, snapshot.definition, files, matcher);
}

async function holdersAmong(
  work: Workspace,
  definition: TableDefinition,
  files: readonly AddFile[],
  matcher: RowMatcher,
): Promise<Holders> {
  const position = positionColumns(work.engine);
  const parts = readFiles(work, definition, files.map(unmasked), { columns: matcher.columns(definition) });
  const positions = await gather(parts, (part) => matcher.matching(part).pick(position));
  return { files, positions, counts: await positions.countBy(position[0]), rows: await positions.count() };
}

/** What cannot be read with today's columns may hold anything. */
function unlessUnreadable(error: unknown): true {
  if (hasCode(error, "STORAGE_FAILED", "FORBIDDEN", "CANCELLED")) throw error;
  return true;
}

/** Whether a file that an earlier version had, and vacuum has left, may hold such a row. */
export async function isInRemovedFiles(work: Workspace, snapshot: Snapshot, matcher: RowMatcher): Promise<boolean> {
  const removed = (await snapshot.tombstones()).map((each) => unmasked(each as unknown as AddFile));
  const gone = new Set(await missingFiles(work.store, removed));
  const left = removed.filter((file) => !gone.has(file));
  return holdersAmong(work, snapshot.definition, left, matcher).then(({ rows }) => rows > 0, unlessUnreadable);
}

export interface SortedTags {
  readonly kept: readonly Tag[];
  readonly broken: readonly Tag[];
}

/** With no matcher, no tagged version can be shown to be free of the rows. */
export async function sortTags(work: Workspace, log: DeltaLog, matcher: RowMatcher | undefined): Promise<SortedTags> {
  const [kept, broken]: [Tag[], Tag[]] = [[], []];
  for (const tag of await listTags(log, await log.snapshot())) {
    const holds = async (rows: RowMatcher): Promise<boolean> =>
      (await findHolders(work, await log.snapshot(tag.version), rows)).rows > 0;
    (!matcher || (await holds(matcher).catch(unlessUnreadable)) ? broken : kept).push(tag);
  }
  return { kept, broken };
}
