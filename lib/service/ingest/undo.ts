/** The batches that are no plain load, most of which take loads back. Each commits under the lane's `txn` as a load does, and so exactly once. */

import { join } from "node:path";
import type { Restore } from "../../delta/log/index.ts";
import { AlluviumError } from "../../errors.ts";
import { NO_ROWS, semanticsOf } from "../../load/terms.ts";
import { unloadByLineage } from "../../load/undo/index.ts";
import type { Deadline } from "../deadline.ts";
import type { OpenCursor } from "../inbox/cursor.ts";
import type { FileRecord } from "../inbox/file-records.ts";
import { inLandingOrder, recordAddress, versionsOfKey } from "../inbox/file-records.ts";
import { afterRestores, loadsOf, restoring, standingTurn } from "../inbox/file-state.ts";
import { allFiles, isTraced, ledgerOf, newestIn } from "../inbox/ledger.ts";
import { hasOnlyAppended, loadSettingsOf, storedSettingsOf } from "../inbox/load-settings.ts";
import { changeJob } from "../jobs/job.ts";
import type { CorrectionRequest } from "../jobs/requests.ts";
import { keysNamed, nameOf } from "../landing/routing.ts";
import { readDocument } from "../records/documents.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { applyToTable, refreshNow } from "./apply-settings.ts";
import { areRepeats, attemptLoad, destinationOf } from "./attempt-batch.ts";
import type { Manifest, RecordChange } from "./batch-documents.ts";
import { takenOut } from "./batch-documents.ts";
import { commitCorrection } from "./commit-correction.ts";
import { claimCommit, endWithoutRows } from "./commit-decision.ts";
import type { CorrectionSequel } from "./correction.ts";
import { checksOfUnload, planCorrection } from "./correction.ts";
import { decideDrop } from "./drop.ts";
import { fetchFiles } from "./fetch-files.ts";
import type { FoldPlan } from "./folds.ts";
import { hasNewRestore, isOutdated, OutdatedError, orRefusal } from "./folds.ts";
import { isLate } from "./landing-order.ts";
import { loadLimitsOf } from "./limits.ts";
import type { RebuildSequel } from "./rebuild.ts";
import { commitRebuild, planRebuild } from "./rebuild.ts";
import { replay } from "./replay.ts";
import { refusalsOfResent } from "./resent-files.ts";

/** Concludes the batch, or plans the folds that it takes. */
export function attemptUndo(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  deadline: Deadline,
): Promise<void> {
  const { signal } = deadline;
  return orRefusal(service, cursor, manifest, async () => {
    if (manifest.kind === "job") await changeJob(service, manifest.job, () => ({ state: "running" }));
    if (cursor.open.folds) return commitFolds(service, cursor, manifest, deadline);
    if (manifest.kind === "restore") return followRestores(service, cursor, manifest.restores);
    if (manifest.kind !== "job") return replace(service, cursor, manifest, signal);
    const { request } = manifest;
    if (request.type === "unload") return unload(service, cursor, manifest, request, signal);
    if (request.type === "replay") return replay(service, cursor, manifest, request.next ?? "", signal);
    if (request.type === "drop") return decideDrop(service, cursor, manifest.job, request.dryRun);
    if (request.type === "refresh") return refreshNow(service, cursor, { again: "all rows" }, signal);
    if (request.type === "apply") return applyToTable(service, cursor, manifest, request, signal);
    return planRebuild(service, cursor, manifest);
  });
}

async function commitFolds(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  deadline: Deadline,
): Promise<void> {
  const plan = await readDocument<FoldPlan<RebuildSequel | CorrectionSequel>>(
    service.work,
    cursor.open.folds as string,
  );
  if (await isOutdated(service, cursor, plan, await service.lake.log(cursor.table).latestForWriting()))
    throw new OutdatedError();
  const { sequel } = plan;
  return sequel.kind === "rebuild"
    ? commitRebuild(service, cursor, manifest, { ...plan, sequel }, deadline)
    : commitCorrection(service, cursor, manifest, { ...plan, sequel }, deadline.signal);
}

/** Any engine may restore a table. This makes the records say what the table now holds. */
async function followRestores(service: Service, cursor: OpenCursor, restores: readonly Restore[]): Promise<void> {
  const known = await allFiles(service, cursor.table);
  const changes = known.flatMap((file): RecordChange[] => {
    const event = restoring(file, restores);
    return event ? [{ id: file.id, key: file.key, ...event }] : [];
  });
  const newestLoaded = newestIn(ledgerOf(known.map((file) => ({ ...file, ...afterRestores(file, restores) }))));
  await endWithoutRows(service, cursor, { kind: "ended", outcomes: [], changes, newestLoaded });
}

/** Puts a batch's files in their place in the ledger, and takes out the versions that they replace. */
async function replace(service: Service, cursor: OpenCursor, manifest: Manifest, signal: AbortSignal): Promise<void> {
  const { files } = manifest;
  const replaces = "replaces" in manifest ? manifest.replaces : undefined;
  const addresses = files.flatMap((file) => (replaces?.[file.id] ?? []).map((id) => recordAddress({ ...file, id })));
  const leaving = (await service.records.getEach(addresses)).filter((record) => record !== undefined);
  if (
    leaving.length === 1 &&
    !isLate(cursor, files[0] as FileRecord) &&
    (await isSameAgain(service, cursor, manifest, leaving[0] as FileRecord, signal))
  ) {
    await attemptLoad(service, cursor, manifest, signal);
    return;
  }
  const outcomes = await refusalsOfResent(service, cursor, manifest, signal);
  if (outcomes.length > 0) return endWithoutRows(service, cursor, { kind: "ended", outcomes });
  const changes = leaving.map((file) => takenOut(file, "replaced"));
  return planCorrection(service, cursor, manifest, { entering: files, leaving, changes }, signal);
}

/** The same bytes again need no folds: loading them does all that their earlier version did, or finds them a duplicate. */
async function isSameAgain(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  earlier: FileRecord,
  signal: AbortSignal,
): Promise<boolean> {
  const { size } = manifest.files[0] as FileRecord;
  if (size !== earlier.size || size > loadLimitsOf(service).wholeFileBytes) return false;
  // A row that the earlier version kept out may now give a value that these bytes lack.
  if (semanticsOf(loadSettingsOf(service, cursor.table)).order === "sequence" && isLate(cursor, earlier)) return false;
  return withScratch(service.resources, async ({ scratchFolder }) => {
    const { fetched, withUnread } = await fetchFiles(
      service,
      cursor,
      manifest,
      undefined,
      () => join(scratchFolder, "landed"),
      signal,
    );
    const outcomes = withUnread(fetched.map(({ id }) => ({ id, state: "loaded", rows: NO_ROWS })));
    return fetched.length === 0 || areRepeats(service, cursor, manifest, outcomes);
  });
}

async function unload(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  request: Extract<CorrectionRequest, { type: "unload" }>,
  signal: AbortSignal,
): Promise<void> {
  const { table } = cursor;
  let versions: FileRecord[] = [];
  for (const key of request.ifDeleted ? [request.key] : keysNamed(table, request.key))
    if (versions.length === 0) versions = inLandingOrder(await versionsOfKey(service.records, { table, key }));
  const wanted = versions.filter(({ id }) => id === (request.id ?? id));
  if (wanted.length === 0)
    throw new AlluviumError(
      "NOT_FOUND",
      `No such version of ${request.key} has landed for ${table}. "alluvium files ${table}" lists them.`,
    );
  const hasReturned = request.ifDeleted && (await service.landing.has(request.key));
  const out = hasReturned
    ? []
    : wanted.filter(
        (file) =>
          ["loaded", "rejected", "replaced", "empty"].includes(file.state) || standingTurn(file.turns)?.isUnrouted,
      );
  const changes = out.map((file) => takenOut(file, "unloaded"));
  const counts = (file: FileRecord): boolean => loadsOf(file).length > 0;
  const leaving = out.filter(counts);
  if (leaving.length === 0)
    return endWithoutRows(service, cursor, {
      kind: "ended",
      outcomes: [],
      changes,
      ending: { state: "succeeded", rows: 0 },
    });

  const staying = versions.filter((file) => !wanted.includes(file));
  const returns = settingsOf(service.settings, table).onReplace === "replace" && !staying.some(counts);
  const returning = returns ? staying.findLast(({ state }) => state === "replaced") : undefined;
  const snapshot = await service.lake.log(table).snapshot();
  const { reading } = await storedSettingsOf(service, table, snapshot);
  const onlyAppends = hasOnlyAppended(reading?.settings ?? loadSettingsOf(service, table), snapshot);
  if (returning || staying.some(counts) || !onlyAppends || !(await isTraced(service, snapshot, leaving)))
    return planCorrection(service, cursor, manifest, { leaving, returning, changes }, signal);
  await withScratch(service.resources, (engine) =>
    unloadByLineage(
      {
        ...destinationOf(service, cursor),
        settings: { checks: checksOfUnload(manifest, loadSettingsOf(service, table)) },
        engine,
        signal,
        approve: async (proposal) => {
          if (await hasNewRestore(service, cursor)) throw new OutdatedError();
          const ending = { state: "succeeded", metrics: proposal.change?.metrics } as const;
          return claimCommit(service, cursor, { kind: "ended", outcomes: [], changes, ending }, proposal);
        },
      },
      nameOf(leaving[0] as FileRecord),
      leaving.map(({ id }) => id),
    ),
  );
}
