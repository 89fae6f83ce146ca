import { mapConcurrently } from "../../concurrently.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import type { Action, AddFile } from "../protocol/actions.ts";
import { amendStatistics, physicalRows } from "../protocol/statistics.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { PARALLEL_READS } from "./commit.ts";
import { footerOf } from "./footers.ts";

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
    return { add: { ...add, stats: amendStatistics(add.stats, { numRecords: (await footerOf(store, add)).rows }) } };
  });
}
