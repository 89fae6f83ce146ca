/** S3's events come late and in any order. This keeps an older version of a key, or a retried file, from replacing newer rows. */

import { mapConcurrently } from "../../concurrently.ts";
import type { LoadSettings } from "../../load/load-files.ts";
import { type FileOutcome, hasChangeEvents, modeNameOf, NO_ROWS, replacesTable } from "../../load/terms.ts";
import type { Cursor } from "../inbox/cursor.ts";
import { type FileRecord, fileIdOf, lastLoadAddress, placeOf, recordAddress } from "../inbox/file-records.ts";
import type { LandedObject } from "../landing/landing-bucket.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import type { TableSettings } from "../settings/index.ts";

/** Whether one file's rows can replace another's, in the table or in one that follows it. */
export function orderMatters(settings: LoadSettings): boolean {
  return modeNameOf(settings) !== "append" || settings.keepsFileOrder === true;
}

/** Whether a retried file, or a snapshot, comes after one that landed later has loaded, where the mode makes that matter. */
export function comesLate(file: FileRecord, { newestLoaded = "" }: Cursor, settings: LoadSettings): boolean {
  const mode = modeNameOf(settings);
  return (file.generation > 0 || mode === "snapshot") && mode !== "append" && placeOf(file) < newestLoaded;
}

/** Whether rows are only added, or carry their own order. */
export function takesAnyOrder(settings: LoadSettings): boolean {
  const mode = modeNameOf(settings);
  return mode === "append" || (mode !== "snapshot" && (Boolean(settings.sequenceBy) || hasChangeEvents(settings)));
}

export function tooLateToRetry(table: string): string {
  return `Newer files have loaded, and a retry would put older rows over theirs. Run "alluvium rebuild ${table}" to load it in its place.`;
}

/** For each file, whether the table holds a newer version of its key. */
export async function findOvertaken(service: Service, files: readonly FileRecord[]): Promise<boolean[]> {
  const lastLoads = await service.records.getEach(files.map(lastLoadAddress));
  return mapConcurrently(files, PARALLEL_CALLS, async (file, at) => {
    if (!lastLoads[at]) return false;
    const newer = (await newerVersions(service, file)).map((each) => recordAddress({ ...file, id: fileIdOf(each) }));
    return (await service.records.getEach(newer)).some(
      (record) => record?.state === "loaded" || record?.state === "duplicate",
    );
  });
}

/** Only the bucket knows their order: an event's time is not the object's, and a listing's has whole seconds. */
async function newerVersions({ landing }: Service, { key, versionId }: FileRecord): Promise<LandedObject[]> {
  const newer: LandedObject[] = [];
  for await (const listed of landing.versions(key)) {
    if (listed.key !== key) break;
    if (listed.versionId === versionId) return newer;
    newer.push(listed);
  }
  // It is gone, which fetching it will report.
  return [];
}

/** Undefined if it can load all the same, because its rows are added, or carry their own order. */
export function outcomeOfOvertaken(
  { id, table, generation }: FileRecord,
  settings: LoadSettings & Pick<TableSettings, "onReplace">,
): FileOutcome | undefined {
  const mode = modeNameOf(settings);
  const cause = `A newer ${mode === "snapshot" ? "snapshot" : "version of this key"} has loaded already`;
  const isWhollyReplaced = settings.onReplace === "replace" || replacesTable(mode);
  if (isWhollyReplaced && (generation === 0 || mode === "append"))
    return { id, state: "duplicate", rows: NO_ROWS, reason: `${cause}, and replaces all of this one.` };
  if (takesAnyOrder(settings)) return undefined;
  const reason =
    generation > 0
      ? tooLateToRetry(table)
      : `${cause}, and this one would put older rows over its rows. If it has rows that the newer one lacks, land those in a new file.`;
  return { id, state: "rejected", rows: NO_ROWS, reason };
}
