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
] as const;
export type FileState = (typeof FILE_STATES)[number];

/** The permanent record of one landed object version. */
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
}

/** Says that a record may be pending. Only the record is believed. */
export type Marker = Pick<FileRecord, "id" | "table" | "lane" | "key" | "landedAt" | "generation"> & {
  /** Its `id` is a job's, which waits its turn among the files. */
  readonly isJob?: boolean;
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
const recordsOfKey = (key: string): string => `file#${shortHash(key)}`;
const markersOf = (lane: Lane): string => `pending#${laneName(lane)}`;

export function recordAddress({ key, id }: Pick<Marker, "key" | "id">): Address<FileRecord> {
  return {
    pk: recordsOfKey(key),
    sk: id,
    attributes: (record) => ({ shelf: shelfOf(record.table, record.state), place: placeOf(record) }),
  };
}

export function markerAddress(marker: Marker): Address<Marker> {
  return { pk: markersOf(marker), sk: `${placeOf(marker)} ${marker.generation}` };
}

export function lastLoadAddress(key: string): Address<LastLoad> {
  return { pk: `loaded#${shortHash(key)}`, sk: "last" };
}

function markerEntry({ id, table, lane, key, landedAt, generation, isJob }: Marker): [Address<Marker>, Marker] {
  const marker = { id, table, lane, key, landedAt, generation, isJob };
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

export function versionsOfKey(records: RecordTable, key: string): Promise<FileRecord[]> {
  return records.partition(recordsOfKey(key));
}

/** The record behind each marker. A marker one generation ahead is a retry, which this carries out. */
export function recordsBehind(records: RecordTable, markers: readonly Marker[]): Promise<(FileRecord | undefined)[]> {
  return records.updateEach(
    markers.map((marker) => [
      recordAddress(marker),
      (record) =>
        record?.state === "rejected" && record.generation < marker.generation
          ? {
              ...record,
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
