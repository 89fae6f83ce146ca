import { realpath } from "node:fs/promises";
import { dirname } from "node:path";
import { localPathsOf, workspace } from "../delta/data/workspace.ts";
import { Engine, type EngineOptions } from "../delta/engine/engine.ts";
import type { WriterOptions } from "../delta/engine/write-parquet.ts";
import type { DeltaLog } from "../delta/log/delta-log.ts";
import { storedDefinition } from "../delta/protocol/stored-definition.ts";
import { type AppTransaction, type CommitResult, resultOf, transact } from "../delta/transaction/transact.ts";
import { type LoadSettings, policyOf } from "./settings/settings.ts";
import type { Companion } from "./side-tables/side-table.ts";
import { batchPlanner, type FileOutcome, rejection } from "./steps/plan-load.ts";
import { isRejection, type LandedFile } from "./steps/read-batch.ts";
import { needsRetype, planRetype } from "./table/retype.ts";

export type { FileOutcome } from "./steps/plan-load.ts";

type CommitInfo = Readonly<Record<string, unknown>>;

export interface BatchLoad {
  readonly log: DeltaLog;
  readonly companion: Companion;
  readonly settings: LoadSettings;
  /** In landing order. */
  readonly files: readonly LandedFile[];
  readonly transaction?: AppTransaction;
  readonly userMetadata?: string;
  readonly engine?: EngineOptions;
  readonly writer?: WriterOptions;
  /** A merge whose keys may be in more of the table than this throws `MergeTooLarge`. */
  readonly maxMergeBytes?: number;
  readonly signal?: AbortSignal;
  /**
   * Called before each attempt to commit. It returns what to add to the commit's `commitInfo`, or nothing to commit
   * nothing. `definition` is present when the commit would create the table, and `fenceBatch` needs it.
   */
  decide(proposal: { outcomes: readonly FileOutcome[]; definition?: unknown }): Promise<CommitInfo | undefined>;
}

/** Loads files in one commit, unless the table has the transaction already. A bad file is rejected alone. */
export async function loadBatch(batch: BatchLoad): Promise<CommitResult> {
  const { log, files, settings, signal, decide } = batch;
  const folders = new Set(await Promise.all(files.map(async ({ path }) => dirname(await realpath(path)))));
  await using engine = await Engine.open(batch, [...localPathsOf(log.store), ...folders]);
  const work = workspace(engine, log.store, { targetFileSize: settings.maintenance?.targetFileSize, ...batch.writer });
  let plan: ReturnType<typeof batchPlanner> | undefined;

  for (;;) {
    let retyped = false;
    const done = await transact(log, batch, async (snapshot) => {
      try {
        const policy = policyOf(settings);
        plan ??= batchPlanner(work, files, policy, batch.companion, batch.maxMergeBytes);
        if (snapshot && policy.schemaMode !== "overwrite" && needsRetype(snapshot, policy.declared)) {
          await transact(log, { signal }, async (newest) => newest && planRetype(work, newest, policy.declared));
          retyped = true;
          return undefined;
        }
      } catch (error) {
        if (!isRejection(error)) throw error;
        await decide({ outcomes: files.map((file) => rejection(file, error)) });
        return undefined;
      }
      const { outcomes, change, beforeCommit } = await plan(snapshot);
      const commitInfo = await decide({
        outcomes,
        definition: snapshot || !change?.definition ? undefined : storedDefinition(change.definition),
      });
      if (!change || !commitInfo) return undefined;
      await beforeCommit();
      return { ...change, commitInfo };
    });
    if (!retyped) return resultOf(done);
  }
}
