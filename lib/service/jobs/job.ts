import { randomUUID } from "node:crypto";
import { AlluviumError, type ErrorCode } from "../../errors.ts";
import { enqueue } from "../inbox/queue.ts";
import type { Address } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import type { BatchRequest, JobRequest } from "./requests.ts";

export const JOB_STATES = ["queued", "running", "succeeded", "failed"] as const;

/** Jobs and their exported files are kept this long. */
export const JOB_RETENTION_DAYS = 7;
export const EXPORTS_FOLDER = "exports/";
/** Stands for the table of a query over the whole lake. No table can have this name, so no one table's grant covers it. */
export const WHOLE_LAKE = "_lake";
/** Holds the tasks and results of large jobs. */
export const TASKS_FOLDER = "tasks/";
/** Holds the condition of each erase that has yet to end. The rule that expires tasks covers it. */
export const ERASES_FOLDER = `${TASKS_FOLDER}_erases/`;
/** The longest that a large job runs. */
export const WORKFLOW_HOURS = 24;
/** The name of the error that tells the state machine not to try a step again. */
export const JOB_FAILED_ERROR = "JobFailed";

export interface ExportedFile {
  /** In the work store. */
  readonly key: string;
  readonly bytes: number;
}

export interface JobResult {
  readonly version?: number;
  readonly rows?: number;
  readonly files?: readonly ExportedFile[];
  /** The key of a document that holds `files`, when there are several. An item holds only 400 KB. */
  readonly manifest?: string;
  readonly metrics?: object;
}

/** The stored plan of a job's current round. */
export interface JobWorkflow {
  readonly folder: string;
  readonly version: number;
  readonly tableId: string;
  readonly tasks: number;
  readonly endsAt: number;
  /** Whether the plan has notes. */
  readonly noted?: boolean;
}

export interface Job extends JobResult {
  readonly id: string;
  readonly table: string;
  readonly request: JobRequest;
  readonly state: (typeof JOB_STATES)[number];
  readonly createdAt: number;
  readonly attempts: number;
  readonly error?: { readonly code: ErrorCode; readonly message: string };
  readonly workflow?: JobWorkflow;
  /** The latest failure of a step that was to be tried again. */
  readonly setback?: Job["error"];
}

export function isUnfinished(job?: Job): job is Job & { state: "queued" | "running" } {
  return job?.state === "queued" || job?.state === "running";
}

/** How a user makes the job smaller. A load has no condition to narrow. */
export function narrowing({ request }: Job): string {
  if (request.type === "compute") return "Make the table's query read less";
  return request.type === "load" ? "Land smaller files" : "Narrow it with where";
}

/** Changes a job unless it has ended, and returns it as it then stands. */
export function changeJob(
  { records }: Service,
  id: string,
  fields: (job: Job) => Partial<Job>,
): Promise<Job | undefined> {
  return records.update(jobAddress(id), (job) => (isUnfinished(job) ? { ...job, ...fields(job) } : undefined));
}

const expiryOf = ({ createdAt }: Job): number => createdAt + JOB_RETENTION_DAYS * 86_400_000;

export function jobAddress(id: string): Address<Job> {
  return {
    pk: `job#${id}`,
    sk: "job",
    attributes: (job) => ({ shelf: jobShelf(job.table), place: job.id, expiresAt: Math.ceil(expiryOf(job) / 1000) }),
  };
}

/** In the index, so that an erase can find the jobs that quote its values. */
export const jobShelf = (table: string): string => `${table}#jobs`;

/** How the ids of a table's jobs begin, which lets an IAM policy grant `GET /jobs/{id}` by table and by access. */
export function jobIdPrefix(table: string, kind: "export" | "operation" | "undo"): string {
  return `${table}~${kind}~`;
}

/** Those have a queue of their own, so that nobody's query waits behind an erase or a large load. */
export const isReadJob = (id: string): boolean => id.split("~")[1] === "export";

/** A job can be delivered twice, and `amount = amount + 1` must not be. */
export function transactionOf(id: string): { appId: string; version: bigint } {
  return { appId: `alluvium-job:${id}`, version: 1n };
}

export async function submitJob(service: Service, table: string, request: JobRequest): Promise<Job> {
  const job = await createJob(service, table, request);
  await service.queues.runJob(job.id);
  return job;
}

/** It takes its turn among the table's files as one that landed `at` that time would. */
export async function submitBatchJob(
  service: Service,
  table: string,
  request: BatchRequest,
  at?: number,
): Promise<Job> {
  const job = await createJob(service, table, request);
  const landedAt = at ?? job.createdAt;
  await enqueue(service.records, { kind: "job", id: job.id, table, key: "", landedAt, generation: 0 });
  await service.queues.wake(table);
  return job;
}

export async function createJob(service: Service, table: string, request: JobRequest): Promise<Job> {
  const isRead = ["export", "query", "plan"].includes(request.type);
  const isUndo = ["rebuild", "unload", "erase", "apply", "drop"].includes(request.type);
  const id = jobIdPrefix(table, isRead ? "export" : isUndo ? "undo" : "operation") + randomUUID();
  const version = request.type === "export" ? request.version : undefined;
  const job: Job = { id, table, request, version, state: "queued", createdAt: service.now(), attempts: 0 };
  await service.records.create(jobAddress(id), job);
  return job;
}

export async function findJob({ records, now }: Service, id: string): Promise<Job> {
  const job = await records.get(jobAddress(id));
  // DynamoDB removes an expired item days late.
  if (!job || expiryOf(job) <= now())
    throw new AlluviumError("NOT_FOUND", `There is no job ${id}. Jobs are kept for ${JOB_RETENTION_DAYS} days.`);
  if (!isUnfinished(job) || !job.workflow || job.workflow.endsAt > now()) return job;
  // An execution that times out or is stopped runs no further step, so none can record this.
  const message = `The job was stopped, or took over ${WORKFLOW_HOURS} hours. ${narrowing(job)}, or raise taskConcurrency.`;
  return { ...job, state: "failed", error: { code: "LIMIT_EXCEEDED", message } };
}
