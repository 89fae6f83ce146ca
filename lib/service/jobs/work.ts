import { loadJob } from "../ingest/large/job.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { compactionJob } from "./compaction.ts";
import { exportJob } from "./export.ts";
import type { Job } from "./job.ts";
import type { SplitJob } from "./split.ts";

/** A job as plan, task and commit, if it is of a kind that splits. */
export function splitJobOf(service: Service, { id, table, request }: Job, signal: AbortSignal): SplitJob | undefined {
  const context = { service, table, signal };
  if (request.type === "export") return exportJob(context, request);
  if (request.type === "load") return loadJob(context, id, request.manifest);
  if (request.type !== "compact") return undefined;
  const { maintenance = {} } = settingsOf(service.settings, table);
  const { where, zOrderBy = maintenance.zOrderBy, targetSize = maintenance.targetFileSize } = request;
  return compactionJob(context, { where, zOrderBy, targetSize });
}
