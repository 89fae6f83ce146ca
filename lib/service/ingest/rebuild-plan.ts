/** Chooses the files of a rebuild, and refuses one that would lose something. */

import { randomUUID } from "node:crypto";
import { isInEffect } from "../../delta/log/index.ts";
import { erasedAt } from "../../delta/protocol/index.ts";
import { AlluviumError } from "../../errors.ts";
import { modeNameOf, replacesTable } from "../../load/terms.ts";
import { allFiles, type KnownFile } from "../inbox/all-files.ts";
import { currentStateOf, REPLACED, type RecordChange } from "../inbox/current-state.ts";
import { type LogNotes, type OpenCursor, updateOpenBatch } from "../inbox/cursor.ts";
import { type FileRecord, inLandingOrder, putMarker } from "../inbox/file-records.ts";
import { followLog } from "../inbox/log-notes.ts";
import { writeDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { settingsOf, type TableSettings } from "../settings/index.ts";
import { type Correction, type Manifest, newBatchKey } from "./batch-documents.ts";
import { SAME_BYTES } from "./fetch-files.ts";
import { loadSettingsOf } from "./load-settings.ts";
import type { RebuildFiles, RebuildPlan } from "./rebuild-view.ts";

const RECORDS_KEPT_SECONDS = 90 * 86_400;
const FILES_NAMED = 3;
const ERASED_OVERWRITES =
  "any overwrite of a partition whose new rows have all been erased, so that its older rows return";

export async function planRebuild(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  unloaded: readonly RecordChange[] = [],
): Promise<void> {
  const [{ table }, correction] = [cursor, manifest.correction as Correction];
  const snapshot = await service.lake.log(table).latestForWriting();
  const notes = await followLog(service, table);
  const { onReplace, onDelete: _, minCommitInterval: __, ...own } = settingsOf(service.settings, table);
  const gone = new Set(unloaded.map(({ id }) => id));
  const known = (await allFiles(service, table)).map((file) => ({
    ...file,
    ...currentStateOf(file, notes?.restores ?? []),
  }));
  const staying = withStandIns(known).filter(({ id }) => !gone.has(id));
  const incoming = manifest.files.map((file) => ({ ...file, isKept: true }));
  const chosen = filesThatCount(staying, incoming, correction.type === "rebuild", { ...own, onReplace });
  const isChosen = new Set(chosen.map(({ id }) => id));
  const loaded = chosen.filter(({ state }) => state === "loaded");
  const onlyLastCounts = replacesTable(modeNameOf(own)) && !own.history;
  const needed = onlyLastCounts ? loaded.filter((file) => loadedWith(file, loaded.at(-1))) : loaded;
  const expired = needed.filter(({ isKept }) => !isKept);
  checkLosses(correction, [
    ...changesByHand(notes),
    ...(own.mode === "overwrite-partitions" && erasedAt(snapshot?.definition) ? [ERASED_OVERWRITES] : []),
    ...(expired.length > 0 ? [`the rows of ${named(expired)}, which the landing bucket no longer has`] : []),
  ]);

  const replaced = staying.filter(({ id, state }) => state === "loaded" && !isChosen.has(id));
  // The copy that an erase has left of an overwrite may have no rows, and would then replace none.
  const redacted = onlyLastCounts ? chosen.findLast(({ discarded }) => discarded) : undefined;
  const first = Math.max(
    0,
    chosen.findIndex((file) => loadedWith(file, redacted)),
  );
  const listed: RebuildFiles = {
    files: chosen.slice(first).filter(({ isKept, state }) => isKept || state === "loaded"),
    needed: needed.map(({ id }) => id),
    leaving: [...unloaded, ...replaced.map(({ id, key }) => ({ id, key, ...REPLACED }))],
  };
  const plan: RebuildPlan = {
    id: randomUUID(),
    settings: { ...own, lineage: loadSettingsOf(service, table).lineage },
    files: newBatchKey(cursor, cursor.batch, "files"),
    fileCount: listed.files.length,
    expiresAt: Math.ceil(service.now() / 1000) + RECORDS_KEPT_SECONDS,
    table: snapshot && { id: snapshot.metadata.id, version: snapshot.version, erasedAt: erasedAt(snapshot.definition) },
  };
  // A rejected correction must not cost its key the version before, so it is tried by itself afterwards.
  if (correction.type === "rebuild")
    for (const file of new Map(staying.map((each) => [each.key, each])).values())
      if (file.state === "rejected" && file.isKept && !isChosen.has(file.id))
        await putMarker(service.records, { ...file, generation: file.generation + 1 });
  const key = newBatchKey(cursor, cursor.batch, "plan");
  await writeDocument(service.work, plan.files, listed);
  await writeDocument(service.work, key, plan);
  await updateOpenBatch(service.records, cursor, (current) =>
    current.open.rebuild
      ? undefined
      : { ...current, open: { ...current.open, attempts: 0, rebuild: { plan: key, registered: 0 } } },
  );
}

function loadedWith(file: FileRecord, other: FileRecord | undefined): boolean {
  const delivery = other?.deliveries?.at(-1)?.id;
  return file.id === other?.id || (file.deliveries?.some(({ id }) => id === delivery) ?? false);
}

/** A file that is uploaded again often outlives the version that loaded. */
function withStandIns(known: readonly KnownFile[]): KnownFile[] {
  const files = [...known];
  const lastLoaded = new Map<string, number>();
  for (const [at, { key, state, reason, versionId, etag, size, isKept, discarded }] of known.entries()) {
    const original = files[lastLoaded.get(key) ?? -1];
    if (state !== "duplicate" && state !== "rejected") lastLoaded.set(key, at);
    else if (
      reason === SAME_BYTES &&
      isKept &&
      !discarded &&
      original?.size === size &&
      !original.isKept &&
      !original.discarded
    )
      files[lastLoaded.get(key) as number] = { ...original, isKept, sameAs: { versionId, etag } };
  }
  return files;
}

/** Only a rebuild that was asked for tries the files that are not in the table. A rejected one must be its key's last. */
function filesThatCount(
  known: readonly KnownFile[],
  incoming: readonly KnownFile[],
  triesAll: boolean,
  { onReplace, mode }: TableSettings,
): KnownFile[] {
  const isSnapshot = mode === "snapshot";
  const lastOfEach = (files: readonly KnownFile[]): Map<string, KnownFile> =>
    new Map(files.map((file) => [file.key, file]));
  const last = lastOfEach(known);
  const isRetried = (file: KnownFile): boolean => triesAll && file.state === "rejected" && last.get(file.key) === file;
  const hasLoaded = ({ state }: KnownFile): boolean =>
    state === "loaded" ||
    (state === "empty" && isSnapshot) ||
    ((state === "empty" || state === "replaced") && (triesAll || onReplace === "replace"));
  if (onReplace !== "replace") return known.filter((file) => hasLoaded(file) || isRetried(file));
  return inLandingOrder([
    ...lastOfEach([...known.filter(isRetried), ...known.filter(hasLoaded), ...incoming]).values(),
  ]);
}

export function changesByHand(notes: LogNotes | undefined, after = -1): string[] {
  const { byHand = [], rebuilds = [], restores = [], unknown = -1 } = notes ?? {};
  const since = Math.max(after, ...rebuilds.filter((version) => isInEffect(version, restores)));
  const versions = byHand.filter((version) => version > since && isInEffect(version, restores));
  return [
    ...(versions.length > 0 ? [`the changes made by hand in version ${versions.slice(-10).join(", ")}`] : []),
    ...(unknown > since ? [`any change made by hand up to version ${unknown}, of which the log no longer tells`] : []),
  ];
}

export function named(files: readonly Pick<FileRecord, "key">[]): string {
  const rest = files.length > FILES_NAMED ? ` and ${files.length - FILES_NAMED} more` : "";
  return (
    files
      .slice(0, FILES_NAMED)
      .map(({ key }) => key)
      .join(", ") + rest
  );
}

export function checkLosses(correction: Correction, losses: readonly string[]): void {
  if (losses.length === 0 || ("force" in correction && correction.force)) return;
  const subject = correction.type === "rebuild" ? "A rebuild" : "This takes a rebuild, which";
  const remedy = correction.type === "rebuild" || correction.type === "unload" ? "Force it" : "Force a rebuild first";
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    `${subject} would lose ${losses.join(", and ")}. Nothing was changed. ${remedy} to accept that.`,
  );
}
