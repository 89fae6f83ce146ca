/** A batch that takes loads back. It commits under the lane's `txn` as a load does, and so exactly once. */

import { join } from "node:path";
import { AlluviumError, hasCode } from "../../errors.ts";
import { canTrace } from "../../load/load-files.ts";
import { hasChangeEvents, modeNameOf, NO_ROWS } from "../../load/terms.ts";
import { quarantinedFiles, unloadByLineage } from "../../load/undo/index.ts";
import type { Deadline } from "../deadline.ts";
import { currentVersions, restoresOf } from "../inbox/current-state.ts";
import type { OpenCursor } from "../inbox/cursor.ts";
import { type FileRecord, versionsOfKey } from "../inbox/file-records.ts";
import { isPassing, jobErrorOf } from "../jobs/end-job.ts";
import { changeJob } from "../jobs/job.ts";
import { keysNamed, nameOf } from "../landing/routing.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import type { Correction, Manifest } from "./batch-documents.ts";
import { claimCommit, endWithoutRows, transactionOf } from "./commit-decision.ts";
import { fetchFiles } from "./fetch-files.ts";
import { hasNamesake } from "./last-loads.ts";
import { loadLimitsOf } from "./limits.ts";
import { loadSettingsOf } from "./load-settings.ts";
import { swapRebuilt } from "./rebuild.ts";
import { planRebuild } from "./rebuild-plan.ts";
import { replayRows } from "./replay.ts";

const UNLOADED = { state: "unloaded", reason: "Its rows were taken out. Land it again to load it." } as const;

/** Concludes the batch, or plans the rebuild that it takes. A refusal fails its job, and holds up no file. */
export async function attemptCorrection(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  deadline: Deadline,
): Promise<void> {
  const correction = manifest.correction as Correction;
  try {
    if (correction.job) await changeJob(service, correction.job, () => ({ state: "running" }));
    if (cursor.open.rebuild) await swapRebuilt(service, cursor, manifest, deadline);
    else if (correction.type === "unload") await unload(service, cursor, manifest, correction, deadline.signal);
    else if (correction.type === "replay") await replay(service, cursor, manifest, correction.next, deadline.signal);
    else if (correction.type === "rebuild" || !(await endsAsDuplicate(service, cursor, manifest, deadline.signal)))
      await planRebuild(service, cursor, manifest);
  } catch (error) {
    const isOutage = isPassing(error) || hasCode(error, "STORAGE_FAILED", "FORBIDDEN", "CANCELLED", "ENGINE_FAILED");
    if (isOutage || !(error instanceof AlluviumError)) throw error;
    const outcomes = manifest.files.map(
      ({ id }) => ({ id, state: "rejected", rows: NO_ROWS, reason: error.message }) as const,
    );
    // Nobody waits for the job that a deletion starts, so the file's report must tell.
    const refused =
      correction.type === "unload" && correction.ifDeleted
        ? await versionsOfKey(service.records, { table: cursor.table, key: correction.key })
        : [];
    const reason = `It was deleted, but its rows stay until "alluvium files --unload" succeeds. ${error.message}`;
    const changes = refused.filter(({ state }) => state === "loaded").map(({ id, key }) => ({ id, key, reason }));
    await endWithoutRows(service, cursor, {
      outcomes,
      changes,
      ending: { state: "failed", error: jobErrorOf(error) },
    });
  }
}

async function unload(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  request: Extract<Correction, { type: "unload" }>,
  signal: AbortSignal,
): Promise<void> {
  const { table } = cursor;
  const restores = await restoresOf(service, table);
  let versions: FileRecord[] = [];
  for (const key of request.ifDeleted ? [request.key] : keysNamed(table, request.key))
    if (versions.length === 0) versions = await currentVersions(service, { table, key }, restores);
  const wanted = versions.filter(({ id }) => id === (request.id ?? id));
  if (wanted.length === 0)
    throw new AlluviumError(
      "NOT_FOUND",
      `No such version of ${request.key} has landed for ${table}. "alluvium files ${table}" lists them.`,
    );
  const hasReturned = request.ifDeleted && (await service.landing.has(request.key));
  const leaving = hasReturned
    ? []
    : wanted.filter(({ state }) => ["loaded", "rejected", "replaced", "empty"].includes(state));
  const changes = leaving.map(({ id, key }) => ({ id, key, ...UNLOADED }));
  const loaded = leaving.filter(({ state }) => state === "loaded");
  if (loaded.length === 0)
    return endWithoutRows(service, cursor, { outcomes: [], changes, ending: { state: "succeeded", rows: 0 } });

  const log = service.lake.log(table);
  const isTraced =
    modeNameOf(loadSettingsOf(service, table)) === "append" &&
    wanted.length === versions.length &&
    !(await hasNamesake(service, loaded[0] as FileRecord)) &&
    (await canTrace(
      await log.snapshot(),
      loaded.every(({ hasLineage }) => hasLineage),
    ));
  if (!isTraced) return planRebuild(service, cursor, manifest, changes);
  await withScratch(service.resources, (engine) =>
    unloadByLineage(
      {
        log,
        sideTables: service.lake.sideTables(table),
        transaction: transactionOf(cursor),
        engine,
        signal,
        approve: ({ change: { metrics } }) =>
          claimCommit(service, cursor, {
            outcomes: [],
            changes,
            changesTable: true,
            ending: { state: "succeeded", metrics },
          }),
      },
      nameOf(loaded[0] as FileRecord),
      loaded.map(({ id }) => id),
    ),
  );
}

/** Where a later file can replace an earlier one's rows, only a rebuild gives a row its place. */
async function replay(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  next: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { table } = cursor;
  const owner = { log: service.lake.log(table), sideTables: service.lake.sideTables(table) };
  const quarantined = await withScratch(service.resources, (engine) => quarantinedFiles({ ...owner, engine, signal }));
  const settings = loadSettingsOf(service, table);
  const takesAnyOrder =
    modeNameOf(settings) === "append" ||
    settings.sequenceBy !== undefined ||
    (hasChangeEvents(settings) && settings.preset !== "dms");
  if (quarantined.length > 0 && !takesAnyOrder) return planRebuild(service, cursor, manifest);
  return replayRows(service, cursor, quarantined, next ?? "", signal);
}

/** The same bytes again must not cost a rebuild. */
function endsAsDuplicate(
  service: Service,
  cursor: OpenCursor,
  { files }: Manifest,
  signal: AbortSignal,
): Promise<boolean> {
  return withScratch(service.resources, async ({ scratchFolder }) => {
    if ((files[0] as FileRecord).size > loadLimitsOf(service).wholeFileBytes) return false;
    const { fetched, withUnread } = await fetchFiles(
      service,
      cursor,
      { files },
      () => join(scratchFolder, "landed-0"),
      signal,
    );
    if (fetched.length === 0) await endWithoutRows(service, cursor, { outcomes: withUnread([]) });
    return fetched.length === 0;
  });
}
