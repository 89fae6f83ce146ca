import { totalSize } from "../../delta/protocol/index.ts";
import { canTrace } from "../../load/load-files.ts";
import { modeNameOf, replacesTable } from "../../load/terms.ts";
import { type Cursor, cursorAddress, type Lane, type OpenCursor } from "../inbox/cursor.ts";
import { type FileRecord, type Marker, markerAddress, oldestMarkers, recordsBehind } from "../inbox/file-records.ts";
import { isTooSoon } from "../inbox/load-timing.ts";
import { isUnfinished, jobAddress } from "../jobs/job.ts";
import type { CorrectionRequest } from "../jobs/requests.ts";
import { writeDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { type Manifest, newBatchKey } from "./batch-documents.ts";
import { manifestOfDelivery } from "./delivery.ts";
import { comesLate, findOvertaken, orderMatters } from "./landing-order.ts";
import { hasNamesake, versionsInTable } from "./last-loads.ts";
import { isLargeFile, loadLimitsOf, MAX_BATCH_FILES } from "./limits.ts";
import { loadSettingsOf } from "./load-settings.ts";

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
    const mayWait = "files" in pending && !pending.isCutShort && !seen.search;
    if (mayWait && isTooSoon(service, seen) && !fillsBatch(service, pending.files)) return undefined;
    const manifest = newBatchKey(lane, seen.batch + 1, "manifest");
    await writeDocument(
      service.work,
      manifest,
      "files" in pending ? await manifestOf(service, seen, pending.files) : pending.manifest,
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
  const settings = settingsOf(service.settings, cursor.table);
  const mode = modeNameOf(settings);
  const all = oneBatchOf(mode === "snapshot" ? pending.slice(0, 1) : pending, loadLimitsOf(service).batchBytes);
  const replaces = settings.onReplace === "replace" && !replacesTable(mode);
  if (!replaces && !orderMatters(settings)) return { files: all };
  const overtaken = await findOvertaken(service, all);
  const first = all.findIndex((file, at) => overtaken[at] || comesLate(file, cursor, settings));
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
    !(await Promise.all(files.map((file) => hasNamesake(service, file)))).includes(true) &&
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

/** A job, a delivery, or the files before the next one. Undefined when there are no markers. Markers that turn out stale are deleted. */
async function nextInLine(
  service: Service,
  cursor: Cursor,
): Promise<{ files: FileRecord[]; isCutShort?: boolean } | { manifest: Manifest } | undefined> {
  const { records } = service;
  const markers = await oldestMarkers(records, cursor, cursor.search?.batchSize ?? MAX_BATCH_FILES);
  const [first] = markers;
  if (!first) return undefined;
  const otherAt = markers.findIndex(({ isJob, isDelivery }) => isJob ?? isDelivery);
  if (otherAt !== 0) {
    const files = await pendingFiles(service, markers.slice(0, otherAt < 0 ? undefined : otherAt));
    const partAt = files.findIndex(({ deliveries }) => deliveries);
    const delivery = files[0]?.deliveries?.at(-1);
    const manifest = delivery && (await manifestOfDelivery(service, cursor, delivery, files[0]));
    return manifest
      ? { manifest }
      : { files: files.slice(0, partAt < 0 ? undefined : partAt), isCutShort: otherAt > 0 || partAt > 0 };
  }
  const manifest = first.isJob
    ? await manifestOfJob(service, first.id)
    : await manifestOfDelivery(service, cursor, first);
  if (manifest) return { manifest };
  await records.deleteEach([markerAddress(first)]);
  return { files: [] };
}

async function manifestOfJob({ records }: Service, id: string): Promise<Manifest | undefined> {
  const job = await records.get(jobAddress(id));
  return isUnfinished(job) ? { files: [], correction: { ...(job.request as CorrectionRequest), job: id } } : undefined;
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
