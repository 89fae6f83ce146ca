import { mapConcurrently } from "../../concurrently.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { cursorAddress, INGEST_APP_ID, updateOpenBatch } from "../inbox/cursor.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { conclusionOf } from "./conclusion.ts";

/** Accepts a halted table as it is now. Pending files load into it; files that were loaded are not loaded again. */
export async function resumeTable(service: Service, table: string): Promise<void> {
  const seen = await service.records.get(cursorAddress(table));
  const cursor = seen?.open && { ...seen, open: seen.open };
  const isHalted = (error: unknown): boolean => {
    if (hasCode(error, "INGEST_HALTED")) return true;
    throw error;
  };
  // Dropping a batch that a worker can still commit would load its files twice.
  if (!cursor || !(await conclusionOf(service, cursor).then(() => false, isHalted))) {
    throw new AlluviumError("INVALID_ARGUMENT", `Loading into ${table} is not halted, so there is nothing to resume.`);
  }
  const snapshot = await service.lake.log(table).latest();
  for (const log of [service.lake.log(table), ...service.lake.companions(table)]) {
    await dropOrphanedClaims(log);
  }
  const committed = Number(snapshot?.transactionVersion(INGEST_APP_ID) ?? 0);
  const batch = Math.max(cursor.batch, committed);
  const tableId = snapshot?.metadata.id;
  await updateOpenBatch(service.records, cursor, () => ({ table, batch, committed, tableId, resumedAfter: batch }));
  await service.queues.wake(table);
}

/** A deleted table leaves finished claims for versions that its successor has yet to reach. */
async function dropOrphanedClaims(log: DeltaLog): Promise<void> {
  const lock = await log.lockTable();
  for (let found = true; lock && found; ) {
    // The claims are read before the log: a claim that was finished by then has its commit in the listing.
    const claims = await lock.claims(1000);
    const version = (await log.latest())?.version ?? -1;
    const orphans = claims.filter(({ fileName, complete }) => complete && Number.parseInt(fileName, 10) > version);
    await mapConcurrently(orphans, PARALLEL_CALLS, (claim) => lock.delete(claim));
    found = orphans.length > 0;
  }
}
