/** What each commit of a computed table records: the versions of its sources, and how its rows were found. */

import { type Commit, readCommits } from "../../delta/log/commit.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import { commitsBack } from "../../delta/log/restores.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { type Action, membersOf } from "../../delta/protocol/actions.ts";
import { commitKindOf } from "../table/commit-kind.ts";

export interface Source {
  readonly name: string;
  readonly log: DeltaLog;
  readonly snapshot: Snapshot;
  /** The version that the computed table has taken in. */
  readonly reflected?: number;
}

const FOLLOWS = "alluvium-follow/1/";
/** How far back a description looks for the last refresh. Maintenance commits a few times a day at most. */
const MAX_COMMITS_SINCE_REFRESH = 50;

export function progressTo(source: string, version: number): Action {
  return { txn: { appId: FOLLOWS + source, version: BigInt(version), lastUpdated: Date.now() } };
}

export function reflectedIn(table: Snapshot | undefined, source: string): number | undefined {
  const version = table?.transactionVersion(FOLLOWS + source);
  return version === undefined ? undefined : Number(version);
}

/** The version of each source that a commit has taken in. */
export function progressIn(commit: Commit): Map<string, number> {
  const own = membersOf(commit.actions({ skipFiles: true }), "txn").filter(({ appId }) => appId.startsWith(FOLLOWS));
  return new Map(own.map(({ appId, version }) => [appId.slice(FOLLOWS.length), Number(version)]));
}

/** Those of a source that the table has not taken in, oldest first. */
export async function newCommitsOf({ log, snapshot, reflected = -1 }: Source): Promise<readonly Commit[]> {
  const held = snapshot.commitsHeld().filter(({ version }) => version > reflected);
  return held.length === snapshot.version - reflected ? held : readCommits(log.store, reflected + 1, snapshot.version);
}

export function changesRows(commit: Commit): boolean {
  return commit.actions().some(({ add, remove }) => (add ?? remove)?.dataChange);
}

/** docs/computed-tables.md says what each means. */
export const METHODS = ["none", "rows", "totals", "keys", "full"] as const;

export interface Method {
  readonly method: (typeof METHODS)[number];
  /** For `keys`, the column. */
  readonly key?: string;
  /** For `full`, as a clause such as "it has a LIMIT". It quotes no row, since it outlasts an erase. */
  readonly reason?: string;
}

export const HAS_KEYS = "it has keys, which an incremental query does not need";

/** Says that a job must compute the table in full. It is thrown only if the request has `taskBytes`. */
export class ComputeJobNeeded extends Error {
  constructor(readonly reason: string) {
    super("The table is too large to compute in one function.");
  }
}

export interface RefreshRecord extends Method {
  readonly bytesRead: number;
  readonly bytesWritten: number;
}

const recordIn = ({ info }: Commit): RefreshRecord | undefined => info?.alluviumRefresh as RefreshRecord | undefined;

/** One that changed no row counts only if no recent one did. */
export async function lastRefreshOf(
  log: DeltaLog,
  table: Snapshot,
): Promise<(RefreshRecord & { version: number }) | undefined> {
  let idle: (RefreshRecord & { version: number }) | undefined;
  for await (const commit of commitsBack(log, table, Math.max(-1, table.version - MAX_COMMITS_SINCE_REFRESH))) {
    const record = recordIn(commit);
    if (record && record.method !== "none") return { ...record, version: commit.version };
    idle ??= record && { ...record, version: commit.version };
  }
  return idle;
}

/** Why the table may not hold what its last refresh left, as a clause. Undefined if it is sure to. */
export async function whyNotAsRefreshed(log: DeltaLog, table: Snapshot): Promise<string | undefined> {
  for await (const commit of commitsBack(log, table)) {
    const isRefresh = progressIn(commit).size > 0;
    // A refresh that has no record, and changed no row, did not look at the commits before it.
    if (isRefresh && (recordIn(commit) || changesRows(commit))) return undefined;
    if (isRefresh) continue;
    const kind = commitKindOf(commit);
    if (kind === "erase") return "an erase has removed its earlier commits";
    if (kind !== "upkeep" && kind !== "settings") return "something other than a refresh has changed it";
  }
  return "its log no longer has its last refresh";
}
