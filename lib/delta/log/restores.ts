/** What any engine's RESTORE commits say about the commits before them. */

import { hasCode } from "../../errors.ts";
import { type Commit, readCommits } from "./commit.ts";
import type { DeltaLog } from "./delta-log.ts";
import type { Snapshot } from "./snapshot.ts";
import { parseInstant, Timeline } from "./timeline.ts";

const MAX_COMMITS_AT_ONCE = 256;

/** The commit `at` made the table equal to its version `to`. */
export interface Restore {
  readonly at: number;
  readonly to: number;
}

/** Undefined for a commit of another kind, and for a restore to a time that the log no longer covers. */
export async function restoreIn(log: DeltaLog, { version: at, info }: Commit): Promise<Restore | undefined> {
  if (info?.operation !== "RESTORE") return undefined;
  const { version, timestamp, datetime } = info.operationParameters ?? {};
  if (/^\d+$/.test(String(version))) return { at, to: Number(version) };
  const time = /^\d+$/.test(String(timestamp ?? datetime)) ? Number(timestamp ?? datetime) : undefined;
  try {
    const to = await (await Timeline.of(log)).lastAtOrBefore(time ?? parseInstant(String(timestamp ?? datetime)));
    return to === undefined ? undefined : { at, to };
  } catch (error) {
    if (hasCode(error, "INVALID_ARGUMENT")) return undefined;
    throw error;
  }
}

/** Whether what a commit did is part of the table after these restores, which ascend. A later one can undo an earlier. */
export function isInEffect(version: number, restores: readonly Restore[]): boolean {
  let newest = Infinity;
  for (const { at, to } of restores.toReversed()) if (version < at && at <= newest) newest = to;
  return version <= newest;
}

/** The commits from a snapshot's own back to the one after `after`, or as far as the log has them. */
export async function* commitsBack(log: DeltaLog, snapshot: Snapshot, after = -1): AsyncGenerator<Commit> {
  const held = snapshot.commitsHeld();
  yield* held.filter(({ version }) => version > after).reverse();
  let last = snapshot.version - held.length;
  if (last <= after) return;
  const timeline = await Timeline.of(log);
  for (let step = 1; last > after; step = Math.min(4 * step, MAX_COMMITS_AT_ONCE)) {
    const first = await timeline.startOfRun(last, Math.min(step, last - after));
    if (first > last) return;
    yield* (await readCommits(log.store, first, last)).reverse();
    last = first - 1;
  }
}
