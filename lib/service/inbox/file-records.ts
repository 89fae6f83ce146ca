import { createHash } from "node:crypto";
import type { Detected, Redaction, RejectionCause, RowCounts } from "../../load/terms.ts";
import type { LandedObject } from "../landing/landing-bucket.ts";
import type { Address, RecordTable } from "../records/record-table.ts";
import type { Lane } from "./cursor.ts";

export const FILE_STATES = [
  "pending",
  "loaded",
  "rejected",
  "duplicate",
  "empty",
  "replaced",
  "unloaded",
  "undone",
  "waiting",
] as const;
export type FileState = (typeof FILE_STATES)[number];

/** One version of a delivery's marker file. */
export type Delivery = Landed;

/** One time that a file's rows went into its table. A part that never changes loads with each delivery of its folder. */
export interface FileLoad {
  /** Its place in the ledger. */
  readonly rank?: number;
  /** The names of its readings: the first, and one for each replay. It is empty if they were not stored. */
  readonly readings: readonly string[];
  /** For each reading, the lists of the rows that checks set aside. Absent if there are none. */
  readonly setAside?: readonly (readonly string[])[];
  readonly hasLineage?: boolean;
  readonly delivery?: Delivery;
}

/** The load once its bad rows have been read again. */
export function withReading(load: FileLoad, reading: string, lists: readonly string[] | undefined): FileLoad {
  const setAside = (lists ?? load.setAside) && [
    ...load.readings.map((_, at) => load.setAside?.[at] ?? []),
    lists ?? [],
  ];
  return { ...load, readings: [...load.readings, reading], setAside };
}

/** A state that a file has been given. */
export interface Turn {
  readonly state: FileState;
  /** The table version that gave it, where that took a commit. */
  readonly since?: number;
  readonly isUndone?: boolean;
  readonly rows?: RowCounts;
  /** Those that count from then on: in place of the earlier ones, or with `addsLoads` beside them. */
  readonly loads?: readonly FileLoad[];
  readonly addsLoads?: boolean;
  /** Whether it was unloaded only because the settings no longer route it to its table. */
  readonly isUnrouted?: boolean;
}

/** The permanent record of one landed object version, for one table that it feeds. Only `nextRecord` changes its state. */
export interface FileRecord extends LandedObject, Lane {
  readonly id: string;
  /** The batch of the main lane that passed it to another. */
  readonly movedIn?: number;
  /** Counts retries, so that a slow worker cannot settle a retry with the outcome of the try before it. */
  readonly generation: number;
  readonly state: FileState;
  readonly version?: number;
  readonly rows?: RowCounts;
  readonly reason?: string;
  readonly cause?: RejectionCause;
  /** The checks that somebody has let it pass. */
  readonly waived?: readonly string[];
  /** Whether somebody has accepted its rejection, so that the table no longer counts as lacking it. */
  readonly isDismissed?: boolean;
  readonly notes?: readonly string[];
  /** The place in the ledger that its last batch gave it. It is about its landing time, in microseconds. */
  readonly rank?: number;
  /** Its SHA-256, once it has been read. */
  readonly digest?: string;
  readonly detected?: Detected;
  /** Whether it is a duplicate because the version before it has the same bytes. */
  readonly isRepeat?: boolean;
  /** Oldest first. A restore can take it back to any of them. */
  readonly turns?: readonly Turn[];
  /** The last batch that changed the record after it had been settled. */
  readonly changedBy?: number;
  /** How many of its table's restores it has followed. */
  readonly restoresFollowed?: number;
  /** An erase has deleted the object. Where a copy without the erased rows is kept, this is that copy's size. */
  readonly discarded?: {
    readonly copySize?: number;
    /** Counts the erases that have changed the copy. Each writes it under a new name. */
    readonly copyNumber?: number;
    /** Whether it was its key's current version until then. */
    readonly wasCurrent?: boolean;
    /** Absent if the erase was of format 1. */
    readonly redaction?: Redaction;
  };
  /** In a fold, a later version with the same bytes, which is read because this one has expired. */
  readonly sameAs?: Pick<LandedObject, "versionId" | "etag">;
  /** Those that have taken it in, the latest last. */
  readonly deliveries?: readonly Delivery[];
}

/** What has a place in landing order. */
export type Landed = Pick<FileRecord, "id" | "key" | "landedAt">;

/** Says that a key has had a version in the table, which spares a new key the search for one. */
export interface LastLoad {
  readonly batch: number;
  readonly digest: string;
  /** In landing order, of the version that loaded, if it was one of that batch's own files. */
  readonly place?: string;
}

export function shortHash(...parts: readonly string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);
}

export function fileIdOf({ key, versionId, etag }: Pick<LandedObject, "key" | "versionId" | "etag">): string {
  return shortHash(key, versionId, versionId === "null" ? etag : "");
}

export function newRecord({ key, versionId, etag, size, landedAt }: LandedObject, table: string): FileRecord {
  const object = { key, versionId, etag, size, landedAt };
  return { ...object, id: fileIdOf(object), table, generation: 0, state: "pending" };
}

/** Sorts in landing order. Listings give whole seconds, so the key breaks ties; a sort key holds 1,024 bytes. */
export function placeOf({ landedAt, key, id }: Landed): string {
  return `${String(landedAt).padStart(15, "0")} ${Buffer.from(key).toString("hex", 0, 400)} ${id}`;
}

export function inLandingOrder<File extends Landed>(files: readonly File[]): File[] {
  const placed = files.map((file) => ({ file, place: placeOf(file) }));
  return placed.sort((a, b) => (a.place < b.place ? -1 : 1)).map(({ file }) => file);
}

export const shelfOf = (table: string, state: FileState): string => `${table}#${state}`;
/** A key as one table sees it. */
export type TableKey = Pick<FileRecord, "table" | "key">;

/** A key in its table's own folder needs no more to tell whose it is. */
const hashOf = ({ table, key }: TableKey): string =>
  key.startsWith(`${table}/`) ? shortHash(key) : shortHash(key, table);
const recordsOfKey = (file: TableKey): string => `file#${hashOf(file)}`;

export function recordAddress(file: TableKey & Pick<FileRecord, "id">): Address<FileRecord> {
  return {
    pk: recordsOfKey(file),
    sk: file.id,
    attributes: (record) => ({ shelf: shelfOf(record.table, record.state), place: placeOf(record) }),
  };
}

export function lastLoadAddress(file: TableKey): Address<LastLoad> {
  return { pk: `loaded#${hashOf(file)}`, sk: "last" };
}

export function versionsOfKey(records: RecordTable, file: TableKey): Promise<FileRecord[]> {
  return records.partition(recordsOfKey(file));
}
