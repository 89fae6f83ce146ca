import { finishSideTables } from "../finish-side-tables.ts";
import { changedRecord, type RecordChange } from "../inbox/current-state.ts";
import { type Cursor, ensureCursor, type OpenCursor, updateOpenBatch } from "../inbox/cursor.ts";
import {
  type Delivery,
  type FileRecord,
  inDelivery,
  type LastLoad,
  lastLoadAddress,
  markerAddress,
  placeOf,
  putMarker,
  recordAddress,
} from "../inbox/file-records.ts";
import { reportOf } from "../inbox/reports.ts";
import { endJob } from "../jobs/end-job.ts";
import { jobAddress } from "../jobs/job.ts";
import { announceRejections } from "../publish/rejections.ts";
import { readDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import type { Manifest, Verdict } from "./batch-documents.ts";
import type { BatchResult } from "./batch-result.ts";
import { deliveryMarker, isReadWhole, notesOnEarlierParts, notesOnSibling, outcomesOfDelivery } from "./delivery.ts";
import { deleteRebuilt } from "./rebuild-view.ts";

const MAX_REASON_LENGTH = 4000;

/** Copies the verdict to the records, then drops the markers, and closes the cursor last. Any step may be repeated. */
export async function settleBatch(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  { verdict, commit }: BatchResult,
): Promise<void> {
  const { records } = service;
  const [{ table, batch }, { files, correction, delivery }] = [cursor, manifest];
  if (commit) await finishSideTables(service, table);
  const { outcomes, fenced = false, moved, changes = [], ending } = await readDocument<Verdict>(service.work, verdict);
  if (moved) await moveToLargeLane(service, cursor, files[0] as FileRecord);
  // Loads of one key are ordered by the main lane's batches, whichever lane made them.
  const place = cursor.lane ? Math.max(cursor.resumedAfter + 1, ...files.map(({ movedIn = 0 }) => movedIn)) : batch;
  const outcomeById = new Map(outcomesOfDelivery(manifest, outcomes).map((outcome) => [outcome.id, outcome]));

  const replacesRows = isReadWhole(service, table);
  const onEarlierParts = delivery && replacesRows ? notesOnEarlierParts(files) : [];
  let { lastFile } = cursor;
  const ended = files.flatMap((file) => {
    const outcome = outcomeById.get(file.id);
    if (!outcome || outcome.state === "deferred") return [];
    const { state, rows, reason, digest, hasLineage } = outcome;
    const isReplacing = state === "loaded" && replacesRows && !delivery;
    const notes = [
      ...(isReplacing ? notesOnSibling(service, file, lastFile) : []),
      ...(state === "loaded" && file.state !== "loaded" ? onEarlierParts : []),
      ...(outcome.notes ?? []),
    ];
    if (isReplacing) lastFile = { key: file.key, landedAt: file.landedAt };
    const version = state === "loaded" ? commit?.version : undefined;
    const said = { reason: reason?.slice(0, MAX_REASON_LENGTH), notes: notes.length > 0 ? notes : undefined };
    const loaded = state === "loaded" && { digest, hasLineage };
    const record: FileRecord = { ...file, state, rows, version, ...said, ...loaded };
    return [{ record, digest }];
  });
  const settled = ended.map(({ record }) => record);
  await records.updateEach<LastLoad>(
    ended.flatMap(({ record, digest }) =>
      record.state === "loaded" && digest
        ? [
            [
              lastLoadAddress(record),
              (last) => ((last?.batch ?? 0) < place ? { batch: place, digest, id: record.id } : undefined),
            ],
          ]
        : [],
    ),
  );
  await records.updateEach<FileRecord>(
    settled.map((file) => [recordAddress(file), (record) => record && settledRecord(record, file, delivery, batch)]),
  );
  await changeRecords(service, cursor, changes, commit?.version);
  const ofDelivery = delivery ? [deliveryMarker(delivery, table)] : [];
  await records.deleteEach([...settled, ...ofDelivery].map(markerAddress));
  const job = correction?.job && (await records.get(jobAddress(correction.job)));
  if (job && ending)
    await endJob(service, job, { ...ending, ...(ending.state === "succeeded" && { version: commit?.version }) });
  await announceRejections(service, table, settled.map(reportOf));

  const lagMs = service.now() - Math.min(service.now(), ...files.map(({ landedAt }) => landedAt));
  const loaded = settled.filter(
    ({ state }) => state === "loaded" || (state === "empty" && commit && files.length === 1),
  );
  const places = [...loaded, ...(loaded.length > 0 ? ofDelivery : [])].map(placeOf);
  await updateOpenBatch(records, cursor, (current) => ({
    ...current,
    ...(commit && { committed: batch, tableId: commit.tableId }),
    ...(settled.some(({ state }) => state === "loaded") && { lastLoad: { at: service.now(), lagMs } }),
    newestLoaded: [current.newestLoaded ?? "", ...places].sort().at(-1) || undefined,
    lastFile,
    search: fenced && !delivery ? halved(files.length) : narrowed(current.search, settled.length),
    open: undefined,
    problem: undefined,
  }));
  if (cursor.open.rebuild) await deleteRebuilt(service, table);
  if (fenced) service.observe({ kind: "fenced", table, batch, files: files.length });
  service.observe({ kind: "settled", table, batch, version: commit?.version, files: settled.map(reportOf), lagMs });
}

/** A file that had loaded before its delivery came again stays loaded, whatever has become of that. */
function settledRecord(
  record: FileRecord,
  file: FileRecord,
  delivery: Delivery | undefined,
  batch: number,
): FileRecord | undefined {
  if (record.generation !== file.generation) return undefined;
  if (record.state === "pending") return inDelivery(file, delivery);
  if (record.state !== "loaded" || !delivery || (record.changedBy ?? 0) >= batch) return undefined;
  return {
    ...(file.state === "rejected" ? record : inDelivery(record, delivery)),
    reason: file.reason,
    changedBy: batch,
  };
}

/** What is last loaded under those keys must then be worked out from the records. */
async function changeRecords(
  { records }: Service,
  { table, batch }: Cursor,
  changes: readonly RecordChange[],
  version?: number,
): Promise<void> {
  const keys = new Set(changes.filter(({ state }) => state).map(({ key }) => key));
  await records.updateEach<LastLoad>(
    [...keys].map((key) => [
      lastLoadAddress({ table, key }),
      (last) => ((last?.batch ?? 0) < batch ? { batch, digest: last?.digest ?? "" } : undefined),
    ]),
  );
  await records.updateEach<FileRecord>(
    changes.map((change) => [
      recordAddress({ ...change, table }),
      (record) => record && changedRecord(record, change, batch, version),
    ]),
  );
}

/** The new generation makes every marker in the main lane stale, so the two lanes never both hold the file. */
async function moveToLargeLane(
  { records }: Service,
  { table, tableId, batch, resumedAfter }: Cursor,
  file: FileRecord,
): Promise<void> {
  const moved: FileRecord = { ...file, lane: "large", movedIn: batch, generation: file.generation + 1 };
  await ensureCursor(records, table, { lane: "large", tableId, resumedAfter });
  await records.update(recordAddress(file), (record) =>
    record?.state === "pending" && record.generation === file.generation ? moved : undefined,
  );
  await putMarker(records, moved);
  await records.deleteEach([markerAddress(file)]);
}

function halved(suspects: number): Cursor["search"] {
  return suspects > 1 ? { suspects, batchSize: Math.ceil(suspects / 2) } : undefined;
}

function narrowed(search: Cursor["search"], cleared: number): Cursor["search"] {
  return search && search.suspects > cleared ? { ...search, suspects: search.suspects - cleared } : undefined;
}
