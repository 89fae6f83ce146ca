import { finishSideTables } from "../finish-side-tables.ts";
import { appIdOf, type Decision, type OpenCursor, updateOpenBatch } from "../inbox/cursor.ts";
import { readDocument, writeDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { type BatchPointer, newBatchKey, type Verdict } from "./batch-documents.ts";
import { fenceBatch } from "./fence-batch.ts";

/** What the batch's commit must carry. Undefined if it may not commit: it has no rows, or has ended without. */
export async function claimCommit(
  service: Service,
  cursor: OpenCursor,
  verdict: Verdict,
): Promise<{ alluvium: BatchPointer } | undefined> {
  if (!verdict.changesTable && !verdict.outcomes.some(({ state }) => state === "loaded")) {
    await endWithoutRows(service, cursor, { ...verdict, definition: undefined });
    return undefined;
  }
  const { decision, commitInfo } = await propose(service, cursor, verdict, true);
  return decision?.commits ? commitInfo : undefined;
}

export async function endWithoutRows(service: Service, cursor: OpenCursor, verdict: Verdict): Promise<void> {
  const { decision, commitInfo } = await propose(service, cursor, verdict, false);
  if (!decision?.commits) return;
  // Another worker has leave to commit and may yet do so. Only an empty commit under the same `txn` can stop it.
  const { definition } = await readDocument<Verdict>(service.work, decision.verdict);
  await finishSideTables(service, cursor.table);
  await fenceBatch({ log: service.lake.log(cursor.table), transaction: transactionOf(cursor), definition, commitInfo });
}

/** Stores a verdict and offers it as the decision. Returns the one that stands, or none if the batch is closed. */
async function propose(
  service: Service,
  cursor: OpenCursor,
  verdict: Verdict,
  commits: boolean,
): Promise<{ decision?: Decision; commitInfo: { alluvium: BatchPointer } }> {
  const key = newBatchKey(cursor, cursor.batch, "verdict");
  await writeDocument(service.work, key, verdict);
  const after = await updateOpenBatch(service.records, cursor, (current) =>
    current.open.decision ? undefined : { ...current, open: { ...current.open, decision: { commits, verdict: key } } },
  );
  return { decision: after?.open.decision, commitInfo: { alluvium: { manifest: cursor.open.manifest, verdict: key } } };
}

export function transactionOf(cursor: OpenCursor): { appId: string; version: bigint } {
  return { appId: appIdOf(cursor), version: BigInt(cursor.batch) };
}
