import { relative, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { watch } from "chokidar";
import type { LandedObject } from "../service/landing/landing-bucket.ts";
import { type FolderBucket, QUIET_MS } from "./folder-bucket.ts";

const TICK_MS = 100;
/** Change events can be dropped, and some file systems send none. Rescans take at most this share of the time. */
const RESCAN_SHARE = 0.03;
const LEAST_RESCAN_MS = 500;

export interface Listeners {
  isWanted(key: string): boolean;
  announce(objects: LandedObject[]): void;
  onDeleted(key: string): void;
  onError(error: unknown): void;
}

/**
 * Announces each complete version of each file in the bucket, oldest first, until `signal` aborts.
 * It resolves once it is watching, to a promise of its end.
 */
export async function watchBucket(
  bucket: FolderBucket,
  { isWanted, announce, onDeleted, onError }: Listeners,
  signal: AbortSignal,
): Promise<{ readonly ended: Promise<void> }> {
  const root = bucket.store.location;
  const announced = new Map<string, string>();
  const changing = new Map<string, { readonly object: LandedObject; readonly since: number }>();

  const notice = (key: string): void => {
    const object = announced.has(key) || isWanted(key) ? bucket.current(key) : undefined;
    if (!object || announced.get(key) === object.versionId) changing.delete(key);
    else if (changing.get(key)?.object.versionId !== object.versionId) changing.set(key, { object, since: Date.now() });
  };
  const rescan = async (): Promise<void> => {
    const missing = new Set(announced.keys());
    for await (const { key } of bucket.store.list("")) {
      missing.delete(key);
      notice(key);
    }
    for (const key of missing) if (announced.delete(key)) onDeleted(key);
  };
  const announceComplete = async (): Promise<void> => {
    for (const key of changing.keys()) notice(key);
    const quiet = [...changing.values()].filter(({ since }) => Date.now() - since >= QUIET_MS);
    const complete = await bucket.closed(quiet.map(({ object }) => object));
    for (const { key, versionId } of complete) announced.set(key, versionId);
    if (complete.length > 0) announce(complete.sort((a, b) => a.landedAt - b.landedAt));
    // Looking for a file's writer reads every process's descriptors, so it is not repeated on each tick.
    for (const { object } of quiet) changing.set(object.key, { object, since: Date.now() - QUIET_MS / 2 });
  };

  const watcher = watch(root, { ignoreInitial: true, atomic: false })
    .on("all", (_, path) => notice(relative(root, path).replaceAll(sep, "/")))
    .on("error", onError);
  await new Promise<void>((resolve) => watcher.once("ready", resolve));
  const run = async (): Promise<void> => {
    for (let rescanAt = 0; !signal.aborted; await sleep(TICK_MS)) {
      const startedAt = Date.now();
      if (startedAt >= rescanAt) {
        await rescan().catch(onError);
        rescanAt = Date.now() + Math.max(LEAST_RESCAN_MS, (Date.now() - startedAt) / RESCAN_SHARE);
      }
      await announceComplete().catch(onError);
    }
    await watcher.close();
  };
  return { ended: run() };
}
