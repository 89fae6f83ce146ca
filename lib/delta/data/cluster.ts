import { LocalStore } from "../../storage/local.ts";
import { positionColumns } from "../engine/parquet/scan-files.ts";
import { stretchesOf } from "../engine/z-order.ts";
import { type AddFile, totalSize } from "../protocol/actions.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { LocalCopies } from "./local-copies.ts";
import type { WriteFilesOptions } from "./new-files.ts";
import { readFiles, splitBySize } from "./read-files.ts";
import { joinStaged, readStaged, type StagedRows, sharesOf, stageRows } from "./staged.ts";
import type { Workspace } from "./workspace.ts";
import { writeDataFiles, writesPages } from "./write-files.ts";

/** The writer holds a buffer for each. */
const MAX_STRETCHES = 64;
/** Of the memory limit. The writer holds the rows that it deals, and is slow once they spill. */
const DEALT_SHARE = 0.1;

/**
 * Z-orders more rows than can be sorted in memory. They are dealt to stretches of the curve, which are then written in
 * order, so time grows with the rows alone. Within a stretch they keep no order.
 */
export async function clusterFiles(
  work: Workspace,
  definition: TableDefinition,
  files: readonly AddFile[],
  paths: readonly (readonly string[])[],
  targetBytes: number,
): Promise<AddFile[]> {
  const { engine } = work;
  const stretch = engine.hidden("stretch");
  const scratch = new LocalStore(engine.newPath());
  const { value: all } = await readFiles(work, definition, files, { partBytes: Infinity }).next();
  const place = await stretchesOf(all, paths, stretch, MAX_STRETCHES);
  const dealt: StagedRows[] = [];
  for await (const part of readFiles(work, definition, files, {
    rowTracking: true,
    partBytes: engine.memoryLimit * DEALT_SHARE,
  }))
    dealt.push(await stageRows(place(part.without(...positionColumns(engine))), scratch, "", stretch));
  const stretches = [...sharesOf(joinStaged(dealt))].sort(([a], [b]) => a - b);
  const added: AddFile[] = [];
  for (const run of splitBySize(stretches, ([, rows]) => totalSize(rows.files), targetBytes)) {
    const staged = joinStaged(run.map(([, rows]) => rows)) as StagedRows;
    // Only a stretch of equal keys is larger than a file, and it has no order to keep.
    const layout = run.length > 1 ? { targetBytes: Infinity, ordered: true } : { targetBytes };
    const options = { ...layout, dataChange: false };
    const joined = await joinStretches(work, definition, files[0] as AddFile, scratch, staged, options);
    added.push(
      ...(joined ?? (await writeDataFiles(work, definition, await readStaged(engine, scratch, staged), options))),
    );
    await scratch.delete(staged.files.map(({ key }) => key));
  }
  return added;
}

/** Copies the dealt pages into the partition of `sibling`, so that no row is encoded twice. Undefined if it cannot. */
async function joinStretches(
  work: Workspace,
  definition: TableDefinition,
  sibling: AddFile,
  scratch: LocalStore,
  staged: StagedRows,
  options: WriteFilesOptions,
): Promise<AddFile[] | undefined> {
  // Staged columns have their logical names, and the page layer carries no row ids.
  if (!writesPages(work, definition) || definition.mapping !== "none" || definition.rowTracking) return undefined;
  const { partitionValues } = sibling;
  const files = staged.files.map(({ key, size }) => ({
    path: key,
    size,
    partitionValues,
    modificationTime: 0,
    dataChange: false,
  }));
  const copies = new LocalCopies(work.engine, scratch);
  for (const file of files) copies.adopt(file, scratch.localPath(file.path));
  return (await import("./pages/join.ts")).joinFiles({ ...work, copies }, definition, files, options);
}
