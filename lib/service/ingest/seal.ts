import { totalSize } from "../../delta/protocol/index.ts";
import { type Cursor, cursorAddress, type Lane, type OpenCursor } from "../inbox/cursor.ts";
import { type FileRecord, type Marker, markerAddress, oldestMarkers, recordsBehind } from "../inbox/files.ts";
import { isTooSoon } from "../inbox/timing.ts";
import { writeDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { type Manifest, newBatchKey } from "./batch.ts";
import { loadLimitsOf } from "./limits.ts";
import { findOvertaken, orderMatters } from "./order.ts";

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
    const pending = await pendingFiles(service, seen);
    if (!pending) return undefined;
    if (pending.length === 0) continue;
    if (isTooSoon(service, seen) && !seen.search && !fillsBatch(service, pending)) return undefined;
    const manifest = newBatchKey(lane, seen.batch + 1, "manifest");
    await writeDocument(service.work, manifest, await manifestOf(service, lane, pending));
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
async function manifestOf(service: Service, { table }: Lane, pending: readonly FileRecord[]): Promise<Manifest> {
  const files = oneBatchOf(pending, loadLimitsOf(service).batchBytes);
  if (!orderMatters(settingsOf(service.settings, table))) return { files };
  const first = (await findOvertaken(service, files)).indexOf(true);
  return first === 0
    ? { files: files.slice(0, 1), isOvertaken: true }
    : { files: first < 0 ? files : files.slice(0, first) };
}

/** Undefined when there are no markers. Markers that turn out stale are deleted. */
async function pendingFiles({ records }: Service, cursor: Cursor): Promise<FileRecord[] | undefined> {
  const markers = await oldestMarkers(records, cursor, cursor.search?.batchSize ?? MAX_BATCH_FILES);
  if (markers.length === 0) return undefined;
  const files = (await recordsBehind(records, markers)).map((record, at) => {
    const marker = markers[at] as Marker;
    return record?.state === "pending" && record.generation === marker.generation ? record : undefined;
  });
  await records.deleteEach(markers.filter((_, at) => !files[at]).map(markerAddress));
  return files.filter((file) => file !== undefined);
}

/** Stops at a key's second version, because whether that is a duplicate depends on how the first one ends. */
function oneBatchOf(files: readonly FileRecord[], maxBytes: number): FileRecord[] {
  const byKey = new Map<string, FileRecord>();
  let bytes = 0;
  for (const file of files) {
    bytes += file.size;
    if (byKey.has(file.key) || (byKey.size > 0 && bytes > maxBytes)) break;
    byKey.set(file.key, file);
  }
  return [...byKey.values()];
}
