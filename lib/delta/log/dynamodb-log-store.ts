import { randomUUID } from "node:crypto";
import { AlluviumError, hasCode } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { LOG_FOLDER, listLog, newestVersion, versionName } from "./listing.ts";
import type { Claim, LockTable } from "./lock-table.ts";
import { type LogStore, type Outcome, publish, unknownOutcome, untilKnown } from "./log-store.ts";

const SPELLING_CHECK_MS = 600_000;

/** Claims a version in DynamoDB as Spark does, then publishes it with a conditional put as delta-rs does. */
export class DynamoDbLogStore implements LogStore {
  #spellingCheckedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly store: ObjectStore,
    readonly lock: LockTable,
  ) {}

  async recover(): Promise<number | undefined> {
    await this.#checkSpelling();
    const [newest] = await this.lock.claims(1);
    if (newest && !newest.complete) await this.finish(newest);
    return newest && versionOf(newest);
  }

  async commit(version: number, bytes: Uint8Array): Promise<Outcome> {
    const fileName = `${versionName(version)}.json`;
    const ours: Claim = { fileName, tempPath: `.tmp/${fileName}.${randomUUID()}`, complete: false };
    await this.store.put(LOG_FOLDER + ours.tempPath, bytes);
    const holder = await untilKnown(LOG_FOLDER + fileName, () => this.#claim(ours));
    if (holder.tempPath !== ours.tempPath) {
      // Our own claim may have been published, and have expired, while we were paused.
      const stored = await untilKnown(LOG_FOLDER + fileName, () => this.store.get(LOG_FOLDER + fileName));
      return { won: stored !== undefined && Buffer.compare(stored, bytes) === 0 };
    }
    // From here anyone may publish our claim, so no failure means that we lost.
    const outcome = await publish(this.store, LOG_FOLDER + fileName, bytes).catch((error: unknown) => {
      throw hasCode(error, "COMMIT_UNKNOWN") ? error : unknownOutcome(LOG_FOLDER + fileName, error);
    });
    // The next writer completes the claim if this fails.
    await this.lock.complete(ours).catch(() => undefined);
    return outcome;
  }

  /** Returns the claim that holds the version. */
  async #claim(ours: Claim): Promise<Claim> {
    try {
      await this.lock.claim(ours);
      return ours;
    } catch (error) {
      const holder = await this.lock.get(ours.fileName);
      if (!holder) throw error;
      return holder;
    }
  }

  /** Publishes a claim's commit unless the log has that version, and marks the claim complete. */
  async finish(claim: Claim): Promise<void> {
    const version = versionOf(claim);
    // A listing, since log cleanup may have removed this version after writers that take no lock went past it.
    const reached = async (): Promise<number> => newestVersion(await listLog(this.store, Math.max(0, version - 1)));
    const before = await reached();
    if (before < version) {
      const bytes = before === version - 1 && (await this.store.get(LOG_FOLDER + claim.tempPath));
      if (bytes) await publish(this.store, LOG_FOLDER + claim.fileName, bytes).catch(asRetryable);
      else if ((await reached()) < version) throw lockMismatch(this.store.location, version);
    }
    await this.lock.complete(claim);
  }

  async #checkSpelling(): Promise<void> {
    if (Date.now() - this.#spellingCheckedAt < SPELLING_CHECK_MS) return;
    const other = this.lock.otherSpelling();
    if (other && (await other.claims(1)).length > 0) {
      throw new AlluviumError(
        "LOCK_MISMATCH",
        `Other writers lock this table as ${other.tablePath}, not ${this.lock.tablePath}. ` +
          `Set the lock scheme to ${other.tablePath.split(":")[0]}, so that all share one lock.`,
      );
    }
    this.#spellingCheckedAt = Date.now();
  }
}

export function versionOf({ fileName }: Claim): number {
  return Number.parseInt(fileName, 10);
}

/** Doubt about another writer's commit is no doubt about ours. */
function asRetryable(cause: Error): never {
  throw new AlluviumError("STORAGE_FAILED", `Another writer's commit could not be finished. ${cause.message}`, {
    cause,
    retryable: true,
  });
}

export function lockMismatch(location: string, version: number): AlluviumError {
  return new AlluviumError(
    "LOCK_MISMATCH",
    `The lock table has version ${version} of ${location}, but the log does not, so the table was recreated or damaged. ` +
      'If it was recreated, run "alluvium lock TABLE --lock-table NAME --clear", ' +
      'or for a table of the service "alluvium files TABLE --resume".',
  );
}
