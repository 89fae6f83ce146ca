import type { DeltaLog } from "../log/delta-log.ts";
import { INTENTS } from "../log/intents.ts";
import { commitKey, LOG_FOLDER, type LogListing, listLog, oldestVersion, SIDECAR_FOLDER } from "../log/listing.ts";
import { TEMP_FOLDER } from "../log/log-store.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { listTags, type Tag, taggedSnapshot } from "../log/tags.ts";
import { Timeline } from "../log/timeline.ts";
import { erasedAt } from "../protocol/erasure.ts";
import { checkWritable } from "../protocol/features.ts";

/** A writer may still be about to publish a temporary file or a sidecar that is younger. */
const UNREFERENCED_GRACE_MS = 86_400_000;
/** As long as a writer may stall. */
const INTENT_GRACE_MS = 7 * 86_400_000;

export type CleanLogMetrics = Readonly<Record<"numDeletedFiles", number>>;

/**
 * § Metadata Cleanup. Every version within `delta.logRetentionDuration` stays readable, and so does each tagged one. The
 * commits that stay have no gap, since other readers would take a time in a gap for the version before it.
 */
export async function cleanLog(log: DeltaLog): Promise<CleanLogMetrics> {
  await log.finishClaims();
  const timeline = await Timeline.of(log);
  const { definition } = timeline.latest;
  checkWritable(definition.protocol);
  await log.store.delete(await checksumsFromBeforeErase(log, timeline.latest));
  if (!definition.property("enableExpiredLogCleanup")) return { numDeletedFiles: 0 };

  const listing = await listLog(log.store);
  const expired = (await timeline.lastAtOrBefore(Date.now() - definition.property("logRetentionDuration"))) ?? -1;
  const tags = await listTags(log, timeline.latest);
  const unbrokenFrom = oldestVersion(listing);
  const heldFrom = Math.min(...tags.map(({ version }) => version).filter((version) => version >= unbrokenFrom));
  // § Checkpoint Protection: the history before a dropped feature goes all at once, or not at all.
  const protectedBefore = definition.property("requireCheckpointProtectionBeforeVersion");
  const base = listing.checkpoints.findLast(
    ({ version }) => version <= expired && Math.min(version, heldFrom) >= protectedBefore,
  );
  // Nothing goes on the strength of a checkpoint that cannot be read.
  if (base) await (await log.openCheckpoint(base)).fileList();
  const tagged = await checkpointTags(
    log,
    tags.filter(({ version }) => base && version < base.version),
    listing,
  );
  const goes = ({ version, key }: { version: number; key?: string }): boolean =>
    version < (base?.version ?? 0) && (key === commitKey(version) ? version < heldFrom : !tagged.includes(version));
  const compactions = listing.compactions.filter(({ version }) => base && version <= base.version);
  const doomed = [...new Set([...listing.files.filter(goes), ...compactions].map(({ key }) => key))];

  const referenced = new Set<string>();
  for (const files of definition.supports("v2Checkpoint") ? listing.checkpoints : []) {
    if (goes(files)) continue;
    for (const key of (await log.openCheckpoint(files)).sidecarKeys()) referenced.add(key);
  }
  for (const folder of definition.supports("v2Checkpoint") ? [TEMP_FOLDER, SIDECAR_FOLDER] : [TEMP_FOLDER]) {
    for await (const { key, modifiedAt } of log.store.list(folder)) {
      // A writer that has been asleep may yet claim a version that is still free, and others then need its file.
      const isClaimable =
        folder === TEMP_FOLDER && Number.parseInt(key.slice(folder.length), 10) > timeline.latest.version;
      const grace = key.startsWith(INTENTS) ? INTENT_GRACE_MS : UNREFERENCED_GRACE_MS;
      if (modifiedAt < Date.now() - grace && !referenced.has(key) && !isClaimable) doomed.push(key);
    }
  }
  await log.store.delete(doomed);
  return { numDeletedFiles: doomed.length };
}

/** An erase rewrites commits, and Spark refuses a file beside which Hadoop's checksum of the old bytes has stayed. */
async function checksumsFromBeforeErase({ store }: DeltaLog, { definition }: Snapshot): Promise<string[]> {
  const time = erasedAt(definition);
  const keys: string[] = [];
  // Hadoop writes them only in a local folder.
  if (time === undefined || !store.localPath) return keys;
  for await (const { key, modifiedAt } of store.list(`${LOG_FOLDER}.`, { shallow: true }))
    if (key.endsWith(".crc") && modifiedAt <= time) keys.push(key);
  return keys;
}

/** Gives each tagged version a checkpoint, so that it needs no earlier commit. Returns those versions. */
async function checkpointTags(log: DeltaLog, tags: readonly Tag[], listing: LogListing): Promise<number[]> {
  for (const tag of tags) {
    if (listing.checkpoints.some(({ version }) => version === tag.version)) continue;
    const { writeCheckpoint } = await import("../log/write-checkpoint.ts");
    await writeCheckpoint(log.store, await taggedSnapshot(log, tag));
  }
  return tags.map(({ version }) => version);
}
