/** A job that computes a table which is too large for the ingest function. Its end wakes the table. */

import { randomUUID } from "node:crypto";
import { totalRows } from "../../delta/protocol/index.ts";
import type { Computed, ComputePlan, ComputeRequest, Range } from "../../load/computed/refresh.ts";
import { isComputed } from "../../load/terms.ts";
import { TASKS_FOLDER } from "../jobs/job.ts";
import type { ComputeJobRequest } from "../jobs/requests.ts";
import { type JobContext, type SplitJob, taskBytesOf } from "../jobs/split-job.ts";
import { withScratch } from "../scratch.ts";
import { settingsOf } from "../settings/index.ts";
import { refreshRequestOf } from "./refresh-computed.ts";

type Loader = typeof import("../../load/computed/refresh.ts");

export function computeJob(
  { service, table, signal }: JobContext,
  { again, reason }: ComputeJobRequest,
): SplitJob<Range, { computed?: Computed }> {
  const withRequest = async <Result>(
    step: (loader: Loader, request: ComputeRequest) => Promise<Result>,
  ): Promise<Result | undefined> => {
    if (!isComputed(settingsOf(service.settings, table))) return undefined;
    const request = await refreshRequestOf(service, table, signal);
    const staging = { store: service.work, folder: `${TASKS_FOLDER}${table}/${randomUUID()}/` };
    const loader = await import("../../load/computed/refresh.ts");
    return withScratch(service.resources, (engine) =>
      step(loader, { ...request, engine, again, staging, taskBytes: taskBytesOf(service) }),
    );
  };
  return {
    async plan() {
      const planned = await withRequest((loader, request) => loader.planCompute(request));
      return planned ? { version: -1, tableId: "", tasks: planned.ranges, notes: planned.plan } : {};
    },
    run: async ({ notes }, range) => ({
      computed: await withRequest((loader, request) => loader.computeRange(request, notes as ComputePlan, range)),
    }),
    async commit({ notes }, done) {
      const results: (Computed | undefined)[] = [];
      for await (const { result } of done) results.push(result.computed);
      await withRequest((loader, request) => loader.commitComputed(request, notes as ComputePlan, results, reason));
      const snapshot = await service.lake.log(table).latest();
      return { version: snapshot?.version, rows: snapshot && totalRows([...(await snapshot.files())]) };
    },
  };
}
