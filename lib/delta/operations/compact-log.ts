import { AlluviumError } from "../../errors.ts";
import { putIfAbsent } from "../../storage/put-if-absent.ts";
import { checkNotErased, readCommits } from "../log/commit.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { LOG_FOLDER, versionName } from "../log/listing.ts";
import { type Action, serializeActions } from "../protocol/actions.ts";
import { checkWritable } from "../protocol/features.ts";
import { fileIdentity } from "../protocol/paths.ts";

export interface CompactLogOptions {
  /** @default the version after the newest checkpoint */
  readonly from?: number;
  /** @default the newest version */
  readonly to?: number;
}

export type CompactLogMetrics = Readonly<Record<"from" | "to" | "numActions", number>>;

/** § Log Compaction Files. One file with the net effect of some commits, which readers may take in their place. */
export async function compactLog(log: DeltaLog, options: CompactLogOptions): Promise<CompactLogMetrics> {
  const latest = await log.snapshot();
  checkWritable(latest.protocol);
  const { from = (latest.checkpointVersion ?? -1) + 1, to = latest.version } = options;
  if (options.from === undefined && from >= to) return { from, to, numActions: 0 };
  if (![from, to].every(Number.isSafeInteger) || from < 0 || from >= to || to > latest.version)
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `Give two or more versions, from 0 up to ${latest.version}, not ${from} to ${to}.`,
    );
  const commits = await readCommits(log.store, from, to);
  checkNotErased(commits);
  const last = new Map<string, Action>();
  // Within a commit, an add outlasts a remove of the same file.
  for (const commit of commits)
    for (const action of commit.actions().sort((left, right) => Number(!left.remove) - Number(!right.remove))) {
      const subject = subjectOf(action);
      if (subject) last.set(subject, action);
    }
  const key = `${LOG_FOLDER}${versionName(from)}.${versionName(to)}.compacted.json`;
  await putIfAbsent(log.store, key, Buffer.from(serializeActions([...last.values()])));
  return { from, to, numActions: last.size };
}

/** § Action Reconciliation: of the actions on one subject, the last stands. */
function subjectOf({ add, remove, txn, domainMetadata, metaData, protocol }: Action): string | undefined {
  const file = add ?? remove;
  if (file) return `file ${fileIdentity(file)}`;
  if (txn) return `txn ${txn.appId}`;
  if (domainMetadata) return `domain ${domainMetadata.domain}`;
  return (metaData && "metadata") ?? (protocol && "protocol");
}
