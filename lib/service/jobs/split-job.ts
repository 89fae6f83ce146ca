import type { AddFile } from "../../delta/protocol/index.ts";
import type { Service } from "../service.ts";
import type { JobResult } from "./job.ts";

/** Of stored Parquet. As CSV it can be ten times as large, and must still fit the default disk. */
export const DEFAULT_TASK_BYTES = 512 * 2 ** 20;
const FILES_PER_TASK = 2000;

/** The table that a job works on, and what stops it. */
export interface JobContext {
  readonly service: Service;
  readonly table: string;
  readonly signal: AbortSignal;
}

export interface Plan<Task> {
  /** The version that every task reads. */
  readonly version: number;
  readonly tableId: string;
  readonly tasks: readonly Task[];
  /** For a job of several rounds: what the rounds before have found, as plain data. */
  readonly notes?: object;
}

export type Pin = Omit<Plan<unknown>, "tasks">;

type Finished<Task, Result> = AsyncIterable<Done<Task, Result>> | Iterable<Done<Task, Result>>;

/** Work that many processes do, in rounds of tasks. Tasks and results are plain data. */
export interface SplitJob<Task extends object = object, Result extends object = object> {
  plan(): Promise<Plan<Task> | JobResult>;
  /** Writes only files with new names, so that it can be run twice. */
  run(pin: Pin, task: Task): Promise<Result>;
  /** Takes every task's result, in the plan's order, and ends the job or plans its next round. It can be repeated. */
  commit(pin: Pin, done: Finished<Task, Result>): Promise<Plan<Task> | JobResult>;
}

/** Work that one process can do as well. */
export interface OneRoundJob<Task extends object = object, Result extends object = object>
  extends SplitJob<Task, Result> {
  plan(): Promise<Plan<Task>>;
  commit(pin: Pin, done: Finished<Task, Result>): Promise<JobResult>;
}

export interface Done<Task, Result> {
  readonly task: Task;
  readonly result: Result;
}

export function taskBytesOf({ taskBytes = DEFAULT_TASK_BYTES, resources }: Service): number {
  return Math.min(taskBytes, resources.diskBudget / 16);
}

/** A file's share of a task. Each costs a request however small it is. */
export function weightOf({ size }: Pick<AddFile, "size">, taskBytes: number): number {
  return Math.max(size, taskBytes / FILES_PER_TASK);
}

/** Runs a plan's rounds here, one task after another. */
export async function runInProcess(work: SplitJob, { tasks, ...pin }: Plan<object>): Promise<JobResult> {
  const done: Done<object, object>[] = [];
  for (const task of tasks) done.push({ task, result: await work.run(pin, task) });
  const next = await work.commit(pin, done);
  return "tasks" in next ? runInProcess(work, next) : next;
}
