/** What the table holds of a key's earlier versions. */

import { mapConcurrently } from "../../concurrently.ts";
import { currentVersions, restoresOf } from "../inbox/current-state.ts";
import type { Cursor } from "../inbox/cursor.ts";
import { type FileRecord, lastLoadAddress, versionsOfKey } from "../inbox/file-records.ts";
import { keysNamed, nameOf } from "../landing/routing.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";

/** For each file, the digest of the last version of its key that has loaded and has not been taken out again. */
export async function digestsInTable(
  service: Service,
  cursor: Cursor,
  files: readonly FileRecord[],
): Promise<(string | undefined)[]> {
  const lastLoads = await service.records.getEach(files.map(lastLoadAddress));
  const restores = lastLoads.some(Boolean) ? await restoresOf(service, cursor.table) : [];
  return mapConcurrently(files, PARALLEL_CALLS, async (file, at) => {
    const last = lastLoads[at];
    if (!last || last.batch <= cursor.resumedAfter) return undefined;
    if (last.id && restores.length === 0) return last.digest;
    const versions = await currentVersions(service, file, restores);
    const byLoad = versions
      .filter(({ state }) => state === "loaded")
      .sort((a, b) => (a.version ?? 0) - (b.version ?? 0));
    const standing = byLoad.at(-1);
    // A record of the first release has no digest.
    const isLastEver = versions.every(
      ({ state, landedAt }) => !["undone", "unloaded"].includes(state) || landedAt < (standing?.landedAt ?? 0),
    );
    return standing && (standing.digest ?? (isLastEver ? last.digest : undefined));
  });
}

/** For each file, the versions of its key whose rows are in the table. */
export async function versionsInTable(
  service: Service,
  table: string,
  files: readonly FileRecord[],
): Promise<FileRecord[][]> {
  const lastLoads = await service.records.getEach(files.map(lastLoadAddress));
  const restores = lastLoads.some(Boolean) ? await restoresOf(service, table) : [];
  return mapConcurrently(files, PARALLEL_CALLS, async (file, at) =>
    lastLoads[at] ? (await currentVersions(service, file, restores)).filter(({ state }) => state === "loaded") : [],
  );
}

/** Lineage knows `a.csv` and `TABLE/a.csv` by one name, so it cannot find either's rows if the table has taken both. */
export async function hasNamesake({ records }: Service, file: FileRecord): Promise<boolean> {
  const { table } = file;
  const others = keysNamed(table, nameOf(file)).filter(
    (key) => key !== file.key && nameOf({ table, key }) === nameOf(file),
  );
  return others.length > 0 && (await versionsOfKey(records, { table, key: others[0] as string })).length > 0;
}
