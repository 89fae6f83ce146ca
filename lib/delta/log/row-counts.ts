import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError, messageOf } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import type { Action, AddFile } from "../protocol/actions.ts";
import { amendStatistics, physicalRows } from "../protocol/statistics.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { PARALLEL_READS } from "./commit.ts";
import { objectAt } from "./readability.ts";

/** Row ids, deletion vectors and Iceberg each need a file's row count. Where its writer gave none, its footer has it. */
export async function withRowCounts(
  store: ObjectStore,
  definition: TableDefinition | undefined,
  actions: readonly Action[],
): Promise<readonly Action[]> {
  const allNeedIt = definition?.assignsRowIds || definition?.isIcebergCompatible;
  const lacksCount = (file?: AddFile): file is AddFile =>
    file !== undefined && Boolean(allNeedIt || file.deletionVector) && physicalRows(file) === undefined;
  if (!actions.some(({ add }) => lacksCount(add))) return actions;
  return mapConcurrently(actions, PARALLEL_READS, async (action) => {
    const { add } = action;
    if (!lacksCount(add)) return action;
    return { add: { ...add, stats: amendStatistics(add.stats, { numRecords: await rowsIn(store, add) }) } };
  });
}

async function rowsIn(table: ObjectStore, { path, size }: AddFile): Promise<number> {
  const { rowCountOf } = await import("../../parquet/file.ts");
  const { store, key } = objectAt(table, path);
  const read = async (start: number, end: number): Promise<Uint8Array> =>
    (await store.get(key, { range: { start, end } })) ?? new Uint8Array();
  return rowCountOf({ name: path, size, read }).catch((cause: unknown) => {
    if (cause instanceof AlluviumError) throw cause;
    const message = `Could not count the rows of ${path} (${messageOf(cause)}). Restore it from a backup, or repair the table.`;
    throw new AlluviumError("CORRUPT_TABLE", message, { cause });
  });
}
