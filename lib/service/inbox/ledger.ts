/** A table's ledger is the list of the file versions that count, in order, each with its readings. The records hold it. */

import { mapConcurrently } from "../../concurrently.ts";
import type { Snapshot } from "../../delta/log/index.ts";
import { canTrace } from "../../load/load-files.ts";
import type { ListedObject } from "../landing/landing-bucket.ts";
import { keysNamed, nameOf, patternsOf, prefixesOf } from "../landing/routing.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";
import type { Cursor } from "./cursor.ts";
import type { FileLoad, FileRecord, FileState, Landed } from "./file-records.ts";
import {
  fileIdOf,
  inLandingOrder,
  lastLoadAddress,
  placeOf,
  recordAddress,
  shelfOf,
  versionsOfKey,
} from "./file-records.ts";
import { loadsOf } from "./file-state.ts";

const SETTLED = ["loaded", "empty", "replaced", "unloaded", "rejected", "undone"] as const;
const RANKS_PER_MILLISECOND = 1000;

export interface KnownFile extends FileRecord {
  /** Whether its bytes can still be had. */
  readonly isKept: boolean;
}

export interface LedgerEntry {
  readonly file: KnownFile;
  readonly load: FileLoad;
  /** In a rebuild, the checks whose verdict on it still stands. */
  readonly passed?: readonly string[];
}

export const firstRankAt = ({ landedAt }: Landed): number => landedAt * RANKS_PER_MILLISECOND;

export function rankOf(file: FileRecord, { rank, delivery }: FileLoad): number {
  return rank ?? firstRankAt(delivery ?? file);
}

export function inLedgerOrder<Entry extends LedgerEntry>(entries: readonly Entry[]): Entry[] {
  return entries.toSorted(
    (a, b) => rankOf(a.file, a.load) - rankOf(b.file, b.load) || (placeOf(a.file) < placeOf(b.file) ? -1 : 1),
  );
}

export function ledgerOf(files: readonly KnownFile[]): LedgerEntry[] {
  return inLedgerOrder(files.flatMap((file) => loadsOf(file).map((load) => ({ file, load }))));
}

/** The place in landing order of the newest file, or marker, that counts. */
export function newestIn(ledger: readonly LedgerEntry[]): string {
  const places = ledger.flatMap(({ file, load }) => [placeOf(file), placeOf(load.delivery ?? file)]);
  return places.sort().at(-1) ?? "";
}

/** What the landing bucket holds under a table's patterns, in its own folder, and under `keys`. */
export async function listLanded(
  { landing, settings }: Service,
  table: string,
  keys?: readonly string[],
): Promise<ListedObject[]> {
  const listed: ListedObject[] = [];
  const list = async (prefix: string): Promise<void> => {
    for await (const object of landing.versions(prefix, undefined, { withNewest: true })) listed.push(object);
  };
  await mapConcurrently(keys ?? prefixesOf([`${table}/`, ...patternsOf(settings, table)]), PARALLEL_CALLS, list);
  return listed;
}

/** Every version that has landed and is still kept, and every other that has been settled, in landing order. */
export async function allFiles(
  service: Service,
  table: string,
  listing?: readonly ListedObject[],
  states: readonly FileState[] = SETTLED,
): Promise<KnownFile[]> {
  const { records, settings } = service;
  const listed = listing ?? (await listLanded(service, table));
  // The index lags behind the records, so it only adds the files that the bucket has lost.
  const all = new Map(listed.map((object) => [fileIdOf(object), object.key]));
  await mapConcurrently(states, PARALLEL_CALLS, async (state) => {
    for (const { id, key } of await records.wholeShelf<FileRecord>(shelfOf(table, state), placeOf)) all.set(id, key);
  });
  const addresses = [...all].map(([id, key]) => recordAddress({ id, key, table }));
  const found = (await records.getEach(addresses)).filter((record) => record !== undefined);
  // These came from a source that the table no longer has.
  const prefixes = prefixesOf([`${table}/`, ...patternsOf(settings, table)]);
  const elsewhere = found.map(({ key }) => key).filter((key) => !prefixes.some((prefix) => key.startsWith(prefix)));
  return asKnown(found, [...listed, ...(await listLanded(service, table, [...new Set(elsewhere)]))]);
}

/** The same, for some keys alone. */
export async function filesUnder(service: Service, table: string, keys: readonly string[]): Promise<KnownFile[]> {
  const found = await mapConcurrently(keys, PARALLEL_CALLS, (key) => versionsOfKey(service.records, { table, key }));
  return asKnown(found.flat(), await listLanded(service, table, keys));
}

function asKnown(records: readonly FileRecord[], listed: readonly ListedObject[]): KnownFile[] {
  const kept = new Set(listed.map(fileIdOf));
  return inLandingOrder(records).map((record) => ({
    ...record,
    isKept: record.discarded ? record.discarded.copySize !== undefined : kept.has(record.id),
  }));
}

/** A file that is uploaded again often outlives the version that loaded, and can be read in its place. */
export function withStandIns(known: readonly KnownFile[]): KnownFile[] {
  const files = [...known];
  const lastLoaded = new Map<string, number>();
  for (const [at, { key, state, isRepeat, versionId, etag, size, isKept, discarded }] of known.entries()) {
    const original = files[lastLoaded.get(key) ?? -1];
    if (state !== "duplicate" && state !== "rejected") lastLoaded.set(key, at);
    else if (isRepeat && isKept && !discarded && original?.size === size && !original.isKept && !original.discarded)
      files[lastLoaded.get(key) as number] = { ...original, isKept, sameAs: { versionId, etag } };
  }
  return files;
}

/** For each file, the versions of its key that count, in the order of the ledger. */
export async function countedVersions(
  { records }: Service,
  { resumedAfter }: Cursor,
  files: readonly FileRecord[],
): Promise<FileRecord[][]> {
  const lastLoads = await records.getEach(files.map(lastLoadAddress));
  return mapConcurrently(files, PARALLEL_CALLS, async (file, at) => {
    const last = lastLoads[at];
    if (!last || last.batch <= resumedAfter) return [];
    const versions = inLandingOrder(await versionsOfKey(records, file));
    const lastEver = versions.findLast(({ turns }) => turns?.some(({ loads }) => loads));
    const rankOfLast = (version: FileRecord): number => rankOf(version, loadsOf(version).at(-1) as FileLoad);
    return versions
      .filter((version) => loadsOf(version).length > 0)
      .map((version) => (version === lastEver ? { digest: last.digest, ...version } : version))
      .sort((a, b) => rankOfLast(a) - rankOfLast(b));
  });
}

/** Whether lineage finds all the rows of these versions of one key, and no others. */
export async function isTraced(
  service: Service,
  snapshot: Snapshot,
  versions: readonly FileRecord[],
): Promise<boolean> {
  const { table, key } = versions[0] as FileRecord;
  // Lineage knows `a.csv` and `TABLE/a.csv` by one name.
  const name = nameOf({ table, key });
  const namesake = keysNamed(table, name).find((other) => other !== key && nameOf({ table, key: other }) === name);
  if (namesake && (await versionsOfKey(service.records, { table, key: namesake })).length > 0) return false;
  return canTrace(
    snapshot,
    versions.flatMap(loadsOf).every(({ hasLineage }) => hasLineage),
  );
}
