/** The batch that brings a table up to its settings with no file. It does what `planTable` says. */

import { totalRows } from "../../delta/protocol/index.ts";
import { AlluviumError } from "../../errors.ts";
import { applySettings } from "../../load/apply/index.ts";
import { ComputeJobNeeded, isComputed } from "../../load/terms.ts";
import type { OpenCursor } from "../inbox/cursor.ts";
import { loadSettingsOf } from "../inbox/load-settings.ts";
import type { JobResult } from "../jobs/job.ts";
import type { ApplyRequest } from "../jobs/requests.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { destinationOf } from "./attempt-batch.ts";
import type { Ended, Manifest } from "./batch-documents.ts";
import { startJob } from "./batch-jobs.ts";
import { claimCommit, endWithoutRows } from "./commit-decision.ts";
import { rewritingOf } from "./limits.ts";
import { type Planned, planTable, type TablePlan } from "./plan-settings.ts";
import { beginRebuild, planRebuild } from "./rebuild.ts";
import { type Refreshing, refreshComputed } from "./refresh-computed.ts";

function succeeded(result: JobResult = {}): Ended {
  return { kind: "ended", outcomes: [], ending: { state: "succeeded", ...result } };
}

export async function applyToTable(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  { rebuild, force, isAutomatic }: ApplyRequest,
  signal: AbortSignal,
): Promise<void> {
  const { table } = cursor;
  const settings = loadSettingsOf(service, table);
  if (isComputed(settings)) return refreshNow(service, cursor, { force }, signal);
  const snapshot = await service.lake.log(table).latestForWriting();
  const planned = snapshot && (await planTable(service, table, snapshot, signal));
  if (!planned || (isAutomatic && needsDecision(planned)))
    return endWithoutRows(service, cursor, succeeded({ version: snapshot?.version }));

  const { plan, survey } = planned;
  if (rebuild && (plan.action === "rebuild" || survey)) return planRebuild(service, cursor, manifest);
  if (plan.action === "rebuild") throw needsRebuild(plan);
  const printsStoredValues = force && (plan.losses.length > 0 || survey?.keepsOtherColumns);
  if (plan.refusal) throw new AlluviumError("INVALID_ARGUMENT", plan.refusal);
  if (survey && !printsStoredValues) {
    if (plan.losses.length > 0) throw cannotReread(plan);
    return beginRebuild(service, cursor, manifest, snapshot, survey);
  }
  await withScratch(service.resources, (engine) =>
    applySettings({
      ...destinationOf(service, cursor),
      settings,
      batch: { ...rewritingOf(service), printsStoredValues },
      engine,
      signal,
      approve: (proposal) => claimCommit(service, cursor, succeeded(), proposal),
    }),
  );
}

/** Rows that fit another identity can go on under it, but putting the settings back would then not undo that. */
function needsDecision({ plan, mixesIdentities, survey }: Planned): boolean {
  return plan.action === "rebuild" || plan.losses.length > 0 || (mixesIdentities && !survey);
}

function needsRebuild({ table, changes }: TablePlan): AlluviumError {
  const names = changes.flatMap(({ setting, action }) => (action === "rebuild" ? setting : [])).join(", ");
  return new AlluviumError(
    "REBUILD_NEEDED",
    `The change of ${names} needs a rebuild of ${table}, so nothing in it was changed. Apply with --rebuild.`,
  );
}

function cannotReread({ table, losses }: TablePlan): AlluviumError {
  return new AlluviumError(
    "REBUILD_NEEDED",
    "A column that becomes text takes its text from the landed files, since 250.10 is stored as 250.1. Reading them " +
      `again would lose ${losses.join(", and ")}. Nothing was changed. Put the type back, or run "alluvium apply ` +
      `${table} --force" to take the stored values as they print, or add --rebuild to that to accept the loss.`,
  );
}

/** A refresh records its sources' versions itself, so it can be repeated, and needs no `txn` of the batch. */
export async function refreshNow(
  service: Service,
  cursor: OpenCursor,
  how: Refreshing,
  signal: AbortSignal,
): Promise<void> {
  try {
    await refreshComputed(service, cursor.table, signal, { ...how, mayBeJob: true });
  } catch (error) {
    if (!(error instanceof ComputeJobNeeded)) throw error;
    return startJob(service, cursor, { type: "compute", reason: error.reason, again: how.again && "all rows" });
  }
  const snapshot = await service.lake.log(cursor.table).latest();
  const rows = snapshot && totalRows([...(await snapshot.files())]);
  await endWithoutRows(service, cursor, succeeded({ version: snapshot?.version, rows }));
}
