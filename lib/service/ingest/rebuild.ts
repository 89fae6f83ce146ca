/** A rebuild reads every file afresh, under today's settings and routing, into one fold. The fold's rows then replace the table's. */

import type { Snapshot } from "../../delta/log/index.ts";
import { hasChecks, loadReading, semanticsOf } from "../../load/terms.ts";
import { checkCanSwap, swapIn } from "../../load/undo/index.ts";
import type { Deadline } from "../deadline.ts";
import type { OpenCursor } from "../inbox/cursor.ts";
import type { Delivery, FileRecord, FileState } from "../inbox/file-records.ts";
import { fileIdOf, inLandingOrder, newRecord, placeOf } from "../inbox/file-records.ts";
import type { FileResult } from "../inbox/file-state.ts";
import { awaitsRetry, loadsOf, standingTurn } from "../inbox/file-state.ts";
import type { KnownFile, LedgerEntry } from "../inbox/ledger.ts";
import { allFiles, firstRankAt, inLedgerOrder, ledgerOf, listLanded, rankOf, withStandIns } from "../inbox/ledger.ts";
import { loadSettingsOf, storedSettingsOf } from "../inbox/load-settings.ts";
import { changesByHand, followLog } from "../inbox/log-notes.ts";
import type { QueueEntry } from "../inbox/queue.ts";
import { enqueueAll, reopening } from "../inbox/queue.ts";
import { asWaiting } from "../inbox/waiting-deliveries.ts";
import type { LandedObject, ListedObject } from "../landing/landing-bucket.ts";
import { feeds, folderOf, isMarkerOf, isPosted } from "../landing/routing.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import type { TableSettings } from "../settings/index.ts";
import { settingsOf } from "../settings/index.ts";
import type { Ended, Manifest, RecordChange } from "./batch-documents.ts";
import { resultOf, takenOut } from "./batch-documents.ts";
import { batchTransaction, claimCommit, endWithoutRows } from "./commit-decision.ts";
import { isReadWhole } from "./delivery.ts";
import { filesOfDelivery } from "./delivery-files.ts";
import type { Fold, FoldOutcomes, FoldPlan, FoldStep } from "./folds.ts";
import {
  beginFolds,
  checkLosses,
  foldView,
  isForced,
  isOutdated,
  named,
  newFoldFolder,
  OutdatedError,
  outcomesOfFold,
  stepsOf,
  storeFold,
} from "./folds.ts";
import { rewritingOf } from "./limits.ts";
import { withStandingVerdicts } from "./standing-verdicts.ts";

const ERASED_OVERWRITES =
  "any overwrite of a partition by rows that an earlier release erased with their file, so that its older rows return";
const UNROUTED = "The table's settings no longer take it. If they do again, a rebuild loads it.";

export interface RebuildSequel {
  readonly kind: "rebuild";
  /** For each of the fold's steps, its files. */
  readonly steps: readonly (Pick<FoldStep, "delivery"> & {
    readonly files: readonly Pick<FileRecord, "id" | "key" | "rank">[];
  })[];
  /** The files that have no record yet. */
  readonly unregistered: readonly LandedObject[];
  /**
   * A rejected correction must neither cost its key the version before nor double its rows, and no rejected file may make
   * a loaded one fail a check. So these are tried by themselves afterwards.
   */
  readonly retried: readonly QueueEntry[];
  /** For the files that are left out. */
  readonly changes: readonly RecordChange[];
  /** By id, the place in landing order of each of the fold's files. */
  readonly places: Readonly<Record<string, string>>;
  /** Whether it is refused if it would change a column whose type stays. */
  readonly keepsOtherColumns?: boolean;
}

/** What a rebuild would read, and what it would lose. */
export interface RebuildSurvey extends Pick<RebuildSequel, "unregistered" | "retried" | "changes"> {
  readonly entries: readonly LedgerEntry[];
  /** Those whose rows are in the table. */
  readonly needed: ReadonlySet<LedgerEntry>;
  readonly losses: readonly string[];
}

/** It changes nothing, and fails if the table could not take the result. With `isLedgerOnly`, no other file gets a try. */
export async function surveyRebuild(
  service: Service,
  table: string,
  snapshot: Snapshot | undefined,
  isLedgerOnly = false,
): Promise<RebuildSurvey> {
  const settings = loadSettingsOf(service, table);
  const { replaces, identity } = semanticsOf(settings);
  const log = service.lake.log(table);
  if (snapshot) await checkCanSwap(log, snapshot, settings);
  const stored = await storedSettingsOf(service, table, snapshot);
  const listed = await listLanded(service, table);
  const known = withStandIns(await allFiles(service, table, listed));
  // Settings can be applied with no load, so those in force may be newer than any file.
  const lastLoad = ledgerOf(known).at(-1)?.load;
  const last = lastLoad ? await loadReading(log, lastLoad.readings.at(-1)) : stored.reading;
  const unregistered =
    snapshot && !isLedgerOnly ? newlyRouted(service, table, last?.settings as TableSettings, listed, known) : [];
  const all = inLandingOrder([
    ...known,
    ...unregistered.map((object) => ({ ...newRecord(object, table), isKept: true })),
  ]);

  const { chosen, changes, retried } = chooseFiles(
    service,
    table,
    isLedgerOnly ? all.filter(({ state }) => state !== "rejected") : all,
    new Set(unregistered.map(fileIdOf)),
    !stored.hasOneIdentity,
  );
  const entries = inLedgerOrder(await entriesOf(service, table, chosen, all, listed, stored.hasOneIdentity));
  const isEntered = new Set(entries.map(({ file }) => file.id));
  const counts = (file: FileRecord): boolean => file.state === "loaded";
  const marker = settingsOf(service.settings, table).delivery?.marker ?? "";
  const unmarked = chosen.filter((file) => counts(file) && !isEntered.has(file.id));
  const unrouted = known.filter((file) => loadsOf(file).length > 0 && !feeds(service.settings, table, file.key));

  // Where each file replaces the table, only the last one's rows can be lost.
  const onlyLastCounts = replaces === "table" && !identity.history;
  const withLast = (among: readonly LedgerEntry[]): LedgerEntry[] =>
    among.filter(
      (entry) =>
        entry === among.at(-1) || (entry.load.delivery && entry.load.delivery.id === among.at(-1)?.load.delivery?.id),
    );
  const loaded = entries.filter(({ file }) => counts(file));
  const needed = new Set(onlyLastCounts ? withLast(loaded) : loaded);
  const expired = [...needed].map(({ file }) => file).filter(({ isKept }) => !isKept);
  const losing = (files: readonly FileRecord[], cause: string): string[] =>
    files.length > 0 ? [`the rows of ${named(files)}, ${cause}`] : [];
  const losses = [
    ...changesByHand(await followLog(service, table)),
    ...(replaces === "partitions" && loaded.some(({ file }) => file.discarded && !file.discarded.redaction)
      ? [ERASED_OVERWRITES]
      : []),
    ...losing(expired, "which the landing bucket no longer has"),
    ...losing(unrouted.filter(counts), "which the settings no longer route to the table"),
    ...losing(unmarked, `which no ${marker} has taken in`),
  ];
  const corrected = ({ id, key }: FileRecord, result: FileResult): RecordChange => ({
    id,
    key,
    type: "corrected",
    result,
  });
  return {
    entries: entries.filter((entry) => entry.file.isKept || needed.has(entry)),
    needed,
    losses,
    unregistered,
    retried: retried.map((file) => reopening(file)),
    changes: [
      ...changes,
      ...unrouted.map((file) => corrected(file, { state: "unloaded", reason: UNROUTED, isUnrouted: true })),
      ...unmarked.map((file) => corrected(file, { state: "waiting", reason: asWaiting(file, marker).reason })),
    ],
  };
}

/** Refuses before any file is read if that would lose something. */
export async function planRebuild(service: Service, cursor: OpenCursor, manifest: Manifest): Promise<void> {
  const snapshot = await service.lake.log(cursor.table).latestForWriting();
  await beginRebuild(service, cursor, manifest, snapshot, await surveyRebuild(service, cursor.table, snapshot));
}

/** What keeps a rebuild to the text of some columns. */
export type Confinement = Pick<Fold, "start"> & Pick<RebuildSequel, "keepsOtherColumns">;

export async function beginRebuild(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  snapshot: Snapshot | undefined,
  { entries, needed, losses, start, ...sequel }: RebuildSurvey & Confinement,
): Promise<void> {
  checkLosses(manifest, losses);
  const judged = await withStandingVerdicts(service, cursor.table, entries, {
    isConfined: start !== undefined,
    losesRows: losses.length > 0,
  });
  const isNeeded = new Set(judged.filter((_, at) => needed.has(entries[at] as LedgerEntry) && !isForced(manifest)));
  const steps = stepsOf(judged, (entry) => isNeeded.has(entry));
  const settings = loadSettingsOf(service, cursor.table);
  const fold = await storeFold(service, cursor, { folder: newFoldFolder(), settings, start }, steps);
  await beginFolds<RebuildSequel>(service, cursor, snapshot, [fold], {
    ...sequel,
    kind: "rebuild",
    steps: steps.map(({ files, delivery }) => ({
      delivery,
      files: files.map(({ id, key, rank }) => ({ id, key, rank })),
    })),
    places: Object.fromEntries(entries.map(({ file }) => [file.id, placeOf(file)])),
  });
}

/** The current files that today's settings take, unless those of the last load are known to have: such a file waits for a backfill. */
function newlyRouted(
  service: Service,
  table: string,
  earlier: TableSettings | undefined,
  listed: readonly ListedObject[],
  known: readonly FileRecord[],
): LandedObject[] {
  const isKnown = new Set(known.map(({ id }) => id));
  const before = { tables: { [table]: earlier ?? {} } };
  return listed.filter(
    (object) =>
      object.isLatest &&
      !isKnown.has(fileIdOf(object)) &&
      feeds(service.settings, table, object.key) &&
      !(earlier && feeds(before, table, object.key)),
  );
}

/** The versions that count, and each key's last if that awaits a retry. `hasOtherIdentity` if the table's has changed. */
function chooseFiles(
  service: Service,
  table: string,
  all: readonly KnownFile[],
  isNew: ReadonlySet<string>,
  hasOtherIdentity: boolean,
): { chosen: KnownFile[]; changes: RecordChange[]; retried: KnownFile[] } {
  const settings = settingsOf(service.settings, table);
  const { replaces } = semanticsOf(settings);
  const byKey = new Map<string, KnownFile[]>();
  for (const file of all.filter(({ key }) => feeds(service.settings, table, key)))
    byKey.set(file.key, [...(byKey.get(file.key) ?? []), file]);
  const found = { chosen: [] as KnownFile[], changes: [] as RecordChange[], retried: [] as KnownFile[] };
  for (const versions of byKey.values()) {
    const rejected = versions.slice(-1).filter((file) => awaitsRetry(file) && file.isKept);
    const hasLoaded = ({ id, state, turns }: KnownFile): boolean =>
      ["loaded", "empty", "replaced"].includes(state) || standingTurn(turns)?.isUnrouted === true || isNew.has(id);
    const loaded = versions.filter(hasLoaded);
    const isReplaced = settings.onReplace === "replace" && replaces !== "table" && loaded.length > 0;
    // In a mode that replaced rows, the same bytes may have loaded twice.
    const isRepeat = (file: KnownFile, at: number): boolean =>
      replaces === "nothing" && hasOtherIdentity && file.digest !== undefined && file.digest === loaded[at - 1]?.digest;
    // An upload of no bytes takes no rows out. Nor does a version that took no commit, once a restore has brought rows back.
    const withRows = loaded.filter(({ state }) => state === "loaded");
    const isRestored = withRows.some(({ turns }) => turns?.some(({ isUndone }) => isUndone));
    const isIdle = (file: KnownFile): boolean =>
      file.size === 0 || (isRestored && file.state === "empty" && loadsOf(file).length === 0);
    const mayReplace = loaded.filter((file) => withRows.length === 0 || !isIdle(file));
    const kept = isReplaced ? mayReplace.slice(-1) : loaded.filter((file, at) => !isRepeat(file, at));
    const left = loaded.filter((file) => !kept.includes(file) && (loadsOf(file).length > 0 || !isReplaced));
    const mayRepeat = replaces === "nothing" && !settings.onReplace && kept.some(({ state }) => state !== "empty");
    found.chosen.push(...kept);
    found.changes.push(...left.map((file) => takenOut(file, isReplaced ? "replaced" : "duplicate")));
    (isReplaced || mayRepeat || hasChecks(settings) ? found.retried : found.chosen).push(...rejected);
  }
  return found;
}

/** A delivery that counts loads as it did. Any other file goes with the marker that takes it in today, if there is one. */
async function entriesOf(
  service: Service,
  table: string,
  chosen: readonly KnownFile[],
  all: readonly KnownFile[],
  listed: readonly ListedObject[],
  hasOneIdentity: boolean,
): Promise<LedgerEntry[]> {
  const settings = settingsOf(service.settings, table);
  const isWhole = isReadWhole(service, table);
  const entries: LedgerEntry[] = [];
  const markers = new Map<string, Delivery>();
  const markerFiles = inLandingOrder(
    listed
      .filter(({ key }) => isMarkerOf(settings, key))
      .map(({ key, landedAt, ...rest }) => ({ id: fileIdOf({ key, ...rest }), key, landedAt })),
  );
  const loose = new Set<string>();
  for (const file of chosen) {
    const loads = loadsOf(file);
    const delivered = loads.filter(({ delivery }) => delivery && isMarkerOf(settings, delivery.key));
    if (!settings.delivery || isPosted(file.key)) {
      entries.push({
        file,
        load: { readings: [], rank: loads[0] ? rankOf(file, loads[0]) : (file.rank ?? firstRankAt(file)) },
      });
    } else if (delivered.length > 0) {
      entries.push(
        ...delivered.slice(0, isWhole ? undefined : 1).map((load) => ({ file, load: { ...load, readings: [] } })),
      );
      // A delivery that only added its new parts is now its whole folder.
      if (isWhole && !hasOneIdentity)
        for (const { delivery } of delivered) markers.set(delivery?.id as string, delivery as Delivery);
    } else {
      const around = markerFiles.filter(
        ({ key, landedAt }) => file.key.startsWith(folderOf(key)) && landedAt >= file.landedAt,
      );
      const nearest = around.toSorted((a, b) => folderOf(b.key).length - folderOf(a.key).length)[0];
      const marker = file.deliveries?.findLast(({ key }) => isMarkerOf(settings, key)) ?? nearest;
      if (marker) markers.set(marker.id, marker);
      loose.add(file.id);
    }
  }
  const [byId, isChosen] = [new Map(all.map((file) => [file.id, file])), new Set(chosen.map(({ id }) => id))];
  const isEntered = new Set(entries.map(({ file, load }) => `${file.id} ${load.delivery?.id}`));
  for (const delivery of inLandingOrder([...markers.values()])) {
    const members = inLandingOrder((await filesOfDelivery(service, table, delivery)) ?? []).flatMap(
      ({ id }) => byId.get(id) ?? [],
    );
    // It loads whole or not at all.
    const isLacking = (file: KnownFile): boolean => awaitsRetry(file) || ["pending", "waiting"].includes(file.state);
    if (members.some((file) => !isChosen.has(file.id) && isLacking(file))) continue;
    for (const [at, file] of members.entries())
      if (isChosen.has(file.id) && !isEntered.has(`${file.id} ${delivery.id}`) && (loose.delete(file.id) || isWhole))
        entries.push({ file, load: { readings: [], delivery, rank: firstRankAt(delivery) + at } });
  }
  return entries;
}

/** For when the fold has ended, or has stopped at a file whose rows are in the table. */
export async function commitRebuild(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  plan: FoldPlan<RebuildSequel>,
  deadline: Deadline,
): Promise<void> {
  const { table } = cursor;
  const [key] = plan.folds as [string];
  const batches = await outcomesOfFold(service, key);
  const lost = batches.flatMap(({ refused }) => refused);
  checkLosses(manifest, lost.length > 0 ? [`the rows of ${named(lost)}, now rejected (${lost[0]?.reason})`] : []);

  const verdict = verdictOf(plan.sequel, batches);
  const { view, fold } = await foldView(service, table, key);
  const rebuilt = view.lake.owner(table);
  const retry = (): Promise<void> => enqueueAll(service.records, plan.sequel.retried);
  if (!plan.table && !(await rebuilt.log.latest())) {
    await retry();
    return endWithoutRows(service, cursor, verdict(0));
  }
  await withScratch(service.resources, (engine) =>
    swapIn({
      ...service.lake.owner(table),
      settings: fold.settings,
      rebuilt,
      keepsOtherColumns: plan.sequel.keepsOtherColumns,
      transaction: batchTransaction(cursor),
      engine,
      signal: deadline.signal,
      batch: rewritingOf(service),
      allowsMore: deadline.allowsMore,
      async check(snapshot) {
        if (await isOutdated(service, cursor, plan, snapshot)) throw new OutdatedError();
        checkLosses(manifest, changesByHand(await followLog(service, table), plan.table?.version));
      },
      async approve(proposal) {
        await retry();
        return claimCommit(service, cursor, verdict(proposal.change?.metrics.numOutputRows ?? 0), proposal);
      },
    }),
  );
}

function verdictOf(sequel: RebuildSequel, batches: readonly FoldOutcomes[]): (rows: number) => Ended {
  const results = new Map<string, RecordChange & { type: "corrected" }>();
  const unregistered = new Map(sequel.unregistered.map((object) => [fileIdOf(object), object]));
  const places: string[] = [];
  for (const { step, outcomes } of batches) {
    const { files, delivery } = sequel.steps[step] as RebuildSequel["steps"][number];
    const byId = new Map(files.map((file) => [file.id, file]));
    for (const outcome of outcomes) {
      const { id, key, rank } = byId.get(outcome.id) as (typeof files)[number];
      const result = resultOf(outcome, rank, delivery, true);
      // A part that is in several deliveries counts if any of them has loaded.
      const earlier = results.get(id)?.result;
      const loads = [...(earlier?.loads ?? []), ...(result.loads ?? [])];
      const merged = earlier?.loads ? { ...(result.loads ? result : earlier), loads } : result;
      results.set(id, { id, key, type: "corrected", result: merged, landed: unregistered.get(id) });
      if (result.loads) places.push(sequel.places[id] as string, ...(delivery ? [placeOf(delivery)] : []));
    }
  }
  const count = (state: FileState): number =>
    [...results.values()].filter(({ result }) => result.state === state).length;
  const metrics = { filesLoaded: count("loaded"), filesRejected: count("rejected") };
  const changes = [...sequel.changes, ...results.values()];
  return (rows) => ({
    kind: "ended",
    outcomes: [],
    changes,
    newestLoaded: places.sort().at(-1) ?? "",
    ending: { state: "succeeded", rows, metrics },
  });
}
