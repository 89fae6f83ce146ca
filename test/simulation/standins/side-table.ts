/** A side table's rows are a JSON list, as those of every table are here. */

import { redefine } from "../../../lib/delta/protocol/redefine.ts";
import { transact } from "../../../lib/delta/transaction/transact.ts";
import { appending, readRows, SCHEMA } from "../listed-rows.ts";
import { randomUUID } from "./crypto.ts";

export async function stageWrite({ table, rows }, { log }, prefix) {
  if (rows.length === 0) return [];
  const path = prefix + randomUUID();
  await log.store.put(path, Buffer.from(JSON.stringify(rows)));
  return [{ table, path }];
}

/** It appends, so that only the transaction keeps a row from being doubled. */
export async function applyWrite(_engine, owner, { table, path }, transaction) {
  const [log, rows] = [owner.sideTables(table), await readRows(owner.log.store, [{ path }])];
  await transact(log, { transaction }, async (snapshot) => ({
    ...(await appending(log.store, rows)),
    definition: snapshot?.definition ?? redefine(undefined, { schema: SCHEMA }),
  }));
}
