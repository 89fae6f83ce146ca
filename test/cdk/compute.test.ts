// Computed tables that are too large for one function, through the synthesized state machine.
import { join } from "node:path";
import { expect, test } from "vitest";
import { handlers } from "../../functions/handlers/index.ts";
import { DeltaTable } from "../../lib/index.ts";
import { lastRefreshOf } from "../../lib/load/terms.ts";
import { runJob } from "../../lib/service/job-runner/run.ts";
import { textRows } from "../load/lake.ts";
import { noDeadline, serviceBench } from "../service/bench.ts";
import { lines, noise } from "./large-loads-twins.ts";
import { execute } from "./states.ts";
import { synthesizedMachine } from "./workflow.ts";

const definition = synthesizedMachine();
const day = (at) => new Date(Date.UTC(2026, 0, 1) + at * 1_800_000).toISOString();
const rowsFrom = (first, count) =>
  `id,n,at,note\n${lines((at) => `${(first + at) % 97 ? first + at : ""},${at % 7},${day(first + at)},${noise(first + at)}\n`, count)}`;

/** `t` is computed by jobs with small tasks, and `alone` by the ingest function. */
async function twins(settings) {
  const bench = await serviceBench({ t: settings, alone: settings });
  const [started, tasks] = [[], []];
  const service = {
    ...bench.service,
    workflow: { start: async (input) => void started.push(input) },
    taskBytes: 2 ** 16,
  };
  const drain = () => bench.drain("t", service);
  const runNextJob = async () => {
    await runJob(service, bench.sent.runJob.pop(), noDeadline);
    if (started.length === 0) return;
    await execute(definition, started.pop(), {
      invoke: (_, step) => handlers.job(service, step, { getRemainingTimeInMillis: () => 900_000 }),
      read: async (_, key) => Buffer.from(await service.work.get(key)).toString(),
      reorder: (items) => {
        tasks.push(items.length);
        return items.reverse();
      },
    });
  };
  const settle = async () => {
    for (await drain(); bench.sent.runJob.length > 0; await drain()) await runNextJob();
  };
  let files = 0;
  const feed = async (text) => {
    await bench.land({ [`src/${files++}.csv`]: text });
    await bench.drain("src");
    await bench.drain("alone");
    await settle();
    const [split, whole] = await Promise.all(["t", "alone"].map((name) => textRows(join(bench.folder, "lake", name))));
    expect(split.map(String).sort()).toEqual(whole.map(String).sort());
    expect(whole.length).toBeGreaterThan(0);
    const log = service.lake.log("t");
    return (await lastRefreshOf(log, await log.latest())).method;
  };
  return { bench, drain, runNextJob, settle, feed, tasks };
}

test.each([
  ["a filter", { query: "SELECT id, note FROM src WHERE n > 1" }],
  [
    "a daily aggregate",
    { query: 'SELECT "at"::DATE AS day, count(DISTINCT n) AS n FROM src GROUP BY 1', timeZone: "Asia/Tokyo" },
  ],
  ["a follower", { from: "src", select: ["id", "n * 2 AS twice"] }],
  ["a merging follower", { from: "src", where: "id IS NOT NULL", mode: "merge", keys: ["id"], sequenceBy: "n" }],
  ["a table with checks", { query: "SELECT note, n FROM src", checks: { once: { unique: ["note"] } } }],
])("%s is built by tasks, and then follows its source", async (_, settings) => {
  const { feed, tasks } = await twins(settings);
  expect(await feed(rowsFrom(0, 8000))).toBe("full");
  expect(await feed(rowsFrom(8000, 5))).not.toBe("full");
  expect(tasks).toEqual([expect.toSatisfy((count) => count > 1)]);
});

test("a query that cannot be split is computed in one function", async () => {
  const { feed, tasks } = await twins({ query: "SELECT note FROM src ORDER BY note LIMIT 3" });
  expect([await feed(rowsFrom(0, 8000)), tasks]).toEqual(["full", []]);
});

test.each([false, true])(
  "a build that fails is started again at once if its source has changed meanwhile: %s",
  async (isCorrected) => {
    const { bench, drain, runNextJob, settle, tasks } = await twins({
      query: "FROM src",
      constraints: { small: "n < 6" },
    });
    await bench.land({ "src/a.csv": rowsFrom(0, 8000) });
    await bench.drain("src");
    await drain();
    await expect(runNextJob()).rejects.toMatchObject({ name: "JobFailed" });
    if (isCorrected) await (await DeltaTable.open(join(bench.folder, "lake/src"))).delete({ where: "n = 6" });
    await expect(drain()).rejects.toThrow("computed rows are bad");
    await settle();
    expect([tasks.length, await bench.version()]).toEqual(isCorrected ? [2, 0] : [1, undefined]);
  },
);
