import { replacingAllRows } from "../../../lib/load/table/rewrite-table.ts";
import { appending, readRows } from "../listed-rows.ts";

export { replacingAllRows };

export async function rewriteTable({ store }, _log, snapshot, { definition, from }) {
  const rows = await readRows(from.log.store, [...(await from.snapshot.files())]);
  return replacingAllRows(snapshot, { ...(await appending(store, rows)), definition });
}
export { RewriteJobNeeded, recordSlice } from "../../../lib/load/table/rewrite-table.ts";
