import { totalSize } from "../../delta/protocol/index.ts";
import { canTrace } from "../../load/load-files.ts";
import { modeNameOf } from "../../load/terms.ts";
import { type Cursor, cursorAddress, type Lane, type OpenCursor } from "../inbox/cursor.ts";
import { type FileRecord, type Marker, markerAddress, oldestMarkers, recordsBehind } from "../inbox/files.ts";
import { isTooSoon } from "../inbox/timing.ts";
import { isUnfinished, jobAddress } from "../jobs/job.ts";
import type { CorrectionRequest } from "../jobs/requests.ts";
import { writeDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { type Correction, type Manifest, newBatchKey } from "./batch.ts";
import { versionsInTable } from "./last-loads.ts";
import { isLargeFile, loadLimitsOf } from "./limits.ts";
import { loadSettingsOf } from "./load-settings.ts";
import { findOvertaken, isRetriedLate, orderMatters } from "./order.ts";

/** A Lambda has 1,024 file descriptors. */
const MAX_BATCH_FILES = 500;

/** The lane's open batch, sealing a new one if there is none. Undefined when nothing is waiting, or it is too soon. */
export async function openBatch(service: Service, lane: Lane): Promise<OpenCursor | undefined> {
  const address = cursorAddress(lane.table, lane.lane);
  for (;;) {
    // The cursor is read before the records: a file that looks pending then cannot be in any closed batch.
    const seen = await service.records.get(address);
    if (!seen) return undefined;
    if (seen.open) return { ...seen, open: seen.open };
    const pending = await nextInLine(service, seen);
    if (!pending) return undefined;
    if ("files" in pending && pending.files.length === 0) continue;
    if (
      "files" in pending &&
      !pending.isBeforeJob &&
      isTooSoon(service, seen) &&
      !seen.search &&
      !fillsBatch(service, pending.files)
    )
      return undefined;
    const manifest = newBatchKey(lane, seen.batch + 1, "manifest");
    await writeDocument(
      service.work,
      manifest,
      "files" in pending ? await manifestOf(service, seen, pending.files) : { files: [], ...pending },
    );
    await service.records.update(address, (cursor) =>
      cursor?.batch === seen.batch ? { ...cursor, batch: seen.batch + 1, open: { manifest, attempts: 0 } } : undefined,
    );
  }
}

/** Waiting would not make such a batch any cheaper, and the table would fall ever further behind. */
function fillsBatch(service: Service, files: readonly FileRecord[]): boolean {
  const { batchBytes } = loadLimitsOf(service);
  return (
    files.length >= MAX_BATCH_FILES ||
    totalSize(files) > batchBytes ||
    oneBatchOf(files, batchBytes).length < files.length
  );
}

/** An overtaken file has a batch to itself, since other rules hold for it. */
async function manifestOf(service: Service, cursor: Cursor, pending: readonly FileRecord[]): Promise<Manifest> {
  const all = oneBatchOf(pending, loadLimitsOf(service).batchBytes);
  const settings = settingsOf(service.settings, cursor.table);
  const replaces = settings.onReplace === "replace" && modeNameOf(settings) !== "overwrite";
  if (!replaces && !orderMatters(settings)) return { files: all };
  const overtaken = await findOvertaken(service, all);
  const first = all.findIndex((file, at) => overtaken[at] || isRetriedLate(file, cursor, settings));
  const files = all.slice(0, first < 0 ? undefined : Math.max(first, 1));
  const manifest = first === 0 ? { files, isOvertaken: true } : { files };
  return replaces && !overtaken[0] ? withReplacements(service, cursor, manifest) : manifest;
}

/** So has a file whose earlier version only a rebuild can take out. */
async function withReplacements(service: Service, { table }: Cursor, manifest: Manifest): Promise<Manifest> {
  const { files } = manifest;
  const earlier = await versionsInTable(service, table, files);
  const snapshot = earlier.flat().length > 0 && (await service.lake.log(table).latest());
  if (!snapshot) return manifest;
  const settings = loadSettingsOf(service, table);
  const isTraced =
    modeNameOf(settings) === "append" &&
    settings.lineage &&
    !isLargeFile(service, files) &&
    (await canTrace(
      snapshot,
      earlier.flat().every(({ hasLineage }) => hasLineage),
    ));
  if (isTraced)
    return {
      ...manifest,
      replaces: Object.fromEntries(files.map(({ id }, at) => [id, earlier[at]?.map((each) => each.id) ?? []])),
    };
  const first = earlier.findIndex((versions) => versions.length > 0);
  return first === 0 ? { files: files.slice(0, 1), correction: { type: "replace" } } : { files: files.slice(0, first) };
}

/** A job, or the files before the next one. Undefined when there are no markers. Markers that turn out stale are deleted. */
async function nextInLine(
  service: Service,
  cursor: Cursor,
): Promise<{ files: FileRecord[]; isBeforeJob?: boolean } | { correction: Correction } | undefined> {
  const { records } = service;
  const markers = await oldestMarkers(records, cursor, cursor.search?.batchSize ?? MAX_BATCH_FILES);
  const [first] = markers;
  if (!first) return undefined;
  const jobAt = markers.findIndex(({ isJob }) => isJob);
  if (jobAt !== 0)
    return {
      files: await pendingFiles(service, markers.slice(0, jobAt < 0 ? undefined : jobAt)),
      isBeforeJob: jobAt > 0,
    };
  const job = await records.get(jobAddress(first.id));
  if (isUnfinished(job)) return { correction: { ...(job.request as CorrectionRequest), job: job.id } };
  await records.deleteEach([markerAddress(first)]);
  return { files: [] };
}

async function pendingFiles({ records }: Service, markers: readonly Marker[]): Promise<FileRecord[]> {
  const files = (await recordsBehind(records, markers)).map((record, at) => {
    const marker = markers[at] as Marker;
    return record?.state === "pending" && record.generation === marker.generation ? record : undefined;
  });
  await records.deleteEach(markers.filter((_, at) => !files[at]).map(markerAddress));
  return files.filter((file) => file !== undefined);
}

/** Stops at a key's second version, because whether that is a duplicate depends on how the first one ends. */
export function oneBatchOf(files: readonly FileRecord[], maxBytes: number): FileRecord[] {
  const byKey = new Map<string, FileRecord>();
  let bytes = 0;
  for (const file of files) {
    bytes += file.size;
    if (byKey.has(file.key) || (byKey.size > 0 && bytes > maxBytes)) break;
    byKey.set(file.key, file);
  }
  return [...byKey.values()];
}
