import { realpath } from "node:fs/promises";
import { dirname } from "node:path";
import { localPathsOf, workspace } from "../delta/data/workspace.ts";
import { Engine, type EngineOptions } from "../delta/engine/engine.ts";
import type { WriterOptions } from "../delta/engine/parquet/write.ts";
import type { ProgressOption } from "../delta/engine/progress.ts";
import { DeltaLog } from "../delta/log/delta-log.ts";
import type { Snapshot } from "../delta/log/snapshot.ts";
import { storedDefinition } from "../delta/protocol/stored-definition.ts";
import type { Change } from "../delta/transaction/change.ts";
import { type AppTransaction, type CommitResult, resultOf, transact } from "../delta/transaction/transact.ts";
import { AlluviumError, messageOf } from "../errors.ts";
import { type FileOutcome, rejectedOutcome, withNotes } from "./report/outcome.ts";
import { resultOrError } from "./report/rejection.ts";
import { type LoadSettings, resolveSettings } from "./settings/settings.ts";
import { SIDE_TABLES_FOLDER, type SideTables } from "./side-tables/locations.ts";
import { settleSideTables, withSideWrites } from "./side-tables/pending.ts";
import { takeCurrentNames } from "./side-tables/rename.ts";
import type { LandedFile } from "./steps/open-file.ts";
import { type LoadPlan, loadPlanner } from "./steps/plan-load.ts";
import { retype } from "./table/retype.ts";

export type { LoadSettings } from "./settings/settings.ts";
export { finishLastLoad } from "./side-tables/pending.ts";
export type { LandedFile } from "./steps/open-file.ts";
export { canTrace } from "./table/lineage.ts";

export interface LoadRequest extends ProgressOption {
  readonly log: DeltaLog;
  /** @default the tables under the log's own folder */
  readonly sideTables?: SideTables;
  readonly settings: LoadSettings;
  /** In landing order. */
  readonly files: readonly LandedFile[];
  readonly transaction?: AppTransaction;
  readonly userMetadata?: string;
  readonly engine?: EngineOptions;
  readonly writer?: WriterOptions;
  /** A merge whose keys may be in more of the table than this is left undone, as too large. */
  readonly maxMergeBytes?: number;
  readonly signal?: AbortSignal;
  /**
   * Called before each attempt to commit. It returns what to add to the commit's `commitInfo`, or nothing to commit
   * nothing. `definition` is present when the commit would create the table.
   */
  approve(proposal: Proposal): Promise<Change["commitInfo"]>;
}

export interface Proposal {
  readonly outcomes: readonly FileOutcome[];
  readonly definition?: unknown;
  /** Present when there is something to commit though no file has rows. */
  readonly changesTable?: boolean;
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
 * Each file goes down these steps, which `BatchReader` and `loadPlanner` run:
 *
 * 1. unpack: `openFile` decompresses it and picks its format.
 * 2. parse, unwrap and type: the format's fast or exact reader gives typed rows.
 * 3. shape: `shapeOf` and `rowsOf` make them the table's columns.
 * 4. check: `withTableFaults` and `checkWholeFile` find bad rows and bad files.
 * 5. apply: the table's `Mode` writes data files.
 * 6. commit: below.
 */
export async function loadFiles(request: LoadRequest): Promise<LoadResult> {
  const { log, files, approve } = request;
  const sideTables: SideTables =
    request.sideTables ?? ((name) => new DeltaLog(log.store.child(`${SIDE_TABLES_FOLDER}/${name}`), log.options));
  const folders = new Set(await Promise.all(files.map(async ({ path }) => dirname(await realpath(path)))));
  await using engine = await Engine.open(request, [...localPathsOf(log.store), ...folders]);
  engine.warmUp();
  const { targetFileSize } = request.settings.maintenance ?? {};
  const work = workspace(engine, log.store, { targetFileSize, ...request.writer });

  const rejectAll = (error: AlluviumError): LoadPlan => ({
    next: "commit",
    outcomes: files.map(({ id }) => rejectedOutcome(id, error)),
  });
  const owner = { log, sideTables };
  const settings = await resultOrError(async () => {
    const { renamed } = request.settings;
    if (renamed) await takeCurrentNames(engine, owner, renamed);
    return resolveSettings(request.settings);
  });
  const plan =
    settings instanceof AlluviumError
      ? async () => rejectAll(settings)
      : await loadPlanner({ ...request, work, settings, sideTables });
  const retyped: string[] = [];
  let last: LoadPlan | undefined;

  const attempt = async (snapshot: Snapshot | undefined): Promise<Change | undefined> => {
    await settleSideTables(owner, snapshot, (use) => use(engine));
    last = await plan(snapshot);
    if (last.next === "retype" && !(settings instanceof AlluviumError)) {
      const { wanted } = last;
      const notes = await resultOrError(() => retype(work, log, wanted, settings.reading));
      if (notes instanceof AlluviumError) last = rejectAll(notes);
      else retyped.push(...notes);
    }
    if (last.next !== "commit") return undefined;
    const { outcomes, change, sideWrites } = last;
    const commitInfo = await approve({
      outcomes: outcomes.map((outcome) => ({
        ...withNotes(outcome, retyped),
        ...(request.settings.lineage && { hasLineage: true }),
      })),
      definition: snapshot || !change?.definition ? undefined : storedDefinition(change.definition),
      ...(change && !outcomes.some(({ state }) => state === "loaded") && { changesTable: true }),
    });
    if (!change || !commitInfo) return undefined;
    return withSideWrites(
      engine,
      owner,
      snapshot,
      { ...change, commitInfo: { ...change.commitInfo, ...commitInfo } },
      sideWrites,
    );
  };

  for (;;) {
    last = undefined as LoadPlan | undefined;
    const done = await transact(log, request, attempt).catch((error: unknown) => {
      throw afterRetype(error, retyped);
    });
    // After a change of types, the files are planned again on the new version.
    if (last?.next === "retype") continue;
    await settleSideTables(owner, done.snapshot, (use) => use(engine)).catch((error: unknown) =>
      process.emitWarning(`Version ${done.version} stands, and the next load writes its side tables: ${error}`),
    );
    return { commit: resultOf(done), isTooLarge: last?.next === "tooLarge", retyped };
  }
}

/** A failure that says nothing was committed is wrong once the table's types have changed. */
function afterRetype(error: unknown, retyped: readonly string[]): unknown {
  if (retyped.length === 0 || !(error instanceof AlluviumError)) return error;
  const message = messageOf(error).replace("nothing was committed", "no row was loaded");
  return new AlluviumError(error.code, `${message} ${retyped.join(" ")}`, { retryable: error.retryable, cause: error });
}
