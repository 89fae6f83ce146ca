import { conformRows, NewRows } from "../../delta/data/new-rows.ts";
import { splitBySize } from "../../delta/data/read-files.ts";
import { joinStaged, type StagedRows, stageRows } from "../../delta/data/staged.ts";
import { writeDataFiles } from "../../delta/data/write-files.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { typedLiteral } from "../../delta/expression/ast.ts";
import { type PartitionTexts, planAdding, type WriteMode } from "../../delta/operations/write.ts";
import type { AddFile } from "../../delta/protocol/actions.ts";
import { totalRows } from "../../delta/protocol/statistics.ts";
import { restoreDefinition, type StoredDefinition, storedDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { AlluviumError } from "../../errors.ts";
import { highestOf, ownColumns, sourceColumns, withFilesFrom } from "../engine/source-columns.ts";
import { movesIn, UNCHANGED } from "../engine/unchanged-values.ts";
import { type FileProfile, sumProfiles } from "../reading/file-profile.ts";
import { type FileOutcome, rejectedOutcome } from "../report/outcome.ts";
import { isEngineRefusal, resultOrError } from "../report/rejection.ts";
import { fieldFor } from "../schema/names.ts";
import { incomingRowsOf, withCheckedColumns, withLists } from "../steps/check-load.ts";
import { type BadRowReport, refusalOfBadRows } from "../steps/check-rows.ts";
import { countOutcomes, notesOnErased } from "../steps/count-outcomes.ts";
import { notesOnWidening } from "../steps/drift.ts";
import type { LandedFile } from "../steps/open-file.ts";
import { type Batch, BatchReader, type Checking, emptiedPartitions, eventsOf } from "../steps/read-batch.ts";
import { withColumnsFor } from "../steps/reread-file.ts";
import { screenOf } from "../steps/screen-rows.ts";
import { lackingInHeader, shapeOf } from "../steps/shape-rows.ts";
import { VALIDITY } from "../table/definition.ts";
import { eventColumns, keyBounds } from "../table/lookup.ts";
import { needsRetype } from "../table/retype.ts";
import { expandTruncates, withTruncates } from "../table/truncates.ts";
import { castToTableSchema } from "../table/validate.ts";
import { fetchPiece, loneFile } from "./pieces.ts";
import { beginProfiling, describeFile } from "./profile.ts";
import type { LargeLoad, PieceRange, Round, StagedIncoming } from "./round.ts";
import { beginShuffle, type Events } from "./shuffle.ts";

/** Without a piece, the task takes whole files: a slice of a large delivery's, or else all of the batch's. */
type Task = { readonly piece?: PieceRange; readonly slice?: readonly [from: number, to: number] };

const FILES_PER_TASK = 200;
/** What each file of a delivery may take of an identity column's values. */
const ROWS_PER_FILE = 2 ** 32;

export function wholeFileTasks({ state: { files }, settings, host: { limits } }: LargeLoad): Task[] {
  const weightOf = ({ size }: { size: number }): number => Math.max(size, limits.taskBytes / FILES_PER_TASK);
  const groups = settings.atomic ? splitBySize(files, weightOf, limits.taskBytes) : [];
  const starts = groups.map(([first]) => files.indexOf(first as (typeof files)[number]));
  return groups.length < 2 ? [{}] : starts.map((start, at) => ({ slice: [start, starts[at + 1] ?? files.length] }));
}

interface Converted {
  /** The piece does not bear out the types that were taken from the first. */
  readonly needsFullScan?: boolean;
  /** The table as a slice, or a piece of Parquet, needs it, which then wrote nothing. All must write for the same one. */
  readonly needs?: StoredDefinition;
  readonly outcomes: readonly FileOutcome[];
  readonly profile?: FileProfile;
  readonly badRows?: BadRowReport;
  readonly quarantined?: StagedRows;
  readonly incoming?: StagedIncoming;
  /** Present if it is not the state's. */
  readonly definition?: StoredDefinition;
  /** Data files of the table. */
  readonly added?: readonly AddFile[];
  readonly emptied?: readonly PartitionTexts[];
  /** A merge's rows instead, their distinct keys, and a condition that all of those meet. */
  readonly events?: Events;
}

/** Gives landed rows their types. An append's go straight into the table's files. */
export const convert: Round<Task, Converted> = {
  async run(load, { piece, slice }) {
    if (piece) return convertFiles(load, [await fetchPiece(load, piece)]);
    const { fetched, withUnread } = await load.host.fetchFiles(
      load.settings.source,
      () => load.work.engine.newPath(),
      ...(slice ?? []),
    );
    const lists = load.state.files.flatMap(({ id, setAside }) => (setAside?.[0] ? [[id, setAside[0]] as const] : []));
    const converted = await convertFiles(load, withLists(fetched, new Map(lists)), slice?.[0]);
    return { ...converted, outcomes: withUnread(converted.outcomes) };
  },

  async after(load, done) {
    const results = done.map(({ result }) => result);
    if (results.some(({ needsFullScan }) => needsFullScan)) return beginProfiling(load);
    const { state, work, snapshot, settings, mode } = load;
    const outcomes = state.pieces ? [await outcomeOfPieces(load, results)] : results.flatMap((each) => each.outcomes);
    if (settings.atomic && outcomes.some((outcome) => outcome.state === "rejected" || outcome.state === "deferred"))
      return { state: { outcomes } };
    const needs = results.find((each) => each.needs)?.needs;
    if (needs) return { state: { round: "convert", definition: needs }, tasks: done.map(({ task }) => task) };
    // Each piece takes identity values after those of the pieces before it.
    const stored = results.findLast((each) => each.definition)?.definition ?? state.definition;
    if (!stored || !outcomes.some((outcome) => outcome.state === "loaded")) return { state: { outcomes } };
    const definition = restoreDefinition(stored, snapshot?.definition);
    if (snapshot && !mode.replacesAllRows?.(settings) && needsRetype(snapshot, definition.schema))
      return { retypeTo: definition };

    const quarantined = joinStaged(results.map((each) => each.quarantined));
    const truncates = results.flatMap((each) => each.events?.truncates ?? []);
    const found = {
      outcomes,
      definition: storedDefinition(withTruncates(definition, truncates, settings)),
      quarantined,
      incoming: {
        rows: joinStaged(results.map(({ incoming }) => incoming?.rows)),
        setAside: joinStaged(results.map(({ incoming }) => incoming?.setAside)),
      },
      profile: undefined,
    };
    if (mode.mergeOf)
      return beginShuffle(
        { ...load, state: { ...state, ...found } },
        results.flatMap((each) => each.events ?? []),
      );
    const added = results.flatMap((each) => each.added ?? []);
    const emptied = results.flatMap((each) => each.emptied ?? []);
    return {
      state: found,
      change: await planAdding(work, snapshot, definition, added, { mode: settings.mode as WriteMode, emptied }),
    };
  },
};

/** `first` is the place of a slice's first file in its batch. */
async function convertFiles(load: LargeLoad, files: readonly LandedFile[], first?: number): Promise<Converted> {
  const { settings, mode, state, snapshot } = load;
  const reader = new BatchReader(load, files, mode, state.loadedAt);
  reader.screen = await screenOf(load, snapshot);
  const table = (first === undefined ? undefined : load.definition) ?? snapshot?.definition;
  const convertBy = async (checking: Checking): Promise<Converted> => {
    const batch = await reader.read(table, checking, Infinity, snapshot?.definition);
    const isIncomplete = batch.results.length < files.length || batch.results.some((each) => each.state === "rejected");
    if (settings.atomic && isIncomplete && !files[0]?.piece) return { outcomes: await countOutcomes(files, batch) };
    if (first === undefined || !batch.definition || batch.definition === load.definition)
      return writeBatch(load, files, batch, first);
    return { needs: storedDefinition(batch.definition), outcomes: [] };
  };
  const inBulk = await resultOrError(() => convertBy("bulk"), isEngineRefusal);
  return inBulk instanceof AlluviumError ? convertBy("each") : inBulk;
}

async function writeBatch(load: LargeLoad, files: readonly LandedFile[], batch: Batch, first = 0): Promise<Converted> {
  const { host, state, settings, work, mode } = load;
  const piece = files[0]?.piece;
  const result = piece && batch.results[0];
  const typed = result?.state === "accepted" ? result.file.typed : result?.state === "empty" ? result.typed : undefined;
  if (state.sampledSignature && typed?.typeSignature !== state.sampledSignature)
    return { needsFullScan: true, outcomes: [] };
  if (result?.state === "rejected") throw result.error;
  const profile = state.sampledSignature ? typed?.profile : undefined;
  if (!batch.definition) return { outcomes: await countOutcomes(files, batch), profile };

  const definition = load.definition ?? batch.definition;
  if (piece && notesOnWidening(definition, batch.definition).length > 0)
    return { needs: storedDefinition(withColumnsFor(definition, batch.definition)), outcomes: [] };
  const stage = (rows: Relation): Promise<StagedRows> =>
    stageRows(withFilesFrom(rows, first), host.store, state.folder);
  const stageForChecks = async (rows?: Relation): Promise<StagedRows | undefined> =>
    rows && stage(withCheckedColumns(castToTableSchema(rows, definition), settings));
  const incoming = incomingRowsOf(batch, settings);
  const setsAside = settings.badRows === "quarantine" || files.some(({ setAside }) => setAside);
  const common = {
    incoming: { rows: await stageForChecks(incoming.rows), setAside: await stageForChecks(incoming.setAside) },
    profile,
    badRows: result?.state === "accepted" ? result.badRows : undefined,
    quarantined: batch.bad && setsAside ? await stage(batch.bad) : undefined,
  };
  const changed = (after: TableDefinition): StoredDefinition | undefined =>
    after === load.definition ? undefined : storedDefinition(after);

  if (mode.mergeOf) {
    const { rows: own, truncates } = await expandTruncates(work, load.snapshot, eventsOf(batch) as Relation, settings);
    // All pieces must have the same columns, though only some leave values out.
    const lacking = fieldFor(definition.schema, UNCHANGED) && settings.changeLog && !own.names.includes(UNCHANGED);
    const rows = lacking ? own.with([{ name: UNCHANGED, expression: typedLiteral("string", null) }]) : own;
    const { keys, sequence = "" } = eventColumns(rows, settings);
    const events = {
      truncates,
      hasOwnRows: (await (batch.groups[0] as Relation).limit(1).count()) > 0,
      hasMoves: rows.names.includes(UNCHANGED) && (await movesIn(rows, sequence).count()) > 0,
      rows: await stage(
        rows.with([{ name: sourceColumns(work.engine).text, expression: typedLiteral("string", null) }]),
      ),
      keys: await stage(rows.pick(keys).distinct()),
      bounds: await keyBounds(definition, rows, mode.isWholeTable ? [] : keys),
      times:
        mode.isWholeTable && settings.history ? await stage(highestOf(rows, sequence || VALIDITY.from)) : undefined,
    };
    return { ...common, events, definition: changed(definition), outcomes: await countOutcomes(files, batch) };
  }
  const fresh = new NewRows(definition, piece?.from ?? first * ROWS_PER_FILE);
  const rows = await fresh.complete(conformRows(ownColumns(Relation.union(batch.groups)), definition));
  const added = await writeDataFiles(work, definition, rows);
  const outcomes = await countOutcomes(files, batch, { written: totalRows(added) });
  return { ...common, added, emptied: await emptiedPartitions(batch), definition: changed(fresh.definition), outcomes };
}

async function outcomeOfPieces(load: LargeLoad, results: readonly Converted[]): Promise<FileOutcome> {
  const [{ id }, { state, settings }] = [loneFile(load), load];
  const counts = results.flatMap(({ outcomes }) => outcomes.map(({ rows }) => rows));
  const sum = (name: "read" | "rejected" | "superseded" | "filtered"): number =>
    counts.reduce((total, rows) => total + (rows[name] ?? 0), 0);
  const [read, rejected, erased] = [sum("read"), sum("rejected"), sum("superseded")];
  const reports = results.flatMap(({ badRows }) => (badRows?.count ? badRows : []));
  const bad = reports.reduce((total, { count }) => total + count, 0);
  const refusal = reports[0] && refusalOfBadRows(settings, { ...reports[0], count: bad, read });
  if (refusal) return rejectedOutcome(id, refusal, read);
  const profile = state.sampledSignature ? sumProfiles(results.flatMap((each) => each.profile ?? [])) : state.profile;
  const described = await describeFile(load, profile);
  const { detected } = described;
  const { table, settings: readUnder } = load.reading;
  const shape = read > 0 ? shapeOf(loneFile(load), described, table, readUnder) : undefined;
  const widening = notesOnWidening(table, load.definition as TableDefinition);
  const notes = [...widening, ...(shape?.drift ?? []), ...notesOnErased(erased), ...described.notes];
  const filtered = sum("filtered");
  const applied = read - rejected - erased - filtered;
  const rows = { read, applied, superseded: erased, rejected, ...(filtered > 0 && { filtered }) };
  return read === 0
    ? { id, state: "empty", rows, notes, lacks: lackingInHeader(loneFile(load), described.schema, table, readUnder) }
    : {
        id,
        state: "loaded",
        rows,
        notes,
        detected,
        digest: state.digest,
        lacks: shape?.lacks,
        hasErasedRows: erased > 0,
      };
}
