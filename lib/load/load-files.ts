import { realpath } from "node:fs/promises";
import { dirname } from "node:path";
import type { FileCache } from "../delta/data/file-cache.ts";
import { workspace } from "../delta/data/workspace.ts";
import { Engine, type EngineOptions } from "../delta/engine/engine.ts";
import type { WriterOptions } from "../delta/engine/parquet/write.ts";
import type { ProgressOption } from "../delta/engine/progress.ts";
import type { Snapshot } from "../delta/log/snapshot.ts";
import { checkWritable } from "../delta/protocol/features.ts";
import { type AppTransaction, type CommitResult, startOf } from "../delta/transaction/transact.ts";
import { AlluviumError, hasCode } from "../errors.ts";
import { foldersOf } from "./modes/mode.ts";
import { rejectedOutcome, withNotes } from "./report/outcome.ts";
import { isRejection, resultOrError } from "./report/rejection.ts";
import type { BatchOptions, LoadSettings } from "./settings/settings.ts";
import type { Committing, Plan } from "./steps/commit-load.ts";
import { commitLoad, prepareTable } from "./steps/commit-load.ts";
import type { LandedFile } from "./steps/open-file.ts";
import { loadPlanner } from "./steps/plan-load.ts";
import { resolveSettings } from "./steps/resolve-settings.ts";
import type { SideTables } from "./table/locations.ts";
import { sideTablesOf } from "./table/locations.ts";

export { finishLastLoad } from "./side-tables/pending.ts";
export { countQuarantined } from "./side-tables/quarantine.ts";
export type { Proposal } from "./steps/commit-load.ts";
export type { LandedFile } from "./steps/open-file.ts";
export { type Overlap, overlapOf, type Versions } from "./steps/repeated-rows.ts";
export { canTrace } from "./table/lookup.ts";
export { BLANK_REFUSAL, isBlank } from "./unpack/blank.ts";
export { unpackAhead } from "./unpack/unpack.ts";

export interface LoadRequest extends ProgressOption, Pick<Committing, "log" | "original" | "lake" | "approve"> {
  /** @default the tables under the log's own folder */
  readonly sideTables?: SideTables;
  readonly settings: LoadSettings;
  readonly batch?: BatchOptions;
  /** In landing order. */
  readonly files: readonly LandedFile[];
  readonly transaction?: AppTransaction;
  readonly userMetadata?: string;
  readonly engine?: EngineOptions;
  readonly writer?: WriterOptions;
  /** Holds the table's files from one load to the next. It is used only if the log tells it of each newest version. */
  readonly cache?: FileCache;
  /** A merge whose keys may be in more of the table than this is left undone, as too large. */
  readonly maxMergeBytes?: number;
  readonly signal?: AbortSignal;
}

export interface LoadResult {
  readonly commit: CommitResult;
  readonly isTooLarge: boolean;
  /** A sentence for each column whose type was changed first, in a commit that stands whatever became of the files. */
  readonly retyped: readonly string[];
}

/**
 * Loads files in one commit, unless the table has the transaction already. A bad file is rejected alone.
 *
 * Each file goes down these steps, which `readFile` and `loadPlanner` run:
 *
 * 1. unpack: `openFile` decompresses it and picks its format.
 * 2. parse, unwrap and type: the format's fast or exact reader gives typed rows.
 * 3. shape: `shapeOf` and `placedRows` make them the table's columns.
 * 4. check: `withTableFaults` and `checkWholeFile` find bad rows and bad files.
 * 5. apply: the table's `Mode` writes data files. `LoadChecks` runs the table's checks before and after that.
 * 6. commit: `commitLoad`.
 */
export async function loadFiles(request: LoadRequest): Promise<LoadResult> {
  const { log, files, sideTables = sideTablesOf(log) } = request;
  const folders = new Set(await Promise.all(files.map(async ({ path }) => dirname(await realpath(path)))));
  await using engine = await Engine.open(request, [...foldersOf(request), ...folders]);
  engine.warmUp();

  const retyped: string[] = [];
  let next = "retype" as Plan["next"];
  // A table that cannot be written to is no fault of the files.
  const start = await startOf(log);
  const found = start.snapshot;
  if (found) checkWritable(found.protocol);
  const { targetFileSize } = request.settings.maintenance ?? {};
  const cached = request.cache?.open(log.store.location);
  const work = workspace(engine, log.store, { targetFileSize, ...request.writer }, cached);
  const isRefusedForm = (error: unknown): error is AlluviumError => next === "retype" && isRejection(error);
  const commit = await resultOrError(async () => {
    const target = { ...request, work, sideTables, settings: await resolveSettings(request.settings, request.batch) };
    retyped.push(...(await prepareTable(target, found)));
    const planner = await loadPlanner(target);
    next = "commit";
    const plan = async (snapshot: Snapshot | undefined): Promise<Plan> => {
      const planned = await planner(snapshot);
      next = planned.next;
      return planned;
    };
    return commitLoad(target, plan, retyped, start);
  }, isRefusedForm).catch((error: unknown) => {
    // The stored file may have been damaged when it was fetched, and be restored before the next attempt.
    if (hasCode(error, "CORRUPT_TABLE", "ENGINE_FAILED")) cached?.clear();
    throw afterRetype(error, retyped);
  });
  const isTooLarge = next === "stop";
  if (!(commit instanceof AlluviumError)) return { commit, isTooLarge, retyped };

  // The fault is in the settings, or in giving the table new names or types, so it is every file's.
  const outcomes = files.map(({ id }) => withNotes(rejectedOutcome(id, commit), retyped));
  await request.approve({ outcomes, changesNothing: async () => true });
  return { commit: { version: found?.version ?? -1, committed: false, metrics: {} }, isTooLarge, retyped };
}

/** The caller must hear that the table has changed, though no row was loaded. */
function afterRetype(error: unknown, retyped: readonly string[]): unknown {
  if (retyped.length === 0 || !(error instanceof AlluviumError)) return error;
  const message = `${error.message} Before that, the table was rewritten: ${retyped.join(" ")}`;
  return new AlluviumError(error.code, message, { retryable: error.retryable, cause: error });
}
