import { readStaged } from "../../delta/data/staged.ts";
import { membersOf } from "../../delta/protocol/actions.ts";
import { storedDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { carryForward } from "../../delta/transaction/carry-forward.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { transact } from "../../delta/transaction/transact.ts";
import { leaveToCommit, transactionOf } from "../../service/ingest/commit-decision.ts";
import { nameOf } from "../../service/ingest/fetch.ts";
import { checkPresent } from "../../service/jobs/check-files-exist.ts";
import type { JobResult } from "../../service/jobs/job.ts";
import { quarantine, rememberDeletes } from "../side-tables/side-table.ts";
import { holdForLoad } from "../steps/plan-load.ts";
import type { LargeLoad } from "./round.ts";

/** Commits as any worker on the batch would, under its `txn`. A conflict fails the job, and the batch gets another. */
export async function commitLoad(load: LargeLoad, planned: Change): Promise<JobResult> {
  const { service, table, cursor, notes, snapshot, work, policy, companion, signal } = load;
  const { outcomes = [], quarantined, deletes } = notes;
  const log = service.lake.log(table);
  const definition = planned.definition as TableDefinition;
  const change = (await holdForLoad(work, snapshot, definition, policy))(planned);

  const { version } = await transact(log, { signal, transaction: transactionOf(cursor) }, async (latest) => {
    const carried = await carryForward(log, change, snapshot, latest);
    await checkPresent(log, [...membersOf(change.actions, "add"), ...membersOf(change.actions, "cdc")]);
    const verdict = { outcomes, definition: latest ? undefined : storedDefinition(definition) };
    const commitInfo = await leaveToCommit(service, cursor, verdict);
    if (!commitInfo) return undefined;
    if (deletes) await rememberDeletes(work, companion, await readStaged(work.engine, service.work, deletes), policy);
    if (quarantined) {
      const keys = new Map(notes.files.map((file) => [file.id, nameOf(file)]));
      const files = outcomes.map(({ id }) => ({ id, key: keys.get(id) as string }));
      await quarantine(work, companion, [await readStaged(work.engine, service.work, quarantined)], files);
    }
    return { ...carried, commitInfo };
  });
  return { version, metrics: change.metrics };
}
