/**
 * Keeps a vacuum apart from a restore or a tag that wants the same old files. Each says what it means to do and then looks
 * for the other, so at least one of them sees the other and gives way.
 */

import { randomUUID } from "node:crypto";
import { AlluviumError } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import type { AddFile } from "../protocol/actions.ts";
import { locationOf } from "../protocol/paths.ts";
import type { DeltaLog } from "./delta-log.ts";
import { TEMP_FOLDER } from "./log-store.ts";
import { checkFilesExist, pathsOf } from "./readability.ts";

/** Log cleanup deletes those that a dead process has left. */
export const INTENTS = `${TEMP_FOLDER}intent-`;

/** `keys` are the objects that `work` may delete, or needs kept. */
export async function withIntent<T>(
  store: ObjectStore,
  kind: "delete" | "keep",
  keys: readonly string[],
  work: () => Promise<T>,
): Promise<T> {
  if (keys.length === 0) return work();
  const key = `${INTENTS}${kind}-${randomUUID()}`;
  await store.put(key, Buffer.from(JSON.stringify(keys)));
  // One that is left only holds files back for a while, which must not fail work that has been done.
  return work().finally(() => store.delete([key]).catch(() => undefined));
}

export async function intendedKeys(store: ObjectStore, kind: "delete" | "keep"): Promise<Set<string>> {
  const keys = new Set<string>();
  for await (const { key } of store.list(`${INTENTS}${kind}-`)) {
    const bytes = await store.get(key);
    for (const each of bytes ? JSON.parse(new TextDecoder().decode(bytes)) : []) keys.add(each);
  }
  return keys;
}

/** Runs `work`, which makes a version's files needed again, if they are all there and no vacuum is about to delete one. */
export function keepingFiles<T>(
  log: DeltaLog,
  version: number,
  files: readonly AddFile[],
  work: () => Promise<T>,
): Promise<T> {
  const keys = files.flatMap(pathsOf).map((path) => locationOf(path).key);
  return withIntent(log.store, "keep", keys, async () => {
    const doomed = await intendedKeys(log.store, "delete");
    const lost = keys.find((key) => doomed.has(key));
    if (lost)
      throw new AlluviumError(
        "VERSION_UNREADABLE",
        `Version ${version} needs ${lost}, which is being vacuumed. Choose a later version.`,
      );
    await checkFilesExist(log, version, files);
    return work();
  });
}
