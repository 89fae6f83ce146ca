import { readRows, writeRows } from "../listed-rows.ts";

export async function copyRows({ store }, definition, from, _theirs, files) {
  return { added: [await writeRows(store, await readRows(from, files))], definition };
}

/** No table that is rebuilt here has side tables. */
export const replacementOf = async () => [];
