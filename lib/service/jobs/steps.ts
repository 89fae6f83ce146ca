import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { readDocument, writeDocument } from "../records/documents.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { traced } from "../tracing.ts";
import { resultKey, taskKey } from "./distribute.ts";
import { endJob, isPassing, jobErrorOf } from "./ending.ts";
import { changeJob, findJob, isUnfinished, JOB_FAILED_ERROR, type Job, type JobWorkflow } from "./job.ts";
import type { Done, SplitJob } from "./split.ts";
import { splitJobOf } from "./work.ts";

/** What the state machine asks of the job function. */
export type Step =
  | { readonly step: "task"; readonly id: string; readonly task: number }
  | { readonly step: "commit" | "fail"; readonly id: string };

const DIED: NonNullable<Job["error"]> = {
  code: "LIMIT_EXCEEDED",
  message:
    "A step of the job died on every attempt, most likely for lack of memory or time; its Step Functions execution " +
    "has the detail. Lower taskSize or raise memorySize, and start the job again.",
};

/** Any step may be repeated. It throws `JOB_FAILED_ERROR` when another attempt would not help. */
export async function runStep(service: Service, step: Step, signal: AbortSignal): Promise<void> {
  const job = await findJob(service, step.id);
  if (step.step === "fail") {
    if (isUnfinished(job)) await endJob(service, job, { state: "failed", error: job.setback ?? DIED });
    return;
  }
  if (job.state === "succeeded") return;
  const { id, table, workflow } = job;
  const work = splitJobOf(service, job, signal);
  if (job.error || !work || !workflow) throw jobFailed(job.error?.message ?? `The job ${id} has no stored plan.`);
  try {
    await traced(`job.${step.step}`, { table, job: id }, async () => {
      if (step.step === "task") return runTask(service, work, workflow, step.task);
      const result = await work.commit(workflow, resultsOf(service, workflow));
      await endJob(service, job, { ...result, state: "succeeded" });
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

async function runTask({ work: store }: Service, work: SplitJob, workflow: JobWorkflow, at: number): Promise<void> {
  const key = resultKey(workflow.folder, at);
  if (await store.head(key)) return;
  const result = await work.run(workflow, await readDocument(store, taskKey(workflow.folder, at)));
  // The first result stands, since a commit may have read it already.
  await writeDocument(store, key, result, { ifAbsent: true }).catch((error: unknown) => {
    if (!hasCode(error, "OBJECT_EXISTS")) throw error;
  });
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
