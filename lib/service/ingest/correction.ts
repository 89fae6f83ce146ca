/**
 * A correction changes which files count, or how much of one. It is a difference, and not a rebuild:
 *
 *     scope   its own files alone, to learn their keys or partitions
 *     before  the ledger as it is, for those keys, each file read as it was read
 *     after   the ledger as it will be, likewise
 *
 * The table then takes what differs between `before` and `after`. An append table needs only the files concerned, and
 * an overwritten one only those since the last overwrite.
 */

import { mapConcurrently } from "../../concurrently.ts";
import type { Snapshot } from "../../delta/log/index.ts";
import { storedDefinition } from "../../delta/protocol/index.ts";
import { AlluviumError } from "../../errors.ts";
import { canTrace } from "../../load/load-files.ts";
import type { FileOutcome, LoadSettings, Owner, Reading, Rereading } from "../../load/terms.ts";
import { hasMixedIdentities, loadReading, NO_ROWS, semanticsOf, storeReading } from "../../load/terms.ts";
import type { Difference } from "../../load/undo/index.ts";
import {
  applyDifference,
  emptyFoldOf,
  foldSettingsOf,
  prepareToCorrect,
  rereadingOf,
  scopeColumns,
} from "../../load/undo/index.ts";
import type { LogNotes, OpenCursor } from "../inbox/cursor.ts";
import type { Delivery, FileLoad, FileRecord } from "../inbox/file-records.ts";
import { standingTurn } from "../inbox/file-state.ts";
import type { KnownFile, LedgerEntry } from "../inbox/ledger.ts";
import { allFiles, filesUnder, inLedgerOrder, ledgerOf, newestIn, withStandIns } from "../inbox/ledger.ts";
import { loadSettingsOf, storedSettingsOf } from "../inbox/load-settings.ts";
import { changesByHand, followLog, stillInEffect } from "../inbox/log-notes.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import type { Ended, Manifest, RecordChange } from "./batch-documents.ts";
import { batchTransaction, claimCommit, endWithoutRows } from "./commit-decision.ts";
import type { FoldPlan } from "./folds.ts";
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
import { isLate } from "./landing-order.ts";
import { rewritingOf } from "./limits.ts";

/** How the ledger is to change. */
export interface LedgerChange {
  /** New files, which are read under today's settings. They have their ranks. */
  readonly entering?: readonly FileRecord[];
  readonly leaving?: readonly FileRecord[];
  /** A version that counts again as it did before it was replaced. */
  readonly returning?: FileRecord;
  /** Files whose bad rows are read again under today's settings. */
  readonly replayed?: readonly FileRecord[];
  /** To make when it commits, besides those that follow from the above. */
  readonly changes?: readonly RecordChange[];
}

export interface CorrectionSequel extends Pick<Difference, "leaving" | "isNewest" | "sparesAfter" | "doubt"> {
  readonly kind: "correction";
  /** Under which the difference is applied. They are today's if a file is read under those. */
  readonly settings: LoadSettings;
  /** The name of today's reading, if a file is read under it. */
  readonly reading?: string;
  readonly schema: string;
  /** Whether the table itself stands for `before`. */
  readonly isAgainstTable: boolean;
  readonly isAssumed: boolean;
  /** The files whose outcomes in `after` are recorded, with the loads that they will then have. */
  readonly taken: readonly (Pick<FileRecord, "id" | "key" | "rows" | "notes"> & {
    readonly loads: readonly FileLoad[];
    readonly isReplayed?: boolean;
  })[];
  readonly changes: readonly RecordChange[];
  readonly newestLoaded?: string;
}

const [NEW, ASSUMED] = ["new", "assumed"];
const MAX_REASONS = 20;

export async function planCorrection(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  change: LedgerChange,
  signal: AbortSignal,
): Promise<undefined> {
  const { table } = cursor;
  const { entering = [], leaving = [], replayed = [], returning } = change;
  const owner = service.lake.owner(table);
  const today = loadSettingsOf(service, table);
  const readsAfresh = entering.length + replayed.length > 0;
  if (readsAfresh)
    await withScratch(service.resources, (engine) =>
      prepareToCorrect({
        ...owner,
        settings: today,
        batch: { ...rewritingOf(service), storesSettings: true },
        engine,
        signal,
      }),
    );
  const snapshot = (await owner.log.latestForWriting()) ?? owner.log.notFound();
  const stored = await storedSettingsOf(service, table, snapshot);
  const inForce =
    readsAfresh || !stored.reading ? { settings: today, table: storedDefinition(snapshot.definition) } : stored.reading;
  const onlyAppends =
    semanticsOf(inForce.settings).replaces === "nothing" &&
    (readsAfresh ? stored.hasOneIdentity : !hasMixedIdentities(snapshot.definition));
  const own = [...entering, ...leaving, ...replayed, ...(returning ? [returning] : [])];
  const ownIds = new Set(own.map(({ id }) => id));
  const isOwn = ({ file }: LedgerEntry): boolean => ownIds.has(file.id);
  const notes = await followLog(service, table);
  const { known, isWhole, isAgainstTable } = await filesConcerned(service, table, own, leaving, onlyAppends, notes);

  const readings = await Rereadings.of(service, table, snapshot, today, known);
  const ledger = ledgerOf(known);
  const changed = changedLedger(ledger, known, change, manifest.delivery);
  const [was, willBe] = [ledger, changed].map((entries) =>
    readings.sinceLastOverwrite(readings.resolve(entries), (entry) => entries === changed && isOwn(entry)),
  ) as [LedgerEntry[], LedgerEntry[]];
  const changesRows = isAgainstTable || [...was, ...willBe].some(isOwn);
  const lost = changesRows ? [...(isAgainstTable ? [] : was), ...willBe].filter(({ file }) => !file.isKept) : [];
  const [before, after] = [isAgainstTable ? [] : was, willBe].map((entries) =>
    entries.filter(({ file }) => changesRows && file.isKept),
  ) as [LedgerEntry[], LedgerEntry[]];
  const isAssumed = [...before, ...after].some(({ load }) => load.readings[0]?.startsWith(ASSUMED));
  const needsOthers = !onlyAppends || isAgainstTable;
  const missing = lost.filter((entry) => needsOthers || isOwn(entry)).map(({ file }) => file);
  checkLosses(manifest, [
    ...(isAgainstTable
      ? changesByHand(notes).map((each) => `${each}, since ${named(leaving)} can no longer be read`)
      : []),
    ...(isAgainstTable && isAssumed
      ? ["any rows that today's settings read otherwise than an earlier release did"]
      : []),
    ...(missing.length > 0 ? [`the rows of ${named(missing)}, which the landing bucket no longer has`] : []),
  ]);
  const isDoubtful = !onlyAppends && !isAgainstTable && (isAssumed || missing.length > 0);
  const doubt = !isDoubtful ? undefined : isForced(manifest) ? "skip others" : "must match";

  const used = readings.rereadingsOf([...before, ...after]);
  const columns = scopeColumns(
    snapshot.definition,
    Object.values(used).map((each) => foldSettingsOf(each)),
  );
  const isScoped =
    columns.length > 0 && !isAgainstTable && doubt !== "must match" && ![...before, ...after].every(isOwn);
  const scope = isScoped ? { folder: newFoldFolder(), columns } : undefined;
  const start = emptyFoldOf(snapshot.definition);
  const fold = (entries: readonly LedgerEntry[], folder: string, narrowed: typeof scope | "source"): Promise<string> =>
    storeFold(
      service,
      cursor,
      { folder, settings: today, rereading: { start, readings: used, scope: narrowed } },
      stepsOf(entries, () => true),
    );
  const inAfter = new Set(after.filter(isOwn).map(({ file }) => file.id));
  const gathered = [
    ...before.filter(
      (entry) => isOwn(entry) && (!inAfter.has(entry.file.id) || entry.load.readings[0]?.startsWith(ASSUMED)),
    ),
    ...after.filter(isOwn),
  ];
  const folds = [
    ...(scope ? [await fold(gathered, scope.folder, "source")] : []),
    await fold(before, newFoldFolder(), scope),
    await fold(after, newFoldFolder(), scope),
  ];

  const reading = readsAfresh ? await storeReading(owner.log, today, snapshot.definition) : undefined;
  const asRecorded = (load: FileLoad): FileLoad => ({
    ...load,
    readings: load.readings.map((name) => (name === NEW ? (reading as string) : name)),
  });
  const loadsById = new Map<string, FileLoad[]>();
  for (const { file, load } of changed.filter(isOwn))
    loadsById.set(file.id, [...(loadsById.get(file.id) ?? []), asRecorded(load)]);
  const isReplayed = new Set(replayed.map(({ id }) => id));
  const taken = own.flatMap(({ id, key, rows, notes }) => {
    const loads = loadsById.get(id);
    return loads ? { id, key, rows, notes, loads, isReplayed: isReplayed.has(id) } : [];
  });
  await beginFolds<CorrectionSequel>(service, cursor, snapshot, folds, {
    kind: "correction",
    settings: readsAfresh ? today : foldSettingsOf(rereadingOf(inForce, "stored", snapshot.definition, today.renamed)),
    ...{ reading, isAgainstTable, isAssumed, doubt, taken },
    schema: snapshot.metadata.schemaString,
    leaving: leaving.map(({ id }) => id),
    isNewest: entering.length > 0 && !isLate(cursor, manifest.delivery ?? (entering[0] as FileRecord)),
    sparesAfter: onlyAppends && !isAgainstTable,
    changes: change.changes ?? [],
    newestLoaded: isWhole ? newestIn(changed) : undefined,
  });
}

/** The files that the folds need. If one that leaves can no longer be read, only the table can stand for `before`. */
async function filesConcerned(
  service: Service,
  table: string,
  own: readonly FileRecord[],
  leaving: readonly FileRecord[],
  onlyAppends: boolean,
  notes: LogNotes | undefined,
): Promise<{ known: KnownFile[]; isWhole: boolean; isAgainstTable: boolean }> {
  const ids = new Set(own.map(({ id }) => id));
  const ofKeys = withStandIns(await filesUnder(service, table, [...new Set(own.map(({ key }) => key))]));
  const isAgainstTable = ofKeys.some(({ id, isKept }) => !isKept && leaving.some((file) => file.id === id));
  if (!onlyAppends || isAgainstTable)
    return { known: withStandIns(await allFiles(service, table)), isWhole: true, isAgainstTable };
  // If a row that leaves has been deleted by hand, an equal one from a later file must not go in its place.
  const since = Math.min(...leaving.map(({ version }) => version ?? Infinity));
  const [changedAt = Infinity] = stillInEffect(notes, "byHand", since);
  const others = changedAt < Infinity ? withStandIns(await allFiles(service, table)) : [];
  const later = others.filter(({ id, turns }) => !ids.has(id) && (standingTurn(turns)?.since ?? -1) > changedAt);
  return { known: [...ofKeys.filter(({ id }) => ids.has(id)), ...later], isWhole: false, isAgainstTable };
}

function changedLedger(
  ledger: readonly LedgerEntry[],
  known: readonly KnownFile[],
  change: LedgerChange,
  delivery: Delivery | undefined,
): LedgerEntry[] {
  const { entering = [], leaving = [], replayed = [], returning } = change;
  const [isLeaving, isReplayed] = [leaving, replayed].map((files) => new Set(files.map(({ id }) => id))) as [
    Set<string>,
    Set<string>,
  ];
  const byId = new Map(known.map((file) => [file.id, file]));
  const returned = returning?.turns?.findLast(({ loads, isUndone }) => loads && !isUndone)?.loads ?? [];
  return inLedgerOrder([
    ...ledger
      .filter(({ file }) => !isLeaving.has(file.id))
      .map(({ file, load }) => ({
        file,
        load: isReplayed.has(file.id) && file.isKept ? { ...load, readings: [...load.readings, NEW] } : load,
      })),
    // Fetching one says whether it is gone.
    ...entering.map((file) => ({
      file: { ...file, isKept: true },
      load: { rank: file.rank, readings: [NEW], delivery },
    })),
    ...returned.map((load) => ({ file: byId.get(returning?.id as string) as KnownFile, load })),
  ]);
}

/** The readings that a table's files name, with today's standing in for those that were not stored. */
class Rereadings {
  private constructor(
    private readonly snapshot: Snapshot,
    private readonly today: LoadSettings,
    private readonly byName: ReadonlyMap<string, Reading | undefined>,
    private readonly hasAllLineage: boolean,
  ) {}

  static async of(
    service: Service,
    table: string,
    snapshot: Snapshot,
    today: LoadSettings,
    files: readonly FileRecord[],
  ): Promise<Rereadings> {
    const names = [
      ...new Set(
        files.flatMap(({ turns = [] }) =>
          turns.flatMap(({ loads = [], isUndone }) => (isUndone ? [] : loads.flatMap((load) => load.readings))),
        ),
      ),
    ];
    const stored = await mapConcurrently(
      names,
      PARALLEL_CALLS,
      async (name) => [name, await loadReading(service.lake.log(table), name)] as const,
    );
    const asToday = (settings: LoadSettings): Reading => ({ settings, table: storedDefinition(snapshot.definition) });
    const assumed = [false, true].map(
      (lineage) => [`${ASSUMED} ${lineage}`, asToday({ ...today, lineage, keepsOrder: false })] as const,
    );
    return new Rereadings(
      snapshot,
      today,
      new Map([...stored, ...assumed, [NEW, asToday(today)]]),
      await canTrace(snapshot, false),
    );
  }

  /** Gives each entry readings that can be had. */
  resolve(entries: readonly LedgerEntry[]): LedgerEntry[] {
    return entries.map(({ file, load }) => {
      if (load.readings.length > 0 && load.readings.every((name) => this.byName.get(name))) return { file, load };
      const name = load.readings.includes(NEW) ? NEW : `${ASSUMED} ${load.hasLineage === true || this.hasAllLineage}`;
      return { file, load: { ...load, readings: [name] } };
    });
  }

  /** Leaves out what a later file has wholly replaced, but for the entries that `isKept`. */
  sinceLastOverwrite(entries: readonly LedgerEntry[], isKept: (entry: LedgerEntry) => boolean): LedgerEntry[] {
    // A snapshot leaves an unchanged row as it was, and so with the lineage that it had.
    const hasLineage = this.snapshot.definition.schema.fields.some(
      ({ name }) => name === "_source_key" || name === "_file_order",
    );
    const last = entries.findLast(({ load, file }) => {
      const { replaces, hasKeys, identity } = semanticsOf(
        (this.byName.get(load.readings[0] as string) as Reading).settings,
      );
      return replaces === "table" && !identity.history && (hasKeys ? !hasLineage : file.state !== "empty");
    });
    const first = entries.findIndex(
      (entry) => entry === last || (last?.load.delivery && entry.load.delivery?.id === last.load.delivery.id),
    );
    return entries.filter((entry, at) => at >= first || isKept(entry));
  }

  rereadingsOf(entries: readonly LedgerEntry[]): Record<string, Rereading> {
    const names = [...new Set(entries.flatMap(({ load }) => load.readings))];
    const kindOf = (name: string): Rereading["kind"] =>
      name === NEW ? "new" : name.startsWith(ASSUMED) ? "assumed" : "stored";
    return Object.fromEntries(
      names.map((name) => [
        name,
        rereadingOf(this.byName.get(name) as Reading, kindOf(name), this.snapshot.definition, this.today.renamed),
      ]),
    );
  }
}

/** For when every fold has ended, or one has stopped. */
export async function commitCorrection(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  plan: FoldPlan<CorrectionSequel>,
  signal: AbortSignal,
): Promise<void> {
  const { table } = cursor;
  const { sequel } = plan;
  const ofFolds = await mapConcurrently(plan.folds, PARALLEL_CALLS, (key) => outcomesOfFold(service, key));
  const refused = ofFolds.flat().flatMap((batch) => batch.refused);
  const ownRefused = refused.filter(({ id }) => manifest.files.some((file) => file.id === id));
  if (ownRefused.length > 0) return endWithoutRows(service, cursor, { kind: "ended", outcomes: ownRefused });
  if (refused.length > 0)
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `${named(refused)} no longer loads as it did, so nothing was changed. Rebuild the table instead. ${refused[0]?.reason}`,
    );

  const owner = service.lake.owner(table);
  const [before, after] = await mapConcurrently(plan.folds.slice(-2), 2, async (key) =>
    (await foldView(service, table, key)).view.lake.owner(table),
  );
  const verdict = verdictOf(
    manifest,
    sequel,
    (ofFolds.at(-1) ?? []).flatMap(({ outcomes }) => outcomes),
  );
  const notes = (): Promise<LogNotes | undefined> => followLog(service, table);
  await withScratch(service.resources, (engine) =>
    applyDifference({
      ...sequel,
      ...owner,
      before: sequel.isAgainstTable ? owner : (before as Owner),
      after: after as Owner,
      entering: sequel.taken.map(({ id }) => id),
      batch: { ...rewritingOf(service), storesSettings: sequel.reading !== undefined },
      transaction: batchTransaction(cursor),
      engine,
      signal,
      async check(snapshot) {
        const isAltered =
          snapshot.metadata.schemaString !== sequel.schema &&
          stillInEffect(await notes(), "edits", plan.table?.version).length > 0;
        if (isAltered || (await isOutdated(service, cursor, plan, snapshot))) throw new OutdatedError();
        if (sequel.isAgainstTable) checkLosses(manifest, changesByHand(await notes(), plan.table?.version));
      },
      checkMissing: async (count) => checkMissing(manifest, sequel, await notes(), count),
      approve(proposal) {
        const { metrics } = proposal.change ?? {};
        const ending = verdict.ending?.state === "succeeded" ? { metrics, ...verdict.ending } : undefined;
        return claimCommit(service, cursor, { ...verdict, ending }, proposal);
      },
    }),
  );
}

/** A row that was deleted by hand is no loss. One that was changed by hand would stay, and cannot be told from others. */
function checkMissing(
  manifest: Manifest,
  { isAssumed }: CorrectionSequel,
  notes: LogNotes | undefined,
  count: number,
): void {
  const [byHand, edits] = [stillInEffect(notes, "byHand"), stillInEffect(notes, "edits")];
  if (isForced(manifest) || (byHand.length > 0 && edits.length === 0 && !isAssumed)) return;
  const cause = isAssumed
    ? "They were loaded by a release that did not store how it read them: put back the settings that they loaded under"
    : edits.length > 0
      ? `They may have been changed by hand, in version ${edits.slice(-10).join(", ")}: delete them by hand`
      : "The settings compute values that differ from run to run: delete them by hand";
  const remedy =
    manifest.kind === "job" ? "force this to take out the others" : "unload the old version with force, and retry";
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    `${count} of the rows to take out are not in the table as their file gives them, so nothing was changed. ${cause}, and ${remedy}.`,
  );
}

function verdictOf(manifest: Manifest, sequel: CorrectionSequel, inAfter: readonly FileOutcome[]): Ended {
  const byId = new Map(inAfter.map((outcome) => [outcome.id, outcome]));
  const isNew = new Set(manifest.files.map(({ id }) => id));
  const { reading, settings, newestLoaded } = sequel;
  const outcomes = inAfter
    .filter(({ id }) => isNew.has(id))
    .map((outcome) => ({ ...outcome, reading, hasLineage: settings.lineage }));
  const changes = [...sequel.changes];
  const replay = { rowsLoaded: 0, rowsLeft: 0, unread: [] as string[] };
  for (const { id, key, loads, isReplayed, notes, rows: was = NO_ROWS } of sequel.taken.filter(
    ({ id }) => !isNew.has(id),
  )) {
    const {
      state,
      rows = was,
      reason = state ? undefined : "The landing bucket no longer has it.",
    } = byId.get(id) ?? {};
    const left = Math.max(0, was.rejected - rows.rejected);
    if (isReplayed && reason) replay.unread.push(`${key}: ${reason}`);
    replay.rowsLoaded += Math.max(0, left - (rows.filtered ?? 0) + (was.filtered ?? 0));
    replay.rowsLeft += rows.rejected;
    if (!isReplayed || left > 0)
      changes.push({
        id,
        key,
        type: "corrected",
        result: { state: state === "empty" ? state : "loaded", rows, notes, loads },
      });
  }
  const isReplay = sequel.taken.some(({ isReplayed }) => isReplayed);
  const result = isReplay && {
    rows: replay.rowsLoaded,
    metrics: { ...replay, unread: replay.unread.slice(0, MAX_REASONS) },
  };
  return { kind: "ended", outcomes, changes, newestLoaded, ending: { state: "succeeded", ...result } };
}
