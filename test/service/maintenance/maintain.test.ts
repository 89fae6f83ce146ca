import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { runJob } from "../../../lib/service/job-runner/run.ts";
import * as compaction from "../../../lib/service/jobs/compaction.ts";
import { findJob, submitJob } from "../../../lib/service/jobs/job.ts";
import { maintainTable, queueMaintenance } from "../../../lib/service/maintenance/maintain.ts";
import { LocalStore } from "../../../lib/storage/local.ts";
import { noDeadline, serviceBench } from "../bench.ts";

const HOUR = 3_600_000;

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

test("a step that fails is reported after the others have run, and is tried again", async () => {
  const bench = await withThreeCommits({ t: { maintenance: { zOrderBy: ["missing"] } } });
  await expect(maintainTable(bench.service, "t", noDeadline)).rejects.toThrow("missing");
  expect(Object.keys(bench.events.at(-1).metrics)).toEqual(["checkpoint", "vacuum", "cleanLog"]);
  await expect(maintainTable(bench.service, "t", noDeadline)).rejects.toThrow("missing");
  expect(Object.keys(bench.events.at(-1).metrics)).toEqual(["checkpoint"]);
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

/** A table whose compaction has been followed by a run that found nothing to do, and a clock that the test moves. */
async function withQuietTable(tables = {}) {
  const bench = await withThreeCommits(tables);
  const realNow = Date.now;
  let ahead = 0;
  const clock = vi.spyOn(Date, "now").mockImplementation(() => realNow() + ahead);
  onTestFinished(() => clock.mockRestore());
  const listings = vi.spyOn(LocalStore.prototype, "list");
  const after = async (hours, more = {}) => {
    ahead += hours * HOUR;
    listings.mockClear();
    const first = bench.events.length;
    await maintainTable({ ...bench.service, now: Date.now, ...more }, "t", noDeadline);
    const { metrics } = bench.events.slice(first).find(({ kind }) => kind === "maintained");
    return { steps: Object.keys(metrics), listings: listings.mock.calls.length };
  };
  for (const _ of [1, 2]) await after(0);
  const dataFiles = () => readdirSync(join(bench.folder, "lake/t")).filter((name) => name.endsWith(".parquet"));
  return { ...bench, after, dataFiles };
}

const QUIET = { steps: [], listings: 1 };
const ALL_STEPS = ["compact", "checkpoint", "vacuum", "cleanLog"];

test.each([{}, { t: {} }])(
  "an unchanged table is listed once, and still published, with the tables %j",
  async (tables) => {
    const { after } = await withQuietTable(tables);
    const [registered, notices] = [[], []];
    const outlets = {
      catalog: { name: "lake", register: async (table) => void registered.push(table) },
      bus: { send: async (sent) => void notices.push(...sent) },
    };
    for (const _ of [1, 2]) expect(await after(1, outlets)).toEqual(QUIET);
    expect([registered, notices.length]).toEqual([["t"], 4]);
  },
);

test("a changed table is compacted at once, and cleaned once a day", async () => {
  const { after, land, drain } = await withQuietTable();
  await land({ "t/4.csv": "id\n4\n" });
  await drain();
  expect((await after(1)).steps).toEqual(["compact", "checkpoint"]);
  expect((await after(22)).steps).toEqual(ALL_STEPS);
  expect(await after(1)).toEqual(QUIET);
});

test("a compaction that goes to a job stays due, and does not keep vacuum due with it", async () => {
  const { after, land, drain, service, events } = await withQuietTable();
  await land({ "t/4.csv": "id\n4\n" });
  await drain();
  const plan = async () => ({ tasks: [{}, {}] });
  const planner = vi.spyOn(compaction, "compactionJob").mockReturnValue({ plan } as never);
  onTestFinished(() => planner.mockRestore());
  const large = { workflow: {} as typeof service.workflow };
  expect((await after(24, large)).steps).toEqual(ALL_STEPS);
  const { job } = events.findLast(({ metrics }) => metrics?.compact).metrics.compact;
  expect(await findJob(service, job)).toMatchObject({ state: "queued" });
  planner.mockRestore();
  expect((await after(1)).steps).toEqual(["compact", "checkpoint"]);
});

test("replaced files, orphans and old commits go by time alone", async () => {
  const { after, dataFiles, folder, rows } = await withQuietTable();
  writeFileSync(join(folder, "lake/t/orphan.parquet"), "");
  await after(6 * 24);
  expect(dataFiles()).toHaveLength(5);
  await after(25);
  expect(dataFiles()).toHaveLength(1);
  await after(24 * 24);
  expect(existsSync(join(folder, "lake/t/_delta_log/00000000000000000000.json"))).toBe(false);
  expect(await rows()).toHaveLength(3);
});

test("a new, short retention is kept on time, and then the table is left alone", async () => {
  const { after, dataFiles, service } = await withQuietTable();
  service.settings = { tables: { t: { maintenance: { retention: "2h" } } } };
  expect([(await after(1)).steps, dataFiles().length]).toEqual([ALL_STEPS, 4]);
  await after(1.1);
  expect(dataFiles()).toHaveLength(1);
  for (const _ of [1, 2, 3, 4]) await after(1);
  expect(await after(1)).toEqual(QUIET);
});

test("a side table is compacted with its table", async () => {
  const bench = await serviceBench({ t: { columns: { id: "int" }, badRows: "quarantine", maxBadRowShare: 1 } });
  for (const id of [1, 2]) {
    await bench.land({ [`t/${id}.csv`]: `id\n${id}\nbad\n` });
    await bench.drain();
  }
  await maintainTable(bench.service, "t", noDeadline);
  expect(bench.events.at(-1).metrics.compact).toMatchObject({ numRemovedFiles: 2, numAddedFiles: 1 });
  expect(await bench.rows("t/_alluvium/rejects")).toHaveLength(2);
});
