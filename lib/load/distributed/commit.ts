import { readStaged, type StagedRows } from "../../delta/data/staged.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { storedDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { carryForward } from "../../delta/transaction/carry-forward.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { type CommitResult, transact } from "../../delta/transaction/transact.ts";
import { sideWritesOf } from "../modes/change-events.ts";
import { withSideWrites } from "../side-tables/pending.ts";
import { quarantine } from "../side-tables/quarantine.ts";
import { validateExistingRows } from "../table/validate.ts";
import type { LargeLoad } from "./round.ts";

/** Commits as any worker on the batch would, under its `txn`. A conflict fails the job, and the batch gets another. */
export async function commitLoad(load: LargeLoad, planned: Change): Promise<Pick<CommitResult, "version" | "metrics">> {
  const { host, state, snapshot, work, settings, mode } = load;
  const { outcomes = [], quarantined, deletes, moves } = state;
  const definition = planned.definition as TableDefinition;
  const change = (
    await validateExistingRows(work, mode.replacesAllRows?.(settings) ? undefined : snapshot, definition)
  )(planned);

  const { version } = await transact(host.log, host, async (latest) => {
    const carried = await carryForward(host.log, change, snapshot, latest);
    const proposal = { outcomes, definition: latest ? undefined : storedDefinition(definition) };
    const commitInfo = await host.approve(proposal, change.actions);
    if (!commitInfo) return undefined;
    const read = (rows: StagedRows): Promise<Relation> => readStaged(work.engine, host.store, rows);
    const entries = { deletes: deletes && (await read(deletes)), moves: moves && (await read(moves)) };
    const keys = new Map(state.files.map(({ id, key }) => [id, key]));
    const files = outcomes.map(({ id }) => ({ id, key: keys.get(id) as string }));
    const writes = [
      ...sideWritesOf(entries, settings, !snapshot),
      ...(quarantined ? [quarantine(await read(quarantined), files)] : []),
    ];
    return withSideWrites(work.engine, host, latest, { ...carried, commitInfo }, writes);
  });
  return { version, metrics: change.metrics };
}
