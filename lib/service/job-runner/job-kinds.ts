import { loadJob } from "../ingest/large-load-job.ts";
import { compactionJob } from "../jobs/compaction.ts";
import { exportJob } from "../jobs/export.ts";
import type { Job } from "../jobs/job.ts";
import { rowChangeJob } from "../jobs/row-change.ts";
import type { SplitJob } from "../jobs/split-job.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";

/** A job as plan, task and commit, if it is of a kind that splits. */
export function splitJobOf(service: Service, { id, table, request }: Job, signal: AbortSignal): SplitJob | undefined {
  const context = { service, table, signal };
  if (request.type === "export") return exportJob(context, request);
  if (request.type === "load") return loadJob(context, id, request);
  if (request.type === "delete" || request.type === "update") return rowChangeJob(context, id, request);
  if (request.type !== "compact") return undefined;
  const { maintenance = {} } = settingsOf(service.settings, table);
  const { where, zOrderBy = maintenance.zOrderBy, targetSize = maintenance.targetFileSize } = request;
  return compactionJob(context, { where, zOrderBy, targetSize });
}
