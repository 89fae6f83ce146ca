import { AlluviumError, messageOf } from "../../errors.ts";
import { keysUnder } from "../../storage/list-all.ts";
import { publishTable } from "../publish/publish.ts";
import type { Service } from "../service.ts";
import { changeJob, type Job, type JobResult } from "./job.ts";
import { setHold } from "./vacuum-holds.ts";

export type JobOutcome = (JobResult & { state: "succeeded" }) | { state: "failed"; error: NonNullable<Job["error"]> };

/** The first ending stands. */
export async function endJob(service: Service, { id, table, request }: Job, ending: JobOutcome): Promise<void> {
  const ended = await changeJob(service, id, () => ending);
  if (ended?.workflow) await setHold(service, ended);
  await deleteSecrets(service, ended);
  service.observe({ kind: "job", table, id, state: ending.state });
  // After a restore, the table's followers must go back with it.
  if (["load", "rewrite", "compute", "restore"].includes(request.type)) await service.queues.wake(table);
  if (!["load", "rewrite", "compute", "export", "query", "plan"].includes(request.type))
    await publishTable(service, table);
}

/** An erase's condition and rows. A worker may have died between ending its job and this, so each repeat calls it. */
export async function deleteSecrets({ work }: Service, ended: Job | undefined): Promise<void> {
  if (ended?.request.type === "erase") await work.delete(await keysUnder(work, ended.request.document));
}

export function isPassing(error: unknown): boolean {
  return error instanceof AlluviumError && (error.retryable || error.code === "COMMIT_UNKNOWN");
}

export function jobErrorOf(error: unknown): NonNullable<Job["error"]> {
  return { code: error instanceof AlluviumError ? error.code : "INTERNAL", message: messageOf(error).slice(0, 4000) };
}
