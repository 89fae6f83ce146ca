import { LocalStore } from "../../storage/local.ts";
import { positionColumns } from "../engine/scan-files.ts";
import { withStretch } from "../engine/z-order.ts";
import { type AddFile, totalSize } from "../protocol/actions.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { readFiles, splitBySize } from "./read-files.ts";
import { joinStaged, readStaged, type StagedRows, sharesOf, stageRows } from "./staged.ts";
import type { Workspace } from "./workspace.ts";
import { writeDataFiles } from "./write-files.ts";

/** The writer holds a buffer for each. */
const MAX_STRETCHES = 64;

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
  const added: AddFile[] = [];
  for await (const part of readFiles(work, definition, files, { rowTracking: true })) {
    const placed = await withStretch(part.without(...positionColumns(engine)), paths, stretch, MAX_STRETCHES);
    const stretches = [...sharesOf(await stageRows(placed, scratch, "", stretch))].sort(([a], [b]) => a - b);
    for (const run of splitBySize(stretches, ([, rows]) => totalSize(rows.files), targetBytes)) {
      const staged = joinStaged(run.map(([, rows]) => rows)) as StagedRows;
      // Only a stretch of equal keys is larger than a file, and it has no order to keep.
      const layout = run.length > 1 ? { targetBytes: Infinity, ordered: true } : { targetBytes };
      added.push(
        ...(await writeDataFiles(work, definition, await readStaged(engine, scratch, staged), {
          ...layout,
          dataChange: false,
        })),
      );
      await scratch.delete(staged.files.map(({ key }) => key));
    }
  }
  return added;
}
