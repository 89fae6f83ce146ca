/** The files that wait for a delivery's marker. As with pending files, a list says where to look, and only a record is believed. */

import { parseDuration } from "../../units.ts";
import { folderOf } from "../landing/routing.ts";
import type { Address, RecordTable } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { Landed } from "./file-records.ts";
import { type FileRecord, fileIdOf, placeOf, recordAddress } from "./file-records.ts";
import { enqueue, reopening } from "./queue.ts";

const DEFAULT_TIMEOUT = "6h";
const FILES_COUNTED = 1000;
const FILES_PER_SWEEP = 100;

export interface IncompleteDelivery {
  readonly folder: string;
  readonly files: number;
  /** When its first file landed. */
  readonly since: number;
  readonly isOverdue: boolean;
}

type WaitingFile = Landed & Pick<FileRecord, "table" | "generation">;

const listOf = (table: string): string => `waiting#${table}`;
export const waitingAddress = (file: WaitingFile): Address<WaitingFile> => ({
  pk: listOf(file.table),
  sk: placeOf(file),
});

export function asWaiting(record: FileRecord, marker: string): FileRecord {
  return { ...record, state: "waiting", reason: `It loads with its folder, when ${marker} is next written there.` };
}

export function noteWaiting(records: RecordTable, files: readonly FileRecord[]): Promise<void> {
  const entries = files
    .filter(({ state }) => state === "waiting")
    .map(({ id, table, key, landedAt, generation }): WaitingFile => ({ id, table, key, landedAt, generation }));
  // An event that comes twice in one message gives one entry.
  const distinct = new Map(entries.map((entry) => [entry.table + entry.id, entry]));
  return records.putEach([...distinct.values()].map((entry) => [waitingAddress(entry), entry]));
}

async function oldestWaiting(
  records: RecordTable,
  table: string,
  limit: number,
): Promise<{ waiting: WaitingFile[]; stale: WaitingFile[] }> {
  const entries = await records.partition<WaitingFile>(listOf(table), limit);
  const found = await records.getEach(entries.map(recordAddress));
  const waits = (at: number): boolean => found[at]?.state === "waiting";
  return { waiting: entries.filter((_, at) => waits(at)), stale: entries.filter((_, at) => !waits(at)) };
}

function isOverdue({ settings, now }: Service, { table, landedAt }: WaitingFile): boolean {
  return now() - landedAt > parseDuration(settingsOf(settings, table).delivery?.timeout ?? DEFAULT_TIMEOUT);
}

/** Oldest first. */
export async function incompleteDeliveries(service: Service, table: string): Promise<IncompleteDelivery[]> {
  const byFolder = new Map<string, IncompleteDelivery>();
  for (const file of (await oldestWaiting(service.records, table, FILES_COUNTED)).waiting) {
    const folder = folderOf(file.key);
    const known = byFolder.get(folder) ?? {
      folder,
      files: 0,
      since: file.landedAt,
      isOverdue: isOverdue(service, file),
    };
    byFolder.set(folder, { ...known, files: known.files + 1 });
  }
  return [...byFolder.values()];
}

/** Tidies the list, and lets files go whose table no longer has a marker. Returns whether a delivery is overdue. */
export async function sweepWaiting(service: Service, table: string): Promise<boolean> {
  const { records, settings } = service;
  const { waiting, stale } = await oldestWaiting(records, table, FILES_PER_SWEEP);
  await records.deleteEach(stale.map(waitingAddress));
  if (!settingsOf(settings, table).delivery) {
    for (const file of waiting) await enqueue(records, reopening(file));
    return false;
  }
  for (const file of waiting.filter((each) => isOverdue(service, each))) {
    if (await isCurrent(service, file)) return true;
    const reason = "It was replaced or deleted before a marker took it in.";
    await records.update(recordAddress(file), (record) =>
      record?.state === "waiting" ? { ...record, reason } : undefined,
    );
    await records.deleteEach([waitingAddress(file)]);
  }
  return false;
}

async function isCurrent({ landing }: Service, { id, key }: WaitingFile): Promise<boolean> {
  for await (const listed of landing.versions(key, undefined, { withNewest: true }))
    return listed.isLatest && fileIdOf(listed) === id;
  return false;
}
