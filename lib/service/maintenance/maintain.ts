import { mapConcurrently } from "../../concurrently.ts";
import { erasedAt } from "../../delta/protocol/index.ts";
import { DeltaTable } from "../../delta/table.ts";
import { SIDE_TABLE_NAMES } from "../../load/terms.ts";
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
import { sideTablePath } from "../lake.ts";
import { publishTable } from "../publish/publish.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { finishSideTables, tableNames } from "../tables.ts";
import { type Due, maintenanceDue } from "./due.ts";
import { scheduleOf } from "./schedules.ts";

const AFTER_A_CHANGE = ["compact", "checkpoint"] as const;
const CLEANING = ["vacuum", "cleanLog"] as const;

/** Gives its metrics, or else the job that it is `waitingFor`, or the `job` that it has handed its work to. */
type Step = (table: DeltaTable) => Promise<object | undefined>;
type Steps = Record<(typeof AFTER_A_CHANGE | typeof CLEANING)[number], Step>;

const BATCH_DOCUMENTS_KEPT_MS = 30 * 86_400_000;

/** Queues each table on a schedule by itself, so that one table's failure or size holds up no other. */
export async function queueMaintenance(service: Service, schedule: string): Promise<void> {
  const due = (await tableNames(service)).filter((name) => scheduleOf(service.settings, name) === schedule);
  await mapConcurrently(due, PARALLEL_CALLS, (name) => service.queues.maintain(name));
}

/** Does what is due for a table and its side tables. If nothing is, it lists the table's log once. */
export async function maintainTable(given: Service, name: string, { signal }: Deadline): Promise<void> {
  const log = given.lake.log(name);
  const snapshot = await log.latestForWriting();
  const service = await withLastSettings(given, name, snapshot);
  const due = await maintenanceDue(service, name, snapshot);
  if (due) return runSteps(service, name, due, signal);
  // An outage of the catalog or the bus leaves no mark on the table.
  await publishTable(service, name, snapshot);
  service.observe({ kind: "maintained", table: name, location: log.store.location, metrics: {} });
}

/** Compacts and checkpoints, and if that is due, vacuums and cleans the log. A step that fails does not stop the next. */
async function runSteps(service: Service, name: string, due: Due, signal: AbortSignal): Promise<void> {
  const failures: unknown[] = [];
  const undone = new Set<keyof Steps>();
  const maintain = async (path: string, own: Partial<Steps> = {}): Promise<void> => {
    const log = service.lake.log(path);
    if (!(await log.latestForWriting())) return;
    const steps: Steps = {
      compact: async () => {
        const work = compactionJob({ service, table: path, signal }, { byTiers: true });
        return (await runInProcess(work, await work.plan())).metrics;
      },
      checkpoint: (table) => table.checkpoint(),
      vacuum: async (table) => (await table.vacuum({ force: true })).metrics,
      cleanLog: (table) => table.cleanLog(),
      ...own,
    };
    const metrics: Record<string, unknown> = {};
    for (const step of due.cleans ? [...AFTER_A_CHANGE, ...CLEANING] : AFTER_A_CHANGE) {
      signal.throwIfAborted();
      await withScratch(service.resources, async (engine) => {
        const outcome = await steps[step](await DeltaTable.fromLog(log, { engine, signal }));
        metrics[step] = outcome;
        if (outcome !== undefined && ("waitingFor" in outcome || "job" in outcome)) undone.add(step);
      }).catch((error: unknown) => {
        undone.add(step);
        failures.push(error);
      });
    }
    service.observe({ kind: "maintained", table: name, location: log.store.location, metrics });
  };

  // Both read commits that log cleanup may be about to delete.
  await followLog(service, name, { isLastChance: true });
  await finishSideTables(service, name).catch((error: unknown) => failures.push(error));
  await maintain(name, stepsOfTable(service, name, signal));
  await publishTable(service, name);
  await deleteFolds(service, name);
  if (erasedAt((await service.lake.log(name).latest())?.definition)) await moveRedactedCopies(service, name);
  for (const side of SIDE_TABLE_NAMES) await maintain(sideTablePath(name, side));
  if (due.cleans) for (const lane of lanesOf(name)) await pruneBatchDocuments(service, lane);
  if (!CLEANING.some((step) => undone.has(step))) await due.noteDone(undone.size > 0 || failures.length > 0);
  if (failures.length > 0) throw failures[0];
}

/** The steps in which a table differs from its side tables: it has settings, and large jobs may be at work on it. */
function stepsOfTable(service: Service, name: string, signal: AbortSignal): Partial<Steps> {
  const { zOrderBy, targetFileSize: targetSize, retention } = settingsOf(service.settings, name).maintenance ?? {};
  // A job that this run queues is too young to lose a file, and waiting for it could put vacuum off for ever.
  let queued: string | undefined;
  const compact: Step = async () => {
    // A compaction would make a large merge start again.
    const running = (await holdsOn(service, name)).find(({ type }) => type !== "export");
    if (running) return { waitingFor: running.id };
    const work = compactionJob({ service, table: name, signal }, { zOrderBy, targetSize, byTiers: true });
    const plan = await work.plan();
    if (!service.workflow || plan.tasks.length <= 1) return (await runInProcess(work, plan)).metrics;
    queued = (await submitJob(service, name, { type: "compact", byTiers: true })).id;
    return { job: queued };
  };
  const unlessHeld =
    (step: Step): Step =>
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
