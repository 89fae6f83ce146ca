import type { Deadline } from "../deadline.ts";
import { eraseJob } from "../erase/job.ts";
import { rewriteJob } from "../ingest/batch-jobs.ts";
import { computeJob } from "../ingest/compute-job.ts";
import { loadJob } from "../ingest/large-load-job.ts";
import { runPlan } from "../ingest/plan-settings.ts";
import { compactionJob } from "../jobs/compaction.ts";
import { exportJob } from "../jobs/export.ts";
import type { Job, JobResult } from "../jobs/job.ts";
import type { InProcessRequest } from "../jobs/operation.ts";
import { backfillJob, runOperation } from "../jobs/operation.ts";
import { runQuery } from "../jobs/query.ts";
import { rowChangeJob } from "../jobs/row-change.ts";
import type { SplitJob } from "../jobs/split-job.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";

/** Every job is a plan, rounds of tasks and a commit. One that needs no tasks ends in its plan. */
export function splitJobOf(service: Service, job: Job, deadline: Deadline): SplitJob {
  const { id, table, request } = job;
  const context = { service, table, signal: deadline.signal };
  switch (request.type) {
    case "export":
      return exportJob(context, request);
    case "load":
      return loadJob(context, id, request);
    case "rewrite":
      return rewriteJob(context, request);
    case "compute":
      return computeJob(context, request);
    case "delete":
    case "update":
      return rowChangeJob(context, id, request);
    case "backfill":
      return backfillJob(context, request, deadline);
    case "compact": {
      const { maintenance = {} } = settingsOf(service.settings, table);
      const { where, zOrderBy = maintenance.zOrderBy, targetSize = maintenance.targetFileSize } = request;
      return compactionJob(context, { where, zOrderBy, targetSize, byTiers: "byTiers" in request });
    }
    case "erase":
      return eraseJob(context, job, request);
    case "query":
      return inOneStep(() => runQuery(service, table, request, deadline.signal));
    case "plan":
      return inOneStep(() => runPlan(service, request, deadline));
    default:
      return inOneStep(() => runOperation(service, job, request as InProcessRequest, deadline));
  }
}

function inOneStep(work: () => Promise<JobResult>): SplitJob {
  return { plan: work, run: work, commit: work };
}
