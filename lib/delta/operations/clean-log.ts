import type { DeltaLog } from "../log/delta-log.ts";
import { listLog, SIDECAR_FOLDER } from "../log/listing.ts";
import { TEMP_FOLDER } from "../log/log-store.ts";
import { Timeline } from "../log/timeline.ts";
import { checkWritable } from "../protocol/features.ts";

/** A writer may still be about to publish a temporary file or a sidecar that is younger. */
const UNREFERENCED_GRACE_MS = 86_400_000;

export type CleanLogMetrics = Readonly<Record<"numDeletedFiles", number>>;

/** § Metadata Cleanup. Every version within `delta.logRetentionDuration` stays readable. */
export async function cleanLog(log: DeltaLog): Promise<CleanLogMetrics> {
  await log.finishClaims();
  const timeline = await Timeline.of(log);
  const { definition } = timeline.latest;
  checkWritable(definition.protocol);
  if (!definition.property("enableExpiredLogCleanup") || definition.supports("checkpointProtection"))
    return { numDeletedFiles: 0 };

  const listing = await listLog(log.store);
  const expired = (await timeline.lastAtOrBefore(Date.now() - definition.property("logRetentionDuration"))) ?? -1;
  const base = listing.checkpoints.findLast(({ version }) => version <= expired);
  // Nothing goes on the strength of a checkpoint that cannot be read.
  if (base) await (await log.openCheckpoint(base)).fileList();
  const doomed = listing.files.filter(({ version }) => version < (base?.version ?? 0)).map(({ key }) => key);

  const referenced = new Set<string>();
  for (const files of definition.supports("v2Checkpoint") ? listing.checkpoints : []) {
    if (files.version < (base?.version ?? 0)) continue;
    for (const key of (await log.openCheckpoint(files)).sidecarKeys()) referenced.add(key);
  }
  for (const folder of definition.supports("v2Checkpoint") ? [TEMP_FOLDER, SIDECAR_FOLDER] : [TEMP_FOLDER]) {
    for await (const { key, modifiedAt } of log.store.list(folder)) {
      // A writer that has been asleep may yet claim a version that is still free, and others then need its file.
      const isClaimable =
        folder === TEMP_FOLDER && Number.parseInt(key.slice(folder.length), 10) > timeline.latest.version;
      if (modifiedAt < Date.now() - UNREFERENCED_GRACE_MS && !referenced.has(key) && !isClaimable) doomed.push(key);
    }
  }
  await log.store.delete(doomed);
  return { numDeletedFiles: doomed.length };
}
