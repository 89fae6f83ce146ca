import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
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
  // The verdict on a rejected file is not kept inline.
  for (const name of ["a", "b"]) {
    await bench.land({ [`t/${name}.parquet`]: "not Parquet" });
    await bench.drain();
  }
  writeFileSync(join(bench.folder, "work/keep"), "");
  await maintainTable({ ...bench.service, now: () => Date.now() + 31 * 86_400_000 }, "t", noDeadline);
  const keys = [];
  for await (const { key } of bench.service.work.list("")) keys.push(key.split(".")[0]);
  expect(keys).toEqual(["batches/t/000000000005", "keep"]);
});
