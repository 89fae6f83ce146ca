/** How many rows a file or a delivery has, and which columns. */

import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { Action } from "../../delta/protocol/actions.ts";
import { totalRows } from "../../delta/protocol/statistics.ts";
import { counted } from "../../units.ts";
import { includesName } from "../schema/names.ts";
import { checksOf, type RowLimits } from "../settings/checks.ts";
import { isComputed } from "../settings/settings.ts";
import type { Failure, Trial } from "./trial.ts";

/** Each count is the version of a `txn`, which outlasts the log's cleanup and takes no request to read. Newest first. */
const RECENT_APP_IDS = Array.from({ length: 7 }, (_, at) => `alluvium-recent-rows-${at}`);

/** For each file, or for a delivery as a whole. */
function countsOf({ target, incoming }: Trial): { file?: number; count: number }[] {
  const counts = incoming.parts.flatMap(({ index, rowCount }) =>
    rowCount === undefined ? [] : { file: index, count: rowCount },
  );
  return target.settings.atomic && counts.length > 0
    ? [{ count: counts.reduce((sum, { count }) => sum + count, 0) }]
    : counts;
}

async function recentCounts({ target: { lake, settings }, snapshot }: Trial): Promise<number[]> {
  if (!snapshot) return [];
  const kept = RECENT_APP_IDS.flatMap((id) => snapshot.transactionVersion(id) ?? []).map(Number);
  if (kept.length > 0) return kept;
  const earlier = (await lake?.earlierRowCounts?.()) ?? [];
  const isWhole = isComputed(settings) || (settings.semantics.replaces === "table" && !settings.history);
  return earlier.length > 0 || !isWhole ? earlier.slice(0, RECENT_APP_IDS.length) : storedCount(snapshot);
}

async function storedCount(snapshot: Snapshot): Promise<number[]> {
  const count = totalRows([...(await snapshot.files())]);
  return count ? [count] : [];
}

function medianOf(counts: readonly number[]): number {
  const sorted = counts.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] as number) + (sorted[sorted.length >> 1] as number)) / 2;
}

export async function checkRowLimits(trial: Trial, { min = 0, max = Infinity, change }: RowLimits): Promise<Failure[]> {
  // Nothing is a share of 0, so files with no rows set no standard.
  const recent = change === undefined ? [] : (await recentCounts(trial)).filter((count) => count > 0);
  const median = medianOf(recent);
  const { settings } = trial.target;
  const subject = isComputed(settings) ? "The table would have" : trial.readMarker ? "The delivery has" : "It has";
  return countsOf(trial).flatMap(({ file, count }) => {
    const limit =
      (count < min && `fewer than the min of ${min}`) ||
      (count > max && `more than the max of ${max}`) ||
      (change !== undefined &&
        recent.length > 0 &&
        Math.abs(count - median) / median > change &&
        `which differs from the recent median of ${median} by more than ${change} of that`);
    return limit ? { file, message: `${subject} ${counted(count, "row")}, ${limit}.` } : [];
  });
}

/** The actions by which a load that has passed joins the recent ones. */
export async function rememberingCounts(trial: Trial): Promise<Action[]> {
  const own = countsOf(trial)
    .map(({ count }) => count)
    .filter((count) => count > 0);
  if (own.length === 0 || !checksOf(trial.target.settings).some(({ rows }) => rows?.change !== undefined)) return [];
  const counts = [...own.toReversed(), ...(await recentCounts(trial))].slice(0, RECENT_APP_IDS.length);
  return counts.map((count, at) => ({ txn: { appId: RECENT_APP_IDS[at] as string, version: BigInt(count) } }));
}

export function checkColumns({ incoming }: Trial, names: readonly string[]): Failure[] {
  return incoming.parts.flatMap(({ index, lacks }) => {
    const lacking = names.filter((name) => includesName(lacks, name));
    return lacking.length > 0 ? { file: index, message: `It has no column ${lacking.join(" or ")}.` } : [];
  });
}
