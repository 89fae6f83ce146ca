import { AlluviumError } from "../../errors.ts";
import { type CommitInfo, membersOf } from "../protocol/actions.ts";
import { despiteCleanup, readCommits } from "./commit.ts";
import type { DeltaLog } from "./delta-log.ts";
import { listLog } from "./listing.ts";
import { readableVersions } from "./readability.ts";
import type { Snapshot } from "./snapshot.ts";
import { listTags } from "./tags.ts";
import { Timeline } from "./timeline.ts";

export interface HistoryOptions {
  /** @default every commit that the log holds */
  readonly limit?: number;
  /** Only versions below this one. */
  readonly before?: number;
}

/** A commit's `commitInfo`, under the time that time travel uses. */
export interface HistoryEntry {
  readonly version: number;
  /** ISO 8601, in UTC. */
  readonly timestamp: string;
  /** False once vacuum, log cleanup or an erase has removed something that the version needs. */
  readonly readable: boolean;
  /** Present, as a sentence, when an erase has removed what the commit said. */
  readonly erased?: string;
  readonly operation?: string;
  readonly operationParameters?: Readonly<Record<string, unknown>>;
  readonly operationMetrics?: Readonly<Record<string, unknown>>;
  readonly userMetadata?: string;
  readonly [other: string]: unknown;
}

/** Newest first. */
export async function history(
  log: DeltaLog,
  { limit = Infinity, before = Infinity }: HistoryOptions,
): Promise<HistoryEntry[]> {
  if (!(limit >= 1)) throw new AlluviumError("INVALID_ARGUMENT", `The limit ${limit} is too low. Ask for at least 1.`);
  return despiteCleanup(() => entriesOf(log, limit, before));
}

async function entriesOf(log: DeltaLog, limit: number, before: number): Promise<HistoryEntry[]> {
  const timeline = await Timeline.of(log);
  const last = Math.min(Math.ceil(before) - 1, timeline.latest.version);
  const first = await timeline.startOfRun(last, limit);
  if (first > last) return [];
  const [commits, from] = [await readCommits(log.store, first, last), await timeline.firstRebuildable(first, last)];
  const readable = await readableVersions(log, timeline.latest, from === undefined ? [] : commits.slice(from - first));
  // An erase leaves a checkpoint for each tagged version that it can keep.
  if (commits.some(({ isErased }) => isErased))
    for (const { version } of await listTags(log, timeline.latest)) readable.add(version);
  const entries: HistoryEntry[] = [];
  for (const { version, info, isErased } of commits) {
    const time = info?.inCommitTimestamp ?? (isErased ? info?.timestamp : undefined);
    const timestamp = new Date(time ?? (await timeline.timeOf(version))).toISOString();
    entries.push(Object.assign({ version, timestamp }, info, { version, timestamp, readable: readable.has(version) }));
  }
  return entries.reverse();
}

/** The run of consecutive versions that ends the list. */
function unbroken(versions: readonly number[]): number[] {
  return versions.slice(
    Math.max(
      0,
      versions.findLastIndex((version, at) => versions[at - 1] !== version - 1),
    ),
  );
}

export interface FoundCommit {
  readonly version: number;
  readonly commitInfo: CommitInfo;
}

/** The commit that carried an application's transaction, while the log still holds it. `from` is where to look back from. */
export function findCommitOf(
  log: DeltaLog,
  appId: string,
  txnVersion: bigint,
  from?: Snapshot,
): Promise<FoundCommit | undefined> {
  return despiteCleanup(async () => searchBack(log, from ?? (await log.latest()), appId, txnVersion));
}

async function searchBack(
  log: DeltaLog,
  latest: Snapshot | undefined,
  appId: string,
  txnVersion: bigint,
): Promise<FoundCommit | undefined> {
  if (!latest || (latest.transactionVersion(appId) ?? -1n) < txnVersion) return undefined;
  let commits = latest.lastCommit ? [latest.lastCommit] : [];
  for (let next = latest.version - commits.length, step = 4; ; next -= commits.length, step = Math.min(step * 2, 256)) {
    for (const commit of commits.reverse()) {
      const txn = membersOf(commit.actions({ skipFiles: true }), "txn").find((each) => each.appId === appId);
      if (txn && txn.version === txnVersion) return { version: commit.version, commitInfo: commit.info ?? {} };
      if (txn && txn.version < txnVersion) return undefined;
    }
    const listed = (await listLog(log.store, Math.max(0, next - step + 1), next)).commits;
    const run = unbroken(listed.map((commit) => commit.version));
    if (run.at(-1) !== next) return undefined;
    commits = await readCommits(log.store, run[0] as number, next);
  }
}
