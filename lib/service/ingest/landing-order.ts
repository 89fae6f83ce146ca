/**
 * Gives a batch's files their places in the ledger. S3's events come late and in any order, and a rejected file may be
 * retried at any time. This keeps such a file from putting old rows over new ones.
 */

import { mapConcurrently } from "../../concurrently.ts";
import type { FileOutcome } from "../../load/terms.ts";
import { deleteRetentionOf, hasChecks, semanticsOf } from "../../load/terms.ts";
import type { Cursor } from "../inbox/cursor.ts";
import type { Delivery, FileRecord, Landed } from "../inbox/file-records.ts";
import { fileIdOf, lastLoadAddress, placeOf, recordAddress } from "../inbox/file-records.ts";
import { loadsOf } from "../inbox/file-state.ts";
import { countedVersions, firstRankAt, isTraced } from "../inbox/ledger.ts";
import { loadSettingsOf, storedSettingsOf } from "../inbox/load-settings.ts";
import type { LandedObject } from "../landing/landing-bucket.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";
import type { TableSettings } from "../settings/index.ts";
import { settingsOf } from "../settings/index.ts";
import type { Manifest } from "./batch-documents.ts";

/** The batch of some pending files. One that comes after newer ones, or needs folds, has a batch to itself. */
export async function manifestOfFiles(
  service: Service,
  cursor: Cursor,
  pending: readonly FileRecord[],
): Promise<Manifest> {
  const settings = settingsOf(service.settings, cursor.table);
  const { order, replaces } = semanticsOf(settings);
  const replacesVersions = settings.onReplace === "replace" && replaces !== "table";
  const mayBeOvertaken = order !== "none" || replacesVersions || loadSettingsOf(service, cursor.table).keepsOrder;
  const newer = mayBeOvertaken ? await newerVersionsInTable(service, pending) : [];
  const comesLate = (file: FileRecord): boolean =>
    (file.generation > 0 || replaces === "table") && !file.lane && isLate(cursor, file);
  const hasOneIdentity = async (): Promise<boolean> =>
    (await storedSettingsOf(service, cursor.table, await service.lake.log(cursor.table).latest())).hasOneIdentity;
  const keepsPlace = order !== "none" || (pending.some(comesLate) && !(await hasOneIdentity()));
  const first = pending.findIndex((file, at) => newer[at] ?? (keepsPlace && comesLate(file)));
  const some = pending.slice(0, first < 0 ? undefined : Math.max(first, 1));
  const files = withRanks(cursor, some, (file) => order === "none" || first === 0 || file.lane !== undefined);

  const [file] = files as [FileRecord];
  if (first === 0 && newer[0]) return overtaken(settings, file, newer[0]);
  const earlier = replacesVersions ? await countedVersions(service, cursor, files) : [];
  const replacing = earlier.findIndex((versions) => versions.length > 0);
  const replacements = Object.fromEntries(files.map(({ id }, at) => [id, earlier[at]?.map((each) => each.id) ?? []]));
  if (replacing < 0) return first === 0 ? lateBatch(service, cursor.table, { files }) : { kind: "load", files };
  if (
    first !== 0 &&
    replaces === "nothing" &&
    (await hasOneIdentity()) &&
    (await areTraced(service, cursor.table, earlier))
  )
    return { kind: "load", files, replaces: replacements };
  return replacing > 0
    ? { kind: "load", files: files.slice(0, replacing) }
    : { kind: "correction", files: [file], replaces: { [file.id]: replacements[file.id] ?? [] } };
}

async function areTraced(
  service: Service,
  table: string,
  earlier: readonly (readonly FileRecord[])[],
): Promise<boolean> {
  const snapshot = await service.lake.log(table).latest();
  if (!snapshot || !loadSettingsOf(service, table).lineage) return false;
  const replaced = earlier.filter((versions) => versions.length > 0);
  return (await mapConcurrently(replaced, PARALLEL_CALLS, (versions) => isTraced(service, snapshot, versions))).every(
    Boolean,
  );
}

export function isLate({ newestLoaded = "" }: Cursor, landed: Landed): boolean {
  return placeOf(landed) < newestLoaded;
}

/** Each takes the next rank, unless it comes late and `keepsPlace`. */
export function withRanks(
  cursor: Cursor,
  files: readonly FileRecord[],
  keepsPlace: (file: FileRecord) => boolean,
  delivery?: Delivery,
): FileRecord[] {
  let last = cursor.lastRank ?? 0;
  return files.map((file, at) => {
    const landed = delivery ?? file;
    const own = file.rank ?? firstRankAt(landed) + (delivery ? at : 0);
    if (keepsPlace(file) && (file.lane || isLate(cursor, landed))) return { ...file, rank: own };
    last = Math.max(firstRankAt(landed), last + 1);
    return { ...file, rank: last };
  });
}

/** For a file, or a delivery, that comes after newer ones. `isRetry` is false if only its event was late. */
export async function lateBatch(
  service: Service,
  table: string,
  batch: Pick<Manifest, "files" | "delivery">,
  isRetry = batch.files.some(({ generation }) => generation > 0),
): Promise<Manifest> {
  const settings = loadSettingsOf(service, table);
  // A file that a check has held back, or has been waived for, must still be able to take its place.
  if (semanticsOf(settings).order === "landing" && !(isRetry && hasChecks(settings))) {
    const newer = `A newer ${batch.delivery ? "delivery" : "file"} has loaded already, and replaces all of this one.`;
    const outcome = isRetry ? tooLateToRetry(table) : ({ state: "duplicate", reason: newer } as const);
    return { kind: "refusal", ...batch, outcome };
  }
  const isDirect = await canLoadLate(service, table, batch.files);
  return isDirect ? { kind: "load", ...batch, lateness: "late" } : { kind: "correction", ...batch };
}

/** Whether loading old rows now gives what loading them in their place would have, but for ties. */
export async function canLoadLate(service: Service, table: string, files: readonly FileRecord[]): Promise<boolean> {
  const settings = loadSettingsOf(service, table);
  const { order, hasChangeEvents } = semanticsOf(settings);
  const forgottenBefore =
    settings.deleteWhen || hasChangeEvents ? service.now() - deleteRetentionOf(settings) : -Infinity;
  if (order === "landing" || (order === "sequence" && files.some(({ landedAt }) => landedAt <= forgottenBefore)))
    return false;
  return (await storedSettingsOf(service, table, await service.lake.log(table).latest())).hasOneIdentity;
}

function tooLateToRetry(table: string): Pick<FileOutcome, "state" | "reason"> {
  const reason = `Newer files have loaded, and a retry would put older rows over theirs. Run "alluvium rebuild ${table}" to load it in its place.`;
  return { state: "rejected", reason };
}

/** It loads all the same if its rows are only added, or carry their own order. */
function overtaken(settings: TableSettings, file: FileRecord, newer: FileRecord): Manifest {
  const { order, replaces } = semanticsOf(settings);
  const files = [{ ...file, rank: Math.min(file.rank ?? Infinity, (newer.rank ?? firstRankAt(newer)) - 1) }];
  const refusal = (outcome: Pick<FileOutcome, "state" | "reason">): Manifest => ({ kind: "refusal", files, outcome });
  const cause = "A newer version of this key has loaded already";
  if (replaces === "table" ? file.generation === 0 : settings.onReplace === "replace")
    return refusal({ state: "duplicate", reason: `${cause}, and replaces all of this one.` });
  if (order !== "landing") return { kind: "load", files, lateness: "overtaken" };
  if (file.generation > 0) return refusal(tooLateToRetry(file.table));
  const remedy = "If it has rows that the newer one lacks, land those in a new file.";
  return refusal({ state: "rejected", reason: `${cause}, and this one would put older rows over its rows. ${remedy}` });
}

/** For each file, the oldest of the newer versions of its key that the table holds. */
async function newerVersionsInTable(
  service: Service,
  files: readonly FileRecord[],
): Promise<(FileRecord | undefined)[]> {
  const lastLoads = await service.records.getEach(files.map(lastLoadAddress));
  return mapConcurrently(files, PARALLEL_CALLS, async (file, at) => {
    if (!lastLoads[at]) return undefined;
    const newer = (await newerVersions(service, file)).map((each) => recordAddress({ ...file, id: fileIdOf(each) }));
    const records = await service.records.getEach(newer);
    return records.findLast((record) => record && (loadsOf(record).length > 0 || record.state === "duplicate"));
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
