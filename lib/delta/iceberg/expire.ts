/** Vacuum and erase, on Iceberg's side. */

import { mapConcurrently } from "../../concurrently.ts";
import { keysUnder, objectsUnder } from "../../storage/list-all.ts";
import type { ObjectInfo, ObjectStore } from "../../storage/object-store.ts";
import { PARALLEL_READS } from "../log/commit.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import type { ListedManifest } from "./manifest-files.ts";
import { getAvro, keyOf, OWN_PREFIX } from "./manifests.ts";
import { ICEBERG_FOLDER, metadataKey, type TableMetadata, VERSION_HINT, writeMetadata } from "./metadata.ts";
import { mirror } from "./mirror.ts";

/** A writer may be about to publish a younger file. */
const UNLISTED_GRACE_MS = 3_600_000;

/**
 * Drops the snapshots that had been replaced by `cutoff`, and deletes the manifests that only they needed. It must have
 * succeeded before vacuum deletes a data file, since until then Iceberg's current snapshot may list that file.
 */
export async function expireSnapshots(log: DeltaLog, cutoff: number): Promise<void> {
  const { store } = log;
  const listed = await objectsUnder(store, OWN_PREFIX);
  for (;;) {
    const { number, metadata } = await mirror(log, await log.snapshot());
    const first = Math.max(
      0,
      metadata.snapshots.findLastIndex((each) => each["timestamp-ms"] <= cutoff),
    );
    const snapshots = metadata.snapshots.slice(first);
    const [needed, expired] = [await keysOf(store, snapshots), await keysOf(store, metadata.snapshots.slice(0, first))];
    if (first > 0 && !(await writeMetadata(store, number, { ...metadata, snapshots }))) continue;
    // A crash may have come between a metadata file and its hint.
    if (first === 0) await store.put(VERSION_HINT, Buffer.from(String(number)));
    const isOld = ({ key, modifiedAt }: ObjectInfo): boolean =>
      expired.has(key) || modifiedAt <= Math.min(cutoff, Date.now() - UNLISTED_GRACE_MS);
    return store.delete(listed.filter((object) => isOld(object) && !needed.has(object.key)).map(({ key }) => key));
  }
}

/** After an erase, whose commit has started Iceberg's history again: deletes all that is from before, whoever wrote it. */
export async function purgeIcebergHistory(log: DeltaLog): Promise<void> {
  const { store } = log;
  const listed = await keysUnder(store, ICEBERG_FOLDER);
  const { number, metadata } = await mirror(log, await log.snapshot());
  const needed = (await keysOf(store, metadata.snapshots)).add(metadataKey(number)).add(VERSION_HINT);
  await store.delete(listed.filter((key) => !needed.has(key)));
}

async function keysOf(store: ObjectStore, snapshots: TableMetadata["snapshots"]): Promise<Set<string>> {
  const keys = new Set<string>();
  await mapConcurrently(snapshots, PARALLEL_READS, async ({ "manifest-list": list }) => {
    keys.add(keyOf(list));
    for (const { manifest_path } of await getAvro<ListedManifest>(store, list)) keys.add(keyOf(manifest_path));
  });
  return keys;
}
