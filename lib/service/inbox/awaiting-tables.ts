/**
 * A file that has failed a check on another table is an ordinary rejection. An entry here says which version of that table
 * the check saw, so that the file is retried when there is another. As in the queue, the file's record is what is believed.
 */

import { mapConcurrently } from "../../concurrently.ts";
import type { Snapshot } from "../../delta/log/index.ts";
import { checksOf, isComputed, type TableVersions } from "../../load/terms.ts";
import { type Address, PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { tablesChecked } from "../settings/dependencies.ts";
import { settingsOf } from "../settings/index.ts";
import { tablesChecking } from "../tables.ts";
import { lanesOf } from "./cursor.ts";
import { type FileRecord, type Landed, placeOf, recordAddress } from "./file-records.ts";
import { awaitsRetry } from "./file-state.ts";
import { enqueueAll, oldestEntries, recordsBehind, reopening } from "./queue.ts";
import { hasNewerVersion } from "./reports.ts";

/** A file that may never pass is not read again at each commit of a busy table: after this many tries, the waits double. */
const TRIES_WITHOUT_WAIT = 10;
const FIRST_WAIT_MS = 60_000;
const LONGEST_WAIT_MS = 3_600_000;

interface Awaiting extends Landed, Pick<FileRecord, "table" | "generation"> {
  readonly awaits: TableVersions;
  /** When it was rejected. */
  readonly at: number;
}

const partitionOf = (table: string): string => `awaiting#${table}`;
const addressOf = (file: Omit<Awaiting, "awaits" | "at">): Address<Awaiting> => ({
  pk: partitionOf(file.table),
  sk: `${placeOf(file)} ${file.generation}`,
});

function readsOtherTables({ settings }: Service, table: string): boolean {
  return tablesChecked(checksOf(settingsOf(settings, table))).length > 0;
}

/** For the files that a batch has settled. It may be repeated. */
export async function noteAwaiting(
  service: Service,
  settled: readonly { file: FileRecord; awaits?: TableVersions }[],
): Promise<void> {
  const { records } = service;
  const entries = settled.flatMap(({ file: { id, key, landedAt, table, generation }, awaits }) =>
    awaits ? { id, key, landedAt, table, generation, awaits, at: service.now() } : [],
  );
  await records.putEach(entries.map((entry) => [addressOf(entry), entry]));
  const retried = settled.filter(({ file }) => file.generation > 0 && readsOtherTables(service, file.table));
  await records.deleteEach(retried.map(({ file }) => addressOf({ ...file, generation: file.generation - 1 })));
}

export async function hasAwaiting(service: Service, table: string): Promise<boolean> {
  return readsOtherTables(service, table) && (await service.records.partition(partitionOf(table), 1)).length > 0;
}

/** Retries those of a table's files whose other tables have changed. */
export async function retryAwaiting(service: Service, table: string): Promise<void> {
  const { records, lake } = service;
  const entries = readsOtherTables(service, table) ? await records.partition<Awaiting>(partitionOf(table)) : [];
  const rested = entries.filter(({ at, generation }) => service.now() >= at + waitAfter(generation));
  const latest = new Map<string, Snapshot | undefined>();
  for (const name of new Set(rested.flatMap(({ awaits }) => Object.keys(awaits))))
    latest.set(name, await lake.log(name).latest());
  const due = rested.filter(({ awaits, at }) =>
    Object.entries(awaits).some(([name, seen]) => hasChanged(latest.get(name), seen, at)),
  );
  if (due.length === 0) return;

  const found = await records.getEach(due.map(recordAddress));
  const reopenings = await mapConcurrently(found, PARALLEL_CALLS, async (record, at) => {
    const isAsLeft = record !== undefined && record.generation === due[at]?.generation && awaitsRetry(record);
    return isAsLeft && !(await hasNewerVersion(records, record)) ? [reopening(record)] : [];
  });
  await enqueueAll(records, reopenings.flat());
  await recordsBehind(records, reopenings.flat());
  await records.deleteEach(due.map(addressOf));
  await service.queues.wake(table);
}

/** A table that was dropped and made again may be back at the version that was seen. */
function hasChanged(table: Snapshot | undefined, seen: number, seenAt: number): boolean {
  return (table?.version ?? -1) !== seen || Number(table?.metadata.createdTime ?? 0) > seenAt;
}

/** Whether a table whose checks read another has a file that is being tried again. */
export async function hasRetryUnderWay(service: Service): Promise<boolean> {
  for (const lane of (await tablesChecking(service)).flatMap(lanesOf))
    if ((await oldestEntries(service.records, lane)).some(({ generation }) => generation > 0)) return true;
  return false;
}

function waitAfter(tries: number): number {
  return tries < TRIES_WITHOUT_WAIT ? 0 : Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** (tries - TRIES_WITHOUT_WAIT));
}

/** For a table that may have changed. The sweep does the same for a change that the service has not made. */
export async function retryThoseAwaiting(service: Service, changed: string): Promise<void> {
  for (const table of await tablesChecking(service, [changed])) {
    if (table === changed) continue;
    await (isComputed(settingsOf(service.settings, table))
      ? service.queues.wake(table)
      : retryAwaiting(service, table));
  }
}
