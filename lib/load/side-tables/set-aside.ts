/**
 * Which rows a check sets aside depends on the tables at that time, so reading the file again cannot tell. Each such
 * verdict is stored under the table as a list, which holds no value and never changes. The file's record names it.
 */

import { readStaged, stageRows } from "../../delta/data/staged.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import { SET_ASIDE_SCHEMA, withListedFaults } from "../engine/listed-rows.ts";
import { sourceColumns } from "../engine/source-columns.ts";
import { SIDE_TABLES_FOLDER } from "../table/locations.ts";

/** Its number is the lists' format. */
const FOLDER = `${SIDE_TABLES_FOLDER}/set-aside/1-`;

type Lists = readonly string[];

/** Takes the entries of several files. Returns the new lists of each, by its place. */
export async function storeLists({ store }: DeltaLog, entries: Relation): Promise<Map<number, Lists>> {
  const { files } = await stageRows(entries, store, FOLDER, sourceColumns(entries.engine).file);
  const lists = new Map<number, Lists>();
  for (const { share, key } of files) lists.set(share, [...(lists.get(share) ?? []), key]);
  return lists;
}

export function readLists(
  engine: Relation["engine"],
  { store }: Pick<DeltaLog, "store">,
  lists: Lists,
): Promise<Relation> {
  return readStaged(engine, store, { schema: SET_ASIDE_SCHEMA, files: lists.map((key) => ({ key })) });
}

/** Takes a file's rows with their lines, texts and faults. Those that `lists` name get a fault, and their `checkColumn`. */
export async function withSetAside(rows: Relation, log: Pick<DeltaLog, "store">, lists: Lists): Promise<Relation> {
  return withListedFaults(await rows.store(), await readLists(rows.engine, log, lists));
}
