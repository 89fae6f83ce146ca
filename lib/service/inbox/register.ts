import { mapConcurrently } from "../../concurrently.ts";
import type { LandedObject } from "../landing/landing-bucket.ts";
import { routeOf } from "../landing/routing.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { settingsOf, type TableSettings } from "../settings/index.ts";
import { ensureCursor } from "./cursor.ts";
import { type FileRecord, newRecord, putMarker, putMarkers, recordAddress } from "./files.ts";

/** Records landed objects and wakes their tables. Repeating it is harmless. Returns those that have a table. */
export async function registerObjects(service: Service, objects: readonly LandedObject[]): Promise<FileRecord[]> {
  const { records, queues } = service;
  const arrivals = objects.flatMap((object): FileRecord[] => {
    const route = routeOf(object.key);
    if (route.kind === "unrouted") service.observe({ kind: "unrouted", key: object.key, reason: route.reason });
    return route.kind === "table" ? [newRecord(object, route.table)] : [];
  });
  // The sweep finds tables by their cursors, so no marker may come before its table's cursor.
  await mapConcurrently(tablesOf(arrivals), PARALLEL_CALLS, (table) => ensureCursor(records, table));
  const files = await mapConcurrently(arrivals, PARALLEL_CALLS, (arrival) =>
    records.create(recordAddress(arrival), arrival),
  );
  const pending = files.filter(({ state }) => state === "pending");
  for (const table of tablesOf(pending))
    await markPending(
      service,
      table,
      pending.filter((file) => file.table === table),
    );
  await mapConcurrently(tablesOf(pending), PARALLEL_CALLS, (table) => queues.wake(table));
  return files;
}

async function markPending({ records, settings }: Service, table: string, files: readonly FileRecord[]): Promise<void> {
  const oldestFirst = files.toSorted((a, b) => a.landedAt - b.landedAt);
  // Distinct keys of an append table replace nothing, so only the first, which may give the types, must keep its place.
  const isLoose = appends(settingsOf(settings, table)) && new Set(files.map(({ key }) => key)).size === files.length;
  const ordered = isLoose ? 1 : files.length;
  // One at a time, so that a batch sealed meanwhile does not let a file overtake another.
  for (const file of oldestFirst.slice(0, ordered)) await putMarker(records, file);
  await putMarkers(records, oldestFirst.slice(ordered));
}

function appends({ mode, preset }: TableSettings): boolean {
  return (mode ?? preset ?? "append") === "append";
}

function tablesOf(files: readonly FileRecord[]): string[] {
  return [...new Set(files.map(({ table }) => table))];
}
