import { mapConcurrently } from "../../concurrently.ts";
import { semanticsOf } from "../../load/terms.ts";
import type { LandedObject } from "../landing/landing-bucket.ts";
import { folderOf, isMarkerOf, isPosted, mayBeMarker, routeOf } from "../landing/routing.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { Lane } from "./cursor.ts";
import { cursorAddress, ensureCursor } from "./cursor.ts";
import { type FileRecord, fileIdOf, newRecord, recordAddress } from "./file-records.ts";
import { withLastRouting } from "./load-settings.ts";
import type { QueueEntry } from "./queue.ts";
import { deliveryEntry, enqueue, enqueueAll, fileEntry } from "./queue.ts";
import { redactedPartsIn } from "./redacted-parts.ts";
import { asWaiting, noteWaiting } from "./waiting-deliveries.ts";

/**
 * Records landed objects for each table that they feed, or for the one named, and wakes those tables. Repeating it is
 * harmless. Returns the records.
 */
export async function registerObjects(
  given: Service,
  objects: readonly LandedObject[],
  only?: string,
): Promise<FileRecord[]> {
  const service = await withLastRouting(given, keysOf(objects));
  const isWanted = (table: string): boolean => table === (only ?? table);
  const arrivals = objects.flatMap((object) => {
    const { tables, reason } = routeOf(service.settings, object.key);
    if (reason && !only) service.observe({ kind: "unrouted", key: object.key, reason });
    return tables.filter(isWanted).map((table) => {
      const { delivery } = settingsOf(service.settings, table);
      const record = newRecord(object, table);
      return delivery && !isPosted(object.key) ? asWaiting(record, delivery.marker) : record;
    });
  });
  const markerFiles = objects.filter(({ key }) => mayBeMarker(service.settings, key));
  const deliveries = await mapConcurrently(markerFiles, PARALLEL_CALLS, (object) => deliveriesOf(service, object));
  return registerRecords(
    service,
    arrivals,
    deliveries.flat().filter(({ table }) => isWanted(table)),
  );
}

/** A marker file ends a delivery for each table that has files in its folder. */
async function deliveriesOf(service: Service, markerFile: LandedObject): Promise<QueueEntry[]> {
  const { key, landedAt } = markerFile;
  const keys = new Set<string>();
  for await (const listed of service.landing.versions(folderOf(key), undefined, { withNewest: true }))
    keys.add(listed.key);
  for (const part of await redactedPartsIn(service.records, folderOf(key))) keys.add(part.key);
  const tables = new Set([...keys].flatMap((each) => routeOf(service.settings, each).tables));
  return [...tables]
    .filter((table) => isMarkerOf(settingsOf(service.settings, table), key))
    .map((table) => deliveryEntry({ id: fileIdOf(markerFile), key, landedAt }, table));
}

async function registerRecords(
  service: Service,
  arrivals: readonly FileRecord[],
  deliveries: readonly QueueEntry[],
): Promise<FileRecord[]> {
  const { records, queues } = service;
  // The sweep finds tables by their cursors, so no entry may come before its table's cursor.
  await mapConcurrently(tablesOf([...arrivals, ...deliveries]), PARALLEL_CALLS, (table) =>
    ensureCursor(records, table),
  );
  for (const table of tablesOf(arrivals.filter(({ state }) => state === "waiting")))
    await records.update(cursorAddress(table), (cursor) =>
      cursor && (!cursor.takesDeliveries || cursor.isDropped)
        ? { ...cursor, takesDeliveries: true, isDropped: undefined }
        : undefined,
    );
  const files = await mapConcurrently(arrivals, PARALLEL_CALLS, (arrival) =>
    records.create(recordAddress(arrival), arrival),
  );
  await noteWaiting(records, files);
  const pending = [...files.filter(({ state }) => state === "pending").map(fileEntry), ...deliveries];
  for (const table of tablesOf(pending))
    await markPending(
      service,
      table,
      pending.filter((file) => file.table === table),
    );
  await mapConcurrently(tablesOf(pending), PARALLEL_CALLS, (table) => queues.wake(table));
  return files;
}

async function markPending({ records, settings }: Service, table: string, files: readonly QueueEntry[]): Promise<void> {
  const oldestFirst = files.toSorted((a, b) => a.landedAt - b.landedAt);
  // Distinct keys of an append table replace nothing, so only the first, which may give the types, must keep its place.
  const isLoose =
    semanticsOf(settingsOf(settings, table)).order === "none" && new Set(keysOf(files)).size === files.length;
  const ordered = isLoose ? 1 : files.length;
  // One at a time, so that a batch sealed meanwhile does not let a file overtake another.
  for (const file of oldestFirst.slice(0, ordered)) await enqueue(records, file);
  await enqueueAll(records, oldestFirst.slice(ordered));
}

function keysOf(files: readonly { readonly key: string }[]): string[] {
  return files.map(({ key }) => key);
}

function tablesOf(files: readonly Lane[]): string[] {
  return [...new Set(files.map(({ table }) => table))];
}
