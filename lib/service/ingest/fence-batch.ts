import type { DeltaLog } from "../../delta/log/index.ts";
import { restoreDefinition, type StoredDefinition } from "../../delta/protocol/index.ts";
import { type AppTransaction, transact } from "../../delta/transaction/index.ts";

export interface Fence {
  readonly log: DeltaLog;
  readonly transaction: AppTransaction;
  /** The table to create, if there is none. */
  readonly definition?: unknown;
  readonly commitInfo: Readonly<Record<string, unknown>>;
}

/** Commits a batch's transaction with no rows, so that no worker still running can commit the batch. */
export async function fenceBatch({ log, transaction, definition, commitInfo }: Fence): Promise<void> {
  await transact(log, { transaction }, async (snapshot) => {
    const change = { operation: "WRITE", parameters: { mode: "Append" }, metrics: {}, actions: [], commitInfo };
    if (snapshot) return change;
    return { ...change, definition: restoreDefinition((definition as StoredDefinition | undefined) ?? log.notFound()) };
  });
}
