/** A delivery is one batch, whose files load in one commit or not at all. */

import { type FileOutcome, modeNameOf, NO_ROWS, replacesTable } from "../../load/terms.ts";
import type { Cursor } from "../inbox/cursor.ts";
import {
  type Delivery,
  type FileRecord,
  inLandingOrder,
  type Marker,
  placeOf,
  putMarkers,
  recordsBehind,
} from "../inbox/file-records.ts";
import { waitingAddress } from "../inbox/waiting-deliveries.ts";
import { folderOf } from "../landing/routing.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { Manifest } from "./batch-documents.ts";
import { filesOfDelivery } from "./delivery-files.ts";
import { takesAnyOrder, tooLateToRetry } from "./landing-order.ts";

const MAX_DELIVERY_FILES = 10_000;
/** How near in time two files of one folder land, for a note to suggest that they are parts of one whole. */
const SIBLINGS_WITHIN_MS = 3_600_000;

/** Whether a delivery replaces earlier rows, so that it must be read whole though some of its files have loaded before. */
export function isReadWhole({ settings }: Service, table: string): boolean {
  const mode = modeNameOf(settingsOf(settings, table));
  return replacesTable(mode) || mode === "overwrite-partitions";
}

export function deliveryMarker({ id, key, landedAt }: Delivery, table: string): Marker {
  return { id, key, landedAt, table, generation: 0, isDelivery: true };
}

/** Makes the delivery's files pending. Undefined if it has nothing left to do. `asking` is a pending file of it. */
export async function manifestOfDelivery(
  service: Service,
  cursor: Cursor,
  { id, key, landedAt }: Delivery,
  asking?: FileRecord,
): Promise<Manifest | undefined> {
  const [{ table }, delivery] = [cursor, { id, key, landedAt }];
  const all = await filesOfDelivery(service, table, delivery);
  if (asking && !all?.some((file) => file.id === asking.id)) {
    const reason = `Its marker ${key} is gone, or it is no longer a file of that delivery. Write the marker again.`;
    return { files: [asking], delivery, refusal: { state: "rejected", reason } };
  }
  const states = [
    "waiting",
    "pending",
    "rejected",
    ...(isReadWhole(service, table) ? ["loaded", "duplicate", "empty"] : []),
  ];
  const members = (all ?? []).filter(({ state }) => states.includes(state));
  const isDue = ({ state, deliveries = [] }: FileRecord): boolean =>
    state === "pending" || !deliveries.some((each) => each.id === id);
  if (!members.some(isDue)) return undefined;

  const refusal = refusalOf(service, cursor, delivery, members);
  // A delivery that is not read says nothing of the files that others have settled.
  const taken = refusal ? members.filter(({ state }) => state === "waiting" || state === "pending") : members;
  const reopened = taken
    .filter(({ state }) => state !== "pending" && state !== "loaded")
    .map((file) => ({ ...file, generation: file.generation + 1, delivery }));
  await putMarkers(service.records, reopened);
  const pending = (await recordsBehind(service.records, reopened)) as FileRecord[];
  await service.records.deleteEach(reopened.map(waitingAddress));
  const files = inLandingOrder([...new Map([...taken, ...pending].map((file) => [file.id, file])).values()]);
  return files.length > 0 ? { files, delivery, refusal } : undefined;
}

function refusalOf(
  service: Service,
  cursor: Cursor,
  delivery: Delivery,
  files: readonly FileRecord[],
): Manifest["refusal"] {
  const { table, newestLoaded = "" } = cursor;
  if (files.length > MAX_DELIVERY_FILES) {
    const reason = `The delivery has ${files.length} files, and the limit is ${MAX_DELIVERY_FILES}. Write fewer and larger ones.`;
    return { state: "rejected", reason };
  }
  const settings = settingsOf(service.settings, table);
  const isLate = [deliveryMarker(delivery, table), ...files].every((each) => placeOf(each) < newestLoaded);
  if (!isLate || takesAnyOrder(settings)) return undefined;
  // Its first generation ends a file's wait, and any later one is a retry.
  if (files.some(({ state, generation }) => state === "pending" && generation > 1))
    return { state: "rejected", reason: tooLateToRetry(table) };
  const reason = "A newer delivery has loaded already, and replaces all of this one.";
  return replacesTable(modeNameOf(settings)) ? { state: "duplicate", reason } : undefined;
}

/** If one file did not load, none did. */
export function outcomesOfDelivery(
  { files, delivery }: Manifest,
  outcomes: readonly FileOutcome[],
): readonly FileOutcome[] {
  if (!delivery || outcomes.every(({ state }) => state !== "rejected" && state !== "deferred")) return outcomes;
  const rejected = new Map(
    outcomes.filter(({ state }) => state === "rejected").map((outcome) => [outcome.id, outcome]),
  );
  const culprit = files.find(({ id }) => rejected.has(id));
  const cause = culprit
    ? `${culprit.key} was rejected`
    : "its files have different columns, which one merge cannot set";
  const reason = `Its delivery did not load, because ${cause}. Correct the settings and retry, or correct the file and write ${delivery.key} again.`;
  return files.map(({ id }) => rejected.get(id) ?? { id, state: "rejected", rows: NO_ROWS, reason });
}

/** For a file that has loaded by itself, after another whose rows it replaced. */
export function notesOnSibling(service: Service, file: FileRecord, before: Cursor["lastFile"]): string[] {
  const folder = folderOf(file.key);
  const isSibling =
    before &&
    before.key !== file.key &&
    folderOf(before.key) === folder &&
    file.landedAt - before.landedAt < SIBLINGS_WITHIN_MS;
  const replaces = replacesTable(modeNameOf(settingsOf(service.settings, file.table))) || folder.includes("=");
  return isSibling && replaces
    ? [
        `It took the place of ${before.key}, from the same folder. If they are parts of one delivery, set delivery.marker.`,
      ]
    : [];
}

/** For a delivery that replaces rows, and has taken in both new files and some that loaded before. */
export function notesOnEarlierParts(files: readonly FileRecord[]): string[] {
  const earlier = files.filter(({ state }) => state === "loaded");
  return earlier.length > 0 && earlier.length < files.length
    ? [
        `Its folder also holds ${earlier.length} of an earlier delivery's files, such as ${earlier[0]?.key}, which loaded again. If it replaces them, delete them from the landing folder and write the marker again.`,
      ]
    : [];
}
