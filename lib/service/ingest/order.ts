/** S3's events come late and in any order. This keeps an older version of a key from replacing a newer one's rows. */

import { mapConcurrently } from "../../concurrently.ts";
import type { LoadSettings } from "../../load/load-files.ts";
import { type FileOutcome, modeNameOf, NO_ROWS } from "../../load/terms.ts";
import { type FileRecord, fileIdOf, lastLoadAddress, recordAddress } from "../inbox/files.ts";
import type { LandedObject } from "../landing/landing-bucket.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";

/** Whether one file's rows can replace another's, in the table or in one that follows it. */
export function orderMatters(settings: LoadSettings): boolean {
  return modeNameOf(settings) !== "append" || settings.keepsFileOrder === true;
}

/** For each file, whether the table holds a newer version of its key. */
export async function findOvertaken(service: Service, files: readonly FileRecord[]): Promise<boolean[]> {
  const lastLoads = await service.records.getEach(files.map(({ key }) => lastLoadAddress(key)));
  return mapConcurrently(files, PARALLEL_CALLS, async (file, at) => {
    if (!lastLoads[at]) return false;
    const newer = (await newerVersions(service, file)).map((each) => recordAddress({ ...each, id: fileIdOf(each) }));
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
export function outcomeOfOvertaken({ id }: FileRecord, settings: LoadSettings): FileOutcome | undefined {
  const mode = modeNameOf(settings);
  if (mode === "append" || settings.sequenceBy || settings.preset) return undefined;
  const cause = "A newer version of this key has loaded already";
  if (mode === "overwrite")
    return { id, state: "duplicate", rows: NO_ROWS, reason: `${cause}, and replaces all of this one.` };
  const reason =
    `${cause}, and this one would put older rows over its rows. ` +
    "If it has rows that the newer one lacks, land those in a new file.";
  return { id, state: "rejected", rows: NO_ROWS, reason };
}
