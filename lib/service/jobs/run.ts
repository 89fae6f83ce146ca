import { AlluviumError, messageOf } from "../../errors.ts";
import type { Deadline } from "../deadline.ts";
import type { Service } from "../service.ts";
import { runExport } from "./export.ts";
import { type Job, jobAddress } from "./job.ts";
import { runOperation } from "./operation.ts";

const MAX_ATTEMPTS = 3;

const isUnfinished = (job?: Job): job is Job => job?.state === "queued" || job?.state === "running";

/** Runs a job unless it has ended. Throws only when its message should be delivered again. */
export async function runJob(service: Service, id: string, deadline: Deadline): Promise<void> {
  const change = (fields: (job: Job) => Partial<Job>): Promise<Job | undefined> =>
    service.records.update(jobAddress(id), (job) => (isUnfinished(job) ? { ...job, ...fields(job) } : undefined));
  const job = await change(({ attempts }) => ({ state: "running", attempts: attempts + 1 }));
  if (!isUnfinished(job)) return;

  const ending = await attempt(service, job, deadline);
  await change(() => ending);
  service.observe({ kind: "job", table: job.table, id, state: ending.state });
}

async function attempt(
  service: Service,
  job: Job,
  deadline: Deadline,
): Promise<Partial<Job> & { state: "succeeded" | "failed" }> {
  const { request, table, attempts } = job;
  const tooLarge = (cause: string): Partial<Job> & { state: "failed" } => ({
    state: "failed",
    error: { code: "LIMIT_EXCEEDED", message: `${cause} Narrow it with where, or give the job function more memory.` },
  });
  if (attempts > MAX_ATTEMPTS) return tooLarge(`The job's worker died ${MAX_ATTEMPTS} times.`);
  try {
    const result = await (request.type === "export"
      ? runExport(service, table, request, deadline.signal)
      : runOperation(service, job, request, deadline));
    return { ...result, state: "succeeded" };
  } catch (error) {
    const known = error instanceof AlluviumError ? error : undefined;
    if (deadline.signal.aborted && known?.code !== "COMMIT_UNKNOWN") return tooLarge("The job ran out of time.");
    if ((known?.retryable || known?.code === "COMMIT_UNKNOWN") && attempts < MAX_ATTEMPTS) throw error;
    if (!known) service.observe({ kind: "failed", during: "job", table, error });
    return { state: "failed", error: { code: known?.code ?? "INTERNAL", message: messageOf(error).slice(0, 4000) } };
  }
}
