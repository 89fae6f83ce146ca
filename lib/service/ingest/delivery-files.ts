/** Finds a delivery's files in the landing bucket, so that the order in which their events come does not matter. */

import { mapConcurrently } from "../../concurrently.ts";
import {
  type Delivery,
  type FileRecord,
  fileIdOf,
  inLandingOrder,
  newRecord,
  recordAddress,
  versionsOfKey,
} from "../inbox/file-records.ts";
import { redactedPartsIn } from "../inbox/redacted-parts.ts";
import { asWaiting } from "../inbox/waiting-deliveries.ts";
import type { ListedObject } from "../landing/landing-bucket.ts";
import { feeds, folderOf, isMarkerOf, isPosted } from "../landing/routing.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";

/** A listing gives whole seconds. */
const CLOCK_TICK_MS = 1000;

/** The files that were in the marker's folder, at any depth, when it was written. Undefined if the marker is gone. */
export async function filesOfDelivery(
  service: Service,
  table: string,
  delivery: Delivery,
): Promise<FileRecord[] | undefined> {
  const listed: ListedObject[] = [];
  for await (const object of service.landing.versions(folderOf(delivery.key), undefined, { withNewest: true }))
    listed.push(object);
  const marker = listed.find((object) => fileIdOf(object) === delivery.id);
  if (!marker) return undefined;

  const versions = versionsByKey(service, table, marker, listed);
  const known = await mapConcurrently(versions, PARALLEL_CALLS, ([{ key }]) =>
    versionsOfKey(service.records, { table, key }),
  );
  const isIn = ({ deliveries = [] }: FileRecord): boolean => deliveries.some(({ id }) => id === delivery.id);
  const asOfMarker = versions.map((all, at) => {
    const records = known[at] ?? [];
    const found = all.find(({ landedAt }) => landedAt <= marker.landedAt);
    const standing = found && (found.deletedAt ?? Infinity) > marker.landedAt ? found : undefined;
    // Without versioning, only its record tells of a file that has been replaced since. Fetching it rejects the delivery.
    const lost = records.find(
      ({ id, state, landedAt }) =>
        state === "waiting" && landedAt < marker.landedAt + CLOCK_TICK_MS && !all.some((each) => fileIdOf(each) === id),
    );
    return inLandingOrder(records).findLast(isIn) ?? standing ?? (found ? undefined : lost);
  });
  // A copy of a folder may write the marker first. Newer files count too, unless they show that another delivery has begun.
  const isUntouched =
    marker.isLatest &&
    known.flat().every(({ state }) => state === "waiting") &&
    versions.every(([newest], at) => fileIdOf(asOfMarker[at] ?? newest) === fileIdOf(newest));
  const objects = versions.flatMap(([newest], at) => asOfMarker[at] ?? (isUntouched && newest.isLatest ? newest : []));
  const records = new Map(known.flat().map((record) => [record.id, record]));
  const files = await mapConcurrently(objects, PARALLEL_CALLS, async (object) => {
    const fresh = asWaiting(newRecord(object, table), marker.key);
    return records.get(fresh.id) ?? service.records.create(recordAddress(fresh), fresh);
  });
  const keys = new Set(files.map(({ key }) => key));
  const isNested = nestingIn(service, table, marker, listed);
  const redacted = (await redactedPartsIn(service.records, folderOf(marker.key))).filter(
    (part) =>
      part.table === table && !keys.has(part.key) && !isNested(folderOf(part.key)) && part.landedAt <= marker.landedAt,
  );
  const standing = redacted.filter((part) => isIn(part) || wouldStillStand(part, listed, [...records.values()], files));
  return [...files, ...new Map(standing.map((part) => [part.key, part])).values()];
}

/**
 * Whether a part that an erase has deleted would otherwise be in its folder. Its writer can no longer delete it, so it
 * goes when the rest of its last delivery does.
 */
function wouldStillStand(
  { deliveries, discarded }: FileRecord,
  listed: readonly ListedObject[],
  known: readonly FileRecord[],
  standing: readonly FileRecord[],
): boolean {
  const last = deliveries?.at(-1);
  if (!last || !discarded?.wasCurrent) return discarded?.wasCurrent === true;
  const others = known.filter((file) => !file.discarded && file.deliveries?.some(({ id }) => id === last.id));
  if (others.length > 0) return others.some((file) => standing.some(({ key }) => key === file.key));
  return listed.some((object) => fileIdOf(object) === last.id && object.deletedAt === undefined);
}

/** Tells the folders that have a marker of their own, or are within one that has. Each is another delivery. */
function nestingIn(
  service: Service,
  table: string,
  marker: ListedObject,
  listed: readonly ListedObject[],
): (folder: string) => boolean {
  const settings = settingsOf(service.settings, table);
  const nested = new Set(
    listed.filter(({ key, isLatest }) => isLatest && isMarkerOf(settings, key)).map(({ key }) => folderOf(key)),
  );
  const isNested = (folder: string): boolean =>
    folder.length > folderOf(marker.key).length && (nested.has(folder) || isNested(folderOf(folder.slice(0, -1))));
  return isNested;
}

/** The versions of each of the table's keys, newest first. */
function versionsByKey(
  service: Service,
  table: string,
  marker: ListedObject,
  listed: readonly ListedObject[],
): [ListedObject, ...ListedObject[]][] {
  const byKey = new Map<string, [ListedObject, ...ListedObject[]]>();
  for (const object of listed) if (!byKey.get(object.key)?.push(object)) byKey.set(object.key, [object]);
  const isNested = nestingIn(service, table, marker, listed);
  const isRouted = (key: string): boolean => feeds(service.settings, table, key);
  return [...byKey.values()].filter(
    ([{ key }]) => isRouted(key) && key !== marker.key && !isPosted(key) && !isNested(folderOf(key)),
  );
}
