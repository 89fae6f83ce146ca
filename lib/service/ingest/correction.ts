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

import { storedDefinition } from "../../delta/protocol/index.ts";
import type { LoadSettings } from "../../load/terms.ts";
import { hasChecks, storeReading } from "../../load/terms.ts";
import type { Difference } from "../../load/undo/index.ts";
import {
  emptyFoldOf,
  foldSettingsOf,
  prepareToCorrect,
  rereadingOf,
  scopeColumns,
  volatileIdentityOf,
  volatileIn,
} from "../../load/undo/index.ts";
import type { LogNotes, OpenBatch, OpenCursor } from "../inbox/cursor.ts";
import { type Delivery, type FileLoad, type FileRecord, withReading } from "../inbox/file-records.ts";
import { loadsOf, standingTurn } from "../inbox/file-state.ts";
import type { KnownFile, LedgerEntry } from "../inbox/ledger.ts";
import { allFiles, filesUnder, inLedgerOrder, ledgerOf, newestIn, withStandIns } from "../inbox/ledger.ts";
import { hasOnlyAppended, loadSettingsOf, storedSettingsOf } from "../inbox/load-settings.ts";
import { changesByHand, followLog, hasOnlyLostRows, stillInEffect } from "../inbox/log-notes.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import type { BatchFile, Manifest, RecordChange } from "./batch-documents.ts";
import { beginFolds, checkLosses, isForced, named, newFoldFolder, stepsOf, storeFold } from "./folds.ts";
import { isLate } from "./landing-order.ts";
import { rewritingOf } from "./limits.ts";
import { ASSUMED, NEW, Rereadings } from "./rereadings.ts";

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

export interface CorrectionSequel
  extends Pick<Difference, "leaving" | "isNewest" | "sparesAfter" | "doubt" | "volatile"> {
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
  /** The files that the table's checks must see. */
  readonly checked?: readonly BatchFile[];
  readonly changes: readonly RecordChange[];
  readonly newestLoaded?: string;
}

export function checksOfUnload(manifest: Manifest, { checks }: LoadSettings): LoadSettings["checks"] {
  return isForced(manifest) ? undefined : checks;
}

function asChecked({ turns: _, ...file }: FileRecord, { open }: OpenCursor): BatchFile {
  const lists = open.setAside?.[file.id];
  return { ...file, setAside: lists && [lists] };
}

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
  // Only the whole ledger can show that today's settings read a file as an earlier release did.
  const needsProof = !isForced(manifest) && leaving.flatMap(loadsOf).some(({ readings }) => readings.length === 0);
  const onlyAppends =
    !needsProof && hasOnlyAppended(inForce.settings, snapshot) && (!readsAfresh || stored.hasOneIdentity);
  const own = [...entering, ...leaving, ...replayed, ...(returning ? [returning] : [])];
  const ownIds = new Set(own.map(({ id }) => id));
  const isOwn = ({ file }: LedgerEntry): boolean => ownIds.has(file.id);
  const notes = await followLog(service, table);
  const asInForce = rereadingOf(inForce, "stored", snapshot.definition, today.renamed);
  const unrepeatable = await volatileIdentityOf(asInForce);
  const concerned = await filesConcerned(service, table, own, leaving, onlyAppends, notes);
  const { known, isWhole } = concerned;
  const isAgainstTable = concerned.isAgainstTable || unrepeatable.length > 0;

  const readings = await Rereadings.of(service, table, snapshot, today, known);
  const ledger = ledgerOf(known);
  const changed = changedLedger(ledger, known, change, manifest.delivery, cursor.open.setAside);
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
    ...unrepeatable.map((name) => `the values of ${name} in other files' rows, which select would compute afresh`),
    ...(isAgainstTable
      ? changesByHand(notes).map((each) =>
          concerned.isAgainstTable ? `${each}, since ${named(leaving)} can no longer be read` : each,
        )
      : []),
    ...(isAgainstTable && isAssumed
      ? ["any rows that today's settings read otherwise than an earlier release did"]
      : []),
    ...(missing.length > 0 ? [`the rows of ${named(missing)}, which the landing bucket no longer has`] : []),
  ]);
  const isDoubtful = !onlyAppends && !isAgainstTable && (isAssumed || missing.length > 0);
  const proof = hasOnlyLostRows(notes) ? "must cover" : "must match";
  const doubt = !isDoubtful ? undefined : isForced(manifest) ? "skip others" : proof;

  const used = readings.rereadingsOf([...before, ...after]);
  const columns = scopeColumns(
    snapshot.definition,
    Object.values(used).map((each) => foldSettingsOf(each)),
  );
  const isScoped = columns.length > 0 && !isAgainstTable && doubt !== proof && ![...before, ...after].every(isOwn);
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
    settings: readsAfresh ? today : { ...foldSettingsOf(asInForce), checks: checksOfUnload(manifest, today) },
    checked: hasChecks(today)
      ? [
          ...entering,
          ...changed.filter(({ file }) => isReplayed.has(file.id) && file.isKept).map(({ file }) => file),
        ].map((file) => asChecked(file, cursor))
      : [],
    ...{ reading, isAgainstTable, isAssumed, doubt, taken },
    volatile: await volatileIn(Object.values(used)),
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
  setAside: OpenBatch["setAside"] = {},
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
        load: isReplayed.has(file.id) && file.isKept ? withReading(load, NEW, setAside[file.id]) : load,
      })),
    // Fetching one says whether it is gone.
    ...entering.map((file) => ({
      file: { ...file, isKept: true },
      load: withReading({ rank: file.rank, readings: [], delivery }, NEW, setAside[file.id]),
    })),
    ...returned.map((load) => ({ file: byId.get(returning?.id as string) as KnownFile, load })),
  ]);
}
