import type { DeltaTable } from "../../delta/table.ts";
import { AlluviumError } from "../../errors.ts";
import type { Deadline } from "../deadline.ts";
import { backfill } from "../inbox/backfill.ts";
import { followLog } from "../inbox/log-notes.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { finishSideTables, latestSnapshot, withTable } from "../tables.ts";
import { type Job, type JobResult, submitJob, transactionOf } from "./job.ts";
import type { OperationRequest } from "./requests.ts";
import { holdsOn } from "./vacuum-holds.ts";

/** The operations that always run in one process. */
export type InProcessRequest = Exclude<OperationRequest, { type: "compact" | "delete" | "update" }>;

export async function submitOperation(service: Service, name: string, request: OperationRequest): Promise<Job> {
  if (request.type !== "backfill") await latestSnapshot(service, name);
  return submitJob(service, name, request);
}

export async function runOperation(
  service: Service,
  { id, table: name }: Job,
  request: InProcessRequest,
  deadline: Deadline,
): Promise<JobResult> {
  if (request.type === "backfill") {
    const { prefix = "", startAfter } = request;
    const folder = settingsOf(service.settings, name).source ? "" : `${name}/`;
    const range = { prefix: folder + prefix, startAfter: startAfter && folder + startAfter };
    const { pending, stoppedAfter } = await backfill(service, name, range, deadline);
    if (!stoppedAfter) return { metrics: { pending } };
    throw new AlluviumError(
      "LIMIT_EXCEEDED",
      `The backfill ran out of time after ${pending} files. Start another with startAfter set to ` +
        `${JSON.stringify(stoppedAfter.slice(folder.length))}.`,
    );
  }
  const [hold] = request.type === "vacuum" && !request.dryRun ? await holdsOn(service, name) : [];
  if (hold) {
    const message = `Vacuum could delete files that the job ${hold.id} needs. Run it when that job has ended.`;
    throw new AlluviumError("CONCURRENT_TRANSACTION", message);
  }
  const { maintenance = {} } = settingsOf(service.settings, name);
  const transaction = transactionOf(id);
  const run = (table: DeltaTable): Promise<Pick<JobResult, "version" | "metrics">> => {
    switch (request.type) {
      case "vacuum":
        return table.vacuum({
          retain: request.retain ?? maintenance.retention,
          force: request.force || !request.retain,
          dryRun: request.dryRun,
        });
      case "restore": {
        const { version, timestamp, tag } = request;
        return table.restore({ version, timestamp: timestamp ? new Date(timestamp) : undefined, tag, transaction });
      }
      case "tag":
        return request.delete
          ? table.deleteTag(request.tag).then(() => ({}))
          : table.tag(request.tag, { version: request.version });
    }
  };
  const { version, metrics } = await withTable(service, name, { signal: deadline.signal }, run);
  if (request.type === "restore") {
    await finishSideTables(service, name);
    await followLog(service, name);
  }
  return { version, metrics };
}
