import { mapConcurrently } from "../../concurrently.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { allCursors } from "./cursor.ts";
import { oldestMarkers } from "./files.ts";

/** Wakes every table with unfinished work, which is what makes a lost wake-up or a failed attempt harmless. */
export async function sweep(service: Service): Promise<void> {
  await mapConcurrently(await allCursors(service.records), PARALLEL_CALLS, async ({ table, open }) => {
    const [oldest] = await oldestMarkers(service.records, table, 1);
    if (oldest) service.observe({ kind: "backlog", table, ageMs: service.now() - oldest.landedAt });
    if (oldest || open) await service.queues.wake(table);
  });
  // Anyone may commit to a source, and no event tells of it.
  const derived = Object.entries(service.settings.tables).filter(([, { from, query }]) => from ?? query);
  await mapConcurrently(derived, PARALLEL_CALLS, ([table]) => service.queues.wake(table));
}
