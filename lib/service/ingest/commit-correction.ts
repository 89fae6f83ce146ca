/** The end of a correction: its folds have run, and the table and the records take the result. */

import { join } from "node:path";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError, type ErrorCode } from "../../errors.ts";
import type { FileOutcome, Owner } from "../../load/terms.ts";
import { NO_ROWS, withNotes } from "../../load/terms.ts";
import { applyDifference, type Difference } from "../../load/undo/index.ts";
import { type LogNotes, type OpenCursor, updateOpenBatch } from "../inbox/cursor.ts";
import { downloadFile } from "../inbox/file-content.ts";
import { changesByHand, followLog, hasOnlyLostRows, stillInEffect } from "../inbox/log-notes.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import type { Ended, Manifest, RecordChange } from "./batch-documents.ts";
import { batchTransaction, claimCommit, endWithoutRows } from "./commit-decision.ts";
import type { CorrectionSequel } from "./correction.ts";
import { originOf } from "./file-origin.ts";
import type { FoldPlan } from "./folds.ts";
import { checkLosses, foldView, isForced, isOutdated, named, OutdatedError, outcomesOfFold } from "./folds.ts";
import { lakeViewOf } from "./lake-view.ts";
import { MAX_REASONS, rewritingOf } from "./limits.ts";

/** For when every fold has ended, or one has stopped. */
export async function commitCorrection(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  plan: FoldPlan<CorrectionSequel>,
  signal: AbortSignal,
): Promise<void> {
  const { table } = cursor;
  const { sequel } = plan;
  const ofFolds = await mapConcurrently(plan.folds, PARALLEL_CALLS, (key) => outcomesOfFold(service, key));
  const refused = ofFolds.flat().flatMap((batch) => batch.refused);
  const ownRefused = refused.filter(({ id }) => manifest.files.some((file) => file.id === id));
  if (ownRefused.length > 0) return endWithoutRows(service, cursor, { kind: "ended", outcomes: ownRefused });
  if (refused.length > 0)
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `${named(refused)} no longer loads as it did, so nothing was changed. Rebuild the table instead. ${refused[0]?.reason}`,
    );

  const owner = service.lake.owner(table);
  const [before, after] = await mapConcurrently(plan.folds.slice(-2), 2, async (key) =>
    (await foldView(service, table, key)).view.lake.owner(table),
  );
  const verdict = verdictOf(
    manifest,
    sequel,
    (ofFolds.at(-1) ?? []).flatMap(({ outcomes }) => outcomes),
  );
  const notes = (): Promise<LogNotes | undefined> => followLog(service, table);
  let stayed = 0;
  await withScratch(service.resources, async (engine) =>
    applyDifference({
      ...sequel,
      ...owner,
      lake: lakeViewOf(service, table, manifest.delivery),
      checked: await fetchChecked(service, manifest, sequel, engine.scratchFolder),
      before: sequel.isAgainstTable ? owner : (before as Owner),
      after: after as Owner,
      entering: sequel.taken.map(({ id }) => id),
      batch: { ...rewritingOf(service), storesSettings: sequel.reading !== undefined },
      transaction: batchTransaction(cursor),
      engine,
      signal,
      async check(snapshot) {
        stayed = 0;
        const isAltered =
          snapshot.metadata.schemaString !== sequel.schema &&
          stillInEffect(await notes(), "edits", plan.table?.version).length > 0;
        if (isAltered || (await isOutdated(service, cursor, plan, snapshot))) throw new OutdatedError();
        if (sequel.isAgainstTable) checkLosses(manifest, changesByHand(await notes(), plan.table?.version));
      },
      async checkMissing(count) {
        const known = await notes();
        if (areOnlyDeleted(known, sequel, plan.table?.erasedAt !== undefined)) return;
        if (!isForced(manifest)) throw missingRows(manifest, sequel, known, count);
        stayed = count;
      },
      approve(proposal) {
        if (!proposal.change) return followChecks(service, cursor, manifest, proposal.outcomes);
        const notes = new Map(proposal.outcomes.map(({ id, notes }) => [id, notes ?? []]));
        const lists = new Map(sequel.checked?.map(({ id, setAside }) => [id, setAside?.[0]]));
        const outcomes = verdict.outcomes.map((each) =>
          withNotes({ ...each, setAside: lists.get(each.id) }, notes.get(each.id) ?? []),
        );
        const { metrics } = proposal.change ?? {};
        const ending = verdict.ending?.state === "succeeded" ? { metrics, ...verdict.ending } : undefined;
        const changes = stayed > 0 ? verdict.changes?.map((each) => withRowsLeft(each, stayed)) : verdict.changes;
        return claimCommit(service, cursor, { ...verdict, outcomes, changes, ending }, proposal);
      },
    }),
  );
}

/** The files that the table's checks must see, once more. */
async function fetchChecked(
  service: Service,
  manifest: Manifest,
  { checked: files = [], settings }: CorrectionSequel,
  folder: string,
): Promise<Difference["checked"]> {
  if (files.length === 0) return undefined;
  const { delivery } = manifest;
  const fetched = await mapConcurrently(files, PARALLEL_CALLS, async (file, at) => {
    const path = join(folder, `landed-${at}`);
    await downloadFile(service, file, path);
    return { ...originOf(settings.source, file, manifest), path };
  });
  return { files: fetched, atomic: delivery !== undefined, replays: manifest.kind === "job" };
}

/** Checks have rejected a file, or have set some of its rows aside, so that the folds must be planned again. */
async function followChecks(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  outcomes: readonly FileOutcome[],
): Promise<undefined> {
  const rejected = outcomes.find(({ state }) => state === "rejected");
  if (rejected && manifest.kind === "job")
    throw new AlluviumError(rejected.code as ErrorCode, `Nothing was changed. ${rejected.reason}`);
  if (rejected) return endWithoutRows(service, cursor, { kind: "ended", outcomes });
  const setAside = Object.fromEntries(outcomes.flatMap(({ id, setAside: lists }) => (lists ? [[id, lists]] : [])));
  await updateOpenBatch(service.records, cursor, (current) =>
    current.open.folds === cursor.open.folds
      ? { ...current, open: { ...current.open, folds: undefined, setAside } }
      : undefined,
  );
}

/** A row that was deleted by hand, or erased, is no loss. One that was changed would stay, and cannot be told from others. */
function areOnlyDeleted(notes: LogNotes | undefined, { isAssumed }: CorrectionSequel, hasErased: boolean): boolean {
  return !isAssumed && hasOnlyLostRows(notes, hasErased);
}

function missingRows(
  manifest: Manifest,
  { isAssumed }: CorrectionSequel,
  notes: LogNotes | undefined,
  count: number,
): AlluviumError {
  const edits = stillInEffect(notes, "edits");
  const cause = isAssumed
    ? "They were loaded by a release that did not store how it read them: put back the settings that they loaded under"
    : edits.length > 0
      ? `They may have been changed by hand, in version ${edits.slice(-10).join(", ")}: delete them by hand`
      : "A column may have changed its type more than once since: delete them by hand";
  const remedy =
    manifest.kind === "job" ? "force this to take out the others" : "unload the old version with force, and retry";
  return new AlluviumError(
    "INVALID_ARGUMENT",
    `${count} of the rows to take out are not in the table as their file gives them, so nothing was changed. ${cause}, and ${remedy}.`,
  );
}

function withRowsLeft(change: RecordChange, count: number): RecordChange {
  if (change.type !== "corrected" || change.result.state !== "unloaded") return change;
  const reason = `It was unloaded by force. ${count} of its rows were not found, and any that had been changed are still in the table.`;
  return { ...change, result: { ...change.result, reason } };
}

function verdictOf(manifest: Manifest, sequel: CorrectionSequel, inAfter: readonly FileOutcome[]): Ended {
  const byId = new Map(inAfter.map((outcome) => [outcome.id, outcome]));
  const isNew = new Set(manifest.files.map(({ id }) => id));
  const { reading, settings, newestLoaded } = sequel;
  const outcomes = inAfter
    .filter(({ id }) => isNew.has(id))
    .map((outcome) => ({ ...outcome, reading, hasLineage: settings.lineage }));
  const changes = [...sequel.changes];
  const replay = { rowsLoaded: 0, rowsLeft: 0, unread: [] as string[] };
  for (const { id, key, loads, isReplayed, notes, rows: was = NO_ROWS } of sequel.taken.filter(
    ({ id }) => !isNew.has(id),
  )) {
    const {
      state,
      rows = was,
      reason = state ? undefined : "The landing bucket no longer has it.",
    } = byId.get(id) ?? {};
    const left = Math.max(0, was.rejected - rows.rejected);
    if (isReplayed && reason) replay.unread.push(`${key}: ${reason}`);
    replay.rowsLoaded += Math.max(0, left - (rows.filtered ?? 0) + (was.filtered ?? 0));
    replay.rowsLeft += rows.rejected;
    if (!isReplayed || left > 0)
      changes.push({
        id,
        key,
        type: "corrected",
        result: { state: state === "empty" ? state : "loaded", rows, notes, loads },
      });
  }
  const isReplay = sequel.taken.some(({ isReplayed }) => isReplayed);
  const result = isReplay && {
    rows: replay.rowsLoaded,
    metrics: { ...replay, unread: replay.unread.slice(0, MAX_REASONS) },
  };
  return { kind: "ended", outcomes, changes, newestLoaded, ending: { state: "succeeded", ...result } };
}
