import { setTimeout as sleep } from "node:timers/promises";
import { AlluviumError } from "../../errors.ts";
import { parseDuration } from "../../units.ts";
import type { ProgressOption } from "../engine/progress.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { withRowCounts } from "../log/row-counts.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { type Action, serializeActions } from "../protocol/actions.ts";
import { checkWritable } from "../protocol/features.ts";
import { assemble, definitionActions } from "./assemble.ts";
import { conflictSince } from "./carry-forward.ts";
import type { Change, Metrics } from "./change.ts";
import { type Attempt, isolationOf } from "./conflicts.ts";
import { checkStaysReadable, withSchemaMended } from "./keep-readable.ts";

const DEFAULT_TIMEOUT = "5m";
const DEFAULT_REPLANS = 20;
const MIN_BACKOFF_MS = 4;
const MAX_BACKOFF_MS = 5000;
/** Log cleanup may have freed the version after a snapshot this old. */
const STALE_AFTER_MS = 30_000;

export interface AppTransaction {
  readonly appId: string;
  readonly version: number | bigint;
}

export interface CommitOptions extends ProgressOption {
  /** Makes the write idempotent: it is skipped once the table has this version, or a later one, for `appId`. */
  readonly transaction?: AppTransaction;
  /** Shown in the table's history. */
  readonly userMetadata?: string;
  /** How often an operation that conflicts with another writer is planned again before it fails. @default 20 */
  readonly maxReplans?: number;
  /** How long one plan keeps trying for a version, as in `30s`. @default "5m" */
  readonly commitTimeout?: string;
  /** Stops the work, unless its commit has been sent. */
  readonly signal?: AbortSignal;
}

export interface CommitResult<Counts extends Metrics = Metrics> {
  /** The table's version afterwards, or -1 if there is still no table. */
  readonly version: number;
  /** False when there was nothing to change, or the table already had the transaction. */
  readonly committed: boolean;
  /** Empty when the operation was skipped. */
  readonly metrics: Partial<Counts>;
}

export interface Transacted<Counts extends Metrics> extends CommitResult<Counts> {
  readonly snapshot: Snapshot | undefined;
}

export function resultOf<Counts extends Metrics>({
  version,
  committed,
  metrics,
}: CommitResult<Counts>): CommitResult<Counts> {
  return { version, committed, metrics };
}

/** Undefined means that there is nothing to do. It runs again, on a newer snapshot, after each conflict. */
export type Plan<Counts extends Metrics> = (snapshot: Snapshot | undefined) => Promise<Change<Counts> | undefined>;

/** What `latestForWriting` gave, and when it was called. */
export interface Start {
  readonly snapshot: Snapshot | undefined;
  readonly readAt: number;
}

export async function startOf(log: DeltaLog): Promise<Start> {
  return { readAt: Date.now(), snapshot: await log.latestForWriting() };
}

/** The only way to a commit. Data files of a failed attempt are left for vacuum. `start` spares the first plan a read. */
export async function transact<Counts extends Metrics>(
  log: DeltaLog,
  options: CommitOptions,
  plan: Plan<Counts>,
  start?: Start,
): Promise<Transacted<Counts>> {
  const txn = options.transaction && { appId: options.transaction.appId, version: wholeVersion(options.transaction) };
  for (let replans = 0; ; replans++) {
    checkSignal(options.signal);
    const isCurrent = replans === 0 && start !== undefined && start.snapshot === log.lastSeen;
    const { snapshot: planned, readAt } = isCurrent ? start : await startOf(log);
    if (hasTransaction(planned, options)) return unchanged(planned);
    if (planned) checkWritable(planned.protocol);

    const proposed = await plan(planned);
    if (!proposed) return unchanged(planned);
    const change = withSchemaMended(planned, proposed);
    const actions: Action[] = [
      ...(change.definition ? definitionActions(planned?.definition, change.definition) : []),
      ...(txn ? [{ txn: { ...txn, lastUpdated: Date.now() } }] : []),
      ...(await withRowCounts(log.store, change.definition ?? planned?.definition, change.actions)),
    ];
    if (actions.length === 0 && !change.force) return unchanged<Counts>(planned, change.metrics);
    checkAppendOnly(planned, actions);
    await checkStaysReadable(log.store, planned, change);

    const attempt = { change, actions, isolation: isolationOf(change, planned?.definition) };
    const outcome = await race(log, attempt, planned, readAt, options);
    if (!(outcome instanceof AlluviumError)) {
      await checkpointIfDue(log, outcome);
      await mirrorIfAsked(log, outcome);
      return { version: outcome.version, committed: true, metrics: change.metrics, snapshot: outcome };
    }
    log.options.onConflict?.(outcome);
    // A duplicate of our own transaction is no failure: the next round finds it in the table.
    if (replans >= (options.maxReplans ?? DEFAULT_REPLANS) + Number(outcome.code === "CONCURRENT_TRANSACTION"))
      throw outcome;
    await backOff(replans + 2);
  }
}

export function hasTransaction(snapshot: Snapshot | undefined, { transaction }: CommitOptions): boolean {
  const reached = transaction && snapshot?.transactionVersion(transaction.appId);
  return transaction !== undefined && reached !== undefined && reached >= wholeVersion(transaction);
}

export function unchanged<Counts extends Metrics>(
  snapshot: Snapshot | undefined,
  metrics: Partial<Counts> = {},
): Transacted<Counts> {
  return { version: snapshot?.version ?? -1, committed: false, snapshot, metrics };
}

/** Tries for one version after another, until it wins or a winner conflicts. */
async function race(
  log: DeltaLog,
  attempt: Attempt,
  planned: Snapshot | undefined,
  readAt: number,
  options: CommitOptions,
): Promise<Snapshot | AlluviumError> {
  const deadline = Date.now() + parseDuration(options.commitTimeout ?? DEFAULT_TIMEOUT);
  let base = planned;
  for (let losses = 0; ; losses++) {
    const triedAt = Date.now();
    if (losses > 0 || Date.now() - readAt > STALE_AFTER_MS) {
      const latest = await log.latestForWriting();
      const conflict = await conflictSince(log, attempt, base, latest);
      if (conflict) return conflict;
      base = latest;
    }
    checkSignal(options.signal);
    const actions = await assemble(attempt, { log, planned, base, userMetadata: options.userMetadata });
    const committed = await log.commit(base, serializeActions(actions));
    if (committed) return committed;
    if (Date.now() > deadline) {
      const message = `Other writers took ${losses + 1} versions in a row, and nothing was committed. Try again.`;
      throw new AlluviumError("COMMIT_TIMED_OUT", message, { retryable: true });
    }
    await backOff(losses, Date.now() - triedAt);
  }
}

/** A wait much shorter than one try keeps no two writers apart, so it grows from the time that the last try took. */
function backOff(losses: number, tryMs = 0): Promise<void> {
  return sleep(Math.random() * Math.min(MAX_BACKOFF_MS, Math.max(MIN_BACKOFF_MS, tryMs) * 2 ** losses));
}

function wholeVersion({ version }: AppTransaction): bigint {
  if (
    (typeof version === "bigint" || Number.isSafeInteger(version)) &&
    BigInt.asIntN(64, BigInt(version)) === BigInt(version)
  ) {
    return BigInt(version);
  }
  throw new AlluviumError("INVALID_ARGUMENT", `The transaction version ${version} is not a 64-bit integer. Use one.`);
}

function checkSignal(signal: AbortSignal | undefined): void {
  if (!signal?.aborted) return;
  throw new AlluviumError("CANCELLED", "The operation was stopped, and nothing was committed.", { retryable: true });
}

export function checkAppendOnly(snapshot: Snapshot | undefined, actions: readonly Action[]): void {
  if (!snapshot?.definition.property("appendOnly") || !actions.some((action) => action.remove?.dataChange)) return;
  throw new AlluviumError(
    "APPEND_ONLY",
    "The table is append-only. Set delta.appendOnly to false to change or delete rows.",
  );
}

/** A checkpoint only speeds up readers, so its failure must not fail a commit that has been made. */
async function checkpointIfDue(log: DeltaLog, snapshot: Snapshot): Promise<void> {
  try {
    if (snapshot.version === 0 || snapshot.version % snapshot.definition.property("checkpointInterval") !== 0) return;
    const { writeCheckpoint } = await import("../log/write-checkpoint.ts");
    await writeCheckpoint(log.store, snapshot);
  } catch (error) {
    process.emitWarning(`Version ${snapshot.version} was committed, but its checkpoint failed: ${error}`);
  }
}

/** The commit stands either way, and the next one or a vacuum brings Iceberg's side up to date. */
async function mirrorIfAsked(log: DeltaLog, snapshot: Snapshot): Promise<void> {
  if (!snapshot.definition.writesIceberg) return;
  try {
    await (await import("../iceberg/mirror.ts")).mirror(log, snapshot);
  } catch (error) {
    process.emitWarning(`Version ${snapshot.version} was committed, but its Iceberg metadata failed: ${error}`);
  }
}
