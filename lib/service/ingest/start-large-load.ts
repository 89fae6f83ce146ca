import { hasCode } from "../../errors.ts";
import { type OpenCursor, updateOpenBatch } from "../inbox/cursor.ts";
import { findJob, isUnfinished, type Job, submitJob, WORKFLOW_HOURS } from "../jobs/job.ts";
import type { Service } from "../service.ts";

/** Has a job load the open batch. Of two jobs for it, the first to be recorded goes on and the other stops. */
export async function startLargeLoad(service: Service, cursor: OpenCursor): Promise<void> {
  const { id } = await submitJob(service.rebuild?.of ?? service, cursor.table, {
    type: "load",
    manifest: cursor.open.manifest,
    lane: cursor.lane,
    rebuild: service.rebuild?.plan,
  });
  await updateOpenBatch(service.records, cursor, (current) => {
    const { job, attempts } = current.open;
    // A job that stops at once is no attempt, and must not bring the files closer to being rejected.
    return { ...current, open: { ...current.open, ...(job ? { attempts: Math.max(0, attempts - 1) } : { job: id }) } };
  });
}

/** Undefined while a batch's job runs. */
export async function largeLoadResult(service: Service, id: string): Promise<Pick<Job, "error"> | undefined> {
  const job = await findJob(service.rebuild?.of ?? service, id).catch((error: unknown) => {
    if (!hasCode(error, "NOT_FOUND")) throw error;
  });
  if (!job || !isUnfinished(job)) return job || {};
  // Its message can be lost before it has a plan, and then nothing else would end it.
  return !job.workflow && job.createdAt + WORKFLOW_HOURS * 3_600_000 < service.now() ? {} : undefined;
}
