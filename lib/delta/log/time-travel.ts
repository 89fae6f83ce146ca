import { AlluviumError } from "../../errors.ts";
import type { DeltaLog } from "./delta-log.ts";
import { describeReadable } from "./readability.ts";
import type { Snapshot } from "./snapshot.ts";
import { findTag } from "./tags.ts";
import { type Instant, parseInstant, Timeline } from "./timeline.ts";

/** None means the newest version. */
export interface AsOf {
  readonly version?: number;
  /** The newest version committed at or before this time. */
  readonly timestamp?: Instant;
  readonly tag?: string;
}

export function namesVersion({ version, timestamp, tag }: AsOf): boolean {
  return (version ?? timestamp ?? tag) !== undefined;
}

/** How far a caller's clock may run ahead of ours before its "now" counts as the future. */
const CLOCK_SKEW_MS = 5000;

export async function snapshotAsOf(log: DeltaLog, { version, timestamp, tag }: AsOf): Promise<Snapshot> {
  const given = Object.entries({ version, timestamp, tag }).flatMap(([name, value]) =>
    value === undefined ? [] : name,
  );
  if (given.length > 1) throw new AlluviumError("INVALID_ARGUMENT", `Give a ${given[0]} or a ${given[1]}, not both.`);
  if (timestamp === undefined) return log.snapshot(tag === undefined ? version : (await findTag(log, tag)).version);
  const time = parseInstant(timestamp);
  const timeline = await Timeline.of(log);
  const found = await timeline.lastAtOrBefore(time);
  const future =
    found !== undefined && time > Math.max(Date.now() + CLOCK_SKEW_MS, await timeline.timeOf(timeline.latest.version));
  if (found !== undefined && !future) return found === timeline.latest.version ? timeline.latest : log.snapshot(found);
  const why = future ? "in the future" : "before the oldest commit";
  throw new AlluviumError(
    "VERSION_NOT_FOUND",
    `${new Date(time).toISOString()} is ${why}. ${await describeReadable(log)}`,
  );
}
