/** Stands in for the state machine: it asks the job handler for the same steps, with the same retries. */

import { setTimeout as sleep } from "node:timers/promises";
import { mapConcurrently } from "../concurrently.ts";
import { AlluviumError } from "../errors.ts";
import type { NextRound, Step } from "../service/job-runner/steps.ts";
import { JOB_FAILED_ERROR } from "../service/jobs/job.ts";
import type { Workflow } from "../service/service.ts";
import type { ObjectStore } from "../storage/object-store.ts";
import { LocalQueue, REDELIVERY_MS } from "./queue.ts";

const TASKS_AT_ONCE = 2;
const STEP_ATTEMPTS = 3;

type Execution = Parameters<Workflow["start"]>[0];

export interface WorkflowHost {
  /** Invokes the job handler. */
  runStep(step: Step): Promise<NextRound>;
  /** Holds each round's list of tasks. */
  readonly work: ObjectStore;
  /** Holds the input of each execution that has not ended. */
  readonly executions: ObjectStore;
  /** No further step starts once it aborts. */
  readonly signal: AbortSignal;
  /** How often an execution is tried whose end cannot be recorded. */
  readonly deliveries?: number;
}

export class LocalWorkflow implements Workflow {
  readonly #host: WorkflowHost;
  readonly #queue: LocalQueue<Execution>;

  constructor(host: WorkflowHost) {
    this.#host = host;
    const deliver = (execution: Execution): Promise<boolean> =>
      this.#execute(execution).then(
        () => true,
        () => host.signal.aborted,
      );
    this.#queue = new LocalQueue(deliver, { concurrency: 1, deliveries: host.deliveries, signal: host.signal });
  }

  /** A second start of a job waits for the first, and its steps then find nothing to do. */
  async start(execution: Execution): Promise<void> {
    await this.#host.executions.put(execution.id, Buffer.from(execution.items));
    this.#queue.send(execution.id, execution);
  }

  /** Starts again what an earlier process left. Finished tasks keep their results, and past rounds are skipped. */
  async resume(isWanted: (id: string) => Promise<boolean>): Promise<void> {
    const { executions } = this.#host;
    for await (const { key: id } of executions.list("")) {
      const items = await executions.get(id);
      if (items && (await isWanted(id))) this.#queue.send(id, { id, items: Buffer.from(items).toString() });
    }
  }

  /** Resolves once nothing is running, to whether anything was. */
  drained(): Promise<boolean> {
    return this.#queue.drained();
  }

  async #execute({ id, items: first }: Execution): Promise<void> {
    try {
      for (let items: string | undefined = first; items !== undefined; ) items = await this.#runRound({ id, items });
    } catch {
      await this.#step({ id, step: "fail" });
    }
    await this.#host.executions.delete([id]);
  }

  /** Gives the next round's items, if there is one. */
  async #runRound({ id, items }: Execution): Promise<string | undefined> {
    const list = await this.#host.work.get(items);
    if (!list) throw new AlluviumError("NOT_FOUND", `The tasks of ${id} are gone. Start the job again.`);
    const tasks: { task: number }[] = JSON.parse(Buffer.from(list).toString());
    await mapConcurrently(tasks, TASKS_AT_ONCE, ({ task }) => this.#step({ id, items, step: "task", task }));
    return (await this.#step({ id, items, step: "commit" })).items;
  }

  async #step(step: Step): Promise<NextRound> {
    for (let attempt = 1; ; attempt++) {
      // This stops the `fail` step too, so a job that is interrupted stays unfinished.
      this.#host.signal.throwIfAborted();
      try {
        return await this.#host.runStep(step);
      } catch (error) {
        if (attempt === STEP_ATTEMPTS || (error as Error).name === JOB_FAILED_ERROR) throw error;
      }
      await sleep(REDELIVERY_MS);
    }
  }
}
