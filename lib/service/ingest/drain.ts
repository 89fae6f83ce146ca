import { isConflict } from "../../delta/transaction/index.ts";
import { AlluviumError, hasCode, messageOf } from "../../errors.ts";
import type { Deadline } from "../deadline.ts";
import { mayBeCausedByFile } from "../failure-cause.ts";
import {
  type Cursor,
  cursorAddress,
  ensureCursor,
  type Lane,
  lanesOf,
  type OpenCursor,
  type Problem,
  updateOpenBatch,
} from "../inbox/cursor.ts";
import { oldestMarkers } from "../inbox/file-records.ts";
import { isTooSoon } from "../inbox/load-timing.ts";
import { publishTable } from "../publish/publish.ts";
import { readDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { followersOf } from "../settings/dependencies.ts";
import { settingsOf } from "../settings/index.ts";
import { traced } from "../tracing.ts";
import { attemptBatch, giveUpBatch } from "./attempt-batch.ts";
import type { Manifest } from "./batch-documents.ts";
import { batchResultOf } from "./batch-result.ts";
import { attemptCorrection } from "./correction.ts";
import { openBatch } from "./open-batch.ts";
import { registerFiles } from "./rebuild.ts";
import { rebuildView } from "./rebuild-view.ts";
import { refreshDerived } from "./refresh-computed.ts";
import { settleBatch } from "./settle-batch.ts";
import { largeLoadResult } from "./start-large-load.ts";

/** Halving costs little, so it starts soon. A rejection needs an operator to undo it, so it takes more proof. */
const ATTEMPTS_BEFORE_HALVING = 2;
const ATTEMPTS_BEFORE_REJECTING = 5;

/** Loads a table's pending files, batch by batch, until none is left or time is short. Any number may run at once. */
export async function drainTable(service: Service, table: string, deadline: Deadline): Promise<void> {
  // Its settings may be the ones that cannot be read, and a first load fixes a table's mode. The sweep wakes it again.
  if (service.settingsProblem && !(await service.lake.log(table).latest())) return;
  const [main, large] = lanesOf(table);
  // The large lane only starts and ends jobs. It comes first too, since the main lane may use up the time.
  await drainLane(service, large, deadline).catch((error: unknown) =>
    service.observe({ kind: "failed", during: "ingest", table, error }),
  );
  if (await drainLane(service, main, deadline)) await drainLane(service, large, deadline);
  const { from, query } = settingsOf(service.settings, table);
  if ((from || query) && deadline.allowsMore()) await refresh(service, table, deadline.signal);
  for (const follower of followersOf(service.settings, table)) await service.queues.wake(follower);
}

/** Returns whether the lane had a batch. */
async function drainLane(service: Service, lane: Lane, deadline: Deadline): Promise<boolean> {
  const { table } = lane;
  let hadBatch = false;
  while (deadline.allowsMore()) {
    const cursor = await openBatch(service, lane);
    if (!cursor) break;
    hadBatch = true;
    try {
      const step = await traced("batch", { table, batch: cursor.batch }, () => advance(service, cursor, deadline));
      // The job wakes the table when it ends.
      if (step === "waiting") break;
      await publishTable(service, table);
    } catch (error) {
      const problem = problemOf(error, service.now());
      const stillOpen = await updateOpenBatch(service.records, cursor, (current) => ({ ...current, problem }));
      // Otherwise another worker has moved on, and this one compared the table with a stale cursor, or read a rebuild's
      // table after it was deleted.
      if (stillOpen || !(cursor.open.rebuild || hasCode(error, "INGEST_HALTED"))) throw error;
    }
  }
  return hadBatch;
}

/** No file's report can tell why a computed table is behind, so its cursor does. */
async function refresh(service: Service, table: string, signal: AbortSignal): Promise<void> {
  const { records } = service;
  const note = async (fields: Partial<Cursor>): Promise<void> => {
    await ensureCursor(records, table);
    await records.update(cursorAddress(table), (cursor) => cursor && { ...cursor, ...fields });
  };
  const seen = await records.get(cursorAddress(table));
  if (seen && isTooSoon(service, seen)) return;
  const committed = await refreshDerived(service, table, signal).catch(async (error: unknown) => {
    await note({ problem: problemOf(error, service.now()) });
    throw error;
  });
  if (committed || seen?.problem)
    await note({ problem: undefined, ...(committed && { lastLoad: { at: service.now() } }) });
  await publishTable(service, table);
}

async function advance(service: Service, cursor: OpenCursor, deadline: Deadline): Promise<"waiting" | "moved"> {
  const manifest = await readDocument<Manifest>(service.work, cursor.open.manifest);
  let conclusion = await batchResultOf(service, cursor);
  const { job } = cursor.open;
  if (!conclusion && job) return (await endOfJob(service, cursor, job)) ? "moved" : "waiting";
  if (!conclusion) {
    if (manifest.correction && !(await isReadyToCorrect(service, cursor, deadline))) return "waiting";
    const allowed =
      manifest.files.length > 1 && !manifest.delivery ? ATTEMPTS_BEFORE_HALVING : ATTEMPTS_BEFORE_REJECTING;
    if (cursor.open.attempts >= allowed) await giveUpBatch(service, cursor, manifest);
    else await countedAttempt(service, cursor, manifest, deadline);
    // Whoever won, the verdict is read back from the cursor or the log and never from this worker's memory.
    const after = await updateOpenBatch(service.records, cursor, () => undefined);
    conclusion = after && (await batchResultOf(service, after));
  }
  if (conclusion) await settleBatch(service, cursor, manifest, conclusion);
  return "moved";
}

/** A correction needs the large lane at rest, and a rebuild needs its own lanes to have finished. This sees to both. */
async function isReadyToCorrect(service: Service, cursor: OpenCursor, deadline: Deadline): Promise<boolean> {
  const { table, open } = cursor;
  const [main, large] = lanesOf(table);
  const view = open.rebuild && (await rebuildView(service, table, open.rebuild.plan));
  const isRegistered = !view || (await registerFiles(service, view, cursor, deadline));
  const lanes = view ? [large, main, large] : [large];
  if (isRegistered) for (const lane of lanes) await drainLane(view ?? service, lane, deadline);
  if (deadline.allowsMore()) return isAtRest(view ?? service, lanes);
  await service.queues.wake(table);
  return false;
}

/** A file moves from the main lane to the large one, so they are looked at in that order. */
async function isAtRest({ records }: Service, lanes: readonly Lane[]): Promise<boolean> {
  for (const lane of lanes)
    if (
      (await oldestMarkers(records, lane, 1)).length > 0 ||
      (await records.get(cursorAddress(lane.table, lane.lane)))?.open
    )
      return false;
  return true;
}

async function countedAttempt(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  deadline: Deadline,
): Promise<void> {
  const { signal } = deadline;
  if (!(await count(service, cursor, 1))) return;
  try {
    if (manifest.correction) await attemptCorrection(service, cursor, manifest, deadline);
    else await attemptBatch(service, cursor, manifest, signal);
    // A rebuild takes several steps, and one that has ended is no failure.
    if (manifest.correction && (await count(service, cursor, -1)) && !deadline.allowsMore())
      await service.queues.wake(cursor.table);
  } catch (error) {
    const ranOut = new AlluviumError("CANCELLED", "The load ran out of time.", { cause: error });
    await failAttempt(service, cursor, signal.aborted ? ranOut : error, signal.aborted || mayBeCausedByFile(error));
  }
}

/** A job is one attempt. False while it runs. */
async function endOfJob(service: Service, cursor: OpenCursor, id: string): Promise<boolean> {
  const ending = await largeLoadResult(service, id);
  if (ending?.error && isConflict(ending.error.code)) {
    service.observe({ kind: "conflict", table: cursor.table, code: ending.error.code });
    await count(service, cursor, -1);
  } else if (ending?.error) {
    const error = new AlluviumError(ending.error.code, `The job ${id} failed. ${ending.error.message}`);
    await failAttempt(service, cursor, error, error.code === "INTERNAL" || mayBeCausedByFile(error));
  } else if (ending) await count(service, cursor, 0);
  return ending !== undefined;
}

async function failAttempt(service: Service, cursor: OpenCursor, error: unknown, counts: boolean): Promise<void> {
  if (!counts) {
    await count(service, cursor, -1);
    throw error;
  }
  await count(service, cursor, 0, { ...problemOf(error, service.now()), isolating: true });
  service.observe({ kind: "failed", during: "ingest", table: cursor.table, error });
}

/** Changes the count of attempts, and forgets the job that `cursor` names. */
function count(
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

function problemOf(error: unknown, at: number): Problem {
  return {
    code: error instanceof AlluviumError ? error.code : "INTERNAL",
    message: messageOf(error).slice(0, 2000),
    at,
  };
}
