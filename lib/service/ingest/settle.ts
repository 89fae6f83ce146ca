import { type Cursor, ensureCursor, type OpenCursor, updateOpenBatch } from "../inbox/cursor.ts";
import {
  type FileRecord,
  type LastLoad,
  lastLoadAddress,
  markerAddress,
  placeOf,
  putMarker,
  recordAddress,
} from "../inbox/files.ts";
import { reportOf } from "../inbox/reports.ts";
import { changedRecord, type RecordChange } from "../inbox/standing.ts";
import { endJob } from "../jobs/end-job.ts";
import { jobAddress } from "../jobs/job.ts";
import { announceRejections } from "../publish/rejections.ts";
import { readDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { finishSideTables } from "../side-tables.ts";
import type { Manifest, Verdict } from "./batch.ts";
import type { Conclusion } from "./batch-conclusion.ts";
import { deleteRebuilt } from "./rebuild-view.ts";

const MAX_REASON_LENGTH = 4000;

/** Copies the verdict to the records, then drops the markers, and closes the cursor last. Any step may be repeated. */
export async function settleBatch(
  service: Service,
  cursor: OpenCursor,
  { files, correction }: Manifest,
  { verdict, commit }: Conclusion,
): Promise<void> {
  const { records } = service;
  const { table, batch } = cursor;
  if (commit) await finishSideTables(service, table);
  const { outcomes, fenced = false, moved, changes = [], ending } = await readDocument<Verdict>(service.work, verdict);
  if (moved) await moveToLargeLane(service, cursor, files[0] as FileRecord);
  // Loads of one key are ordered by the main lane's batches, whichever lane made them.
  const place = cursor.lane ? Math.max(cursor.resumedAfter + 1, ...files.map(({ movedIn = 0 }) => movedIn)) : batch;
  const outcomeById = new Map(outcomes.map((outcome) => [outcome.id, outcome]));

  const ended = files.flatMap((file) => {
    const outcome = outcomeById.get(file.id);
    if (!outcome || outcome.state === "deferred") return [];
    const { state, rows, reason, notes, digest, hasLineage } = outcome;
    const version = state === "loaded" ? commit?.version : undefined;
    const said = { reason: reason?.slice(0, MAX_REASON_LENGTH), notes: notes?.length ? notes : undefined };
    const loaded = state === "loaded" && { digest, hasLineage };
    const record: FileRecord = { ...file, state, rows, version, ...said, ...loaded };
    return [{ record, digest }];
  });
  const settled = ended.map(({ record }) => record);
  await records.updateEach<LastLoad>(
    ended.flatMap(({ record: { id, key, state }, digest }) =>
      state === "loaded" && digest
        ? [[lastLoadAddress(key), (last) => ((last?.batch ?? 0) < place ? { batch: place, digest, id } : undefined)]]
        : [],
    ),
  );
  await records.updateEach<FileRecord>(
    settled.map((file) => [
      recordAddress(file),
      (record) => (record?.state === "pending" && record.generation === file.generation ? file : undefined),
    ]),
  );
  await changeRecords(service, changes, batch, commit?.version);
  await records.deleteEach(settled.map(markerAddress));
  const job = correction?.job && (await records.get(jobAddress(correction.job)));
  if (job && ending)
    await endJob(service, job, { ...ending, ...(ending.state === "succeeded" && { version: commit?.version }) });
  await announceRejections(service, table, settled.map(reportOf));

  const lagMs = service.now() - Math.min(service.now(), ...files.map(({ landedAt }) => landedAt));
  const places = settled.filter(({ state }) => state === "loaded").map(placeOf);
  await updateOpenBatch(records, cursor, (current) => ({
    ...current,
    ...(commit && { committed: batch, tableId: commit.tableId }),
    ...(settled.some(({ state }) => state === "loaded") && { lastLoad: { at: service.now(), lagMs } }),
    newestLoaded: [current.newestLoaded ?? "", ...places].sort().at(-1) || undefined,
    search: fenced ? halved(files.length) : narrowed(current.search, settled.length),
    open: undefined,
    problem: undefined,
  }));
  if (cursor.open.rebuild) await deleteRebuilt(service, table);
  if (fenced) service.observe({ kind: "fenced", table, batch, files: files.length });
  service.observe({ kind: "settled", table, batch, version: commit?.version, files: settled.map(reportOf), lagMs });
}

/** What is last loaded under those keys must then be worked out from the records. */
async function changeRecords(
  { records }: Service,
  changes: readonly RecordChange[],
  batch: number,
  version?: number,
): Promise<void> {
  const keys = new Set(changes.filter(({ state }) => state).map(({ key }) => key));
  await records.updateEach<LastLoad>(
    [...keys].map((key) => [
      lastLoadAddress(key),
      (last) => ((last?.batch ?? 0) < batch ? { batch, digest: last?.digest ?? "" } : undefined),
    ]),
  );
  await records.updateEach<FileRecord>(
    changes.map((change) => [
      recordAddress(change),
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
