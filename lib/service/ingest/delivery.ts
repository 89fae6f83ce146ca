/** A delivery is one batch, whose files load in one commit or not at all. */

import { type FileOutcome, NO_ROWS, semanticsOf } from "../../load/terms.ts";
import type { Cursor } from "../inbox/cursor.ts";
import { type Delivery, type FileRecord, inLandingOrder } from "../inbox/file-records.ts";
import { enqueueAll, recordsBehind, reopening } from "../inbox/queue.ts";
import { waitingAddress } from "../inbox/waiting-deliveries.ts";
import { folderOf } from "../landing/routing.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { Manifest } from "./batch-documents.ts";
import { filesOfDelivery } from "./delivery-files.ts";
import { isLate, lateBatch, withRanks } from "./landing-order.ts";

const MAX_DELIVERY_FILES = 10_000;
/** How near in time two files of one folder land, for a note to suggest that they are parts of one whole. */
const SIBLINGS_WITHIN_MS = 3_600_000;
/** How Spark, Hive, Athena, Redshift, BigQuery, Snowflake, DMS and people number the parts of one export. */
const PART_NUMBER =
  /(?<![a-z])(?:part|chunk|shard|slice)[-_ .]?\d|\d[-_ ]?of[-_ ]?\d|(?<!\d)0{4}\d+(?!\d)|_\d+_\d+_\d\./i;

/** Whether a delivery replaces earlier rows, so that it must be read whole though some of its files have loaded before. */
export function isReadWhole({ settings }: Service, table: string): boolean {
  const { replaces } = semanticsOf(settingsOf(settings, table));
  return replaces === "table" || replaces === "partitions";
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
    return { kind: "refusal", files: [asking], delivery, outcome: { state: "rejected", reason } };
  }
  const states = [
    "waiting",
    "pending",
    "rejected",
    "undone",
    ...(isReadWhole(service, table) ? ["loaded", "duplicate", "empty"] : []),
  ];
  const members = (all ?? []).filter(({ state, isDismissed }) => states.includes(state) && !isDismissed);
  const isDue = ({ state, deliveries = [] }: FileRecord): boolean =>
    state === "pending" || !deliveries.some((each) => each.id === id);
  if (!members.some(isDue)) return undefined;

  const planned = await batchOf(service, cursor, delivery, inLandingOrder(members));
  // A delivery that is not read says nothing of the files that others have settled.
  const taken = planned.files.filter(
    ({ state }) => planned.kind !== "refusal" || state === "waiting" || state === "pending",
  );
  const reopened = taken.filter(({ state }) => state !== "pending" && state !== "loaded");
  const entries = reopened.map((file) => reopening(file, delivery));
  await enqueueAll(service.records, entries);
  const pending = new Map((await recordsBehind(service.records, entries)).map((record) => [record?.id, record]));
  await service.records.deleteEach(reopened.map(waitingAddress));
  const files = taken.map((file) => ({ ...file, ...pending.get(file.id), rank: file.rank }));
  return files.length > 0 ? { ...planned, files } : undefined;
}

async function batchOf(
  service: Service,
  cursor: Cursor,
  delivery: Delivery,
  members: readonly FileRecord[],
): Promise<Manifest> {
  const { table } = cursor;
  if (members.length > MAX_DELIVERY_FILES) {
    const reason = `The delivery has ${members.length} files, and the limit is ${MAX_DELIVERY_FILES}. Write fewer and larger ones.`;
    return { kind: "refusal", files: members, delivery, outcome: { state: "rejected", reason } };
  }
  const { replaces, order } = semanticsOf(settingsOf(service.settings, table));
  // A file that this marker has taken in before, and that has been settled since, is being retried.
  const isRetry = members.some(
    ({ state, turns = [], generation }) => state === "pending" && generation > 1 && turns.at(-1)?.state === "rejected",
  );
  const comesLate =
    [delivery, ...members].every((each) => isLate(cursor, each)) &&
    (isRetry || replaces === "table" || order === "none");
  const ranked = members.map((file) => (isRetry ? file : { ...file, rank: undefined }));
  const files = withRanks(cursor, ranked, () => comesLate, delivery);
  return comesLate && (isRetry || order !== "none")
    ? lateBatch(service, table, { files, delivery }, isRetry)
    : { kind: "load", files, delivery };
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
  const isWholeTable = semanticsOf(settingsOf(service.settings, file.table)).replaces === "table";
  // Whole snapshots follow each other in one folder too, so only their names set parts apart.
  const mayBePart = isWholeTable ? PART_NUMBER.test(file.key.split("/").at(-1) as string) : folder.includes("=");
  return isSibling && mayBePart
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
