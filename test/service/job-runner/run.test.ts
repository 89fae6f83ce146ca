import { expect, test } from "vitest";
import { AlluviumError } from "../../../lib/errors.ts";
import { runJob } from "../../../lib/service/job-runner/run.ts";
import { submitExport } from "../../../lib/service/jobs/export.ts";
import { findJob, jobAddress, submitJob } from "../../../lib/service/jobs/job.ts";
import { intercepted, noDeadline, serviceBench } from "../bench.ts";

async function withOneRow() {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": "id\n1\n" });
  await bench.drain();
  return bench;
}

test("an export shows the version that was current when it was accepted", async () => {
  const { service, land, drain } = await withOneRow();
  const { id } = await submitExport(service, "t", { format: "csv" });
  await land({ "t/b.csv": "id\n2\n" });
  await drain();
  await runJob(service, id, noDeadline);
  expect(await findJob(service, id)).toMatchObject({ state: "succeeded", version: 0, rows: 1 });
  await expect(findJob({ ...service, now: () => Date.now() + 8 * 86_400_000 }, id)).rejects.toThrow("kept for 7 days");
});

test("an update whose worker dies after its commit is not applied twice", async () => {
  const { service, rows } = await withOneRow();
  const job = await submitJob(service, "t", { type: "update", set: { id: "id + 1" } });
  await runJob(service, job.id, noDeadline);
  await service.records.update(jobAddress(job.id), () => ({ ...job, state: "running", attempts: 1 }));
  await runJob(service, job.id, noDeadline);
  expect(await rows()).toEqual([{ id: 2 }]);
  expect((await findJob(service, job.id)).state).toBe("succeeded");
});

test("a passing failure is tried three times, and then the job fails with its cause", async () => {
  const { service } = await withOneRow();
  const { id } = await submitExport(service, "t", { format: "csv" });
  const work = intercepted(service.work, () =>
    Promise.reject(new AlluviumError("STORAGE_FAILED", "Slow down.", { retryable: true })),
  );
  for (const _ of [1, 2]) await expect(runJob({ ...service, work }, id, noDeadline)).rejects.toThrow("Slow down.");
  await runJob({ ...service, work }, id, noDeadline);
  expect(await findJob(service, id)).toMatchObject({ state: "failed", error: { code: "STORAGE_FAILED" } });
});
