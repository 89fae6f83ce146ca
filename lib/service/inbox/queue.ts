/** Each lane's queue, in landing order. An entry only says where to look: the record behind it is what is believed. */

import type { Address, RecordTable } from "../records/record-table.ts";
import type { Lane } from "./cursor.ts";
import { laneName } from "./cursor.ts";
import type { Delivery, FileRecord, Landed } from "./file-records.ts";
import { placeOf, recordAddress } from "./file-records.ts";
import { nextRecord } from "./file-state.ts";

export type QueueEntry = Landed &
  Lane &
  Pick<FileRecord, "generation"> &
  /** One that is a generation ahead of its record is a retry, or the end of a wait, perhaps for a `delivery`. */
  (
    | { readonly kind: "file"; readonly delivery?: Delivery; readonly waives?: readonly string[] }
    /** Its `id` is that of a job, which waits its turn among the files. */
    | { readonly kind: "job" }
    /** It stands for a delivery's marker file, which has no record. */
    | { readonly kind: "delivery" }
  );

const queueOf = (lane: Lane): string => `pending#${laneName(lane)}`;

export function fileEntry({ id, key, landedAt, table, lane, generation }: Omit<QueueEntry, "kind">): QueueEntry {
  return { kind: "file", id, key, landedAt, table, lane, generation };
}

/** The entry that makes a file pending again. */
export function reopening(file: Omit<QueueEntry, "kind">, delivery?: Delivery, waives?: readonly string[]): QueueEntry {
  return { ...fileEntry({ ...file, generation: file.generation + 1 }), kind: "file", delivery, waives };
}

export function deliveryEntry({ id, key, landedAt }: Delivery, table: string): QueueEntry {
  return { kind: "delivery", id, key, landedAt, table, generation: 0 };
}

function entryAddress(entry: QueueEntry): Address<QueueEntry> {
  return { pk: queueOf(entry), sk: `${placeOf(entry)} ${entry.generation}` };
}

export function enqueue(records: RecordTable, entry: QueueEntry): Promise<void> {
  return records.put(entryAddress(entry), entry);
}

/** In no order. */
export function enqueueAll(records: RecordTable, entries: readonly QueueEntry[]): Promise<void> {
  return records.putEach(entries.map((entry) => [entryAddress(entry), entry]));
}

export function dequeue(records: RecordTable, entries: readonly QueueEntry[]): Promise<void> {
  return records.deleteEach(entries.map(entryAddress));
}

export function oldestEntries(records: RecordTable, lane: Lane, limit?: number): Promise<QueueEntry[]> {
  return records.partition(queueOf(lane), limit);
}

/** The record behind each entry, once it has been reopened if the entry asks for that. */
export function recordsBehind(
  records: RecordTable,
  entries: readonly QueueEntry[],
): Promise<(FileRecord | undefined)[]> {
  return records.updateEach(
    entries.map((entry) => {
      const event = {
        type: "reopened",
        generation: entry.generation,
        ...(entry.kind === "file" && { delivery: entry.delivery, waives: entry.waives }),
      } as const;
      return [recordAddress(entry), (record) => record && nextRecord(record, event)];
    }),
  );
}
