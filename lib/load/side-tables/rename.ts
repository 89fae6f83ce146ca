import type { Engine } from "../../delta/engine/engine.ts";
import type { Renamed } from "../schema/renamed.ts";
import { renameColumns } from "../table/rename.ts";
import type { Owner } from "./locations.ts";
import { settleSideTables } from "./pending.ts";

/** Remembered deletes have the table's keys, so they take the new names with it. */
export async function takeCurrentNames(engine: Engine, owner: Owner, renamed: Renamed): Promise<void> {
  await settleSideTables(owner, await owner.log.latestForWriting(), (use) => use(engine));
  for (const log of [owner.log, owner.sideTables("deletes"), owner.sideTables("moves")])
    await renameColumns(engine, log, renamed);
}
