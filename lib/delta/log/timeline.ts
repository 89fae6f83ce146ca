import { AlluviumError } from "../../errors.ts";
import type { DeltaLog } from "./delta-log.ts";
import { listLog, newestVersion, oldestVersion } from "./listing.ts";
import type { Snapshot } from "./snapshot.ts";

/** An ISO time, taken as UTC when it has no zone, or a bare date, which means midnight UTC. */
export type Instant = string | Date;

export function parseInstant(instant: Instant): number {
  const pattern = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)\s*(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$/i;
  const [, day, time = "00:00", zone = "Z"] = pattern.exec(String(instant).trim()) ?? [];
  const offset = /^[+-]/.test(zone)
    ? zone.replace(/^(.\d\d):?(\d\d)?$/, (_, hours, minutes = "00") => `${hours}:${minutes}`)
    : "Z";
  const realDay = new Date(`${day}`).toJSON()?.slice(0, 10) === day;
  const at = instant instanceof Date ? instant.getTime() : realDay ? Date.parse(`${day}T${time}${offset}`) : Number.NaN;
  if (!Number.isNaN(at)) return at;
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    `"${instant}" is not a time. Write it like 2026-01-31 or 2026-01-31T09:30:00Z.`,
  );
}

/** When each version was committed: its in-commit timestamp where it has one, or else its file's time. */
export class Timeline {
  private constructor(
    private readonly log: DeltaLog,
    readonly latest: Snapshot,
    /** The oldest version that the log can rebuild. */
    readonly oldest: number,
    private readonly fileTimes: ReadonlyMap<number, number>,
  ) {}

  static async of(log: DeltaLog): Promise<Timeline> {
    const latest = await log.snapshot();
    const listing = await listLog(log.store);
    // Clocks disagree, so each file's time is forced past the one before.
    let last = Number.NEGATIVE_INFINITY;
    const times = listing.commits.map(({ version, modifiedAt }): [number, number] => {
      last = Math.max(Math.floor(modifiedAt), last + 1);
      return [version, last];
    });
    return new Timeline(log, latest, Math.min(oldestVersion(listing), newestVersion(listing)), new Map(times));
  }

  /** Versions whose commit file remains, ascending. */
  get versions(): number[] {
    return [...this.fileTimes.keys()].filter((version) => version <= this.latest.version);
  }

  async timeOf(version: number): Promise<number> {
    const { definition } = this.latest;
    const inCommit =
      definition.hasInCommitTimestamps && version >= (definition.property("inCommitTimestampEnablementVersion") ?? 0);
    return (
      (inCommit ? (await this.log.commitInfo(version))?.inCommitTimestamp : undefined) ??
      (this.fileTimes.get(version) as number)
    );
  }

  /** The newest version committed at or before a time, or undefined if that is before the oldest. */
  async lastAtOrBefore(time: number): Promise<number | undefined> {
    const enabledAt = this.latest.definition.hasInCommitTimestamps
      ? this.latest.definition.property("inCommitTimestampEnablementTimestamp")
      : undefined;
    const enabledIn = this.latest.definition.property("inCommitTimestampEnablementVersion") ?? 0;
    // The two kinds of time need not ascend across the point where one gives way to the other.
    const candidates = this.versions.filter(
      (version) => version >= this.oldest && (enabledAt === undefined || version >= enabledIn === time >= enabledAt),
    );
    let [low, high] = [0, candidates.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((await this.timeOf(candidates[middle] as number)) <= time) low = middle + 1;
      else high = middle;
    }
    return candidates[low - 1];
  }

  /** A sentence for errors. */
  async describe(from: number): Promise<string> {
    const spell = async (version: number): Promise<string> =>
      this.fileTimes.has(version) ? `${version} (${new Date(await this.timeOf(version)).toISOString()})` : `${version}`;
    return `Versions ${await spell(from)} to ${await spell(this.latest.version)} are readable.`;
  }
}
