/** What the settings `minCommitInterval` and `freshness` make of a table's cursors. */

import { parseDuration } from "../../units.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { Cursor } from "./cursor.ts";

export function commitIntervalOf({ settings }: Service, table: string): number {
  return parseDuration(settingsOf(settings, table).minCommitInterval ?? "0s");
}

/** The sweep wakes the table again. */
export function isTooSoon(service: Service, { table, lastLoad }: Cursor): boolean {
  const interval = commitIntervalOf(service, table);
  return interval > 0 && lastLoad !== undefined && service.now() < lastLoad.at + interval;
}

/** Takes the cursors of one table's lanes. */
export function lastLoadOf(cursors: readonly Cursor[]): Cursor["lastLoad"] {
  return cursors.flatMap(({ lastLoad }) => lastLoad ?? []).sort((a, b) => b.at - a.at)[0];
}

export function isStale({ settings, now }: Service, table: string, cursors: readonly Cursor[]): boolean {
  const { freshness } = settingsOf(settings, table);
  const since = lastLoadOf(cursors)?.at ?? cursors.find(({ lane }) => !lane)?.watchedSince;
  return freshness !== undefined && since !== undefined && now() - since > parseDuration(freshness);
}
