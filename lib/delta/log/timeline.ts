import { AlluviumError } from "../../errors.ts";
import type { DeltaLog } from "./delta-log.ts";
import { type CommitFile, listBack, listLog, oldestVersion, VERSIONS_PER_PAGE } from "./listing.ts";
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

/**
 * When each version was committed: its in-commit timestamp where it has one, or else its file's time. It lists only the
 * pages of the log that it is asked about.
 */
export class Timeline {
  readonly #pages = new Map<number, readonly CommitFile[]>();
  readonly #fileTimes = new Map<number, ReadonlyMap<number, number>>();

  private constructor(
    private readonly log: DeltaLog,
    readonly latest: Snapshot,
  ) {}

  static async of(log: DeltaLog): Promise<Timeline> {
    return new Timeline(log, await log.snapshot());
  }

  /** The oldest version from which the log can rebuild every later one. This lists the whole log. */
  async oldest(): Promise<number> {
    return oldestVersion(await listLog(this.log.store));
  }

  async canRebuild(version: number): Promise<boolean> {
    if (version === this.latest.version) return true;
    const { commits, checkpoints } = await listBack(this.log.store, version);
    const base = checkpoints.at(-1)?.version ?? -1;
    return commits.filter((commit) => commit.version > base).length === version - base;
  }

  /** The first of some consecutive commits that the log can rebuild, as it then can the rest. */
  async firstRebuildable(from: number, to: number): Promise<number | undefined> {
    return (await this.canRebuild(from)) ? from : (await listLog(this.log.store, from, to)).checkpoints[0]?.version;
  }

  /** Where the run of commit files that ends at `last` begins, looking back at most `limit`. It is `last + 1` if empty. */
  async startOfRun(last: number, limit: number): Promise<number> {
    let first = last + 1;
    while (first > 0 && last - first + 1 < limit && (await this.hasCommit(first - 1))) first--;
    return first;
  }

  async hasCommit(version: number): Promise<boolean> {
    return (await this.#fileTimeOf(version)) !== undefined;
  }

  async timeOf(version: number): Promise<number> {
    const { definition } = this.latest;
    const inCommit =
      definition.hasInCommitTimestamps && version >= (definition.property("inCommitTimestampEnablementVersion") ?? 0);
    return (
      (inCommit ? (await this.log.commitInfo(version))?.inCommitTimestamp : undefined) ??
      ((await this.#fileTimeOf(version)) as number)
    );
  }

  /** The newest version committed at or before a time, or undefined if that is before the oldest. */
  async lastAtOrBefore(time: number): Promise<number | undefined> {
    const { definition, version: newest } = this.latest;
    const enabledAt = definition.hasInCommitTimestamps
      ? definition.property("inCommitTimestampEnablementTimestamp")
      : undefined;
    const enabledIn = enabledAt === undefined ? 0 : (definition.property("inCommitTimestampEnablementVersion") ?? 0);
    // The two kinds of time need not ascend across the point where one gives way to the other.
    const [first, end] = time < (enabledAt ?? -Infinity) ? [0, enabledIn] : [enabledIn, newest + 1];
    let [low, high] = [first, end];
    while (low < high) {
      // Most times that are asked for are recent, so the search starts near the end and takes growing steps.
      const middle = Math.max(Math.floor((low + high) / 2), high - 1 - (end - high));
      if (!(await this.hasCommit(middle)) || (await this.timeOf(middle)) <= time) low = middle + 1;
      else high = middle;
    }
    const found = low - 1;
    return found >= first && (await this.hasCommit(found)) && (await this.canRebuild(found)) ? found : undefined;
  }

  /** A sentence for errors. */
  async describe(from: number): Promise<string> {
    const spell = async (version: number): Promise<string> =>
      (await this.hasCommit(version))
        ? `${version} (${new Date(await this.timeOf(version)).toISOString()})`
        : `${version}`;
    return `Versions ${await spell(from)} to ${await spell(this.latest.version)} are readable.`;
  }

  async #fileTimeOf(version: number): Promise<number | undefined> {
    const page = Math.floor(version / VERSIONS_PER_PAGE);
    if (!this.#fileTimes.has(page)) {
      // A page's times depend on those before it only as far back as each pushes the next.
      const pages = [await this.#commitsOf(page)];
      for (let earlier = page - 1; earlier >= 0; earlier--) {
        const [commits, next] = [await this.#commitsOf(earlier), pages[0]?.[0]];
        if (!next || Math.max(...ascendingTimes(commits).values()) < Math.floor(next.modifiedAt)) break;
        pages.unshift(commits);
      }
      const times = ascendingTimes(pages.flat());
      for (const back of pages.keys()) this.#fileTimes.set(page - back, times);
    }
    return this.#fileTimes.get(page)?.get(version);
  }

  async #commitsOf(page: number): Promise<readonly CommitFile[]> {
    const from = page * VERSIONS_PER_PAGE;
    const commits =
      this.#pages.get(page) ?? (await listLog(this.log.store, from, from + VERSIONS_PER_PAGE - 1)).commits;
    this.#pages.set(page, commits);
    return commits;
  }
}

/** By version. Clocks disagree, so each file's time is forced past the one before. */
function ascendingTimes(commits: readonly CommitFile[]): Map<number, number> {
  let last = Number.NEGATIVE_INFINITY;
  return new Map(
    commits.map(({ version, modifiedAt }) => {
      last = Math.max(Math.floor(modifiedAt), last + 1);
      return [version, last];
    }),
  );
}
