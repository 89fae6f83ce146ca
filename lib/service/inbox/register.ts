import { mapConcurrently } from "../../concurrently.ts";
import type { LandedObject } from "../landing/landing-bucket.ts";
import { routeOf } from "../landing/routing.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { settingsOf, type TableSettings } from "../settings/index.ts";
import { ensureCursor } from "./cursor.ts";
import { type FileRecord, fileIdOf, putMarker, putMarkers, recordAddress } from "./files.ts";

/** Records landed objects and wakes their tables. Repeating it is harmless. Returns those that have a table. */
export async function registerObjects(service: Service, objects: readonly LandedObject[]): Promise<FileRecord[]> {
  const { records, queues } = service;
  const arrivals = objects.flatMap(({ key, versionId, etag, size, landedAt }): FileRecord[] => {
    const route = routeOf(key);
    if (route.kind === "unrouted") service.observe({ kind: "unrouted", key, reason: route.reason });
    if (route.kind !== "table") return [];
    const object = { key, versionId, etag, size, landedAt };
    return [{ ...object, id: fileIdOf(object), table: route.table, generation: 0, state: "pending" }];
  });
  // The sweep finds tables by their cursors, so no marker may come before its table's cursor.
  await mapConcurrently(tablesOf(arrivals), PARALLEL_CALLS, (table) => ensureCursor(records, table));
  const files = await mapConcurrently(arrivals, PARALLEL_CALLS, (arrival) =>
    records.create(recordAddress(arrival), arrival),
  );
  const pending = files.filter(({ state }) => state === "pending");
  const versions = new Map<string, number>();
  for (const { key } of pending) versions.set(key, (versions.get(key) ?? 0) + 1);
  // Distinct keys of an append table give the same rows in any order, once the first has given the types.
  const isOrdered = ({ table, key }: FileRecord): boolean =>
    versions.get(key) !== 1 || !appends(settingsOf(service.settings, table));
  const [first, ...others] = pending.toSorted((a, b) => a.landedAt - b.landedAt);
  // One at a time and oldest first, so that a batch sealed meanwhile does not let a file overtake another.
  for (const file of first ? [first, ...others.filter(isOrdered)] : []) await putMarker(records, file);
  await putMarkers(
    records,
    others.filter((file) => !isOrdered(file)),
  );
  await mapConcurrently(tablesOf(pending), PARALLEL_CALLS, (table) => queues.wake(table));
  return files;
}

function appends({ mode, preset }: TableSettings): boolean {
  return (mode ?? preset ?? "append") === "append";
}

function tablesOf(files: readonly FileRecord[]): string[] {
  return [...new Set(files.map(({ table }) => table))];
}
