import { mapConcurrently } from "../../concurrently.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { namedTables, settingsOf } from "../settings/index.ts";
import { allCursors, type Cursor, cursorAddress, ensureCursor, hasRestoreToFollow } from "./cursor.ts";
import { withRoutingIn } from "./load-settings.ts";
import { commitIntervalOf, isStale } from "./load-timing.ts";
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
    if (oldest || open || hasRestoreToFollow(cursor)) await service.queues.wake(table);
  });
  // Anyone may commit to a source, and no event tells of it.
  const derived = Object.entries(service.settings.tables).filter(([, { from, query }]) => from ?? query);
  await mapConcurrently(derived, PARALLEL_CALLS, ([table]) => service.queues.wake(table));
  service.observe({ kind: "swept", stale: await staleTables(service, cursors), overdue });
}

async function staleTables(service: Service, cursors: readonly Cursor[]): Promise<string[]> {
  const stale: string[] = [];
  for (const table of new Set([...namedTables(service.settings), ...cursors.map((cursor) => cursor.table)])) {
    if (!settingsOf(service.settings, table).freshness) continue;
    const own = cursors.filter((cursor) => cursor.table === table);
    if (isStale(service, table, own)) stale.push(table);
    if (own.some(({ lastLoad, watchedSince }) => lastLoad ?? watchedSince)) continue;
    await ensureCursor(service.records, table);
    await service.records.update(
      cursorAddress(table),
      (cursor) => cursor && { watchedSince: service.now(), ...cursor },
    );
  }
  return stale;
}
