import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runJob } from "../../../lib/service/job-runner/run.ts";
import { findJob, submitJob } from "../../../lib/service/jobs/job.ts";
import { maintainTable, queueMaintenance } from "../../../lib/service/maintenance/maintain.ts";
import { noDeadline, serviceBench } from "../bench.ts";

async function withThreeCommits(tables = {}) {
  const bench = await serviceBench(tables);
  for (const id of [1, 2, 3]) {
    await bench.land({ [`t/${id}.csv`]: `id\n${id}\n` });
    await bench.drain();
  }
  return bench;
}

test("a schedule queues its own tables, including those with no settings", async () => {
  const nightly = "cron(0 3 * * ? *)";
  const bench = await serviceBench({
    a: { maintenance: { schedule: nightly } },
    b: { maintenance: { schedule: "off" } },
  });
  await bench.land({ "c/1.csv": "id\n1\n" });
  await queueMaintenance(bench.service, "rate(1 hour)");
  await queueMaintenance(bench.service, nightly);
  expect(bench.sent.maintain).toEqual(["c", "a"]);
});

test("maintenance compacts once, keeps old versions readable, and lets loading go on", async () => {
  const bench = await withThreeCommits();
  await maintainTable(bench.service, "t", noDeadline);
  const version = await bench.version();
  await maintainTable(bench.service, "t", noDeadline);
  expect([version, await bench.version()]).toEqual([3, 3]);
  await bench.land({ "t/4.csv": "id\n4\n" });
  await bench.drain();
  expect([(await bench.rows()).length, (await bench.rows("t", 1)).length]).toEqual([4, 2]);
});

test("a step that fails is reported after the others have run", async () => {
  const bench = await withThreeCommits({ t: { maintenance: { zOrderBy: ["missing"] } } });
  await expect(maintainTable(bench.service, "t", noDeadline)).rejects.toThrow("missing");
  expect(Object.keys(bench.events.at(-1).metrics)).toEqual(["checkpoint", "vacuum", "cleanLog"]);
});

test("old batch documents are pruned, except the newest batch's", async () => {
  const bench = await withThreeCommits();
  writeFileSync(join(bench.folder, "work/keep"), "");
  await maintainTable({ ...bench.service, now: () => Date.now() + 31 * 86_400_000 }, "t", noDeadline);
  const keys = [];
  for await (const { key } of bench.service.work.list("")) keys.push(key.split(".")[0]);
  expect(keys).toEqual(["batches/t/000000000003", "batches/t/000000000003", "keep"]);
});

test("scheduled compaction leaves a file that is much larger than the new ones, also as a job", async () => {
  const bench = await serviceBench({ t: { maintenance: { targetFileSize: "1MB" } } });
  const many = Array.from({ length: 5000 }, (_, at) => at * 7919).join("\n");
  for (const [at, ids] of [many, 1, 2, 3, 4, 5].entries()) {
    await bench.land({ [`t/${at}.csv`]: `id\n${ids}\n` });
    await bench.drain();
  }
  await maintainTable(bench.service, "t", noDeadline);
  expect(bench.events.at(-1).metrics.compact).toMatchObject({ numRemovedFiles: 5, numAddedFiles: 1 });
  const removedBy = async (request) => {
    const { id } = await submitJob(bench.service, "t", request);
    await runJob(bench.service, id, noDeadline);
    return (await findJob(bench.service, id)).metrics.numRemovedFiles;
  };
  expect([await removedBy({ type: "compact", byTiers: true }), await removedBy({ type: "compact" })]).toEqual([0, 2]);
  expect(await bench.rows()).toHaveLength(5005);
});
