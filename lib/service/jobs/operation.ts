import type { DeltaTable } from "../../delta/table.ts";
import { AlluviumError } from "../../errors.ts";
import type { Deadline } from "../deadline.ts";
import type { ListingProgress } from "../inbox/backfill.ts";
import { backfill } from "../inbox/backfill.ts";
import { followLog } from "../inbox/log-notes.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { finishSideTables, latestSnapshot, withTable } from "../tables.ts";
import { type Job, type JobResult, submitJob, transactionOf } from "./job.ts";
import type { OperationRequest } from "./requests.ts";
import type { JobContext, Plan, SplitJob } from "./split-job.ts";
import { holdsOn } from "./vacuum-holds.ts";

/** The operations that always run in one process. */
export type InProcessRequest = Exclude<OperationRequest, { type: "compact" | "delete" | "update" | "backfill" }>;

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

/** A listing has one order, so each round goes on from the key where the one before ran out of time, and has no tasks. */
export function backfillJob(
  { service, table }: JobContext,
  { prefix = "", startAfter }: Extract<OperationRequest, { type: "backfill" }>,
  deadline: Deadline,
): SplitJob {
  const folder = settingsOf(service.settings, table).source ? "" : `${table}/`;
  const round = async (before: ListingProgress): Promise<Plan<object> | JobResult> => {
    const found = await backfill(
      service,
      table,
      { prefix: folder + prefix, startAfter: before.stoppedAfter },
      deadline,
    );
    const notes = { ...found, pending: before.pending + found.pending };
    return found.stoppedAfter
      ? { version: -1, tableId: "", tasks: [], notes }
      : { metrics: { pending: notes.pending } };
  };
  return {
    plan: () => round({ pending: 0, stoppedAfter: startAfter && folder + startAfter }),
    run: async () => ({}),
    commit: ({ notes }) => round(notes as ListingProgress),
  };
}
