/** Seals batches: it takes what is next in a lane's queue, writes a manifest, and points the cursor at it. */

import { totalSize } from "../../delta/protocol/index.ts";
import { AlluviumError } from "../../errors.ts";
import { textToReread } from "../../load/apply/index.ts";
import { digestOfSettings } from "../../load/terms.ts";
import type { Cursor, Lane, OpenCursor } from "../inbox/cursor.ts";
import { cursorAddress, hasRestoreToFollow, isHeld } from "../inbox/cursor.ts";
import type { Delivery, FileRecord } from "../inbox/file-records.ts";
import { loadSettingsOf } from "../inbox/load-settings.ts";
import { isTooSoon } from "../inbox/load-timing.ts";
import { restoresOf } from "../inbox/log-notes.ts";
import type { QueueEntry } from "../inbox/queue.ts";
import { dequeue, oldestEntries, recordsBehind } from "../inbox/queue.ts";
import { isUnfinished, jobAddress } from "../jobs/job.ts";
import type { BatchRequest } from "../jobs/requests.ts";
import { hasNewSettings, offerSettings } from "../jobs/table-changes.ts";
import { writeDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { Manifest } from "./batch-documents.ts";
import { newBatchKey } from "./batch-documents.ts";
import { manifestOfDelivery } from "./delivery.ts";
import { nextInFold } from "./folds.ts";
import { manifestOfFiles } from "./landing-order.ts";
import { loadLimitsOf, loadsAlone, MAX_BATCH_FILES, oneBatchOf, takeWhile } from "./limits.ts";

/** A hold is checked again after this long, though neither the settings nor the table has changed. */
const HOLD_CHECKED_AFTER_MS = 600_000;

/** What is next. It is `stale` if only entries that stood for nothing were found, and have been deleted. */
type Next = Manifest | "stale" | undefined;

/** The lane's open batch, sealing a new one if there is none. Undefined when nothing is waiting, or it must wait. */
export async function openBatch(service: Service, lane: Lane): Promise<OpenCursor | undefined> {
  const address = cursorAddress(lane.table, lane.lane);
  for (;;) {
    // The cursor is read before the records: a file that looks pending then cannot be in any closed batch.
    const seen = await service.records.get(address);
    if (!seen) return undefined;
    if (seen.open) return { ...seen, open: seen.open };
    const next = await (service.fold ? nextInFold(service, seen) : nextInLine(service, seen));
    if (!next) return undefined;
    if (next === "stale") continue;
    const manifest = newBatchKey(lane, seen.batch + 1, "manifest");
    await writeDocument(service.work, manifest, next);
    const lastRank = next.files.reduce((last, { rank = 0 }) => Math.max(last, rank), seen.lastRank ?? 0);
    const sealed = { batch: seen.batch + 1, lastRank, open: { manifest, attempts: 0 }, isDropped: undefined };
    await service.records.update(address, (cursor) =>
      cursor?.batch === seen.batch ? { ...cursor, ...sealed } : undefined,
    );
  }
}

/** A restore, a job, a delivery, or the files before the next of those. */
async function nextInLine(service: Service, cursor: Cursor): Promise<Next> {
  const { records } = service;
  let entries = await oldestEntries(records, cursor, cursor.search?.batchSize ?? MAX_BATCH_FILES);
  // The log is read after the queue, so that a file which lands after a restore finds the records true.
  if (!cursor.lane && (entries.length > 0 || hasRestoreToFollow(cursor))) {
    const restores = await restoresOf(service, cursor.table, { cursor });
    if (restores.length > (cursor.restoresFollowed ?? 0)) return { kind: "restore", files: [], restores };
  }
  if (await needsTextFirst(service, cursor, entries[0])) {
    await offerSettings(service, cursor);
    return "stale";
  }
  // A job passes the files that are held, since it may be what they wait for.
  if (entries.length > 0 && (await isStillHeld(service, cursor)))
    entries = (await oldestEntries(records, cursor)).filter(({ kind }) => kind === "job");
  const [first] = entries;
  if (!first) return undefined;
  if (first.kind === "file") return nextFiles(service, cursor, entries);
  const manifest = await (first.kind === "job"
    ? manifestOfJob(service, first.id)
    : manifestOfDelivery(service, cursor, first));
  if (!manifest) await dequeue(records, [first]);
  return manifest ?? "stale";
}

/** A load makes every other change of settings itself, but cannot read the table's earlier files again. */
async function needsTextFirst(service: Service, cursor: Cursor, next: QueueEntry | undefined): Promise<boolean> {
  if (!next || !hasNewSettings(service, cursor)) return false;
  if (next.kind === "job" && (await service.records.get(jobAddress(next.id)))?.request.type !== "replay") return false;
  const columns = await textToReread(service.lake.log(cursor.table), loadSettingsOf(service, cursor.table)).catch(
    // The load will say what is wrong with the table.
    (error: unknown) => (error instanceof AlluviumError && !error.retryable ? [] : Promise.reject(error)),
  );
  return columns.length > 0;
}

async function nextFiles(service: Service, cursor: Cursor, entries: readonly QueueEntry[]): Promise<Next> {
  const pending = await pendingFiles(
    service,
    takeWhile(entries, ({ kind }) => kind === "file"),
  );
  const [first] = pending;
  if (!first) return "stale";
  const settings = settingsOf(service.settings, cursor.table);
  const deliveryOf = ({ deliveries }: FileRecord): Delivery | undefined => settings.delivery && deliveries?.at(-1);
  const delivery = deliveryOf(first);
  if (delivery) return (await manifestOfDelivery(service, cursor, delivery, first)) ?? "stale";

  const single = takeWhile(pending, (file) => !deliveryOf(file));
  // It stops at a key's second version, because whether that is a duplicate depends on how the first one ends.
  const keys = new Set<string>();
  const files = takeWhile(oneBatchOf(service, single), ({ key }) => keys.size < keys.add(key).size);
  // Waiting would not make a full batch any cheaper, and the table would fall ever further behind.
  const isFull =
    files.length < entries.length ||
    files.length >= MAX_BATCH_FILES ||
    totalSize(files) > loadLimitsOf(service).batchBytes;
  if (!isFull && !cursor.search && isTooSoon(service, cursor)) return undefined;
  return manifestOfFiles(service, cursor, loadsAlone(settings, cursor.table) ? [first] : files);
}

/** What a hold is good for. */
export async function holdStamp(service: Service, table: string): Promise<string> {
  return `${digestOfSettings(loadSettingsOf(service, table))} ${(await service.lake.log(table).latest())?.version}`;
}

async function isStillHeld(service: Service, cursor: Cursor): Promise<boolean> {
  const { heldUnder, at = 0 } = cursor.problem ?? {};
  return (
    isHeld(cursor) &&
    service.now() < at + HOLD_CHECKED_AFTER_MS &&
    heldUnder === (await holdStamp(service, cursor.table))
  );
}

async function manifestOfJob({ records }: Service, id: string): Promise<Manifest | undefined> {
  const job = await records.get(jobAddress(id));
  return isUnfinished(job) ? { kind: "job", files: [], job: id, request: job.request as BatchRequest } : undefined;
}

async function pendingFiles({ records }: Service, entries: readonly QueueEntry[]): Promise<FileRecord[]> {
  const files = (await recordsBehind(records, entries)).map((record, at) => {
    const entry = entries[at] as QueueEntry;
    return record?.state === "pending" && record.generation === entry.generation ? record : undefined;
  });
  await dequeue(
    records,
    entries.filter((_, at) => !files[at]),
  );
  return files.filter((file) => file !== undefined);
}
