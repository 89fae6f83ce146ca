/** Shares tasks between this thread and workers, which start only once there is enough work to pay for them. */

import { Worker } from "node:worker_threads";
import { ParquetError } from "./errors.ts";
import { WORKER } from "./generated/worker.js";
import { copyOut, kernelModule } from "./memory.ts";
import { type InputOf, mapArrays, type ResultOf, runTask, type TaskName } from "./tasks.ts";
import type { Reply } from "./worker.ts";

/** One thread feeds them all, so more would wait. */
const MAX_WORKERS = 5;
const BYTES_PER_WORKER = 2 ** 23;
/** So that a worker has more to do while this thread is busy with a task. */
const TASKS_PER_WORKER = 3;
const IDLE_MS = 2000;

interface Task {
  readonly name: TaskName;
  readonly input: InputOf<TaskName>;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
}

interface Helper {
  readonly worker: Worker;
  /** In the order that it will answer them. */
  readonly tasks: Task[];
  isReady: boolean;
}

const waiting: Task[] = [];
const helpers = new Set<Helper>();
let isScheduled = false;
let idleTimer: NodeJS.Timeout | undefined;

/** Starts workers for a job of about this many bytes. `threads` counts this one. */
export function expectWork(bytes: number, threads: number): void {
  const wanted = Math.min(threads - 1, MAX_WORKERS, Math.floor(bytes / BYTES_PER_WORKER));
  while (helpers.size < wanted) helpers.add(startHelper());
  stopWhenIdle();
}

export function schedule<Name extends TaskName>(name: Name, input: InputOf<Name>): Promise<ResultOf<Name>> {
  return new Promise((resolve, reject) => {
    waiting.push({ name, input, resolve, reject });
    dispatch();
  });
}

function dispatch(): void {
  for (const helper of helpers)
    while (helper.isReady && helper.tasks.length < TASKS_PER_WORKER && waiting.length > 1)
      send(helper, waiting.shift() as Task);
  if (waiting.length === 0 || isScheduled) return;
  isScheduled = true;
  // One task for each turn of the event loop, so that transfers keep moving.
  setImmediate(() => {
    isScheduled = false;
    const task = waiting.shift();
    try {
      task?.resolve(runTask(task.name, task.input) as never);
    } catch (error) {
      task?.reject(error);
    }
    idleTimer?.refresh();
    dispatch();
  });
}

function send({ worker, tasks }: Helper, task: Task): void {
  const buffers: ArrayBuffer[] = [];
  // Sending a view would copy the whole of its buffer.
  const input = mapArrays(task.input, (array) => {
    const buffer = copyOut([array]).buffer as ArrayBuffer;
    buffers.push(buffer);
    return Buffer.isBuffer(array) ? new Uint8Array(buffer) : new (array.constructor as Uint8ArrayConstructor)(buffer);
  });
  tasks.push(task);
  worker.ref();
  worker.postMessage([task.name, input], buffers);
}

function startHelper(): Helper {
  const resourceLimits = { maxYoungGenerationSizeMb: 2 };
  const worker = new Worker(WORKER, { eval: true, workerData: kernelModule(), execArgv: [], env: {}, resourceLimits });
  const helper: Helper = { worker, tasks: [], isReady: false };
  worker.on("message", (reply: Reply) => {
    if (reply === "ready") helper.isReady = true;
    else if ("result" in reply) helper.tasks.shift()?.resolve(reply.result as never);
    else {
      const { fault, message, file } = reply;
      helper.tasks.shift()?.reject(fault ? new ParquetError(fault, message, file) : new Error(message));
    }
    if (helper.tasks.length === 0) worker.unref();
    idleTimer?.refresh();
    dispatch();
  });
  // A worker that dies leaves its tasks to the others.
  worker.on("error", () => {});
  worker.on("exit", () => {
    helpers.delete(helper);
    waiting.unshift(...helper.tasks);
    dispatch();
  });
  worker.unref();
  return helper;
}

function stopWhenIdle(): void {
  if (helpers.size === 0) return;
  idleTimer ??= setTimeout(() => {
    for (const helper of helpers)
      if (helper.tasks.length === 0 && helpers.delete(helper)) void helper.worker.terminate();
  }, IDLE_MS).unref();
  idleTimer.refresh();
}
