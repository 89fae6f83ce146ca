import type { FileOutcome } from "../../load/terms.ts";
import { noteAwaiting } from "../inbox/awaiting-tables.ts";
import type { Cursor, OpenCursor } from "../inbox/cursor.ts";
import { ensureCursor, updateOpenBatch } from "../inbox/cursor.ts";
import type { FileRecord, LastLoad } from "../inbox/file-records.ts";
import { lastLoadAddress, newRecord, placeOf, recordAddress } from "../inbox/file-records.ts";
import type { FileResult } from "../inbox/file-state.ts";
import { nextRecord } from "../inbox/file-state.ts";
import { routingOf } from "../inbox/load-settings.ts";
import { deliveryEntry, dequeue, enqueue, fileEntry } from "../inbox/queue.ts";
import { reportOf } from "../inbox/reports.ts";
import { noteWaiting } from "../inbox/waiting-deliveries.ts";
import { endJob } from "../jobs/end-job.ts";
import { jobAddress } from "../jobs/job.ts";
import { announceRejections } from "../publish/rejections.ts";
import { readDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { finishSideTables } from "../tables.ts";
import type { Ended, Manifest, Verdict } from "./batch-documents.ts";
import { resultOf } from "./batch-documents.ts";
import type { BatchResult } from "./commit-decision.ts";
import { isReadWhole, notesOnEarlierParts, notesOnSibling, outcomesOfDelivery } from "./delivery.ts";
import { afterDrop, deleteTable } from "./drop.ts";
import { deleteFolds, settleInFold } from "./folds.ts";

/** Copies the verdict to the records, then drops the queue's entries, and closes the cursor last. Any step may be repeated. */
export async function settleBatch(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  { verdict: key, inline, commit }: BatchResult,
): Promise<Verdict["kind"]> {
  const { table, batch } = cursor;
  if (commit) await finishSideTables(service, table, commit.snapshot);
  const verdict = await readDocument<Verdict>(service.work, key, inline);
  const outcomes = "outcomes" in verdict ? outcomesOfDelivery(manifest, verdict.outcomes) : undefined;
  if (verdict.kind === "moved") await moveToLargeLane(service, cursor, manifest.files[0] as FileRecord);
  const isDrop = verdict.kind === "ended" && verdict.drops === true;
  if (isDrop) await deleteTable(service, cursor);
  const progress =
    manifest.kind === "fold"
      ? { position: await settleInFold(service, cursor, manifest, outcomes ?? []) }
      : outcomes &&
        (await settleRecords(service, cursor, manifest, { ...(verdict as Ended), outcomes }, commit?.version));

  const ended = outcomes?.filter(({ state }) => state !== "deferred").length ?? 0;
  const isHalved = verdict.kind === "fenced" && !manifest.delivery;
  await updateOpenBatch(service.records, cursor, (current) => ({
    ...(isDrop ? afterDrop(current, batch) : { ...current, ...progress }),
    ...(commit && { committed: batch, tableId: commit.snapshot.metadata.id }),
    ...(manifest.kind === "restore" &&
      verdict.kind === "ended" && {
        restoresFollowed: manifest.restores.length,
        reading: undefined,
        offered: undefined,
      }),
    search: isHalved ? halved(manifest.files.length) : narrowed(current.search, ended),
    open: undefined,
    problem: verdict.kind === "held" ? verdict.problem : undefined,
  }));
  if (cursor.open.folds) await deleteFolds(service, table);
  if (verdict.kind === "fenced") service.observe({ kind: "fenced", table, batch, files: manifest.files.length });
  return verdict.kind;
}

/** Returns what the cursor must say afterwards. */
async function settleRecords(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  verdict: Omit<Ended, "kind">,
  version: number | undefined,
): Promise<Partial<Cursor>> {
  const { records } = service;
  const { table, batch } = cursor;
  const { files, delivery } = manifest;
  const { results, lastFile } = resultsOf(service, cursor, manifest, verdict.outcomes);
  const changes = verdict.changes ?? [];
  const counted = results.filter(({ result }) => result.loads);
  // Loads of one key are ordered by the main lane's batches, whichever lane made them.
  const place = cursor.lane ? Math.max(cursor.resumedAfter + 1, ...files.map(({ movedIn = 0 }) => movedIn)) : batch;
  const loadedByKey = new Map([
    ...changes.flatMap((change) =>
      change.type === "corrected" && change.result.loads ? [[change.key, change.result] as const] : [],
    ),
    ...counted.map(({ file, result }) => [file.key, result] as const),
  ]);
  const landed = new Map(counted.map(({ file }) => [file.key, placeOf(file)]));
  await records.updateEach<LastLoad>(
    [...loadedByKey].map(([key, { digest }]) => [
      lastLoadAddress({ table, key }),
      (last) =>
        (last?.batch ?? 0) < place
          ? { batch: place, digest: digest ?? last?.digest ?? "", place: landed.get(key) }
          : undefined,
    ]),
  );
  const settled = await records.updateEach<FileRecord>(
    results.map(({ file, result }) => [
      recordAddress(file),
      (record) =>
        record &&
        nextRecord(record, { type: "settled", generation: file.generation, result, delivery, batch, version }),
    ]),
  );
  const changed = await records.updateEach<FileRecord>(
    changes.map((change) => [
      recordAddress({ ...change, table }),
      (record = change.landed && newRecord(change.landed, table)) =>
        record && nextRecord(record, { ...change, batch, version }),
    ]),
  );
  await noteWaiting(
    records,
    changed.filter((record) => record !== undefined),
  );
  const awaitsOf = new Map(verdict.outcomes.map(({ id, awaits }) => [id, awaits]));
  await noteAwaiting(
    service,
    results.map(({ file }) => ({ file, awaits: awaitsOf.get(file.id) })),
  );
  await dequeue(records, [
    ...results.map(({ file }) => fileEntry(file)),
    ...(delivery && results.length > 0 ? [deliveryEntry(delivery, table)] : []),
  ]);
  const job = manifest.kind === "job" && (await records.get(jobAddress(manifest.job)));
  const { ending } = verdict;
  if (job && ending)
    await endJob(service, job, {
      ...ending,
      ...(ending.state === "succeeded" && version !== undefined && { version }),
    });
  const reports = results.map(({ file, result }, at) =>
    reportOf({ ...(settled[at] ?? file), ...result, version: result.state === "loaded" ? version : undefined }),
  );
  // Nobody needs to hear again of a file that still waits for another table.
  const awaiting = new Set(verdict.outcomes.flatMap(({ id, awaits }) => (awaits ? id : [])));
  const stillWaits = ({ id, turns }: FileRecord): boolean =>
    turns?.at(-1)?.state === "rejected" && (delivery ? awaiting.size > 0 : awaiting.has(id));
  const news = reports.filter((_, at) => !stillWaits(results[at]?.file as FileRecord));
  await announceRejections(service, table, news);

  const lagMs = service.now() - files.reduce((oldest, { landedAt }) => Math.min(oldest, landedAt), service.now());
  service.observe({ kind: "settled", table, batch, version, files: news, lagMs });
  const places = [...counted.map(({ file }) => file), ...(delivery && counted.length > 0 ? [delivery] : [])].map(
    placeOf,
  );
  return {
    ...(counted.some(({ result }) => result.state === "loaded") && { lastLoad: { at: service.now(), lagMs } }),
    ...(version !== undefined && !cursor.lane && { routing: routingOf(service, table) }),
    // A job may have stored any settings, so those of the load before it no longer tell.
    ...(version !== undefined && { reading: verdict.outcomes.find(({ reading }) => reading)?.reading }),
    newestLoaded: [verdict.newestLoaded ?? cursor.newestLoaded ?? "", ...places].sort().at(-1) || undefined,
    lastFile,
  };
}

/** What has become of the batch's own files, with the notes that only the service can give. */
function resultsOf(
  service: Service,
  cursor: Cursor,
  manifest: Manifest,
  outcomes: readonly FileOutcome[],
): { results: { file: FileRecord; result: FileResult }[]; lastFile: Cursor["lastFile"] } {
  const { files, delivery } = manifest;
  const byId = new Map(outcomes.map((outcome) => [outcome.id, outcome]));
  const replacesRows = isReadWhole(service, cursor.table);
  const onEarlierParts = delivery && replacesRows ? notesOnEarlierParts(files) : [];
  const isAlone = outcomes.filter(({ state }) => state !== "deferred").length === 1;
  let { lastFile } = cursor;
  const results = files.flatMap((file) => {
    const outcome = byId.get(file.id);
    if (!outcome || outcome.state === "deferred") return [];
    const isReplacing = outcome.state === "loaded" && replacesRows && !delivery;
    const notes = [
      ...(isReplacing ? notesOnSibling(service, file, lastFile) : []),
      ...(outcome.state === "loaded" && file.state !== "loaded" ? onEarlierParts : []),
      ...(outcome.notes ?? []),
    ];
    if (isReplacing) lastFile = { key: file.key, landedAt: file.landedAt };
    const replaces = "replaces" in manifest ? (manifest.replaces?.[file.id] ?? []) : [];
    const mayCount = replaces.length > 0 || delivery !== undefined || isAlone;
    return { file, result: resultOf({ ...outcome, notes }, file.rank, delivery, mayCount) };
  });
  return { results, lastFile };
}

/** The new generation makes every entry in the main lane stale, so the two lanes never both hold the file. */
async function moveToLargeLane(
  { records }: Service,
  { table, tableId, batch, resumedAfter }: Cursor,
  file: FileRecord,
): Promise<void> {
  const { generation, rank } = file;
  await ensureCursor(records, table, { lane: "large", tableId, resumedAfter });
  await records.update(
    recordAddress(file),
    (record) => record && nextRecord(record, { type: "moved", generation, batch, rank }),
  );
  await enqueue(records, fileEntry({ ...file, lane: "large", generation: generation + 1 }));
  await dequeue(records, [fileEntry(file)]);
}

function halved(suspects: number): Cursor["search"] {
  return suspects > 1 ? { suspects, batchSize: Math.ceil(suspects / 2) } : undefined;
}

function narrowed(search: Cursor["search"], cleared: number): Cursor["search"] {
  return search && search.suspects > cleared ? { ...search, suspects: search.suspects - cleared } : undefined;
}
