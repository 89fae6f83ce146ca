import { randomUUID } from "node:crypto";
import { AlluviumError, type ErrorCode } from "../../errors.ts";
import type { Address } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import type { JobRequest } from "./requests.ts";

export const JOB_STATES = ["queued", "running", "succeeded", "failed"] as const;

/** Jobs and their exported files are kept this long. */
export const JOB_RETENTION_DAYS = 7;
export const EXPORTS_FOLDER = "exports/";

export interface JobResult {
  readonly version?: number;
  readonly rows?: number;
  /** Keys in the work store. */
  readonly files?: readonly { readonly key: string; readonly bytes: number }[];
  readonly metrics?: object;
}

export interface Job extends JobResult {
  readonly id: string;
  readonly table: string;
  readonly request: JobRequest;
  readonly state: (typeof JOB_STATES)[number];
  readonly createdAt: number;
  readonly attempts: number;
  readonly error?: { readonly code: ErrorCode; readonly message: string };
}

export const expiryOf = ({ createdAt }: Job): number => createdAt + JOB_RETENTION_DAYS * 86_400_000;

export function jobAddress(id: string): Address<Job> {
  return { pk: `job#${id}`, sk: "job", attributes: (job) => ({ expiresAt: Math.ceil(expiryOf(job) / 1000) }) };
}

/** How the ids of a table's jobs begin, which lets an IAM policy grant `GET /jobs/{id}` by table and by access. */
export function jobIdPrefix(table: string, kind: "export" | "operation"): string {
  return `${table}~${kind}~`;
}

export async function submitJob(service: Service, table: string, request: JobRequest): Promise<Job> {
  const isExport = request.type === "export";
  const id = jobIdPrefix(table, isExport ? "export" : "operation") + randomUUID();
  const version = isExport ? request.version : undefined;
  const job: Job = { id, table, request, version, state: "queued", createdAt: service.now(), attempts: 0 };
  await service.records.create(jobAddress(id), job);
  await service.queues.runJob(id);
  return job;
}

export async function findJob({ records, now }: Service, id: string): Promise<Job> {
  const job = await records.get(jobAddress(id));
  // DynamoDB removes an expired item days late.
  if (job && expiryOf(job) > now()) return job;
  throw new AlluviumError("NOT_FOUND", `There is no job ${id}. Jobs are kept for ${JOB_RETENTION_DAYS} days.`);
}
