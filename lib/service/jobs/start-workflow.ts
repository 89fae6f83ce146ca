import { randomUUID } from "node:crypto";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import { writeDocument } from "../records/documents.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service, Workflow } from "../service.ts";
import { changeJob, type Job, narrowing, TASKS_FOLDER, WORKFLOW_HOURS } from "./job.ts";
import type { Plan } from "./split-job.ts";
import { setHold } from "./vacuum-holds.ts";

/** The Map state's output takes three bytes a task, and a state holds 256 KiB. */
const MAX_TASKS = 50_000;

export const taskKey = (folder: string, task: number): string => `${folder}tasks/${task}.json`;
export const resultKey = (folder: string, task: number): string => `${folder}results/${task}.json`;
export const itemsKey = (folder: string): string => `${folder}items.json`;
export const notesKey = (folder: string): string => `${folder}notes.json`;

/** Stores the round that follows `job`'s, and returns the job as it then stands. The first worker to record one wins. */
export async function storePlan(service: Service, job: Job, plan: Plan<object>): Promise<Job | undefined> {
  const { tasks, version, tableId, notes } = plan;
  if (tasks.length > MAX_TASKS) {
    const message = `The job needs ${tasks.length} tasks, and the limit is ${MAX_TASKS}. ${narrowing(job)}, or raise taskSize.`;
    throw new AlluviumError("LIMIT_EXCEEDED", message);
  }
  const folder = `${TASKS_FOLDER}${job.table}/${randomUUID()}/`;
  await mapConcurrently(tasks, PARALLEL_CALLS, (task, at) => writeDocument(service.work, taskKey(folder, at), task));
  // Step Functions reads this one, and takes only a bare array.
  await service.work.put(itemsKey(folder), Buffer.from(JSON.stringify(tasks.map((_, task) => ({ task })))));
  if (notes) await writeDocument(service.work, notesKey(folder), notes);
  const endsAt = job.workflow?.endsAt ?? service.now() + WORKFLOW_HOURS * 3_600_000;
  const next = { folder, version, tableId, tasks: tasks.length, endsAt, noted: notes && true };
  // A setback that its round has overcome must not explain a failure of the next.
  return changeJob(service, job.id, ({ workflow }) =>
    workflow?.folder === job.workflow?.folder ? { workflow: next, setback: undefined } : {},
  );
}

/** Starts the execution of a job whose plan is stored, unless it has been started. */
export async function startWorkflow(service: Service, workflow: Workflow, job: Job): Promise<void> {
  const { folder, endsAt } = job.workflow as NonNullable<Job["workflow"]>;
  await setHold(service, job, endsAt);
  await workflow.start({ id: job.id, items: itemsKey(folder) });
}
