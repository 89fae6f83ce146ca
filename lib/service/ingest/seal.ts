import { type Cursor, cursorAddress, type OpenCursor } from "../inbox/cursor.ts";
import { type FileRecord, type Marker, markerAddress, oldestMarkers, recordsBehind } from "../inbox/files.ts";
import { writeDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { type Manifest, newBatchKey } from "./batch.ts";
import { loadLimitsOf } from "./limits.ts";

/** A Lambda has 1,024 file descriptors. */
const MAX_BATCH_FILES = 500;

/** The table's open batch, sealing a new one if there is none. Undefined when nothing is waiting. */
export async function openBatch(service: Service, table: string): Promise<OpenCursor | undefined> {
  for (;;) {
    // The cursor is read before the records: a file that looks pending then cannot be in any closed batch.
    const seen = await service.records.get(cursorAddress(table));
    if (!seen) return undefined;
    if (seen.open) return { ...seen, open: seen.open };
    const pending = await pendingFiles(service, seen);
    if (!pending) return undefined;
    if (pending.length === 0) continue;
    const manifest = newBatchKey(table, seen.batch + 1, "manifest");
    await writeDocument<Manifest>(service.work, manifest, {
      files: oneBatchOf(pending, loadLimitsOf(service).batchBytes),
    });
    await service.records.update(cursorAddress(table), (cursor) =>
      cursor?.batch === seen.batch ? { ...cursor, batch: seen.batch + 1, open: { manifest, attempts: 0 } } : undefined,
    );
  }
}

/** Undefined when there are no markers. Markers that turn out stale are deleted. */
async function pendingFiles({ records }: Service, { table, search }: Cursor): Promise<FileRecord[] | undefined> {
  const markers = await oldestMarkers(records, table, search?.batchSize ?? MAX_BATCH_FILES);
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
