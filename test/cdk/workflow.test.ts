// The synthesized state machine runs the real job handler, and is held to what one process makes of the same table.
import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { handlers } from "../../functions/handlers/index.ts";
import { AlluviumError } from "../../lib/errors.ts";
import { DeltaTable, queryTables } from "../../lib/index.ts";
import { ENDPOINTS } from "../../lib/service/api/endpoints.ts";
import { runJob } from "../../lib/service/job-runner/run.ts";
import { submitExport } from "../../lib/service/jobs/export.ts";
import { findJob, submitJob } from "../../lib/service/jobs/job.ts";
import { setHold } from "../../lib/service/jobs/vacuum-holds.ts";
import { Lake } from "../../lib/service/lake.ts";
import { maintainTable } from "../../lib/service/maintenance/maintain.ts";
import { LocalStore } from "../../lib/storage/local.ts";
import { rowsOf as sortedRows } from "../delta/tables.ts";
import { intercepted, noDeadline, rowsAt, serviceBench } from "../service/bench.ts";
import { execute } from "./states.ts";
import { synthesizedMachine, unreliable } from "./workflow.ts";

const PARTITIONS = 4;
const folder = mkdtempSync(join(tmpdir(), "alluvium-workflow-"));
const definition = synthesizedMachine();

beforeAll(async () => {
  const table = await DeltaTable.create(join(folder, "t"), {
    columns: { id: "bigint", part: "string", x: "bigint" },
    partitionBy: ["part"],
    properties: { "delta.enableDeletionVectors": "true" },
  });
  for (const from of [0, 40]) {
    const rows = `SELECT range AS id, 'p %' || range % ${PARTITIONS} AS part, range * 7 % 11 AS x FROM range(${from}, ${from + 40})`;
    await table.append(queryTables(rows, {}));
  }
  await table.delete({ where: "id = 5" });
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

/** Two copies of the table: `t` for the workflow, and `alone` for the library. A task takes one bin, or two files. */
async function withLargeTable() {
  const bench = await serviceBench();
  const at = (name) => join(bench.folder, "lake", name);
  for (const name of ["t", "alone"]) cpSync(join(folder, "t"), at(name), { recursive: true });
  const sizes = [...(await (await bench.service.lake.log("t").snapshot()).files())].map(({ size }) => size);
  const started = [];
  const workflow = { start: async (input) => void started.push(input) };
  const service = { ...bench.service, workflow, taskBytes: 2 * Math.max(...sizes) };
  const handle = (step, through = service) => handlers.job(through, step, { getRemainingTimeInMillis: () => 900_000 });
  return {
    ...bench,
    service,
    started,
    handle,
    open: (name) => DeltaTable.open(at(name)),
    rowsOf: (name) => rowsAt(at(name)),
    async plan(request) {
      const { id } = await (request.type ? submitJob : submitExport)(service, "t", request);
      await runJob(service, id, noDeadline);
      return id;
    },
    run: (invoke = handle) =>
      execute(definition, started.at(-1), {
        invoke: (name, step) => {
          expect(name).toMatch(/^LakeFunctionsJobFunction/);
          return invoke(step);
        },
        read: async (_, key) => Buffer.from(await service.work.get(key)).toString(),
        reorder: (items) => items.reverse(),
      }),
  };
}

const layoutOf = async ({ lake }, name) =>
  [...(await (await lake.log(name).snapshot()).files())]
    .map(({ partitionValues, stats, tags }) => [partitionValues.part, JSON.parse(stats), tags?.ZCUBE_ZORDER_BY])
    .sort(([a], [b]) => a.localeCompare(b));

test.each([{}, { zOrderBy: ["x", "id"] }])(
  "a compaction of repeated, reordered and failed tasks equals the library's: %j",
  async (options) => {
    const { service, plan, run, handle, open, rowsOf } = await withLargeTable();
    const id = await plan({ type: "compact", ...options });
    expect(await findJob(service, id)).toMatchObject({ state: "running", workflow: { tasks: PARTITIONS } });
    await run(unreliable(handle));
    const { version, metrics } = await (await open("alone")).compact(options);
    // The order of rows in a file, and so its size, can differ.
    const { numAddedBytes: _, ...counts } = metrics;
    expect(await findJob(service, id)).toMatchObject({ state: "succeeded", version, metrics: counts });
    expect((await open("t")).version).toBe(version);
    expect(await layoutOf(service, "t")).toEqual(await layoutOf(service, "alone"));
    expect(await rowsOf("t")).toEqual(await rowsOf("alone"));
  },
);

test("an export's parts, page by page, hold the rows of the pinned version once each", async () => {
  const { service, plan, run, handle, open, folder } = await withLargeTable();
  const request = { columns: ["id", "part"], where: "x > 2" };
  const id = await plan({ ...request, format: "csv" });
  await (await open("t")).delete();
  await run(unreliable(handle));
  const whole = join(folder, "whole.csv");
  const { rows } = await (await open("alone")).scan(request).toFile(whole);

  const page = (next) => ENDPOINTS["GET /jobs/{id}"](service, { id, query: { limit: 3, next } });
  const first = await page();
  const second = await page(first.next);
  expect([first.rows, first.files.length, second.files.length, second.next]).toEqual([rows, 3, 1, undefined]);
  const linesOf = (file) => readFileSync(file, "utf8").trim().split("\n");
  const parts = [...first.files, ...second.files].map(({ url }) => linesOf(service.work.localPath(url.slice(1))));
  expect(new Set(parts.map(([header]) => header))).toEqual(new Set(linesOf(whole).slice(0, 1)));
  expect(parts.flatMap((lines) => lines.slice(1)).sort()).toEqual(linesOf(whole).slice(1).sort());
});

test("a bin that another writer changed is dropped, and the rest are committed", async () => {
  const { service, plan, run, handle, open, rowsOf, folder } = await withLargeTable();
  const id = await plan({ type: "compact" });
  for (const name of ["t", "alone"]) await (await open(name)).delete({ where: "id = 2" });
  // A cold function then reads the planned definition from a commit, and the newest from a checkpoint.
  await (await open("t")).checkpoint();
  await run((step) => handle(step, { ...service, lake: new Lake(new LocalStore(join(folder, "lake"))) }));
  expect((await findJob(service, id)).metrics).toMatchObject({ numBatches: PARTITIONS - 1, numDroppedBatches: 1 });
  expect(await rowsOf("t")).toEqual(await rowsOf("alone"));
});

const outage = new AlluviumError("STORAGE_FAILED", "Slow down.", { retryable: true });
const FAULTS = {
  "died on every attempt": ({ handle }, step) => (step.task === 1 ? Promise.reject(new Error()) : handle(step)),
  "Slow down.": ({ handle, service }, step) =>
    handle(
      step,
      step.task === 1 ? { ...service, work: intercepted(service.work, () => Promise.reject(outage)) } : service,
    ),
  "Task 1 left no result": async ({ handle }, step) => step.task === 1 || handle(step),
  "deleted before it could be committed": async ({ handle, open }, step) => {
    if (step.step === "commit") await (await open("t")).vacuum({ retain: "0s", force: true });
    return handle(step);
  },
  "schema or properties of t changed": async ({ handle, open }, step) => {
    if (step.step === "commit") await (await open("t")).setProperties({ owner: "me" });
    return handle(step);
  },
};

test.each(Object.keys(FAULTS))("a failed job commits nothing, and says why: %s", async (reason) => {
  const large = await withLargeTable();
  const id = await large.plan({ type: "compact" });
  await expect(large.run((step) => FAULTS[reason](large, step))).rejects.toMatchObject({ name: "JobFailed" });
  expect((await findJob(large.service, id)).error.message).toContain(reason);
  expect(await layoutOf(large.service, "t")).toEqual(await layoutOf(large.service, "alone"));
});

test("a job that is delivered again keeps its plan, and one that is abandoned fails after a day", async () => {
  const { service, plan, started } = await withLargeTable();
  const id = await plan({ type: "compact" });
  await runJob(service, id, noDeadline);
  expect(started).toEqual([started[0], started[0]]);
  expect(await findJob({ ...service, now: () => Date.now() + 25 * 3_600_000 }, id)).toMatchObject({ state: "failed" });
});

test("maintenance hands a large compaction to the workflow, and vacuum waits for it", async () => {
  const { service, sent, events, run } = await withLargeTable();
  const maintain = async () => {
    // With no note of the last run, every step is due.
    await service.records.deleteEach([{ pk: "maintained#t", sk: "last" }]);
    await maintainTable(service, "t", noDeadline);
    return events.at(-1).metrics;
  };
  const { job } = (await maintain()).compact;
  await runJob(service, job, noDeadline);
  expect(await maintain()).toMatchObject({ compact: { waitingFor: job }, vacuum: { waitingFor: job } });
  expect(sent.runJob).toEqual([job]);
  const vacuum = await submitJob(service, "t", { type: "vacuum" });
  await runJob(service, vacuum.id, noDeadline);
  expect((await findJob(service, vacuum.id)).error.message).toContain(job);

  await run();
  await setHold(service, await findJob(service, job), Date.now() + 3_600_000);
  const after = await maintain();
  expect([after.compact.numRemovedFiles, after.vacuum.waitingFor]).toEqual([0, undefined]);
  expect(await layoutOf(service, "t")).toHaveLength(PARTITIONS);
});

test.each([
  [{ type: "delete", where: "x > 6" }, (table, { where }) => table.delete({ where })],
  [
    { type: "update", set: { x: "x + 1", part: "'moved'" }, where: "id % 3 = 0" },
    (table, { set, where }) => table.update({ set, where }),
  ],
])("%j in tasks makes one commit, with the library's rows and changes", async (request, alone) => {
  const { service, plan, run, handle, open, rowsOf } = await withLargeTable();
  for (const name of ["t", "alone"]) await (await open(name)).setProperties({ "delta.enableChangeDataFeed": "true" });
  const id = await plan(request);
  expect((await findJob(service, id)).workflow.tasks).toBeGreaterThan(2);
  await run(unreliable(handle));
  const { version, metrics } = await alone(await open("alone"), request);
  const counted = request.set ? "numUpdatedRows" : "numDeletedRows";
  expect(await findJob(service, id)).toMatchObject({
    state: "succeeded",
    version,
    metrics: { [counted]: metrics[counted] },
  });
  expect(await rowsOf("t")).toEqual(await rowsOf("alone"));
  const changes = async (name) =>
    sortedRows((await open(name)).changes({ from: version, columns: ["id", "x", "_change_type"] }));
  expect(await changes("t")).toEqual(await changes("alone"));
});

test("an update in tasks reads one clock, and is planned again when another writer changes its files", async () => {
  const { service, plan, run, open, rowsOf, events } = await withLargeTable();
  const id = await plan({ type: "update", set: { x: "unix_millis(current_timestamp())" } });
  await (await open("t")).delete({ where: "id < 40" });
  await run();
  expect(await findJob(service, id)).toMatchObject({ state: "succeeded", metrics: { numUpdatedRows: 40 } });
  expect(events).toContainEqual(expect.objectContaining({ kind: "conflict" }));
  const times = (await rowsOf("t")).map(({ x }) => x);
  expect([times.length, new Set(times).size, times[0] > 1e12]).toEqual([40, 1, true]);
});

test("an export of changes is split, and its parts hold each change once", async () => {
  const { service, plan, run, handle, open } = await withLargeTable();
  const table = await open("t");
  const { version: from } = await table.setProperties({ "delta.enableChangeDataFeed": "true" });
  await table.update({ set: { x: "0" }, where: "id < 20" });
  await table.delete({ where: "part = 'p %1'" });
  const id = await plan({ from, format: "jsonl" });
  await run(unreliable(handle));
  const { files } = await ENDPOINTS["GET /jobs/{id}"](service, { id, query: { limit: 100 } });
  const lines = files.flatMap(({ url }) =>
    readFileSync(service.work.localPath(url.slice(1)), "utf8")
      .trim()
      .split("\n"),
  );
  const told = ({ id, _change_type, _commit_version }) => `${id} ${_change_type} ${_commit_version}`;
  expect(files.length).toBeGreaterThan(1);
  expect(lines.map((line) => told(JSON.parse(line))).sort()).toEqual(
    (await sortedRows(table.changes({ from }))).map(told).sort(),
  );
});
