import { findCommitOf } from "../../delta/log/index.ts";
import { AlluviumError } from "../../errors.ts";
import { appIdOf, type OpenCursor } from "../inbox/cursor.ts";
import type { Service } from "../service.ts";
import type { BatchPointer } from "./batch-documents.ts";

export interface BatchResult {
  /** A key in the work store. */
  readonly verdict: string;
  readonly commit?: { readonly version: number; readonly tableId: string };
}

/** How the open batch ended, if it has. Fails with `INGEST_HALTED` when the table is not what the cursor expects. */
export async function batchResultOf(service: Service, cursor: OpenCursor): Promise<BatchResult | undefined> {
  const { table, batch, open } = cursor;
  if (open.decision?.commits === false) return { verdict: open.decision.verdict };
  const halt = (cause: string): AlluviumError =>
    new AlluviumError(
      "INGEST_HALTED",
      `Loading into ${table} has stopped: ${cause}. Put the table back, or accept it as it is now with ` +
        `"alluvium files ${table} --resume" or POST /tables/${table}/files/resume.`,
    );

  const log = service.lake.log(table);
  const snapshot = await log.latest();
  if (cursor.tableId && snapshot?.metadata.id !== cursor.tableId) {
    throw halt(`the table was ${snapshot ? "replaced by another" : "deleted"}`);
  }
  const reached = Number(snapshot?.transactionVersion(appIdOf(cursor)) ?? 0);
  if (reached === cursor.committed) return undefined;
  if (!snapshot || reached !== batch) throw halt(`its log is at batch ${reached} and the inbox at ${cursor.committed}`);

  const commit = await findCommitOf(log, appIdOf(cursor), BigInt(batch));
  const pointer = commit?.commitInfo?.alluvium as BatchPointer | undefined;
  if (!commit || pointer?.manifest !== open.manifest)
    throw halt(`its log has a batch ${batch} that the inbox did not seal`);
  return { verdict: pointer.verdict, commit: { version: commit.version, tableId: snapshot.metadata.id } };
}
