/**
 * Runs folds. A fold loads a list of files into a temporary table by the usual path, with large jobs where they are
 * needed. It does so through a view of the service that has its own table and cursor, and whose batches come from the
 * list instead of a queue. Any step may be repeated, by any number of workers.
 */

import { randomUUID } from "node:crypto";
import { mapConcurrently } from "../../concurrently.ts";
import type { Snapshot } from "../../delta/log/index.ts";
import type { StoredDefinition } from "../../delta/protocol/index.ts";
import { erasedAt } from "../../delta/protocol/index.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import type { BatchOptions, FileOutcome, LoadSettings, Rereading } from "../../load/terms.ts";
import { FOLDS_FOLDER } from "../../load/terms.ts";
import { foldSettingsOf } from "../../load/undo/index.ts";
import type { Cursor, OpenCursor } from "../inbox/cursor.ts";
import { cursorAddress, updateOpenBatch } from "../inbox/cursor.ts";
import type { Delivery, FileRecord } from "../inbox/file-records.ts";
import { newRecord, versionsOfKey } from "../inbox/file-records.ts";
import type { LedgerEntry } from "../inbox/ledger.ts";
import { rankOf } from "../inbox/ledger.ts";
import { type Following, restoresOf } from "../inbox/log-notes.ts";
import { isPassing, jobErrorOf } from "../jobs/end-job.ts";
import { readDocument, writeDocument, writeDocumentIfAbsent } from "../records/documents.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";
import type { BatchFile, Manifest } from "./batch-documents.ts";
import { newBatchKey, sameOutcomes } from "./batch-documents.ts";
import { endWithoutRows } from "./commit-decision.ts";
import { loadsAlone, MAX_BATCH_FILES, oneBatchOf, takeWhile } from "./limits.ts";

const RECORDS_KEPT_SECONDS = 90 * 86_400;
const FILES_NAMED = 3;

/** Files that can share a batch, or a delivery. */
export interface FoldStep extends Pick<Manifest, "files" | "delivery"> {
  /** The ids of those whose rejection stops the fold. */
  readonly needed: readonly string[];
}

export interface Fold {
  /** Under the table's own. */
  readonly folder: string;
  /** Today's, as they were when it was planned. */
  readonly settings: LoadSettings;
  readonly stepCount: number;
  /** When its cursor expires, in epoch seconds. */
  readonly expiresAt: number;
  /** The table that a rebuild's starts as, if its columns are to keep their types. */
  readonly start?: StoredDefinition;
  /** Present in a correction's. */
  readonly rereading?: {
    readonly start: StoredDefinition;
    readonly readings: Readonly<Record<string, Rereading>>;
    /** The fold that only gathers the rows of the correction's own files is the `source` of the others' scope. */
    readonly scope?: BatchOptions["scope"] | "source";
  };
}

/** What an open batch stores when it needs folds. `Sequel` is what it will do with them. */
export interface FoldPlan<Sequel> {
  /** Their keys, in the order in which they run. */
  readonly folds: readonly string[];
  /** The table that they were planned on. */
  readonly table?: { readonly id: string; readonly version: number; readonly erasedAt?: number };
  readonly sequel: Sequel;
}

const stepKey = (fold: string, step: number): string => `${fold}.steps/${step}`;
const outcomesFolder = (fold: string): string => `${fold}.outcomes/`;

export const newFoldFolder = (): string => FOLDS_FOLDER + randomUUID();

/** Puts entries that follow each other, and were first read alike, into one step. A delivery's make one of their own. */
export function stepsOf(entries: readonly LedgerEntry[], isNeeded: (entry: LedgerEntry) => boolean): FoldStep[] {
  const steps: { files: BatchFile[]; needed: string[]; delivery?: Delivery }[] = [];
  const byDelivery = new Map<string, (typeof steps)[number]>();
  for (const entry of entries) {
    const { file, load } = entry;
    const { delivery } = load;
    const readings = load.readings.length > 0 ? load.readings : undefined;
    const last = steps.at(-1);
    const isAlike =
      last && !last.delivery && last.files.length < MAX_BATCH_FILES && last.files[0]?.readings?.[0] === readings?.[0];
    const step = (delivery ? byDelivery.get(delivery.id) : isAlike && last) || { files: [], needed: [], delivery };
    if (step.files.length === 0) steps.push(step);
    if (delivery) byDelivery.set(delivery.id, step);
    const { discarded, sameAs, detected, waived } = file;
    const size = discarded?.copySize ?? file.size;
    step.files.push({
      ...newRecord(file, file.table),
      size,
      discarded,
      sameAs,
      detected,
      readings,
      waived,
      passed: entry.passed,
      setAside: load.setAside,
      rank: rankOf(file, load),
    });
    if (isNeeded(entry)) step.needed.push(file.id);
  }
  return steps;
}

/** Returns the fold's key. */
export async function storeFold(
  service: Service,
  cursor: OpenCursor,
  fold: Omit<Fold, "stepCount" | "expiresAt">,
  steps: readonly FoldStep[],
): Promise<string> {
  const key = newBatchKey(cursor, cursor.batch, "fold");
  await mapConcurrently(steps, PARALLEL_CALLS, (step, at) => writeDocument(service.work, stepKey(key, at), step));
  const expiresAt = Math.ceil(service.now() / 1000) + RECORDS_KEPT_SECONDS;
  await writeDocument<Fold>(service.work, key, { ...fold, stepCount: steps.length, expiresAt });
  return key;
}

/** Of two workers' plans for a batch, the first to be recorded stands. */
export async function beginFolds<Sequel>(
  service: Service,
  cursor: OpenCursor,
  snapshot: Snapshot | undefined,
  folds: readonly string[],
  sequel: Sequel,
): Promise<void> {
  const key = newBatchKey(cursor, cursor.batch, "plan");
  const table = snapshot && {
    id: snapshot.metadata.id,
    version: snapshot.version,
    erasedAt: erasedAt(snapshot.definition),
  };
  await writeDocument<FoldPlan<Sequel>>(service.work, key, { folds, table, sequel });
  await updateOpenBatch(service.records, cursor, (current) =>
    current.open.folds ? undefined : { ...current, open: { ...current.open, attempts: 0, folds: key } },
  );
}

/** Whether the table has been replaced, restored or erased from since the records were read for a plan. */
export async function isOutdated(
  service: Service,
  cursor: OpenCursor,
  { table }: FoldPlan<unknown>,
  snapshot: Snapshot | undefined,
): Promise<boolean> {
  if (snapshot?.metadata.id !== table?.id || erasedAt(snapshot?.definition) !== table?.erasedAt) return true;
  return hasNewRestore(service, cursor);
}

export async function hasNewRestore(service: Service, cursor: Cursor, how?: Following): Promise<boolean> {
  return (await restoresOf(service, cursor.table, how)).length > (cursor.restoresFollowed ?? 0);
}

export async function foldView(service: Service, table: string, key: string): Promise<{ view: Service; fold: Fold }> {
  const fold = await readDocument<Fold>(service.work, key);
  const view: Service = {
    ...service,
    settings: { tables: {} },
    lake: service.lake.within(table, fold.folder),
    records: service.records.scoped({ name: fold.folder, expiresAt: fold.expiresAt }),
    catalog: undefined,
    bus: undefined,
    fold: { key, of: service },
    // Its files have been counted once already.
    observe: (event) => (event.kind === "settled" ? undefined : service.observe(event)),
  };
  return { view, fold };
}

/** The settings and the options under which a batch of a fold loads. */
export async function loadInFold(
  { work, fold }: Service,
  files: readonly BatchFile[],
): Promise<{ settings: LoadSettings; batch: BatchOptions }> {
  const { settings, rereading } = await readDocument<Fold>(work, fold?.key as string);
  if (!rereading) return { settings, batch: { storesSettings: true } };
  const rereadings = rereading.readings;
  const isReplayed = files.some(({ readings = [] }) => readings.length > 1);
  const first = foldSettingsOf(rereadings[files[0]?.readings?.[0] as string] as Rereading);
  const own: LoadSettings = isReplayed ? { ...first, badRows: "quarantine", maxBadRowShare: 1 } : first;
  if (rereading.scope !== "source") return { settings: own, batch: { rereadings, scope: rereading.scope } };
  return {
    settings: { ...own, mode: "append", keys: undefined, sequenceBy: undefined, history: false },
    batch: { rereadings },
  };
}

export async function nextInFold(service: Service, cursor: Cursor): Promise<Manifest | undefined> {
  const { key } = service.fold as NonNullable<Service["fold"]>;
  const { position = { step: 0, offset: 0 }, search } = cursor;
  if (position === "stopped" || position.step >= (await readDocument<Fold>(service.work, key)).stepCount)
    return undefined;
  const { files: all, ...step } = await readDocument<FoldStep>(service.work, stepKey(key, position.step));
  const most = loadsAlone((await loadInFold(service, all)).settings, cursor.table) ? 1 : search?.batchSize;
  const files = step.delivery ? all : oneBatchOf(service, all.slice(position.offset), most);
  return { ...step, ...position, kind: "fold", files, isLast: position.offset + files.length === all.length };
}

/** What one batch of a fold made of its files. */
export interface FoldOutcomes {
  readonly step: number;
  readonly outcomes: readonly FileOutcome[];
  /** Those among them that stopped the fold. */
  readonly refused: readonly (FileOutcome & Pick<FileRecord, "key">)[];
}

/** Stores the outcomes, and gives the position of the next batch. That starts at the first file which was deferred. */
export async function settleInFold(
  { work, fold }: Service,
  { batch }: Cursor,
  { files, step, offset, isLast, needed }: Extract<Manifest, { kind: "fold" }>,
  all: readonly FileOutcome[],
): Promise<Cursor["position"]> {
  const byId = new Map(all.map((outcome) => [outcome.id, outcome]));
  const ended = takeWhile(files, ({ id }) => (byId.get(id)?.state ?? "deferred") !== "deferred");
  const outcomes = ended.map(({ id, key }) => ({ ...(byId.get(id) as FileOutcome), key }));
  const refused = outcomes.filter(({ id, state }) => state === "rejected" && needed.includes(id));
  await writeDocumentIfAbsent(work, outcomesFolder(fold?.key as string) + String(batch).padStart(12, "0"), {
    step,
    outcomes,
    refused,
  });
  if (refused.length > 0) return "stopped";
  return isLast && ended.length === files.length
    ? { step: step + 1, offset: 0 }
    : { step, offset: offset + ended.length };
}

/** In the order of the fold's batches. */
export async function outcomesOfFold({ work }: Service, fold: string): Promise<FoldOutcomes[]> {
  const keys: string[] = [];
  for await (const { key } of work.list(outcomesFolder(fold))) keys.push(key);
  return mapConcurrently(keys, PARALLEL_CALLS, (key) => readDocument<FoldOutcomes>(work, key));
}

/** Deletes what folds have loaded, unless some are running. One that starts later has written nothing that was listed. */
export async function deleteFolds({ lake, records }: Service, table: string): Promise<void> {
  const { store } = lake.log(table);
  const keys: string[] = [];
  for await (const { key } of store.list(FOLDS_FOLDER)) keys.push(key);
  if (keys.length > 0 && !(await records.get(cursorAddress(table)))?.open?.folds) await store.delete(keys);
}

export function named(files: readonly Pick<FileRecord, "key">[]): string {
  const keys = [...new Set(files.map(({ key }) => key))];
  return (
    keys.slice(0, FILES_NAMED).join(", ") + (keys.length > FILES_NAMED ? ` and ${keys.length - FILES_NAMED} more` : "")
  );
}

/** Refuses to lose something, unless the batch is a job that has been forced. */
export function checkLosses(manifest: Manifest, losses: readonly string[]): void {
  if (losses.length === 0 || isForced(manifest)) return;
  const { request } = manifest.kind === "job" ? manifest : {};
  const subject = request?.type === "rebuild" || request?.type === "apply" ? "A rebuild" : "That";
  const remedy = request && (request.type !== "apply" || request.rebuild) ? "Force it" : "Force a rebuild";
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    `${subject} would lose ${losses.join(", and ")}. Nothing was changed. ${remedy} to accept that.`,
  );
}

export function isForced(manifest: Manifest): boolean {
  const { request } = manifest.kind === "job" ? manifest : {};
  // Without a rebuild, an apply takes no rows out, whatever it is told.
  if (request?.type === "apply" && !request.rebuild) return false;
  return request !== undefined && "force" in request && request.force === true;
}

/** Says that a plan no longer holds. */
export class OutdatedError extends Error {}

/** A refusal fails the batch's job, or rejects its files, and holds up no others. */
export async function orRefusal(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  attempt: () => Promise<unknown>,
): Promise<undefined> {
  try {
    await attempt();
  } catch (error) {
    if (error instanceof OutdatedError) return endWithoutRows(service, cursor, { kind: "postponed" });
    const isOutage = isPassing(error) || hasCode(error, "STORAGE_FAILED", "FORBIDDEN", "CANCELLED", "ENGINE_FAILED");
    const holdsFiles = hasCode(error, "REBUILD_NEEDED") && manifest.kind !== "job";
    if (isOutage || holdsFiles || !(error instanceof AlluviumError)) throw error;
    // Nobody waits for the job that a deletion starts, so the file's report must tell.
    const { request } = manifest.kind === "job" ? manifest : {};
    const deleted =
      request?.type === "unload" && request.ifDeleted
        ? await versionsOfKey(service.records, { table: cursor.table, key: request.key })
        : [];
    const reason = `It was deleted, but its rows stay until "alluvium files --unload" succeeds. ${error.message}`;
    await endWithoutRows(service, cursor, {
      kind: "ended",
      outcomes: sameOutcomes(manifest.files, { state: "rejected", reason: error.message, code: error.code }),
      changes: deleted
        .filter(({ state }) => state === "loaded")
        .map(({ id, key }) => ({ id, key, type: "noted", reason })),
      ending: { state: "failed", error: jobErrorOf(error) },
    });
  }
}
