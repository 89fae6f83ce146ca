import { conformRows, NewRows } from "../../delta/data/new-rows.ts";
import { joinStaged, type StagedRows, stageRows } from "../../delta/data/staged.ts";
import { writeDataFiles } from "../../delta/data/write-files.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { typedLiteral } from "../../delta/expression/ast.ts";
import { planAdding, type WriteMode } from "../../delta/operations/write.ts";
import type { AddFile } from "../../delta/protocol/actions.ts";
import { totalRows } from "../../delta/protocol/statistics.ts";
import { restoreDefinition, type StoredDefinition, storedDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { messageOf } from "../../errors.ts";
import { NO_ROWS } from "../../service/inbox/reports.ts";
import type { Outcome } from "../../service/ingest/batch.ts";
import { fetchFiles } from "../../service/ingest/fetch.ts";
import { landedColumns } from "../engine/source-columns.ts";
import { eventColumns } from "../modes/change-events.ts";
import { unreadable } from "../reading/format.ts";
import { outcomesOf } from "../steps/plan-load.ts";
import {
  type BadRowReport,
  isRejection,
  isSuspect,
  type LandedFile,
  refusalOfBadRows,
  type Staged,
  Stager,
} from "../steps/read-batch.ts";
import { ownColumns } from "../steps/shape-rows.ts";
import { LINEAGE } from "../table/definition.ts";
import { keyBounds } from "../table/lookup.ts";
import { fetchPiece, loneFile } from "./pieces.ts";
import { beginSurvey } from "./profile.ts";
import type { LargeLoad, PieceRange, Round } from "./round.ts";
import { beginShuffle, type Events } from "./shuffle.ts";

/** Without a piece, the task takes every file of the batch whole. */
type Task = { readonly piece?: PieceRange };

interface Converted {
  /** The piece does not bear out the judgement made from the first. */
  readonly doubtful?: boolean;
  readonly outcomes: readonly Outcome[];
  readonly badRows?: BadRowReport;
  readonly quarantined?: StagedRows;
  /** Present if it is not the one in the notes. */
  readonly definition?: StoredDefinition;
  /** Data files of the table. */
  readonly added?: readonly AddFile[];
  /** A merge's rows instead, their distinct keys, and a condition that all of those meet. */
  readonly events?: Events;
}

const DOUBTFUL: Converted = { doubtful: true, outcomes: [] };

/** Gives landed rows their types. An append's go straight into the table's files. */
export const convert: Round<Task, Converted> = {
  async run(load, { piece }) {
    const { service, cursor, notes, work, signal } = load;
    if (piece) {
      return convertFiles(load, [await fetchPiece(load, piece)]).catch((error: unknown) => {
        if (notes.hopedMeaning && isSuspect(error)) return DOUBTFUL;
        throw error;
      });
    }
    const { fetched, withUnread } = await fetchFiles(service, cursor, notes.files, () => work.engine.newPath(), signal);
    const converted = await convertFiles(load, fetched);
    return { ...converted, outcomes: withUnread(converted.outcomes) };
  },

  async after(load, done) {
    const results = done.map(({ result }) => result);
    if (results.some(({ doubtful }) => doubtful)) return beginSurvey(load);
    const { notes, work, snapshot, policy } = load;
    const outcomes = notes.pieces ? [outcomeOfPieces(load, results)] : results.flatMap((each) => each.outcomes);
    // Each piece takes identity values after those of the pieces before it.
    const stored = results.findLast((each) => each.definition)?.definition ?? notes.definition;
    if (!stored || !outcomes.some(({ state }) => state === "loaded")) return { notes: { outcomes } };
    const found = { outcomes, definition: stored, quarantined: joinStaged(results.map((each) => each.quarantined)) };
    if (policy.mode === "merge") {
      const events = results.flatMap((each) => each.events ?? []);
      return beginShuffle({ ...load, notes: { ...notes, ...found } }, events);
    }
    const added = results.flatMap((each) => each.added ?? []);
    const definition = restoreDefinition(stored, snapshot?.definition);
    return {
      notes: found,
      change: await planAdding(work, snapshot, definition, added, { mode: policy.mode as WriteMode }),
    };
  },
};

async function convertFiles(load: LargeLoad, files: readonly LandedFile[]): Promise<Converted> {
  const stager = new Stager(load.work.engine, files, load.policy);
  const attempt = async (careful: boolean): Promise<Converted> =>
    keep(load, files, await stager.stage(load.snapshot?.definition, careful, files.length));
  return attempt(false).catch((error: unknown) => {
    if (isSuspect(error)) return attempt(true);
    throw error;
  });
}

async function keep(load: LargeLoad, files: readonly LandedFile[], staged: Staged): Promise<Converted> {
  const { service, notes, policy, work } = load;
  const [piece, verdict] = [files[0]?.piece, staged.verdicts.get(0)];
  // Even the engine's own failure to read a piece is a verdict on the file, which another job would only repeat.
  if (piece && verdict?.state === "rejected")
    throw isRejection(verdict.error) ? verdict.error : unreadable(messageOf(verdict.error), verdict.error);
  if (!staged.definition) return { outcomes: await outcomesOf(files, staged) };
  const accepted = verdict?.state === "accepted" ? verdict : undefined;
  if (notes.hopedMeaning && notes.hopedMeaning !== accepted?.meaning) return DOUBTFUL;

  const definition = load.definition ?? staged.definition;
  const stage = (rows: Relation): Promise<StagedRows> => stageRows(rows, service.work, notes.folder);
  const { file, line, text, fault } = landedColumns(work.engine);
  const bad = policy.badRows === "quarantine" ? staged.bad.map((rows) => rows.pick([file, line, text, fault])) : [];
  const common = {
    badRows: accepted?.badRows,
    quarantined: bad.length > 0 ? await stage(Relation.union(bad)) : undefined,
  };
  const changed = (after: TableDefinition): StoredDefinition | undefined =>
    after === load.definition ? undefined : storedDefinition(after);

  const groups = staged.groups.map((rows) => withLoadTime(load, rows));
  if (policy.mode === "merge") {
    const [rows] = groups as [Relation];
    const { keys } = eventColumns(rows, policy);
    const events = {
      rows: await stage(rows.with([{ name: text, expression: typedLiteral("string", null) }])),
      keys: await stage(rows.pick(keys).distinct()),
      bounds: await keyBounds(definition, rows, keys),
    };
    return { ...common, events, definition: changed(definition), outcomes: await outcomesOf(files, staged) };
  }
  const fresh = new NewRows(definition, piece?.from);
  const rows = await fresh.complete(conformRows(ownColumns(Relation.union(groups)), definition));
  const added = await writeDataFiles(work, definition, rows);
  const outcomes = await outcomesOf(files, staged, { written: totalRows(added) });
  return { ...common, added, definition: changed(fresh.definition), outcomes };
}

function withLoadTime({ policy, notes }: LargeLoad, rows: Relation): Relation {
  const { name, type } = LINEAGE.time;
  if (!policy.lineage || !rows.names.includes(name)) return rows;
  return rows.with([{ name, expression: typedLiteral(type, notes.loadedAt) }]);
}

function outcomeOfPieces(load: LargeLoad, results: readonly Converted[]): Outcome {
  const { id } = loneFile(load);
  const counts = results.flatMap(({ outcomes }) => outcomes.map(({ rows }) => rows));
  const [read, rejected] = (["read", "rejected"] as const).map((name) =>
    counts.reduce((sum, rows) => sum + rows[name], 0),
  ) as [number, number];
  const first = results.find(({ badRows }) => badRows)?.badRows;
  const refusal = first && refusalOfBadRows(load.policy, { ...first, count: rejected, read });
  if (refusal) return { id, state: "rejected", reason: refusal.message, rows: { ...NO_ROWS, read, rejected: read } };
  const rows = { read, applied: read - rejected, superseded: 0, rejected };
  return read === 0 ? { id, state: "empty", rows } : { id, state: "loaded", rows, digest: load.notes.digest };
}
