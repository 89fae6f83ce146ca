import { mapConcurrently } from "../../concurrently.ts";
import type { DeltaLog } from "../../delta/log/index.ts";
import { erasedAt } from "../../delta/protocol/index.ts";
import { DeltaTable } from "../../delta/table.ts";
import type { Deadline } from "../deadline.ts";
import { moveRedactedCopies } from "../erase/move-copies.ts";
import { cursorAddress, type Lane, lanesOf } from "../inbox/cursor.ts";
import { withLastSettings } from "../inbox/load-settings.ts";
import { followLog } from "../inbox/log-notes.ts";
import { batchFolder } from "../ingest/batch-documents.ts";
import { deleteFolds } from "../ingest/folds.ts";
import { compactionJob } from "../jobs/compaction.ts";
import { submitJob } from "../jobs/job.ts";
import { runInProcess } from "../jobs/split-job.ts";
import { holdsOn } from "../jobs/vacuum-holds.ts";
import { publishTable } from "../publish/publish.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { finishSideTables, tableNames } from "../tables.ts";
import { scheduleOf } from "./schedules.ts";

type Steps = Record<string, (table: DeltaTable) => Promise<unknown>>;

const BATCH_DOCUMENTS_KEPT_MS = 30 * 86_400_000;

/** Queues each table on a schedule by itself, so that one table's failure or size holds up no other. */
export async function queueMaintenance(service: Service, schedule: string): Promise<void> {
  const due = (await tableNames(service)).filter((name) => scheduleOf(service.settings, name) === schedule);
  await mapConcurrently(due, PARALLEL_CALLS, (name) => service.queues.maintain(name));
}

/** Compacts, checkpoints and vacuums a table and its side tables. A step that fails does not stop the next. */
export async function maintainTable(given: Service, name: string, { signal }: Deadline): Promise<void> {
  const service = await withLastSettings(given, name);
  const failures: unknown[] = [];
  const maintain = async (log: DeltaLog, own: Steps = {}): Promise<void> => {
    await log.finishClaims();
    if (!(await log.latest())) return;
    const steps: Steps = {
      compact: async (table) => (await table.compact()).metrics,
      checkpoint: (table) => table.checkpoint(),
      vacuum: async (table) => (await table.vacuum({ force: true })).metrics,
      cleanLog: (table) => table.cleanLog(),
      ...own,
    };
    const metrics: Record<string, unknown> = {};
    for (const [step, run] of Object.entries(steps)) {
      signal.throwIfAborted();
      await withScratch(service.resources, async (engine) => {
        metrics[step] = await run(await DeltaTable.fromLog(log, { engine, signal }));
      }).catch((error: unknown) => failures.push(error));
    }
    service.observe({ kind: "maintained", table: name, location: log.store.location, metrics });
  };

  // Both read commits that log cleanup may be about to delete.
  await followLog(service, name, { isLastChance: true });
  await finishSideTables(service, name).catch((error: unknown) => failures.push(error));
  await maintain(service.lake.log(name), await stepsOfTable(service, name, signal));
  await publishTable(service, name);
  await deleteFolds(service, name);
  if (erasedAt((await service.lake.log(name).latest())?.definition)) await moveRedactedCopies(service, name);
  for (const sideTable of service.lake.allSideTables(name)) await maintain(sideTable);
  for (const lane of lanesOf(name)) await pruneBatchDocuments(service, lane);
  if (failures.length > 0) throw failures[0];
}

/** The steps in which a table differs from its side tables: it has settings, and large jobs may be at work on it. */
async function stepsOfTable(service: Service, name: string, signal: AbortSignal): Promise<Steps> {
  const { zOrderBy, targetFileSize: targetSize, retention } = settingsOf(service.settings, name).maintenance ?? {};
  // A job that this run queues is too young to lose a file, and waiting for it could put vacuum off for ever.
  let queued: string | undefined;
  const compact = async (): Promise<unknown> => {
    // A compaction would make a large merge start again.
    const running = (await holdsOn(service, name)).find(({ type }) => type !== "export");
    if (running) return { waitingFor: running.id };
    const work = compactionJob({ service, table: name, signal }, { zOrderBy, targetSize });
    const plan = await work.plan();
    if (!service.workflow || plan.tasks.length <= 1) return (await runInProcess(work, plan)).metrics;
    queued = (await submitJob(service, name, { type: "compact" })).id;
    return { job: queued };
  };
  const unlessHeld =
    (step: Steps[string]): Steps[string] =>
    async (table) => {
      const [hold] = await holdsOn(service, name);
      return hold && hold.id !== queued ? { waitingFor: hold.id } : step(table);
    };
  return {
    compact,
    // A retention in the settings is the owner's policy, even below the table's property.
    vacuum: unlessHeld(async (table) => (await table.vacuum({ retain: retention, force: true })).metrics),
    cleanLog: unlessHeld((table) => table.cleanLog()),
  };
}

/** A lifecycle rule could not spare the open batch of a table that has been halted for weeks. */
async function pruneBatchDocuments({ records, work, now }: Service, lane: Lane): Promise<void> {
  const newest = (await records.get(cursorAddress(lane.table, lane.lane)))?.batch;
  if (newest === undefined) return;
  const folder = batchFolder(lane);
  const expired: string[] = [];
  for await (const { key, modifiedAt } of work.list(folder)) {
    if (Number.parseInt(key.slice(folder.length), 10) >= newest || modifiedAt > now() - BATCH_DOCUMENTS_KEPT_MS) break;
    expired.push(key);
  }
  await work.delete(expired);
}
