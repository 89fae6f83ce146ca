import type { OpenRows, RowPlan } from "../data/row-plan.ts";
import { localPathsOf, type Workspace, workspace } from "../data/workspace.ts";
import { Engine, type EngineOptions } from "../engine/engine.ts";
import type { WriterOptions } from "../engine/parquet/write.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import type { Snapshot } from "../log/snapshot.ts";
import type { StructType } from "../protocol/types.ts";
import type { Change, Metrics } from "../transaction/change.ts";
import { type CommitOptions, type Transacted, transact } from "../transaction/transact.ts";

export interface OperationOptions extends CommitOptions {
  readonly engine?: EngineOptions;
  readonly writer?: WriterOptions;
}

export type DataPlan<Counts extends Metrics> = (
  work: Workspace,
  snapshot: Snapshot | undefined,
  /** Opens the operation's source, once however often it is planned. */
  source: (target?: StructType) => Promise<OpenRows>,
) => Promise<Change<Counts> | undefined>;

/** Runs a transaction that reads or writes rows, on an engine of its own. */
export async function operate<Counts extends Metrics>(
  log: DeltaLog,
  options: OperationOptions,
  plan: DataPlan<Counts>,
  source?: RowPlan,
): Promise<Transacted<Counts>> {
  await using engine = await Engine.open(options, [...localPathsOf(log.store), ...(source?.paths ?? [])]);
  const work = workspace(engine, log.store, options.writer);
  let opened: Promise<OpenRows> | undefined;
  return await transact(log, options, (snapshot) =>
    plan(work, snapshot, (target) => (opened ??= (source as RowPlan).open(engine, target))),
  );
}
