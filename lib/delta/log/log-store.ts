import { setTimeout as sleep } from "node:timers/promises";
import { AlluviumError, hasCode, messageOf } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { commitKey, LOG_FOLDER } from "./listing.ts";

export const TEMP_FOLDER = `${LOG_FOLDER}.tmp/`;
const MAX_SENDS = 8;

/** `tag` is absent when the win was learnt by reading the commit back. */
export type Outcome = { readonly won: true; readonly tag?: string } | { readonly won: false };

/** Decides which writer gets each version. A third outcome, unknown, is thrown as `COMMIT_UNKNOWN`. */
export interface LogStore {
  /** Publishes what a dead writer left claimed. Returns the newest version known to be in the log. */
  recover(): Promise<number | undefined>;
  commit(version: number, bytes: Uint8Array): Promise<Outcome>;
}

export function conditionalPutLogStore(store: ObjectStore): LogStore {
  return { recover: async () => undefined, commit: (version, bytes) => publish(store, commitKey(version), bytes) };
}

/** Puts a commit unless there is one. Any failure may follow our own success, so the stored bytes decide who won. */
export function publish(store: ObjectStore, key: string, bytes: Uint8Array): Promise<Outcome> {
  let sent = false;
  return untilKnown(key, async () => {
    try {
      const first = !sent;
      sent = true;
      return { won: true, tag: await store.put(key, bytes, { ifAbsent: true }).catch(refuseIf(first)) };
    } catch (error) {
      if (error instanceof Refused) throw error;
      const stored = await store.get(key);
      if (!stored) throw error;
      return { won: Buffer.compare(stored, bytes) === 0 };
    }
  });
}

/** A first request that the store turned down for good, such as for want of permission, wrote nothing. */
class Refused extends Error {}

function refuseIf(first: boolean): (error: unknown) => never {
  return (error) => {
    throw first && hasCode(error, "STORAGE_FAILED", "FORBIDDEN") && !error.retryable
      ? new Refused("", { cause: error })
      : error;
  };
}

/** Repeats a step that is safe to repeat, until it learns its outcome. */
export async function untilKnown<Result>(key: string, step: () => Promise<Result>): Promise<Result> {
  for (let send = 1; ; send++) {
    try {
      return await step();
    } catch (cause) {
      if (cause instanceof Refused) throw cause.cause;
      if (send === MAX_SENDS) throw unknownOutcome(key, cause);
      await pauseAfter(send);
    }
  }
}

function pauseAfter(failures: number): Promise<void> {
  return sleep(Math.random() * 10 * 2 ** failures);
}

export function unknownOutcome(key: string, cause: unknown): AlluviumError {
  return new AlluviumError(
    "COMMIT_UNKNOWN",
    `It is not known whether ${key} was committed (${messageOf(cause)}). ` +
      "Check the table's history before repeating the write, or give the write a transaction id.",
    { cause },
  );
}

/** Some S3 look-alikes ignore `If-None-Match`, and would let one commit overwrite another. */
export async function checkConditionalPut(store: ObjectStore): Promise<void> {
  // The first put may create the object, and log cleanup may remove it once in between.
  for (let accepted = 0, failures = 0; accepted < 3; ) {
    try {
      await store.put(`${TEMP_FOLDER}conditional-put-check`, new Uint8Array(), { ifAbsent: true });
      accepted++;
    } catch (error) {
      if (hasCode(error, "OBJECT_EXISTS")) return;
      // A store never resends a conditional put, and writers that start together collide on this one.
      if (!hasCode(error, "STORAGE_FAILED") || !error.retryable || ++failures === MAX_SENDS) throw error;
      await pauseAfter(failures);
    }
  }
  throw new AlluviumError(
    "UNSUPPORTED",
    `The store at ${store.location} ignores conditional puts, so commits could overwrite each other. ` +
      "Use a store that honours If-None-Match.",
  );
}
