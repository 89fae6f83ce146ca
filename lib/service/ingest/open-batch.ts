/** Seals batches: it takes what is next in a lane's queue, writes a manifest, and points the cursor at it. */

import type { Snapshot } from "../../delta/log/index.ts";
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
import { inlined, writeDocument } from "../records/documents.ts";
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

export interface Opened {
  readonly cursor: OpenCursor;
  /** Present if the batch has just been sealed here: the table, as it was read for that. */
  readonly seen?: Snapshot;
}

/**
 * The lane's open batch, sealing a new one if there is none. Undefined when nothing is waiting, or it must wait.
 * `known` is its cursor, if that has just been read.
 */
export async function openBatch(service: Service, lane: Lane, known?: Cursor): Promise<Opened | undefined> {
  const address = cursorAddress(lane.table, lane.lane);
  // The cursor is read before the records: a file that looks pending then cannot be in any closed batch.
  for (let cursor = known ?? (await service.records.get(address)); cursor; ) {
    if (cursor.open) return { cursor: { ...cursor, open: cursor.open } };
    const next = await (service.fold ? nextInFold(service, cursor) : nextInLine(service, cursor));
    if (!next) return undefined;
    if (next === "stale") {
      cursor = await service.records.get(address);
      continue;
    }
    const seen = service.fold || lane.lane ? undefined : service.lake.log(lane.table).lastSeen;
    const manifest = newBatchKey(lane, cursor.batch + 1, "manifest");
    cursor = await seal(service, cursor, manifest, next);
    if (cursor?.open?.manifest === manifest) return { cursor: { ...cursor, open: cursor.open }, seen };
  }
  return undefined;
}

/** Returns the cursor afterwards. Another worker may have sealed a batch first. */
async function seal(service: Service, seen: Cursor, manifest: string, content: Manifest): Promise<Cursor | undefined> {
  const inline = inlined(content);
  if (!inline) await writeDocument(service.work, manifest, content);
  const lastRank = content.files.reduce((last, { rank = 0 }) => Math.max(last, rank), seen.lastRank ?? 0);
  const sealed = { batch: seen.batch + 1, lastRank, open: { manifest, inline, attempts: 0 }, isDropped: undefined };
  return service.records.update(cursorAddress(seen.table, seen.lane), (cursor) =>
    cursor?.batch === seen.batch ? { ...cursor, ...sealed } : undefined,
  );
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
