/** Accepts the jobs that plan, apply, refresh and drop. */

import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import { digestOfSettings, isComputed, isUnder } from "../../load/terms.ts";
import { allCursors, type Cursor, cursorAddress, ensureCursor } from "../inbox/cursor.ts";
import { loadSettingsOf } from "../inbox/load-settings.ts";
import { oldestEntries } from "../inbox/queue.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";
import { entryNameOf, settingsOf } from "../settings/index.ts";
import { tableNames } from "../tables.ts";
import { type Job, submitBatchJob, submitJob, WHOLE_LAKE } from "./job.ts";
import type { BatchRequest, CorrectionRequest, PlanRequest } from "./requests.ts";

async function checkIsKnown(service: Service, table: string): Promise<void> {
  if (!(await tableNames(service)).includes(table))
    throw new AlluviumError("TABLE_NOT_FOUND", `There is no table ${table}. "alluvium status" lists them.`);
}

export async function submitPlan(service: Service, request: PlanRequest): Promise<Job> {
  if (!request.settings && service.settingsProblem)
    throw new AlluviumError("INVALID_SETTINGS", service.settingsProblem);
  if (!request.settings && request.table) await checkIsKnown(service, request.table);
  return submitJob(service, WHOLE_LAKE, request);
}

export async function submitTableChange(
  service: Service,
  table: string,
  request: Exclude<BatchRequest, CorrectionRequest>,
): Promise<Job> {
  if (service.settingsProblem) throw new AlluviumError("INVALID_SETTINGS", service.settingsProblem);
  await checkIsKnown(service, table);
  if (request.type === "refresh" && !isComputed(settingsOf(service.settings, table)))
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `${table} is loaded from files, and has no from or query. To load them again, run "alluvium rebuild ${table}".`,
    );
  await ensureCursor(service.records, table);
  return submitBatchJob(service, table, request);
}

/** Whether a table that takes files has settings which it has neither loaded under nor been offered. */
export function hasNewSettings(service: Service, { table, lane, tableId, reading, offered }: Cursor): boolean {
  if (lane || !tableId) return false;
  const settings = loadSettingsOf(service, table);
  return !isComputed(settings) && !isUnder(reading, settings) && !isUnder(offered, settings);
}

/** Queues an automatic apply ahead of the table's files. */
export async function offerSettings(service: Service, cursor: Cursor): Promise<void> {
  const { table } = cursor;
  const [first] = await oldestEntries(service.records, cursor, 1);
  await submitBatchJob(service, table, { type: "apply", isAutomatic: true }, first && first.landedAt - 1);
  const offered = digestOfSettings(loadSettingsOf(service, table));
  await service.records.update(cursorAddress(table), (current) => current && { ...current, offered });
}

/** This is how a deploy reaches the tables that get no file. A computed table takes its settings at any refresh. */
export async function offerChangedSettings(service: Service): Promise<void> {
  // Any other goes on as it was last set up.
  const isSetUp = ({ table, routing }: Cursor): boolean =>
    entryNameOf(service.settings, table) !== undefined ||
    (service.settings.defaults !== undefined && !routing?.hasEntry);
  const changed = (await allCursors(service.records)).filter(
    (cursor) => isSetUp(cursor) && hasNewSettings(service, cursor),
  );
  await mapConcurrently(changed, PARALLEL_CALLS, (cursor) => offerSettings(service, cursor));
}
