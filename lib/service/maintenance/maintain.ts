import { mapConcurrently } from "../../concurrently.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import { DeltaTable } from "../../delta/table.ts";
import type { Deadline } from "../deadline.ts";
import { cursorAddress } from "../inbox/cursor.ts";
import { batchFolder } from "../ingest/batch.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { settingsOf, type TableSettings } from "../settings/index.ts";
import { tableNames } from "../tables.ts";
import { scheduleOf } from "./schedules.ts";

const BATCH_DOCUMENTS_KEPT_MS = 30 * 86_400_000;

/** Queues each table on a schedule by itself, so that one table's failure or size holds up no other. */
export async function queueMaintenance(service: Service, schedule: string): Promise<void> {
  const due = (await tableNames(service)).filter((name) => scheduleOf(service.settings, name) === schedule);
  await mapConcurrently(due, PARALLEL_CALLS, (name) => service.queues.maintain(name));
}

/** Compacts, checkpoints and vacuums a table and its companions. A step that fails does not stop the next. */
export async function maintainTable(service: Service, name: string, { signal }: Deadline): Promise<void> {
  const failures: unknown[] = [];
  const maintain = async (log: DeltaLog, settings: TableSettings["maintenance"] = {}): Promise<void> => {
    await log.finishClaims();
    if (!(await log.latest())) return;
    const steps: Record<string, (table: DeltaTable) => Promise<unknown>> = {
      compact: async (table) =>
        (await table.compact({ zOrderBy: settings.zOrderBy, targetSize: settings.targetFileSize })).metrics,
      checkpoint: (table) => table.checkpoint(),
      // A retention in the settings is the owner's policy, even below the table's property.
      vacuum: async (table) => (await table.vacuum({ retain: settings.retention, force: true })).metrics,
      cleanLog: (table) => table.cleanLog(),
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

  await maintain(service.lake.log(name), settingsOf(service.settings, name).maintenance);
  for (const companion of service.lake.companions(name)) await maintain(companion);
  await pruneBatchDocuments(service, name);
  if (failures.length > 0) throw failures[0];
}

/** A lifecycle rule could not spare the open batch of a table that has been halted for weeks. */
async function pruneBatchDocuments({ records, work, now }: Service, table: string): Promise<void> {
  const newest = (await records.get(cursorAddress(table)))?.batch ?? 0;
  const folder = batchFolder(table);
  const expired: string[] = [];
  for await (const { key, modifiedAt } of work.list(folder)) {
    if (Number.parseInt(key.slice(folder.length), 10) >= newest || modifiedAt > now() - BATCH_DOCUMENTS_KEPT_MS) break;
    expired.push(key);
  }
  await work.delete(expired);
}
