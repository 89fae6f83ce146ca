import { clearOrphanedClaims } from "../../delta/log/index.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { appIdOf, type Cursor, cursorAddress, lanesOf } from "../inbox/cursor.ts";
import type { Service } from "../service.ts";
import { batchResultOf } from "./commit-decision.ts";

/** Accepts a halted table as it is now. Pending files load into it; files that were loaded are not loaded again. */
export async function resumeTable(service: Service, table: string): Promise<void> {
  const { records, lake, queues } = service;
  const cursors = await records.getEach(lanesOf(table).map(({ lane }) => cursorAddress(table, lane)));
  const halted: Cursor[] = [];
  // Dropping a batch that a worker can still commit would load its files twice.
  for (const seen of cursors) if (seen && (await isHalted(service, seen))) halted.push(seen);
  let [cleared, restarted] = [0, false];
  for (const log of [lake.log(table), ...lake.allSideTables(table)]) cleared += await clearOrphanedClaims(log);
  for (const seen of halted) restarted = (await restart(service, seen)) || restarted;
  if (!restarted && cleared === 0) {
    throw new AlluviumError("INVALID_ARGUMENT", `Loading into ${table} is not halted, so there is nothing to resume.`);
  }
  await queues.wake(table);
}

/** False when the cursor has moved on, which is what made the table seem to disagree with it. */
async function restart({ records, lake }: Service, seen: Cursor): Promise<boolean> {
  const { table, lane } = seen;
  // The API may only read the lake, so it leaves a dead writer's claim for the next load to finish.
  const snapshot = await lake.log(table).latest();
  const committed = Number(snapshot?.transactionVersion(appIdOf(seen)) ?? 0);
  const batch = Math.max(seen.batch, committed);
  // The large lane's loads are numbered by the main lane's batches, so its own number says nothing of them.
  const resumedAfter = lane ? ((await records.get(cursorAddress(table)))?.resumedAfter ?? 0) : batch;
  let wasTried = false;
  const after = await records.update(cursorAddress(table, lane), (cursor) => {
    if (cursor?.batch !== seen.batch || cursor.open?.manifest !== seen.open?.manifest) return undefined;
    wasTried = true;
    return { table, lane, batch, committed, lastRank: cursor.lastRank, tableId: snapshot?.metadata.id, resumedAfter };
  });
  return wasTried && after?.batch === batch && after.resumedAfter === resumedAfter && !after.open;
}

async function isHalted(service: Service, cursor: Cursor): Promise<boolean> {
  const { table, tableId, open } = cursor;
  // With no batch open, only the loss of the table tells that the next one would halt.
  if (!open) return tableId !== undefined && (await service.lake.log(table).latest())?.metadata.id !== tableId;
  try {
    await batchResultOf(service, { ...cursor, open });
    return false;
  } catch (error) {
    if (hasCode(error, "INGEST_HALTED")) return true;
    throw error;
  }
}
