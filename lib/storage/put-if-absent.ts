import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../errors.ts";
import type { ObjectStore } from "./object-store.ts";

const MAX_SENDS = 5;

/**
 * Puts an object unless its key is taken, and tries again after a passing failure. For callers that accept whichever
 * object is there afterwards: false may also mean that an earlier send of this call created it.
 */
export async function putIfAbsent(store: ObjectStore, key: string, bytes: Uint8Array): Promise<boolean> {
  for (let send = 1; ; send++) {
    try {
      await store.put(key, bytes, { ifAbsent: true });
      return true;
    } catch (error) {
      if (hasCode(error, "OBJECT_EXISTS")) return false;
      if (send === MAX_SENDS || !hasCode(error, "STORAGE_FAILED") || !error.retryable) throw error;
      await sleep(Math.random() * 50 * 2 ** send);
    }
  }
}
