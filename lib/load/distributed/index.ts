/** The loader's steps, cut into rounds of tasks for a batch that is too large for one function. */

import { localPathsOf, workspace } from "../../delta/data/workspace.ts";
import { Engine, newHiddenSuffix } from "../../delta/engine/engine.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { checkWritable } from "../../delta/protocol/features.ts";
import { restoreDefinition } from "../../delta/protocol/stored-definition.ts";
import type { CommitResult } from "../../delta/transaction/transact.ts";
import { AlluviumError } from "../../errors.ts";
import { modeOf } from "../modes/index.ts";
import { type FileOutcome, withNotes } from "../report/outcome.ts";
import { resultOrError } from "../report/rejection.ts";
import { resolveSettings } from "../settings/settings.ts";
import { settleSideTables } from "../side-tables/pending.ts";
import { takeCurrentNames } from "../side-tables/rename.ts";
import { declaredTypes } from "../table/definition.ts";
import { needsRetype, retype } from "../table/retype.ts";
import { commitLoad } from "./commit.ts";
import { convert, wholeFileTasks } from "./convert.ts";
import { beginCutting, cut } from "./cut.ts";
import { match } from "./match.ts";
import { profile } from "./profile.ts";
import { rewrite } from "./rewrite.ts";
import type { Done, LargeLoad, LoadHost, LoadState, NextStep, Round, RoundName } from "./round.ts";
import { shuffle } from "./shuffle.ts";
import { unpack } from "./unpack.ts";

export type { LoadHost, LoadState } from "./round.ts";

const ROUNDS: Record<RoundName, Round<object, object>> = { unpack, cut, profile, convert, shuffle, match, rewrite };
/** Of `LoadState`, and of the tasks and results beside it. Format version 1 of a job's documents has none. */
const STATE_VERSION = 2;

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
  | { readonly next: "rejected"; readonly reason: string; readonly notes?: readonly string[] }
  /** Nothing was loaded, and the batch needs a new job. */
  | { readonly next: "restart" };

/** A task's result, or why it rejects the batch. It has neither if it could not run. */
export interface TaskResult {
  readonly result?: object;
  readonly refusal?: string;
}

/** `isLarge` says that the batch's only file must be cut, if it can be. */
export async function beginLoad(
  host: LoadHost,
  batch: Pick<LoadState, "settings" | "files" | "folder">,
  isLarge: boolean,
): Promise<Progress> {
  const loadedAt = new Date().toISOString();
  const state: LoadState = {
    ...batch,
    stateVersion: STATE_VERSION,
    round: "convert",
    hiddenSuffix: newHiddenSuffix(),
    loadedAt,
  };
  const { renamed } = batch.settings;
  const refusal =
    renamed && (await withLoad(host, state, undefined, ({ work }) => takeCurrentNames(work.engine, host, renamed)));
  if (refusal) return { next: "rejected", reason: refusal.message };
  const found = await host.log.latestForWriting();
  if (found) checkWritable(found.protocol);
  const retyped = await withLoad(host, state, found, async ({ work, settings }) => {
    await settleSideTables(host, found, (use) => use(work.engine));
    const wanted = found && declaredTypes(found.definition, settings);
    return wanted && needsRetype(found, wanted) ? retype(work, host.log, wanted, settings.reading) : [];
  });
  if (retyped instanceof AlluviumError) return { next: "rejected", reason: retyped.message };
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
  return result instanceof AlluviumError ? { refusal: result.message } : { result };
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
    if (result.refusal) return { next: "rejected", reason: result.refusal, notes: state.retyped };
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
      await retype(load.work, host.log, next.retypeTo.schema, load.settings.reading);
      return { next: "restart" };
    }
    const state = { ...before, ...next.state };
    if ("tasks" in next) return { next: "tasks", state, tasks: next.tasks, snapshot };
    const outcomes = next.state.outcomes.map((outcome) => ({
      ...withNotes(outcome, state.retyped ?? []),
      ...(state.settings.lineage && { hasLineage: true }),
    }));
    if (!next.change) return { next: "ended", outcomes };
    return { next: "committed", result: await commitLoad({ ...load, state: { ...state, outcomes } }, next.change) };
  });
  return progress instanceof AlluviumError
    ? { next: "rejected", reason: progress.message, notes: before.retyped }
    : progress;
}

function withLoad<Result>(
  host: LoadHost,
  state: LoadState,
  snapshot: Snapshot | undefined,
  step: (load: LargeLoad) => Promise<Result>,
): Promise<Result | AlluviumError> {
  return resultOrError(async () => {
    const { log, sideTables } = host;
    const settings = await resolveSettings(state.settings);
    await using engine = await Engine.open(host, localPathsOf(log.store), state.hiddenSuffix);
    const work = workspace(engine, log.store, { targetFileSize: settings.maintenance?.targetFileSize });
    const definition = state.definition && restoreDefinition(state.definition, snapshot?.definition);
    return await step({ host, state, settings, sideTables, mode: await modeOf(settings), snapshot, definition, work });
  });
}
