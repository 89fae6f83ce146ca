/**
 * Any number of workers may be at one batch. The first to write a decision in the cursor settles whether it ends in a
 * commit. If it does, the table's log says whose verdict stands.
 */

import { findCommitOf, type Snapshot } from "../../delta/log/index.ts";
import { restoreDefinition } from "../../delta/protocol/index.ts";
import { transact } from "../../delta/transaction/index.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import type { Proposal } from "../../load/load-files.ts";
import { ofKind } from "../../load/terms.ts";
import type { Decision, OpenCursor } from "../inbox/cursor.ts";
import { appIdOf, updateOpenBatch, withDecision } from "../inbox/cursor.ts";
import { readDocument, writeDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { finishSideTables } from "../tables.ts";
import type { BatchPointer, Ended, Verdict } from "./batch-documents.ts";
import { inlineVerdict, newBatchKey } from "./batch-documents.ts";

/** What the batch's commit must carry. Undefined if it may not commit: it has no change, or has ended without. */
export async function claimCommit(
  service: Service,
  cursor: OpenCursor,
  verdict: Ended,
  { change, definition }: Pick<Proposal, "change" | "definition">,
): Promise<{ alluvium: BatchPointer } | undefined> {
  if (!change) return endWithoutRows(service, cursor, verdict);
  const { decision, commitInfo } = await propose(service, cursor, { ...verdict, definition }, true);
  return decision?.commits ? commitInfo : undefined;
}

export async function endWithoutRows(service: Service, cursor: OpenCursor, verdict: Verdict): Promise<undefined> {
  const { decision, commitInfo } = await propose(service, cursor, verdict, false);
  if (!decision?.commits) return;
  // Another worker has leave to commit and may yet do so. Only an empty commit under the same `txn` can stop it.
  const { definition } = await readDocument<Ended>(service.work, decision.verdict, decision.inline);
  await finishSideTables(service, cursor.table);
  const log = service.lake.log(cursor.table);
  const fence = {
    operation: "WRITE",
    parameters: { mode: "Append" },
    metrics: {},
    actions: [],
    commitInfo: { ...commitInfo, ...ofKind("load") },
  };
  await transact(log, { transaction: batchTransaction(cursor) }, async (snapshot) =>
    snapshot ? fence : { ...fence, definition: restoreDefinition(definition ?? log.notFound()) },
  );
}

/** Stores a verdict and offers it as the decision. Returns the one that stands, or none if the batch is closed. */
async function propose(
  service: Service,
  cursor: OpenCursor,
  verdict: Verdict,
  commits: boolean,
): Promise<{ decision?: Decision; commitInfo: { alluvium: BatchPointer } }> {
  const key = newBatchKey(cursor, cursor.batch, "verdict");
  const inline = inlineVerdict(verdict);
  if (!inline) await writeDocument(service.work, key, verdict);
  const own = { commits, verdict: key, inline };
  const after = await updateOpenBatch(service.records, cursor, (current) =>
    current.open.decision ? undefined : { ...current, open: { ...current.open, decision: own } },
  );
  const decision = after?.open.decision;
  // The cursor holds only the decider's verdict, and the winning commit may name this one.
  if (inline && decision?.commits && decision.verdict !== key) await writeDocument(service.work, key, verdict);
  return { decision, commitInfo: { alluvium: { manifest: cursor.open.manifest, verdict: key } } };
}

export function batchTransaction(cursor: OpenCursor): { appId: string; version: bigint } {
  return { appId: appIdOf(cursor), version: BigInt(cursor.batch) };
}

export interface BatchResult extends Pick<Decision, "verdict" | "inline"> {
  /** `snapshot` is of that version or a later one. */
  readonly commit?: { readonly version: number; readonly snapshot: Snapshot };
}

/**
 * How the open batch ended, if it has, and may not have closed. Fails with `INGEST_HALTED` when the table is not what the cursor expects.
 * `seen` is the table as this worker has just read or committed it, and is not enough to halt on.
 */
export async function batchResultOf(
  service: Service,
  cursor: OpenCursor,
  seen?: Snapshot,
): Promise<BatchResult | undefined> {
  const { decision } = cursor.open;
  if (decision?.commits === false) return decision;
  return resultIn(service, seen ?? (await service.lake.log(cursor.table).latest()), cursor).catch((error: unknown) =>
    seen && hasCode(error, "INGEST_HALTED") ? batchResultOf(service, cursor) : Promise.reject(error),
  );
}

async function resultIn(
  { lake, records }: Service,
  snapshot: Snapshot | undefined,
  cursor: OpenCursor,
): Promise<BatchResult | undefined> {
  const { table, batch, open } = cursor;
  const halt = (cause: string): AlluviumError =>
    new AlluviumError(
      "INGEST_HALTED",
      `Loading into ${table} has stopped: ${cause}. Put the table back, or accept it as it is now with ` +
        `"alluvium files ${table} --resume" or POST /tables/${table}/files/resume.`,
    );

  if (cursor.tableId && snapshot?.metadata.id !== cursor.tableId) {
    throw halt(`the table was ${snapshot ? "replaced by another" : "deleted"}`);
  }
  const reached = Number(snapshot?.transactionVersion(appIdOf(cursor)) ?? 0);
  if (reached === cursor.committed) return undefined;
  if (!snapshot || reached !== batch) throw halt(`its log is at batch ${reached} and the inbox at ${cursor.committed}`);

  const commit = await findCommitOf(lake.log(table), appIdOf(cursor), BigInt(batch), snapshot);
  const pointer = commit?.commitInfo?.alluvium as BatchPointer | undefined;
  if (!commit || pointer?.manifest !== open.manifest)
    throw halt(`its log has a batch ${batch} that the inbox did not seal`);
  const decided = await withDecision(records, cursor);
  const inline = decided?.open.decision?.verdict === pointer.verdict ? decided.open.decision.inline : undefined;
  return decided && { verdict: pointer.verdict, inline, commit: { version: commit.version, snapshot } };
}
