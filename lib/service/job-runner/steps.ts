import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import type { Deadline } from "../deadline.ts";
import { deleteSecrets, endJob, isPassing, jobErrorOf } from "../jobs/end-job.ts";
import { changeJob, findJob, isUnfinished, JOB_FAILED_ERROR, type Job, type JobWorkflow } from "../jobs/job.ts";
import type { Done, Pin, SplitJob } from "../jobs/split-job.ts";
import { itemsKey, notesKey, resultKey, storePlan, taskKey } from "../jobs/start-workflow.ts";
import { readDocument, writeDocumentIfAbsent } from "../records/documents.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";
import { traced } from "../tracing.ts";
import { splitJobOf } from "./job-kinds.ts";

/** What the state machine asks of the job function. `items` names the round, which a late step may have missed. */
export type Step = { readonly id: string; readonly items?: string } & (
  | { readonly step: "task"; readonly task: number }
  | { readonly step: "commit" | "fail" }
);

/** The answer to a commit. With `items`, the state machine runs those tasks and asks for a commit again. */
export interface NextRound {
  readonly items?: string;
}

const DIED: NonNullable<Job["error"]> = {
  code: "LIMIT_EXCEEDED",
  message:
    "A step of the job died on every attempt, most likely for lack of memory or time; its Step Functions execution " +
    "has the detail. Lower taskSize or raise memorySize, and start the job again.",
};

/** Any step may be repeated. It throws `JOB_FAILED_ERROR` when another attempt would not help. */
export async function runStep(service: Service, step: Step, deadline: Deadline): Promise<NextRound> {
  const { signal } = deadline;
  const job = await findJob(service, step.id);
  if (!isUnfinished(job)) await deleteSecrets(service, job);
  if (step.step === "fail") {
    if (isUnfinished(job)) await endJob(service, job, { state: "failed", error: job.setback ?? DIED });
    return {};
  }
  if (job.state === "succeeded") return {};
  const { id, table, workflow } = job;
  const work = splitJobOf(service, job, deadline);
  if (job.error || !workflow) throw jobFailed(job.error?.message ?? `The job ${id} has no stored plan.`);
  const items = itemsKey(workflow.folder);
  if ((step.items ?? items) !== items) return { items };
  try {
    return await traced(`job.${step.step}`, { table, job: id }, async () => {
      const notes = workflow.noted ? await readDocument(service.work, notesKey(workflow.folder)) : undefined;
      const pin = { version: workflow.version, tableId: workflow.tableId, notes };
      if (step.step === "task") {
        await runTask(service, work, pin, taskKey(workflow.folder, step.task), resultKey(workflow.folder, step.task));
        return {};
      }
      const sequel = await work.commit(pin, resultsOf(service, workflow));
      if ("tasks" in sequel) {
        const stored = await storePlan(service, job, sequel);
        return { items: itemsKey((stored?.workflow ?? workflow).folder) };
      }
      await endJob(service, job, { ...sequel, state: "succeeded" });
      return {};
    });
  } catch (cause) {
    const error = signal.aborted ? DIED : jobErrorOf(cause);
    if (signal.aborted || isPassing(cause) || !(cause instanceof AlluviumError)) {
      // A Map state does not pass on why its item failed.
      await changeJob(service, id, () => ({ setback: error }));
      throw cause;
    }
    await endJob(service, job, { state: "failed", error });
    throw jobFailed(error.message);
  }
}

function jobFailed(message: string): Error {
  // Step Functions tells errors apart by name alone.
  return Object.assign(new AlluviumError("CANCELLED", message), { name: JOB_FAILED_ERROR });
}

async function runTask({ work: store }: Service, work: SplitJob, pin: Pin, task: string, key: string): Promise<void> {
  if (await store.head(key)) return;
  const result = await work.run(pin, await readDocument(store, task));
  // The first result stands, since a commit may have read it already.
  await writeDocumentIfAbsent(store, key, result);
}

async function* resultsOf({ work }: Service, { folder, tasks }: JobWorkflow): AsyncIterable<Done<object, object>> {
  const finished = new Set<string>();
  for await (const { key } of work.list(`${folder}results/`)) finished.add(key);
  const all = Array.from({ length: tasks }, (_, at) => at);
  const missing = all.find((at) => !finished.has(resultKey(folder, at)));
  if (missing !== undefined) {
    throw new AlluviumError(
      "NOT_FOUND",
      `Task ${missing} left no result, so nothing was committed. Start the job again.`,
    );
  }
  for (let start = 0; start < tasks; start += PARALLEL_CALLS) {
    yield* await mapConcurrently(all.slice(start, start + PARALLEL_CALLS), PARALLEL_CALLS, async (at) => ({
      task: await readDocument(work, taskKey(folder, at)),
      result: await readDocument(work, resultKey(folder, at)),
    }));
  }
}
