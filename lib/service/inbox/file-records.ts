import { createHash } from "node:crypto";
import type { RowCounts } from "../../load/terms.ts";
import type { LandedObject } from "../landing/landing-bucket.ts";
import type { Address, RecordTable } from "../records/record-table.ts";
import { type Lane, laneName } from "./cursor.ts";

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
export type Delivery = Pick<FileRecord, "id" | "key" | "landedAt">;

/** A part that never changes is in every delivery of its folder, and a record must fit its item. */
const KEPT_DELIVERIES = 100;

/** The permanent record of one landed object version, for one table that it feeds. */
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
  readonly notes?: readonly string[];
  /** Of a loaded file: its SHA-256, and whether its rows name it. */
  readonly digest?: string;
  readonly hasLineage?: boolean;
  /** The last batch that changed the record after it had been settled. */
  readonly changedBy?: number;
  /** The table version that gave it its state, if that is not `version`. */
  readonly changedIn?: number;
  /** The states that it had before, to which a restore can return it. */
  readonly earlier?: readonly { readonly state: FileState; readonly since?: number }[];
  /** An erase has deleted the object. Where a copy without the erased rows is kept, this is that copy's size. */
  readonly discarded?: { readonly copySize?: number };
  /** In a rebuild, a later version with the same bytes, which is read because this one has expired. */
  readonly sameAs?: Pick<LandedObject, "versionId" | "etag">;
  /** Those that have taken it in, the latest last. */
  readonly deliveries?: readonly Delivery[];
}

/** Says that a record may be pending. Only the record is believed. */
export type Marker = Pick<FileRecord, "id" | "table" | "lane" | "key" | "landedAt" | "generation"> & {
  /** Its `id` is a job's, which waits its turn among the files. */
  readonly isJob?: boolean;
  /** It stands for a delivery's marker file, which has no record. */
  readonly isDelivery?: boolean;
  /** The delivery that takes the file in. */
  readonly delivery?: Delivery;
};

/** What was last loaded under one key. */
export interface LastLoad {
  readonly batch: number;
  readonly digest: string;
  /** Of that version, unless something may have taken it out again. */
  readonly id?: string;
}

export function shortHash(...parts: readonly string[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);
}

export function fileIdOf({ key, versionId, etag }: Pick<LandedObject, "key" | "versionId" | "etag">): string {
  return shortHash(key, versionId, versionId === "null" ? etag : "");
}

export function newRecord(landed: LandedObject & Pick<FileRecord, "discarded" | "sameAs">, table: string): FileRecord {
  const { key, versionId, etag, size, landedAt, discarded, sameAs } = landed;
  const object = { key, versionId, etag, size, landedAt };
  return {
    ...object,
    ...(discarded && { discarded }),
    ...(sameAs && { sameAs }),
    id: fileIdOf(object),
    table,
    generation: 0,
    state: "pending",
  };
}

/** Sorts in landing order. Listings give whole seconds, so the key breaks ties; a sort key holds 1,024 bytes. */
export function placeOf({ landedAt, key, id }: Marker): string {
  return `${String(landedAt).padStart(15, "0")} ${Buffer.from(key).toString("hex", 0, 400)} ${id}`;
}

export function inLandingOrder<File extends Marker>(files: readonly File[]): File[] {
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
const markersOf = (lane: Lane): string => `pending#${laneName(lane)}`;

export function recordAddress(file: TableKey & Pick<Marker, "id">): Address<FileRecord> {
  return {
    pk: recordsOfKey(file),
    sk: file.id,
    attributes: (record) => ({ shelf: shelfOf(record.table, record.state), place: placeOf(record) }),
  };
}

export function markerAddress(marker: Marker): Address<Marker> {
  return { pk: markersOf(marker), sk: `${placeOf(marker)} ${marker.generation}` };
}

export function lastLoadAddress(file: TableKey): Address<LastLoad> {
  return { pk: `loaded#${hashOf(file)}`, sk: "last" };
}

function markerEntry(given: Marker): [Address<Marker>, Marker] {
  const { id, table, lane, key, landedAt, generation, isJob, isDelivery, delivery } = given;
  const marker = { id, table, lane, key, landedAt, generation, isJob, isDelivery, delivery };
  return [markerAddress(marker), marker];
}

export function putMarker(records: RecordTable, marker: Marker): Promise<void> {
  return records.put(...markerEntry(marker));
}

/** In no order. */
export function putMarkers(records: RecordTable, markers: readonly Marker[]): Promise<void> {
  return records.putEach(markers.map(markerEntry));
}

export function oldestMarkers(records: RecordTable, lane: Lane, limit: number): Promise<Marker[]> {
  return records.partition(markersOf(lane), limit);
}

export function versionsOfKey(records: RecordTable, file: TableKey): Promise<FileRecord[]> {
  return records.partition(recordsOfKey(file));
}

export function inDelivery(record: FileRecord, delivery: Delivery | undefined): FileRecord {
  if (!delivery) return record;
  const others = (record.deliveries ?? []).filter(({ id }) => id !== delivery.id);
  return { ...record, deliveries: [...others, delivery].slice(-KEPT_DELIVERIES) };
}

function mayReopen({ state, generation }: FileRecord, marker: Marker): boolean {
  const states = marker.delivery ? ["rejected", "waiting", "duplicate", "empty"] : ["rejected", "waiting"];
  return generation < marker.generation && states.includes(state);
}

/** The record behind each marker. A marker one generation ahead is a retry or the end of a wait, which this carries out. */
export function recordsBehind(records: RecordTable, markers: readonly Marker[]): Promise<(FileRecord | undefined)[]> {
  return records.updateEach(
    markers.map((marker) => [
      recordAddress(marker),
      (record) =>
        record && mayReopen(record, marker)
          ? {
              ...inDelivery(record, marker.delivery),
              generation: marker.generation,
              state: "pending",
              rows: undefined,
              reason: undefined,
              notes: undefined,
              changedIn: undefined,
            }
          : undefined,
    ]),
  );
}
