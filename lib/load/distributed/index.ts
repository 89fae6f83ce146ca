/** The loader's steps, cut into rounds of tasks for a batch that is too large for one function. */

import { applyEdits } from "../../delta/data/rewrite.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import type { StagedRows } from "../../delta/data/staged.ts";
import { readStaged } from "../../delta/data/staged.ts";
import type { Workspace } from "../../delta/data/workspace.ts";
import { localPathsOf, workspace } from "../../delta/data/workspace.ts";
import type { EngineRequest } from "../../delta/engine/engine.ts";
import { Engine, newHiddenSuffix } from "../../delta/engine/engine.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { sqlOf } from "../../delta/operations/condition.ts";
import { findRows } from "../../delta/operations/delete.ts";
import { checkWritable } from "../../delta/protocol/features.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { restoreDefinition } from "../../delta/protocol/stored-definition.ts";
import { carryForward } from "../../delta/transaction/carry-forward.ts";
import type { Change } from "../../delta/transaction/change.ts";
import type { CommitResult } from "../../delta/transaction/transact.ts";
import { AlluviumError } from "../../errors.ts";
import { sideWritesOf } from "../modes/change-events.ts";
import { modeOf } from "../modes/index.ts";
import { foldersOf } from "../modes/mode.ts";
import { type FileOutcome, withNotes } from "../report/outcome.ts";
import { causeOf, type RejectionCause, resultOrError } from "../report/rejection.ts";
import { settleSideTables } from "../side-tables/pending.ts";
import { quarantineWrites, readsFilesAgain } from "../side-tables/quarantine.ts";
import { checkIdentity } from "../steps/check-identity.ts";
import { LoadChecks, type Setback, withLists, withRejections } from "../steps/check-load.ts";
import type { Plan } from "../steps/commit-load.ts";
import { checkedChange, commitLoad, kindOfLoad, prepareTable } from "../steps/commit-load.ts";
import { planEmptying } from "../steps/plan-load.ts";
import { rereadingsOf } from "../steps/reread-file.ts";
import { resolveSettings } from "../steps/resolve-settings.ts";
import { isOfKeys } from "../table/lookup.ts";
import { retype } from "../table/retype.ts";
import type { RewritePlan, Slice } from "../table/rewrite-table.ts";
import { recordSlice } from "../table/rewrite-table.ts";
import { convert, wholeFileTasks } from "./convert.ts";
import { beginCutting, cut } from "./cut.ts";
import { match } from "./match.ts";
import { beginConverting, profile } from "./profile.ts";
import { rewrite } from "./rewrite.ts";
import type { Done, LargeLoad, LoadHost, LoadState, NextStep, Round, RoundName } from "./round.ts";
import { shuffle } from "./shuffle.ts";
import { unpack } from "./unpack.ts";

export type { LoadHost, LoadState } from "./round.ts";

const ROUNDS: Record<RoundName, Round<object, object>> = { unpack, cut, profile, convert, shuffle, match, rewrite };
/** Of `LoadState`, and of the tasks and results beside it. Format version 1 of a job's documents has none. */
const STATE_VERSION = 5;

export type Progress =
  | {
      readonly next: "tasks";
      readonly state: LoadState;
      readonly tasks: readonly object[];
      readonly snapshot?: Snapshot;
    }
  | { readonly next: "committed"; readonly result: Pick<CommitResult, "version" | "metrics"> }
  /** No file has rows to load. */
  | { readonly next: "ended"; readonly outcomes: readonly FileOutcome[] }
  | {
      readonly next: "rejected";
      readonly reason: string;
      readonly cause?: RejectionCause;
      readonly notes?: readonly string[];
    }
  /** Nothing was loaded, and the batch needs a new job. */
  | { readonly next: "restart" };

/** A task's result, or why it rejects the batch. It has neither if it could not run. */
export interface TaskResult {
  readonly result?: object;
  readonly refusal?: string;
  readonly cause?: RejectionCause;
}

/** `isLarge` says that the batch's only file must be cut, if it can be. */
export async function beginLoad(
  host: LoadHost,
  begun: Pick<LoadState, "settings" | "batch" | "files" | "folder">,
  isLarge: boolean,
): Promise<Progress> {
  const loadedAt = new Date().toISOString();
  const state: LoadState = {
    ...begun,
    stateVersion: STATE_VERSION,
    round: "convert",
    hiddenSuffix: newHiddenSuffix(),
    loadedAt,
  };
  const found = await host.log.latestForWriting();
  if (found) checkWritable(found.protocol);
  const retyped = await withLoad(host, state, found, async (load) => {
    await settleSideTables(load.work.engine, host, found);
    await checkIdentity(load, found);
    return prepareTable(load, found);
  });
  if (retyped instanceof AlluviumError) return { next: "rejected", reason: retyped.message, cause: causeOf(retyped) };
  return advance(host, { ...state, retyped }, await host.log.latest(), async (load) => {
    const cutting = state.files.length === 1 ? await beginCutting(load, isLarge) : undefined;
    return cutting ?? { state: { round: "convert" }, tasks: wholeFileTasks(load) };
  });
}

export async function runTask(
  host: LoadHost,
  state: LoadState,
  snapshot: Snapshot | undefined,
  task: object,
): Promise<TaskResult> {
  if (state.stateVersion !== STATE_VERSION) return {};
  const result = await withLoad(host, state, snapshot, (load) => ROUNDS[state.round].run(load, task));
  return result instanceof AlluviumError ? { refusal: result.message, cause: causeOf(result) } : { result };
}

/** A job that an earlier release began starts again, since it has committed nothing. */
export async function endRound(
  host: LoadHost,
  state: LoadState,
  snapshot: Snapshot | undefined,
  finished: AsyncIterable<Done<object, TaskResult>> | Iterable<Done<object, TaskResult>>,
): Promise<Progress> {
  if (state.stateVersion !== STATE_VERSION) return { next: "restart" };
  const done: Done<object, object>[] = [];
  for await (const { task, result } of finished) {
    if (result.refusal) return { next: "rejected", reason: result.refusal, cause: result.cause, notes: state.retyped };
    if (!result.result) return { next: "restart" };
    done.push({ task, result: result.result });
  }
  return advance(host, state, snapshot, (load) => ROUNDS[state.round].after(load, done));
}

async function advance(
  host: LoadHost,
  before: LoadState,
  snapshot: Snapshot | undefined,
  step: (load: LargeLoad) => Promise<NextStep>,
): Promise<Progress> {
  const progress = await withLoad(host, before, snapshot, async (load): Promise<Progress> => {
    const next = await step(load);
    if ("retypeTo" in next) {
      const notes = await retype(load.work, host.log, next.retypeTo.schema, load.settings);
      if (notes.length === 0) return { next: "restart" };
      // The job goes on, since another would not know of the change, and could not note it.
      const retyped = [...(before.retyped ?? []), ...notes];
      return convertAgain(host, { ...before, retyped });
    }
    const state = { ...before, ...next.state };
    if ("tasks" in next) return { next: "tasks", state, tasks: next.tasks, snapshot };
    return finish({ ...load, state }, next.state.outcomes, next.change);
  });
  return progress instanceof AlluviumError
    ? { next: "rejected", reason: progress.message, cause: causeOf(progress), notes: before.retyped }
    : progress;
}

/** Goes back to the landed files, as they have been cut, and to the table's newest version. */
async function convertAgain(host: LoadHost, state: LoadState): Promise<Progress> {
  const { stateVersion, round, settings, batch, files, folder, hiddenSuffix, loadedAt, retyped } = state;
  const { cutting, unpacked, footer, pieces, digest } = state;
  const kept = {
    stateVersion,
    round,
    settings,
    batch,
    files,
    folder,
    hiddenSuffix,
    loadedAt,
    retyped,
    cutting,
    unpacked,
    footer,
    pieces,
    digest,
  };
  return advance(host, kept, await host.log.latest(), async (load) =>
    pieces ? beginConverting(load) : { state: { round: "convert" }, tasks: wholeFileTasks(load) },
  );
}

/** Commits as any worker on the batch would, under its `txn`. A conflict fails the job, and the batch gets another. */
async function finish(
  load: LargeLoad,
  outcomes: readonly FileOutcome[],
  written: Change | undefined,
): Promise<Progress> {
  const { host, state, snapshot, work, settings, mode } = load;
  const { quarantined, deletes, moves, retyped = [] } = state;
  const isTaken = new Set(outcomes.flatMap(({ id, state }) => (state === "loaded" || state === "empty" ? id : [])));
  const replacing = state.files.filter(({ id, replaces = [] }) => snapshot && isTaken.has(id) && replaces.length > 0);
  const replaced = replacing.flatMap(({ replaces = [] }) => replaces);
  const keys = settings.semantics.replaces === "nothing" ? replacing.map(({ key }) => key) : [];
  const hasNoRows = outcomes.every(({ state }) => state === "empty") && state.files.some(({ size }) => size > 0);
  const empties = snapshot && hasNoRows && settings.semantics.replaces === "table";
  const own = empties ? await planEmptying(load, snapshot, state.files.at(-1)?.takenAt) : written;
  const planned = snapshot && keys.length > 0 ? await withoutKeys(work, snapshot, own, keys) : own;
  const read = async (rows?: StagedRows): Promise<Relation | undefined> =>
    rows && readStaged(work.engine, host.store, rows);
  const isWhole = !settings.atomic || outcomes.every(({ state }) => state !== "rejected" && state !== "deferred");
  const files = isWhole
    ? {
        files: state.files,
        outcomes,
        rows: await read(state.incoming?.rows),
        setAside: await read(state.incoming?.setAside),
      }
    : { files: [], outcomes: [] };
  const ended = (all: readonly FileOutcome[]): Progress => ({
    next: "ended",
    outcomes: all.map((outcome) => withNotes(outcome, retyped)),
  });
  const setBack = async (setback: Setback): Promise<Progress> => {
    if (setback.next === "set aside")
      return convertAgain(host, { ...state, files: withLists(state.files, setback.lists) });
    // The rows of several files are mixed, so they go on in halves.
    const [first] = setback.rejected.values();
    if (state.files.length > 1 && !settings.atomic) return { next: "rejected", reason: first?.error.message as string };
    const others = outcomes.map(
      (outcome): FileOutcome => (isTaken.has(outcome.id) ? { ...outcome, state: "deferred" } : outcome),
    );
    return ended(withRejections(others, setback.rejected));
  };
  if (!planned) {
    const checks = new LoadChecks(load, snapshot, snapshot?.definition, files);
    const setback = await checks.beforeApply();
    return setback ? setBack(setback) : ended(await checks.noted(outcomes));
  }
  const change = await checkedChange(load, snapshot, planned, mode);

  let setback: Setback | undefined;
  const plan = async (latest: Snapshot | undefined): Promise<Plan> => {
    const carried = await carryForward(host.log, change, snapshot, latest);
    const checks = new LoadChecks(load, latest, carried.definition, files);
    setback = (await checks.beforeApply()) ?? (await checks.afterApply(carried));
    if (setback) return { next: "stop" };
    const entries = { deletes: await read(deletes), moves: await read(moves) };
    const keyOf = new Map(state.files.map(({ id, key }) => [id, key]));
    const named = outcomes.map(({ id }) => ({ id, key: keyOf.get(id) as string }));
    const withdrawn = readsFilesAgain(settings) ? named.map(({ id }) => id) : replaced;
    const setAside = quarantineWrites(work.engine, await read(quarantined), named, withdrawn);
    const sideWrites = [...sideWritesOf(entries, settings, !snapshot), ...setAside];
    return {
      next: "commit",
      kind: kindOfLoad(settings, replaced),
      outcomes: await checks.noted(outcomes),
      change: await checks.changeToCommit(carried),
      sideWrites,
    };
  };
  const { version } = await commitLoad({ ...host, ...load }, plan, [...retyped]);
  return setback ? setBack(setback) : { next: "committed", result: { version, metrics: change.metrics } };
}

/** Deletes the rows of some landed keys beside an append. It writes no change files, since those would hide the adds. */
async function withoutKeys(
  work: Workspace,
  snapshot: Snapshot,
  append: Change | undefined,
  keys: readonly string[],
): Promise<Change> {
  const definition = append?.definition ?? snapshot.definition;
  const { expression, text } = sqlOf(isOfKeys(keys));
  const read = await selectFiles(snapshot, expression, definition);
  const deleted = await findRows(work, definition, read.files, expression);
  const configuration = { ...definition.configuration, "delta.enableChangeDataFeed": "false" };
  const { actions } = await applyEdits(work, redefine(definition, { configuration }), read.files, { deleted });
  return {
    operation: "WRITE",
    parameters: { mode: "Overwrite", predicate: text },
    metrics: append?.metrics ?? {},
    actions: [...actions, ...(append?.actions ?? [])],
    definition,
    read,
  };
}

function withLoad<Result>(
  host: LoadHost,
  state: LoadState,
  snapshot: Snapshot | undefined,
  step: (load: LargeLoad) => Promise<Result>,
): Promise<Result | AlluviumError> {
  return resultOrError(async () => {
    const { log, sideTables, original, lake } = host;
    const settings = await resolveSettings(state.settings, state.batch);
    const [first] = rereadingsOf(state.files[0] ?? {}, state.batch);
    const reading = first
      ? { settings: await resolveSettings(first.settings), table: restoreDefinition(first.table) }
      : { settings, table: snapshot?.definition };
    await using engine = await Engine.open(host, foldersOf(host), state.hiddenSuffix);
    const work = workspace(engine, log.store, { targetFileSize: settings.maintenance?.targetFileSize });
    const definition = state.definition && restoreDefinition(state.definition, snapshot?.definition);
    const target = { work, settings, log, sideTables, original, lake };
    return await step({ ...target, host, state, reading, mode: await modeOf(settings), snapshot, definition });
  });
}

export { RewriteJobNeeded, type RewritePlan, type Slice } from "../table/rewrite-table.ts";

/** One task of a job that rewrites a table. */
export async function rewriteSlice(
  request: EngineRequest & { readonly log: DeltaLog },
  plan: RewritePlan,
  slice: Slice,
): Promise<void> {
  const settings = plan.settings && (await resolveSettings(plan.settings));
  await using engine = await Engine.open(request, localPathsOf(request.log.store));
  const work = workspace(engine, request.log.store, { targetFileSize: settings?.maintenance?.targetFileSize });
  await recordSlice(work, plan, slice, settings);
}
