import { clearOrphanedClaims } from "../../delta/log/index.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { type Cursor, cursorAddress, INGEST_APP_ID } from "../inbox/cursor.ts";
import type { Service } from "../service.ts";
import { conclusionOf } from "./batch-conclusion.ts";

/** Accepts a halted table as it is now. Pending files load into it; files that were loaded are not loaded again. */
export async function resumeTable(service: Service, table: string): Promise<void> {
  const { records, lake, queues } = service;
  const seen = await records.get(cursorAddress(table));
  // Dropping a batch that a worker can still commit would load its files twice.
  const halted = seen && (await isHalted(service, seen));
  let cleared = 0;
  for (const log of [lake.log(table), ...lake.allSideTables(table)]) cleared += await clearOrphanedClaims(log);
  const restarted = halted && (await restart(service, seen));
  if (!restarted && cleared === 0) {
    throw new AlluviumError("INVALID_ARGUMENT", `Loading into ${table} is not halted, so there is nothing to resume.`);
  }
  await queues.wake(table);
}

/** False when the cursor has moved on, which is what made the table seem to disagree with it. */
async function restart({ records, lake }: Service, seen: Cursor): Promise<boolean> {
  const { table } = seen;
  const snapshot = await lake.log(table).latestForWriting();
  const committed = Number(snapshot?.transactionVersion(INGEST_APP_ID) ?? 0);
  const batch = Math.max(seen.batch, committed);
  const after = await records.update(cursorAddress(table), (cursor) =>
    cursor?.batch === seen.batch && cursor.open?.manifest === seen.open?.manifest
      ? { table, batch, committed, tableId: snapshot?.metadata.id, resumedAfter: batch }
      : undefined,
  );
  return after?.resumedAfter === batch;
}

async function isHalted(service: Service, cursor: Cursor): Promise<boolean> {
  const { table, tableId, open } = cursor;
  // With no batch open, only the loss of the table tells that the next one would halt.
  if (!open) return tableId !== undefined && (await service.lake.log(table).latest())?.metadata.id !== tableId;
  try {
    await conclusionOf(service, { ...cursor, open });
    return false;
  } catch (error) {
    if (hasCode(error, "INGEST_HALTED")) return true;
    throw error;
  }
}
