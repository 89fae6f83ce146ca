/**
 * The loop that loads a table. Each batch goes through these states, all of which are stored, so that any worker can
 * go on from any of them:
 *
 *     sealed --attempt--> decided --(commit)--> settled, and closed
 *       |  ^
 *       |  +-- a job loads it, or its folds run; each ends by waking the table
 *       +----- attempts keep dying: it is fenced, and its files go on in halves
 *
 * `openBatch` seals, `attempt` proposes a verdict, `batchResultOf` reads back whose verdict won, and `settleBatch` records it.
 */

import { allFinished } from "../../concurrently.ts";
import type { Snapshot } from "../../delta/log/index.ts";
import { isConflict } from "../../delta/transaction/index.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { RewriteJobNeeded } from "../../load/distributed/index.ts";
import { isComputed } from "../../load/terms.ts";
import { startFold } from "../../load/undo/index.ts";
import type { Deadline } from "../deadline.ts";
import { mayBeCausedByFile } from "../failure-cause.ts";
import { retryAwaiting, retryThoseAwaiting } from "../inbox/awaiting-tables.ts";
import {
  type Cursor,
  cursorAddress,
  ensureCursor,
  isHeld,
  type Lane,
  lanesOf,
  type OpenCursor,
  type Problem,
  problemOf,
  updateOpenBatch,
} from "../inbox/cursor.ts";
import { withLastSettings } from "../inbox/load-settings.ts";
import { oldestEntries } from "../inbox/queue.ts";
import { publishTable } from "../publish/publish.ts";
import { readDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { followersOf } from "../settings/dependencies.ts";
import { settingsOf } from "../settings/index.ts";
import { traced } from "../tracing.ts";
import { attemptLoad } from "./attempt-batch.ts";
import type { Manifest, Verdict } from "./batch-documents.ts";
import { fenced, manifestOf, sameOutcomes } from "./batch-documents.ts";
import { endOfBatchJob, startRewrite } from "./batch-jobs.ts";
import { batchResultOf, endWithoutRows } from "./commit-decision.ts";
import type { FoldPlan } from "./folds.ts";
import { foldView, isOutdated } from "./folds.ts";
import { handOverBatch, handOverTable } from "./function-size.ts";
import { keepComputed } from "./keep-computed.ts";
import { holdStamp, type Opened, openBatch } from "./open-batch.ts";
import { settleBatch } from "./settle-batch.ts";
import { attemptUndo } from "./undo.ts";

/** Halving costs little, so it starts soon. A rejection needs an operator to undo it, so it takes more proof. */
const ATTEMPTS_BEFORE_HALVING = 2;
const ATTEMPTS_BEFORE_REJECTING = 5;

/** Loads a table's pending files, batch by batch, until none is left or time is short. Any number may run at once. */
export async function drainTable(given: Service, table: string, deadline: Deadline): Promise<void> {
  // Its settings may be the ones that cannot be read, and a first load fixes a table's mode. The sweep wakes it again.
  if (given.settingsProblem && !(await given.lake.log(table).latest())) return;
  const service = { ...(await withLastSettings(given, table)), records: given.records.remembering() };
  if (await handOverTable(service, table)) return;
  const [main, large] = lanesOf(table);
  const [mainCursor, largeCursor] = await service.records.getEach([
    cursorAddress(table),
    cursorAddress(table, "large"),
  ]);
  // The large lane only starts and ends jobs. It comes first too, since the main lane may use up the time.
  const largeSteps =
    largeCursor &&
    (await drainLane(service, large, deadline, largeCursor).catch((error: unknown) =>
      service.observe({ kind: "failed", during: "ingest", table, error }),
    ));
  const steps = await drainLane(service, main, deadline, largeCursor ? undefined : mainCursor);
  const hadBatch = steps.length > 0;
  if (hadBatch && (largeCursor || steps.includes("moved"))) await drainLane(service, large, deadline);
  const isDue = isComputed(settingsOf(service.settings, table)) && deadline.allowsMore();
  const hasRefreshed = isDue && (await keepComputed(service, table, hadBatch, deadline.signal));
  await retryAwaiting(service, table);
  // Two tables may check each other, so only a change is passed on.
  if (hadBatch || largeSteps?.length || hasRefreshed) await retryThoseAwaiting(service, table);
  for (const follower of followersOf(service.settings, table)) await service.queues.wake(follower);
}

/** What one turn at a batch came to: the verdict that it settled, or that it goes on here, or elsewhere. */
type Step = Verdict["kind"] | "going on" | "waiting";

/** Returns a step for each turn. `known` is the lane's cursor, if that has just been read. */
async function drainLane(service: Service, lane: Lane, deadline: Deadline, known?: Cursor): Promise<Step[]> {
  const { table } = lane;
  const steps: Step[] = [];
  let publishing: Promise<void> | undefined;
  for (let first = known; deadline.allowsMore() && steps.at(-1) !== "waiting"; first = undefined) {
    const [opened] = await allFinished([openBatch(service, lane, first), publishing]);
    if (!opened) break;
    const { cursor } = opened;
    try {
      const turn = await traced("batch", { table, batch: cursor.batch }, () =>
        advance(service, opened, steps.length === 0, deadline),
      );
      steps.push(turn.step);
      // Whoever it waits for wakes the table.
      if (turn.step !== "waiting") publishing = publishTable(service, table, turn.committed);
    } catch (error) {
      const problem = problemOf(error, service.now());
      const stillOpen = await updateOpenBatch(service.records, cursor, (current) => ({ ...current, problem }));
      // Otherwise another worker has moved on, and this one compared the table with a stale cursor, or read a fold's
      // table after it was deleted.
      if (stillOpen || !(cursor.open.folds || hasCode(error, "INGEST_HALTED"))) throw error;
      steps.push("going on");
    }
  }
  await publishing;
  return steps;
}

async function advance(
  service: Service,
  { cursor, seen }: Opened,
  isFirst: boolean,
  deadline: Deadline,
): Promise<{ step: Step; committed?: Snapshot }> {
  const manifest = await manifestOf(service, cursor);
  let conclusion = await batchResultOf(service, cursor, seen);
  const { job, folds, attempts } = cursor.open;
  if (!conclusion && job) return { step: (await endOfJob(service, cursor, job)) ? "going on" : "waiting" };
  if (await handOverBatch(service, cursor, manifest, { hasEnded: conclusion !== undefined, isFirst }))
    return { step: "waiting" };
  let committed: Snapshot | undefined;
  if (!conclusion) {
    const isUndo = folds !== undefined || ["job", "restore", "correction"].includes(manifest.kind);
    if (isUndo && !(await isReadyToUndo(service, cursor, deadline))) return { step: "waiting" };
    const allowed =
      manifest.files.length > 1 && !manifest.delivery ? ATTEMPTS_BEFORE_HALVING : ATTEMPTS_BEFORE_REJECTING;
    if (attempts >= allowed) await giveUp(service, cursor, manifest);
    else committed = await attempt(service, cursor, manifest, isUndo, deadline);
    // Whoever won, the verdict is the one in the cursor or the log, and never the one that this worker proposed.
    const after = committed ? cursor : await updateOpenBatch(service.records, cursor, () => undefined);
    conclusion = after && (await batchResultOf(service, after, committed));
  }
  return { step: conclusion ? await settleBatch(service, cursor, manifest, conclusion) : "going on", committed };
}

/** Taking loads back needs the large lane at rest, and the batch's folds to have run. This sees to both. */
async function isReadyToUndo(service: Service, cursor: OpenCursor, deadline: Deadline): Promise<boolean> {
  const isReady = await (cursor.open.folds
    ? runFolds(service, cursor, deadline)
    : restLargeLane(service, cursor.table, deadline));
  if (deadline.allowsMore()) return isReady;
  await service.queues.wake(cursor.table);
  return false;
}

async function restLargeLane(service: Service, table: string, deadline: Deadline): Promise<boolean> {
  const [, large] = lanesOf(table);
  await drainLane(service, large, deadline);
  const entries = await oldestEntries(service.records, large, 1);
  const cursor = await service.records.get(cursorAddress(table, large.lane));
  return !cursor || (!cursor.open && (entries.length === 0 || isHeld(cursor)));
}

/** Returns whether there is no more to do: all have ended, or one has stopped, or the plan no longer holds. */
async function runFolds(service: Service, cursor: OpenCursor, deadline: Deadline): Promise<boolean> {
  const { table } = cursor;
  const plan = await readDocument<FoldPlan<unknown>>(service.work, cursor.open.folds as string);
  if (await isOutdated(service, cursor, plan, await service.lake.log(table).latestForWriting())) return true;
  for (const key of plan.folds) {
    const { view, fold } = await foldView(service, table, key);
    await ensureCursor(view.records, table);
    const start = fold.rereading?.start ?? fold.start;
    if (start) await startFold(view.lake.log(table), start);
    await drainLane(view, { table }, deadline);
    const { position } = (await view.records.get(cursorAddress(table))) as Cursor;
    if (position === "stopped") return true;
    if ((position?.step ?? 0) < fold.stepCount) return false;
  }
  return true;
}

/** Returns the table after its commit, if it was a load that made one. */
async function attempt(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  isUndo: boolean,
  deadline: Deadline,
): Promise<Snapshot | undefined> {
  const { signal } = deadline;
  if (!(await countAttempt(service, cursor))) return undefined;
  try {
    if (manifest.kind === "refusal")
      await endWithoutRows(service, cursor, {
        kind: "ended",
        outcomes: sameOutcomes(manifest.files, manifest.outcome),
      });
    else if (!isUndo) return await attemptLoad(service, cursor, manifest, signal);
    else {
      await attemptUndo(service, cursor, manifest, deadline);
      // It may take several steps, and one that has ended is no failure.
      if ((await refundAttempt(service, cursor)) && !deadline.allowsMore()) await service.queues.wake(cursor.table);
    }
  } catch (error) {
    const ranOut = new AlluviumError("CANCELLED", "The load ran out of time.", { cause: error });
    if (error instanceof RewriteJobNeeded) await startRewrite(service, cursor, error);
    else if (hasCode(error, "REBUILD_NEEDED")) await hold(service, cursor, error);
    else
      await failAttempt(service, cursor, signal.aborted ? ranOut : error, signal.aborted || mayBeCausedByFile(error));
  }
  return undefined;
}

async function hold(service: Service, cursor: OpenCursor, error: unknown): Promise<void> {
  const problem = { ...problemOf(error, service.now()), heldUnder: await holdStamp(service, cursor.table) };
  await endWithoutRows(service, cursor, { kind: "held", problem });
}

/** Ends a batch that keeps killing its workers. */
function giveUp(service: Service, cursor: OpenCursor, manifest: Manifest): Promise<void> {
  // An outage is no attempt, so it is not what the attempts failed of.
  const failure = cursor.problem?.isolating ? cursor.problem.message : undefined;
  const cause = failure?.replace(/\.?$/, ".") ?? "Its worker died, most likely for lack of memory.";
  const reason = `Loading this file failed ${cursor.open.attempts} times. ${cause} Split the file, or raise memorySize, and retry it.`;
  const error = { code: "LIMIT_EXCEEDED", message: `${cause} Raise memorySize, and run it again.` } as const;
  return endWithoutRows(service, cursor, {
    ...fenced(manifest, { reason, cause: { code: error.code } }),
    ending: { state: "failed", error },
  });
}

/** A job is one attempt. False while it runs. */
async function endOfJob(service: Service, cursor: OpenCursor, id: string): Promise<boolean> {
  const ending = await endOfBatchJob(service, id);
  const { code, message } = ending?.error ?? {};
  if (ending?.request?.type === "compute") {
    const { error, version, rows } = ending;
    const outcome = error ? ({ state: "failed", error } as const) : ({ state: "succeeded", version, rows } as const);
    await endWithoutRows(service, cursor, { kind: "ended", outcomes: [], ending: outcome });
  } else if (code === "REBUILD_NEEDED") await hold(service, cursor, new AlluviumError(code, message as string));
  else if (code && isConflict(code)) {
    service.observe({ kind: "conflict", table: cursor.table, code });
    await refundAttempt(service, cursor);
  } else if (code) {
    const error = new AlluviumError(code, `The job ${id} failed. ${message}`);
    await failAttempt(service, cursor, error, code === "INTERNAL" || mayBeCausedByFile(error));
  } else if (ending) await changeAttempts(service, cursor, ending.request?.type === "rewrite" ? -1 : 0);
  return ending !== undefined;
}

async function failAttempt(service: Service, cursor: OpenCursor, error: unknown, counts: boolean): Promise<void> {
  if (!counts) {
    await refundAttempt(service, cursor);
    throw error;
  }
  await changeAttempts(service, cursor, 0, { ...problemOf(error, service.now()), isolating: true });
  service.observe({ kind: "failed", during: "ingest", table: cursor.table, error });
}

const countAttempt = (service: Service, cursor: OpenCursor): Promise<unknown> => changeAttempts(service, cursor, 1);
const refundAttempt = (service: Service, cursor: OpenCursor): Promise<unknown> => changeAttempts(service, cursor, -1);

/** It also forgets the job that `cursor` names. Undefined if the batch has closed. */
function changeAttempts(
  service: Service,
  cursor: OpenCursor,
  change: number,
  problem?: Problem,
): Promise<OpenCursor | undefined> {
  return updateOpenBatch(service.records, cursor, (current) => {
    const { attempts, job } = current.open;
    const open = {
      ...current.open,
      attempts: Math.max(0, attempts + change),
      job: job === cursor.open.job ? undefined : job,
    };
    return { ...current, problem, open };
  });
}
