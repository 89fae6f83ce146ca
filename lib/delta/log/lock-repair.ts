import { mapConcurrently } from "../../concurrently.ts";
import type { DeltaLog } from "./delta-log.ts";
import { DynamoDbLogStore, versionOf } from "./dynamodb-log-store.ts";
import { LOG_FOLDER, listNewest, newestVersion } from "./listing.ts";
import type { Claim, LockTable } from "./lock-table.ts";

const PARALLEL_CALLS = 16;

/** An unfinished claim is one that anyone may finish. An orphaned one belongs to a log that is no longer there. */
export type ClaimState = "complete" | "unfinished" | "orphaned";

export interface InspectedClaim extends Claim {
  readonly version: number;
  readonly state: ClaimState;
}

export interface LockReport {
  /** The log's newest version, or -1 if there is no table. */
  readonly version: number;
  /** One for each spelling of the table's URL, ours first. Claims are newest first. */
  readonly locks: readonly { readonly lock: LockTable; readonly claims: readonly InspectedClaim[] }[];
}

/** Compares a table's claims with its log, and changes nothing. It is safe while writers run. */
export async function inspectLock(log: DeltaLog): Promise<LockReport> {
  const ours = await log.lockTable();
  const spellings = [ours, ours?.otherSpelling()].filter((lock) => lock !== undefined);
  // The log is read last, so it has the commit of every claim that was complete, and the one before every other.
  const held = await mapConcurrently(spellings, PARALLEL_CALLS, async (lock) => ({
    lock,
    claims: await lock.claims(),
  }));
  const version = newestVersion(await listNewest(log.store));
  const stateOf = async (claim: Claim): Promise<ClaimState> => {
    if (versionOf(claim) <= version) return claim.complete ? "complete" : "unfinished";
    const isNext = !claim.complete && versionOf(claim) === version + 1;
    return isNext && (await log.store.head(LOG_FOLDER + claim.tempPath)) ? "unfinished" : "orphaned";
  };
  const locks = await mapConcurrently(held, PARALLEL_CALLS, async ({ lock, claims }) => ({
    lock,
    claims: await mapConcurrently(claims, PARALLEL_CALLS, async (claim) => ({
      ...claim,
      version: versionOf(claim),
      state: await stateOf(claim),
    })),
  }));
  return { version, locks };
}

/** Finishes every claim that can be finished, under both spellings. Returns how many. */
export async function finishUnfinishedClaims(log: DeltaLog): Promise<number> {
  let finished = 0;
  for (const { lock, claims } of (await inspectLock(log)).locks) {
    for (const claim of claims.filter(({ state }) => state === "unfinished")) {
      await new DynamoDbLogStore(log.store, lock).finish(claim);
      finished++;
    }
  }
  return finished;
}

/** Deletes the claims that a deleted table left. Those that agree with the log stay. Returns how many went. */
export async function clearOrphanedClaims(log: DeltaLog): Promise<number> {
  let cleared = 0;
  for (const { lock, claims } of (await inspectLock(log)).locks) {
    const [newest, ...older] = claims.filter(({ state }) => state === "orphaned");
    if (!newest) continue;
    await mapConcurrently(older, PARALLEL_CALLS, (claim) => lock.delete(claim));
    // The newest goes last, since it is what keeps writers out until the rest are gone.
    await lock.delete(newest);
    cleared += older.length + 1;
  }
  return cleared;
}
