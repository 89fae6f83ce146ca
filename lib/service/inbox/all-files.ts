import { mapConcurrently } from "../../concurrently.ts";
import { patternsOf, prefixesOf } from "../landing/routing.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { type FileRecord, fileIdOf, inLandingOrder, placeOf, recordAddress, shelfOf } from "./file-records.ts";

const RECORDS_PER_PAGE = 1000;

export interface KnownFile extends FileRecord {
  /** Whether its bytes can still be had. */
  readonly isKept: boolean;
}

/** Every version that has landed and is still kept, and every other that has loaded, in landing order. */
export async function allFiles({ records, landing, settings }: Service, table: string): Promise<KnownFile[]> {
  // The index lags behind the records, so it only adds the files that the bucket has lost.
  const kept = new Map<string, Pick<FileRecord, "id" | "key">>();
  const list = async (prefix: string): Promise<void> => {
    for await (const object of landing.versions(prefix))
      kept.set(fileIdOf(object), { id: fileIdOf(object), key: object.key });
  };
  const prefixes = prefixesOf([`${table}/`, ...patternsOf(settings, table)]);
  for (const prefix of prefixes) await list(prefix);
  const all = new Map(kept);
  await mapConcurrently(["loaded", "replaced", "unloaded", "rejected"] as const, 4, async (state) => {
    for (let before: string | undefined, isLast = false; !isLast; ) {
      const page = await records.shelf<FileRecord>(shelfOf(table, state), RECORDS_PER_PAGE, before);
      for (const { id, key } of page) all.set(id, { id, key });
      [before, isLast] = [page.map(placeOf).at(-1), page.length < RECORDS_PER_PAGE];
    }
  });
  const addresses = [...all.values()].map((file) => recordAddress({ ...file, table }));
  const found = (await records.getEach(addresses)).filter((record) => record !== undefined);
  // These came from a source that the table no longer has.
  const elsewhere = found.filter(({ key }) => !prefixes.some((prefix) => key.startsWith(prefix)));
  await mapConcurrently([...new Set(elsewhere.map(({ key }) => key))], PARALLEL_CALLS, list);
  return inLandingOrder(found).map((record) => ({
    ...record,
    isKept: record.discarded ? record.discarded.copySize !== undefined : kept.has(record.id),
  }));
}
