import { randomUUID } from "node:crypto";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import { writeDocument } from "../records/documents.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service, Workflow } from "../service.ts";
import { setHold } from "./holds.ts";
import { changeJob, isUnfinished, type Job, TASKS_FOLDER, WORKFLOW_HOURS } from "./job.ts";
import type { Plan } from "./split.ts";

/** The Map state's output takes three bytes a task, and a state holds 256 KiB. */
const MAX_TASKS = 50_000;

export const taskKey = (folder: string, task: number): string => `${folder}tasks/${task}.json`;
export const resultKey = (folder: string, task: number): string => `${folder}results/${task}.json`;
const itemsKey = (folder: string): string => `${folder}items.json`;

/** Stores a plan, and hands it to the workflow. If two workers plan one job, the first to record its plan wins. */
export async function distribute(service: Service, workflow: Workflow, job: Job, plan: Plan<object>): Promise<void> {
  const { tasks, version, tableId } = plan;
  if (tasks.length > MAX_TASKS) {
    const message = `The job needs ${tasks.length} tasks, and the limit is ${MAX_TASKS}. Narrow it with where.`;
    throw new AlluviumError("LIMIT_EXCEEDED", message);
  }
  const folder = `${TASKS_FOLDER}${job.table}/${randomUUID()}/`;
  await mapConcurrently(tasks, PARALLEL_CALLS, (task, at) => writeDocument(service.work, taskKey(folder, at), task));
  // Step Functions reads this one, and takes only a bare array.
  await service.work.put(itemsKey(folder), Buffer.from(JSON.stringify(tasks.map((_, task) => ({ task })))));
  const endsAt = service.now() + WORKFLOW_HOURS * 3_600_000;
  const stored = await changeJob(service, job.id, (current) => ({
    workflow: current.workflow ?? { folder, version, tableId, tasks: tasks.length, endsAt },
  }));
  if (isUnfinished(stored)) await startWorkflow(service, workflow, stored);
}

/** Starts the execution of a job whose plan is stored, unless it has been started. */
export async function startWorkflow(service: Service, workflow: Workflow, job: Job): Promise<void> {
  const { folder, endsAt } = job.workflow as NonNullable<Job["workflow"]>;
  await setHold(service, job, endsAt);
  await workflow.start({ id: job.id, items: itemsKey(folder) });
}
