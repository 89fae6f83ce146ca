/** One attempt to load a batch's files, in this function or by a job. Both are described, and approved, in the same way. */

import { join } from "node:path";
import type { Snapshot } from "../../delta/log/index.ts";
import type { AppTransaction } from "../../delta/transaction/index.ts";
import type { Proposal } from "../../load/load-files.ts";
import { loadFiles } from "../../load/load-files.ts";
import type { BatchOptions, FileOutcome, LakeView, LoadSettings, Owner } from "../../load/terms.ts";
import { checksOf, dependsOnEarlierFiles, isUnder, NO_ROWS, semanticsOf } from "../../load/terms.ts";
import { checkFitsSettings } from "../../load/undo/index.ts";
import type { Cursor, OpenCursor } from "../inbox/cursor.ts";
import type { Delivery } from "../inbox/file-records.ts";
import { loadsOf } from "../inbox/file-state.ts";
import { countedVersions } from "../inbox/ledger.ts";
import { loadSettingsOf } from "../inbox/load-settings.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { Manifest } from "./batch-documents.ts";
import { fenced, replacedBy } from "./batch-documents.ts";
import { startLargeLoad } from "./batch-jobs.ts";
import { batchTransaction, claimCommit, endWithoutRows } from "./commit-decision.ts";
import { planCorrection } from "./correction.ts";
import { isReadWhole } from "./delivery.ts";
import { diskLeftBy, fetchFiles, REPEAT } from "./fetch-files.ts";
import { hasNewRestore, loadInFold, orRefusal } from "./folds.ts";
import { lakeViewOf } from "./lake-view.ts";
import { isLargeBatch, isLargeFile, loadLimitsOf, rewritingOf } from "./limits.ts";

/** What the loader is told of a batch, as plain data. */
export async function loadOf(
  service: Service,
  table: string,
  manifest: Manifest,
): Promise<{ settings: LoadSettings; batch: BatchOptions }> {
  const atomic = manifest.delivery !== undefined;
  if (manifest.kind === "fold") {
    const { settings, batch } = await loadInFold(service, manifest.files);
    return { settings, batch: { ...batch, atomic } };
  }
  const losesTies = manifest.kind === "load" && manifest.lateness !== undefined;
  return { settings: loadSettingsOf(service, table), batch: { storesSettings: true, atomic, losesTies } };
}

/** Where a batch commits. */
export function destinationOf(
  service: Service,
  cursor: OpenCursor,
  delivery?: Delivery,
): Owner & { original?: Owner; lake: LakeView; transaction: AppTransaction } {
  return {
    ...service.lake.owner(cursor.table),
    original: service.fold?.of.lake.owner(cursor.table),
    lake: lakeViewOf(service, cursor.table, delivery),
    transaction: batchTransaction(cursor),
  };
}

/**
 * Tries to give the open batch its verdict, by a commit if any file has rows to load. A job gets a large one.
 * Returns the table after its commit, if it has made one.
 */
export async function attemptLoad(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  signal: AbortSignal,
): Promise<Snapshot | undefined> {
  const { files, delivery } = manifest;
  const settings = settingsOf(service.settings, cursor.table);
  const isLarge = isLargeFile(service, files) && !settings.from && !settings.query;
  // The first file gives a table its types, so nothing passes that one.
  const mayBePassed =
    manifest.kind === "load" &&
    cursor.tableId &&
    semanticsOf(settings).order === "none" &&
    settings.onReplace !== "replace" &&
    !checksOf(settings).some((check) => dependsOnEarlierFiles(check, cursor.table));
  if (isLarge && mayBePassed && !cursor.lane && !delivery) return endWithoutRows(service, cursor, { kind: "moved" });
  const isForJob = isLarge || isLargeBatch(service, files);
  const ending = isForJob ? "too large" : await loadHere(service, cursor, manifest, signal);
  if (ending === "too large") await startLargeLoad(service, cursor);
  return ending === "committed" ? service.lake.log(cursor.table).lastSeen : undefined;
}

function loadHere(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  signal: AbortSignal,
): Promise<"committed" | "done" | "too large"> {
  const { files, delivery } = manifest;
  return withScratch(service.resources, async (resources) => {
    const load = await loadOf(service, cursor.table, manifest);
    const pathOf = (index: number): string => join(resources.scratchFolder, `landed-${index}`);
    const { fetched, bytes, withUnread } = await fetchFiles(
      service,
      cursor,
      manifest,
      load.settings.source,
      pathOf,
      signal,
    );
    const unread = withUnread([]);
    if (fetched.length === 0 || (delivery && unread.some(({ state }) => state === "rejected"))) {
      // The same bytes are a duplicate only by the settings of an append, which the table's rows may not fit.
      if (unread.some(({ isRepeat }) => isRepeat))
        await checkFitsSettings({ ...destinationOf(service, cursor), ...load, engine: resources, signal });
      await endWithoutRows(service, cursor, { kind: "ended", outcomes: unread });
      return "done";
    }
    let unpacksTooLarge = false;
    const { commit, isTooLarge } = await loadFiles({
      ...destinationOf(service, cursor, delivery),
      settings: load.settings,
      batch: { ...load.batch, ...rewritingOf(service) },
      files: fetched,
      engine: { ...resources, diskBudget: diskLeftBy(service, bytes) },
      cache: readsOwnRows(load.settings) && !service.fold ? resources.cache : undefined,
      maxMergeBytes: loadLimitsOf(service).mergeBytes,
      signal,
      async approve(proposal) {
        unpacksTooLarge = service.workflow !== undefined && proposal.outcomes.some(({ outgrewDisk }) => outgrewDisk);
        if (unpacksTooLarge) return undefined;
        return approveLoad(service, cursor, manifest, { ...proposal, outcomes: withUnread(proposal.outcomes) }, signal);
      },
    });
    if (commit.committed) return "committed";
    if (!unpacksTooLarge || delivery || files.length === 1) return isTooLarge || unpacksTooLarge ? "too large" : "done";
    // A job cuts only a lone file, and halving the batch leaves this one alone.
    await endWithoutRows(service, cursor, fenced(manifest, { reason: "" }));
    return "done";
  });
}

/** Whether a later load is likely to read the files that this one reads and writes. */
function readsOwnRows(settings: LoadSettings): boolean {
  return semanticsOf(settings).hasKeys || checksOf(settings).length > 0;
}

/** Decides what becomes of a load that is ready to commit. */
export async function approveLoad(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  proposal: Proposal,
  signal: AbortSignal,
): ReturnType<typeof claimCommit> {
  const { outcomes } = proposal;
  if (manifest.kind === "load" && manifest.lateness === "late" && outcomes.some(({ lostTies }) => lostTies))
    return orRefusal(service, cursor, manifest, () =>
      planCorrection(service, cursor, manifest, { entering: manifest.files }, signal),
    );
  // A restore may have brought back, or taken out, an earlier version of one of its keys.
  const snapshot = service.lake.log(cursor.table).lastSeen;
  if (!service.fold && !cursor.lane && (await hasNewRestore(service, cursor, { cursor, snapshot })))
    return endWithoutRows(service, cursor, { kind: "postponed" });
  const loaded = outcomes.filter(({ state }) => state === "loaded");
  if (loaded.length > 0 && (await areRepeats(service, cursor, manifest, loaded)) && (await proposal.changesNothing())) {
    const asRepeats = outcomes.map((outcome) =>
      outcome.state === "loaded" ? { id: outcome.id, rows: NO_ROWS, ...REPEAT } : outcome,
    );
    return endWithoutRows(service, cursor, { kind: "ended", outcomes: asRepeats });
  }
  return claimCommit(service, cursor, { kind: "ended", outcomes, changes: replacedBy(manifest, outcomes) }, proposal);
}

/** Whether the table has had each of these files last under its key, with the same bytes and under the same settings. */
export async function areRepeats(
  service: Service,
  cursor: Cursor,
  manifest: Manifest,
  files: readonly Pick<FileOutcome, "id" | "digest">[],
): Promise<boolean> {
  const settings = loadSettingsOf(service, cursor.table);
  // A part that has not changed is no repeat, if its delivery replaces the one that it came with before.
  const isWhole = manifest.delivery && isReadWhole(service, cursor.table);
  if (manifest.kind === "fold" || semanticsOf(settings).replaces === "nothing" || isWhole) return false;
  const digests = new Map(files.map(({ id, digest }) => [id, digest]));
  const own = manifest.files.filter(({ id }) => digests.has(id));
  return (await countedVersions(service, cursor, own)).every((versions, at) => {
    const last = versions.at(-1);
    const readings = last ? (loadsOf(last).at(-1)?.readings ?? []) : [];
    return (
      last?.digest !== undefined &&
      last.digest === digests.get(own[at]?.id as string) &&
      readings.every((name) => isUnder(name, settings))
    );
  });
}
