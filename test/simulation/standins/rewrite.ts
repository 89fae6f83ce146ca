import { readRows, writeRows } from "../listed-rows.ts";

export * from "../../../lib/delta/data/rewrite.ts";

export async function copyFiles({ store }, _definition, files, { dataChange }) {
  return [await writeRows(store, await readRows(store, files), dataChange)];
}
