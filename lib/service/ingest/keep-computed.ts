/** The refresh that follows each wake-up of a computed table. No file's report can tell why one fails, so its cursor does. */

import { allFinished } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import { ComputeJobNeeded, causeOf, digestOfSettings, isLastingFailure } from "../../load/terms.ts";
import { type Cursor, cursorAddress, ensureCursor, problemOf, type Stall } from "../inbox/cursor.ts";
import { shortHash } from "../inbox/file-records.ts";
import { isTooSoon } from "../inbox/load-timing.ts";
import { createJob } from "../jobs/job.ts";
import { publishTable } from "../publish/publish.ts";
import { announceStall } from "../publish/stalls.ts";
import type { Service } from "../service.ts";
import { endOfBatchJob } from "./batch-jobs.ts";
import { refreshComputed, refreshRequestOf } from "./refresh-computed.ts";

/** What a refresh depends on may change unseen, as the function's memory or the clock does. */
const TRIED_AGAIN_AFTER_MS = 600_000;

/** Returns whether it has committed. */
export async function keepComputed(
  service: Service,
  table: string,
  hadBatch: boolean,
  signal: AbortSignal,
): Promise<boolean> {
  const { records } = service;
  const note = async (change: (cursor: Cursor) => Partial<Cursor>): Promise<Cursor | undefined> => {
    await ensureCursor(records, table);
    return records.update(cursorAddress(table), (cursor) => cursor && { ...cursor, ...change(cursor) });
  };
  const seen = await records.get(cursorAddress(table));
  if (seen && (isTooSoon(service, seen) || (seen.isDropped && hadBatch))) return false;
  const job = seen?.computeJob ? await endOfBatchJob(service, seen.computeJob) : {};
  if (!job || seen?.open?.job) return false;
  // The inputs are read before the attempt, or a change during it would be missed. A healthy table is spared that,
  // so only a second failure is known to be one that would repeat.
  const inputs = seen?.stall && (await inputsOf(service, table, signal));
  if (seen?.stall && !seen.computeJob && wouldRepeat(seen.stall, inputs, service.now())) {
    await announceStall(service, table, seen.stall);
    return false;
  }

  const refresh = async (): Promise<boolean> => {
    if (job.error) throw new AlluviumError(job.error.code, job.error.message);
    return refreshComputed(service, table, signal, { mayBeJob: true, mayWait: true });
  };
  let committed: boolean;
  try {
    committed = (await refresh()) || job.version !== undefined;
  } catch (error) {
    if (error instanceof ComputeJobNeeded) {
      const request = {
        type: "compute",
        reason: error.reason,
        inputs: await inputsOf(service, table, signal),
      } as const;
      // Its end wakes the table, which must know of it by then.
      const { id } = await createJob(service, table, request);
      await note(() => ({ computeJob: id }));
      await service.queues.runJob(id);
      return false;
    }
    // A job takes too long to be tried twice on the same inputs.
    const failedOn = job.error && job.request?.type === "compute" ? job.request.inputs : inputs;
    const noted = await note(({ stall }) => ({
      problem: undefined,
      computeJob: undefined,
      stall: stallAfter(stall, error, failedOn, service),
    }));
    if (noted?.stall) await announceStall(service, table, noted.stall);
    throw error;
  }
  const progress = committed && { lastLoad: { at: service.now() }, isDropped: undefined };
  if (committed || seen?.problem || seen?.stall || seen?.computeJob)
    await note(() => ({ problem: undefined, stall: undefined, computeJob: undefined, ...progress }));
  await publishTable(service, table);
  return committed;
}

function wouldRepeat(stall: Stall, inputs: string | undefined, now: number): boolean {
  return inputs !== undefined && stall.inputs === inputs && now < stall.at + TRIED_AGAIN_AFTER_MS;
}

/** A digest of the settings, and of the versions of the table and its sources. Undefined if one cannot be read. */
async function inputsOf(service: Service, table: string, signal: AbortSignal): Promise<string | undefined> {
  const { log, sources, checkedAgainst = new Map(), settings } = await refreshRequestOf(service, table, signal);
  // The refresh will say what is wrong with it.
  const snapshots = await allFinished(
    [log, ...sources.values(), ...checkedAgainst.values()].map((each) => each.latest()),
  ).catch(() => undefined);
  const versions = snapshots?.map((snapshot) => `${snapshot?.metadata.id} ${snapshot?.version}`);
  return versions && shortHash(digestOfSettings(settings), ...versions);
}

function stallAfter(before: Stall | undefined, error: unknown, inputs: string | undefined, { now }: Service): Stall {
  const problem = problemOf(error, now());
  const check = error instanceof AlluviumError ? causeOf(error).check : undefined;
  const isOutage = error instanceof AlluviumError && error.retryable;
  return {
    ...problem,
    check,
    since: before?.since ?? problem.at,
    inputs: isLastingFailure(error) ? inputs : undefined,
    isOutage,
    announced: before?.announced,
  };
}
