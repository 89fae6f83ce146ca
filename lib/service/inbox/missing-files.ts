/** The rejected files that a table still lacks: those that are neither dismissed nor followed by a newer version. */

import { mapConcurrently } from "../../concurrently.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { RecordTable } from "../records/record-table.ts";
import { type FileRecord, type FileState, lastLoadAddress, placeOf, shelfOf } from "./file-records.ts";
import { hasNewerVersion } from "./reports.ts";

/** Up to this many, a query for each file is cheaper than reading other files' records. */
const ASKED_ONE_BY_ONE = 100;
/** A version in any other state is rejected, or has loaded at some time, and then its key has a `LastLoad`. */
const NEVER_LOADED: readonly FileState[] = ["pending", "waiting", "empty", "duplicate", "unloaded"];

/** Newest first. */
export async function missingFiles(records: RecordTable, table: string): Promise<FileRecord[]> {
  const rejected = await records.wholeShelf<FileRecord>(shelfOf(table, "rejected"), placeOf);
  const keys = new Set<string>();
  const last = rejected.filter(({ key }) => keys.size < keys.add(key).size).filter(({ isDismissed }) => !isDismissed);
  const known = last.length > ASKED_ONE_BY_ONE ? await newerVersionsInBulk(records, table, last) : [];
  const hasNewer = await mapConcurrently(
    last,
    PARALLEL_CALLS,
    async (file, at) => known[at] ?? hasNewerVersion(records, file),
  );
  return last.filter((_, at) => !hasNewer[at]);
}

/** For each file, newest first, whether it has a newer version. Undefined where only its key's records can tell. */
async function newerVersionsInBulk(
  records: RecordTable,
  table: string,
  files: readonly FileRecord[],
): Promise<(boolean | undefined)[]> {
  const oldest = placeOf(files.at(-1) as FileRecord);
  const shelves = await mapConcurrently(NEVER_LOADED, PARALLEL_CALLS, (state) =>
    records.wholeShelf<FileRecord>(shelfOf(table, state), placeOf, oldest),
  );
  const newest = new Map<string, string>();
  for (const other of shelves.flat())
    if (placeOf(other) > (newest.get(other.key) ?? "")) newest.set(other.key, placeOf(other));
  const lastLoads = await records.getEach(files.map(lastLoadAddress));
  return files.map((file, at) => {
    const lastLoad = lastLoads[at];
    if ([newest.get(file.key), lastLoad?.place].some((place = "") => place > placeOf(file))) return true;
    return lastLoad ? undefined : false;
  });
}
