import { mapConcurrently } from "../../concurrently.ts";
import { type Health, isStopped, judgeHealth } from "../health.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";
import { namedTables, settingsOf } from "../settings/index.ts";
import { hasAwaiting } from "./awaiting-tables.ts";
import { allCursors, type Cursor, cursorAddress, ensureCursor, hasRestoreToFollow } from "./cursor.ts";
import { factsInCursors } from "./cursor-facts.ts";
import { withRoutingIn } from "./load-settings.ts";
import { commitIntervalOf } from "./load-timing.ts";
import { oldestEntries } from "./queue.ts";
import { sweepWaiting } from "./waiting-deliveries.ts";

/** Wakes every table with unfinished work, which is what makes a lost wake-up or a failed attempt harmless. */
export async function sweep(service: Service): Promise<void> {
  const cursors = await allCursors(service.records);
  const overdue: string[] = [];
  await mapConcurrently(cursors, PARALLEL_CALLS, async (cursor) => {
    const { table, open } = cursor;
    if (cursor.takesDeliveries && (await sweepWaiting(withRoutingIn(service, cursors), table))) overdue.push(table);
    const [oldest] = await oldestEntries(service.records, cursor, 1);
    // A wait that the settings ask for is no backlog.
    const ageMs = oldest && Math.max(0, service.now() - oldest.landedAt - commitIntervalOf(service, table));
    if (ageMs !== undefined) service.observe({ kind: "backlog", table, ageMs });
    const hasWork =
      oldest || open || hasRestoreToFollow(cursor) || (!cursor.lane && (await hasAwaiting(service, table)));
    if (hasWork) await service.queues.wake(table);
  });
  // Anyone may commit to a source, and no event tells of it.
  const derived = Object.entries(service.settings.tables).filter(([, { from, query }]) => from ?? query);
  await mapConcurrently(derived, PARALLEL_CALLS, ([table]) => service.queues.wake(table));
  const health = await healthInCursors(service, cursors);
  const tablesWhere = (test: (each: Health) => boolean): string[] =>
    [...health].flatMap(([table, each]) => (test(each) ? table : []));
  const stale = tablesWhere(({ conditions }) => conditions.some(({ kind }) => kind === "stale"));
  service.observe({ kind: "swept", stopped: tablesWhere(isStopped), stale, overdue });
}

/** It also starts the clock of a `freshness` whose table has had no load. */
async function healthInCursors(service: Service, cursors: readonly Cursor[]): Promise<Map<string, Health>> {
  const byTable = new Map(namedTables(service.settings).map((table): [string, Cursor[]] => [table, []]));
  for (const cursor of cursors) byTable.set(cursor.table, [...(byTable.get(cursor.table) ?? []), cursor]);
  const health = new Map<string, Health>();
  for (const [table, own] of byTable) {
    health.set(table, judgeHealth(factsInCursors(service, table, own)));
    const isWatched = own.some(({ lastLoad, watchedSince }) => lastLoad ?? watchedSince);
    if (isWatched || !settingsOf(service.settings, table).freshness) continue;
    await ensureCursor(service.records, table);
    await service.records.update(
      cursorAddress(table),
      (cursor) => cursor && { watchedSince: service.now(), ...cursor },
    );
  }
  return health;
}
