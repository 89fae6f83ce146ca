/** What a refresh must know of the tables around it. */

import type { Pipeline } from "../../load/computed/refresh.ts";
import { cursorAddress } from "../inbox/cursor.ts";
import { isTooSoon } from "../inbox/load-timing.ts";
import { oldestEntries } from "../inbox/queue.ts";
import type { Service } from "../service.ts";
import { downstreamOf, sourcesOf } from "../settings/dependencies.ts";
import { settingsOf } from "../settings/index.ts";

/** A file that has waited longer did not land together with the one that has just loaded. */
const TOGETHER_MS = 60_000;

/** `names` are the tables that a query can name. */
export function pipelineOf({ settings, lake }: Service, table: string, names: readonly string[]): Pipeline {
  const direct = (name: string): string[] => sourcesOf(settingsOf(settings, name), names);
  const upstreamOf = (name: string): Set<string> => {
    const found = new Set(direct(name));
    for (const each of found) for (const source of direct(each)) found.add(source);
    return found;
  };
  const [above, below] = [upstreamOf(table), downstreamOf(settings, table)];
  const beside = new Set(
    below.flatMap(direct).filter((name) => name !== table && !above.has(name) && !below.includes(name)),
  );
  // One of any two must lead, and their names decide which.
  const leaders = [...beside].filter((name) => name < table && [...upstreamOf(name)].some((each) => above.has(each)));
  return { log: (name) => lake.log(name), sourcesOf: direct, leaders };
}

/** Whether one of some tables is about to load a file. It wakes the tables that are computed from it when it has. */
export async function isAboutToLoad(service: Service, tables: readonly string[]): Promise<boolean> {
  for (const table of tables) {
    const [oldest] = await oldestEntries(service.records, { table }, 1);
    if (!oldest || service.now() - oldest.landedAt > TOGETHER_MS) continue;
    const cursor = await service.records.get(cursorAddress(table));
    if (cursor && !cursor.problem && !cursor.open?.job && !isTooSoon(service, cursor)) return true;
  }
  return false;
}
