/** A batch hands work that is too large for the ingest function to a job, and waits for it. Its end wakes the table. */

import { hasCode } from "../../errors.ts";
import type { RewriteJobNeeded, RewritePlan, Slice } from "../../load/distributed/index.ts";
import { rewriteSlice } from "../../load/distributed/index.ts";
import type { OpenCursor } from "../inbox/cursor.ts";
import { updateOpenBatch } from "../inbox/cursor.ts";
import type { Job } from "../jobs/job.ts";
import { findJob, isUnfinished, submitJob, WORKFLOW_HOURS } from "../jobs/job.ts";
import type { JobRequest, RewriteRequest } from "../jobs/requests.ts";
import type { JobContext, SplitJob } from "../jobs/split-job.ts";
import { readDocument, writeDocument } from "../records/documents.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { newBatchKey } from "./batch-documents.ts";

/** Has a job load the open batch. */
export function startLargeLoad(service: Service, cursor: OpenCursor): Promise<void> {
  return startJob(service, cursor, {
    type: "load",
    manifest: cursor.open.manifest,
    lane: cursor.lane,
    fold: service.fold?.key,
  });
}

/** Has a job write the slices of a rewrite. The batch's next attempt collects them. */
export async function startRewrite(
  service: Service,
  cursor: OpenCursor,
  { plan, slices }: RewriteJobNeeded,
): Promise<void> {
  const document = newBatchKey(cursor, cursor.batch, "rewrite");
  await writeDocument(service.work, document, { plan, slices });
  await startJob(service, cursor, { type: "rewrite", document });
}

/** Of two jobs for a batch, the first to be recorded is the one that it waits for. */
export async function startJob(service: Service, cursor: OpenCursor, request: JobRequest): Promise<void> {
  const { id } = await submitJob(service.fold?.of ?? service, cursor.table, request);
  await updateOpenBatch(service.records, cursor, (current) => {
    const { job, attempts } = current.open;
    // A job that stops at once is no attempt, and must not bring the files closer to being rejected.
    return { ...current, open: { ...current.open, ...(job ? { attempts: Math.max(0, attempts - 1) } : { job: id }) } };
  });
}

/** Undefined while a batch's job runs. */
export async function endOfBatchJob(service: Service, id: string): Promise<Partial<Job> | undefined> {
  const job = await findJob(service.fold?.of ?? service, id).catch((error: unknown) => {
    if (!hasCode(error, "NOT_FOUND")) throw error;
  });
  if (!job || !isUnfinished(job)) return job || {};
  // Its message can be lost before it has a plan, and then nothing else would end it.
  return !job.workflow && job.createdAt + WORKFLOW_HOURS * 3_600_000 < service.now() ? {} : undefined;
}

export function rewriteJob({ service, table, signal }: JobContext, { document }: RewriteRequest): SplitJob<Slice> {
  const log = service.lake.log(table);
  return {
    async plan() {
      const { plan, slices } = await readDocument<Pick<RewriteJobNeeded, "plan" | "slices">>(service.work, document);
      return { version: -1, tableId: "", tasks: slices, notes: plan };
    },
    async run({ notes }, slice) {
      await withScratch(service.resources, (engine) =>
        rewriteSlice({ log, engine, signal }, notes as RewritePlan, slice),
      );
      return {};
    },
    commit: async () => ({}),
  };
}
