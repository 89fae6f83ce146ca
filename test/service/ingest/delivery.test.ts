import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { describeTable } from "../../../lib/service/api/describe.ts";
import { registerObjects } from "../../../lib/service/inbox/register.ts";
import { retryRejected } from "../../../lib/service/inbox/retry.ts";
import { sweep } from "../../../lib/service/inbox/sweep.ts";
import { submitCorrection } from "../../../lib/service/jobs/corrections.ts";
import { noDeadline, serviceBench } from "../bench.ts";

const delivery = { marker: "_SUCCESS" };

async function deliveries(settings) {
  const lake = await serviceBench({ t: { delivery, ...settings } });
  /** With the times that a listing gives, each later than the last. */
  const write = async (files, table = "t") => {
    const objects = [];
    for (const [name, ids] of Object.entries(files)) {
      await sleep(12);
      await lake.put(`${table}/${name}`, ids && `id\n${ids.split(" ").join("\n")}\n`);
      objects.push(lake.service.landing.current(`${table}/${name}`));
    }
    return objects;
  };
  const announce = async (objects, table = "t") => {
    await registerObjects(lake.service, objects);
    await lake.drain(table);
  };
  return {
    ...lake,
    write,
    announce,
    send: async (files) => announce(await write(files)),
    ids: async (table = "t") => (await lake.rows(table)).map(({ id }) => id),
    states: async () => (await lake.files()).map(({ state }) => state),
  };
}

test("files wait for their marker, and then load in one commit, from any depth", async () => {
  const lake = await deliveries({ mode: "overwrite" });
  await lake.send({ "mon/a.csv": "1", "mon/deep/b.csv": "2", "tue/a.csv": "3" });
  expect([await lake.version(), await lake.states()]).toEqual([undefined, ["waiting", "waiting", "waiting"]]);
  await lake.send({ "mon/_SUCCESS": "" });
  expect([await lake.version(), await lake.ids(), await lake.states()]).toEqual([
    0,
    [1, 2],
    ["loaded", "loaded", "waiting"],
  ]);
});

test("no order or repetition of events changes the result", { tags: "slow" }, async () => {
  const lake = await deliveries({});
  const files = {
    "1/a.csv": "1",
    "1/b.csv": "2",
    "1/_SUCCESS": "",
    "2/a.csv": "3",
    "2/b.csv": "2",
    "2/_SUCCESS": "",
    "3/a.csv": "9",
  };
  const orders = fc.sample(fc.shuffledSubarray([0, 1, 2, 3, 4, 5, 6, 2, 5, 0], { minLength: 10 }), {
    seed: 17,
    numRuns: 6,
  });
  for (const [at, order] of orders.entries()) {
    const [table, mode] = [`t${at}`, ["append", "overwrite", "snapshot"][at % 3]];
    lake.service.settings.tables[table] = { delivery, mode, ...(mode === "snapshot" && { keys: ["id"] }) };
    const objects = await lake.write(files, table);
    for (const next of order) await lake.announce([objects[next]], table);
    expect(await lake.ids(table), `${mode} ${order}`).toEqual(mode === "append" ? [1, 2, 2, 3] : [2, 3]);
    expect(await lake.version(table)).toBeLessThanOrEqual(1);
    const { backlog } = await describeTable(lake.service, table, noDeadline.signal);
    expect([backlog.files, backlog.deliveries.map(({ folder }) => folder)]).toEqual([0, [`${table}/3/`]]);
  }
});

test("one bad part rejects them all, until it is corrected or retried", async () => {
  const lake = await deliveries({ columns: { id: "tinyint" } });
  await lake.send({
    "a/1.csv": "1",
    "a/2.csv": "x",
    "a/_SUCCESS": "",
    "b/1.csv": "3",
    "b/2.csv": "400",
    "b/_SUCCESS": "",
  });
  expect(await lake.version()).toBeUndefined();
  expect((await lake.files())[0]).toMatchObject({
    state: "rejected",
    reason: expect.stringContaining("t/a/2.csv was rejected"),
  });
  await lake.send({ "a/2.csv": "2", "a/_SUCCESS": "" });
  expect(await lake.ids()).toEqual([1, 2]);
  lake.service.settings.tables.t.columns.id = "int";
  await retryRejected(lake.service, "t", { key: "b/2.csv" });
  await lake.drain();
  expect(await lake.ids()).toEqual([1, 2, 3, 400]);
});

test("a folder that is written again is read whole, with its unchanged parts and without its deleted ones", async () => {
  const lake = await deliveries({ mode: "snapshot", keys: ["id"], history: true });
  await lake.send({ "a.csv": "1", "b.csv": "2", "c.csv": "3", "d.csv": "4", _SUCCESS: "" });
  await lake.service.landing.store.delete(["t/d.csv"]);
  await lake.send({ "b.csv": "2", "c.csv": "3 5", _SUCCESS: "" });
  const before = await lake.rows();
  expect(before.map(({ id, _valid_to }) => [id, _valid_to === null])).toEqual([
    [1, true],
    [2, true],
    [3, true],
    [4, false],
    [5, true],
  ]);
  const version = await lake.version();
  await submitCorrection(lake.service, "t", { type: "rebuild" });
  await lake.drain();
  expect([await lake.version(), await lake.rows()]).toEqual([version + 1, before]);
});

test("a part that lands after its delivery has loaded waits for the marker again", async () => {
  const lake = await deliveries({});
  const [, marker] = await lake.write({ "a/1.csv": "1", "a/_SUCCESS": "" });
  await lake.announce([marker]);
  await lake.announce([...(await lake.write({ "a/2.csv": "2" })), marker]);
  expect(await lake.ids()).toEqual([1]);
  await lake.send({ "a/_SUCCESS": "" });
  expect(await lake.ids()).toEqual([1, 2]);
});

test("a copy that writes the marker first loads, but a delivery that is being replaced does not", async () => {
  const lake = await deliveries({ mode: "overwrite" });
  await lake.send({ "a/_SUCCESS": "", "a/1.csv": "1", "a/2.csv": "2" });
  expect(await lake.ids()).toEqual([1, 2]);
  const objects = await lake.write({ "b/1.csv": "3", "b/2.csv": "4", "b/_SUCCESS": "" });
  await registerObjects(lake.service, objects);
  await lake.send({ "b/1.csv": "5" });
  expect(await lake.ids()).toEqual([1, 2]);
});

test("one that stays incomplete is overdue, until its files are deleted or let go", async () => {
  const lake = await deliveries({ delivery: { ...delivery, timeout: "1h" } });
  await lake.send({ "a/1.csv": "1", "a/2.csv": "2" });
  const overdue = async () => {
    await sweep(lake.service);
    return lake.events.findLast(({ kind }) => kind === "swept").overdue;
  };
  expect(await overdue()).toEqual([]);
  lake.service.now = () => Date.now() + 2 * 3_600_000;
  expect(await overdue()).toEqual(["t"]);
  const { backlog } = await describeTable(lake.service, "t", noDeadline.signal);
  expect(backlog.deliveries).toMatchObject([{ folder: "t/a/", files: 2, isOverdue: true }]);
  await lake.service.landing.store.delete(["t/a/1.csv", "t/a/2.csv"]);
  expect(await overdue()).toEqual([]);

  await lake.send({ "b/1.csv": "3" });
  lake.service.settings.tables.t = {};
  await overdue();
  await lake.drain();
  expect(await lake.ids()).toEqual([3]);
});

test("without the setting, a part that overwrites its sibling says so, and a marker then mends the table", async () => {
  const lake = await deliveries({ mode: "overwrite", delivery: undefined });
  await lake.send({ "mon/part-0.csv": "1", "tue/part-0.csv": "2", "tue/part-1.csv": "3" });
  await lake.send({ "tue/part-2.csv": "4" });
  const named = (await lake.files()).map(({ notes }) => notes?.[0].match(/t\/\S+csv|delivery\.marker/g));
  expect(named).toEqual([
    undefined,
    undefined,
    ["t/tue/part-0.csv", "delivery.marker"],
    ["t/tue/part-1.csv", "delivery.marker"],
  ]);
  lake.service.settings.tables.t.delivery = delivery;
  await lake.send({ "tue/_SUCCESS": "" });
  expect(await lake.ids()).toEqual([2, 3, 4]);
});

test("snapshots that follow each other in one folder are not taken for parts", async () => {
  const lake = await deliveries({ mode: "overwrite", delivery: undefined });
  await lake.send({ "2026-03-01.csv": "1", "2026-03-02.csv": "2", "departments_3.csv": "3" });
  expect((await lake.files()).flatMap(({ notes = [] }) => notes)).toEqual([]);
});

test("a new part says which parts of an earlier delivery loaded with it", async () => {
  const lake = await deliveries({ mode: "overwrite" });
  await lake.send({ "part-aaa.csv": "1", _SUCCESS: "" });
  await lake.send({ "part-bbb.csv": "2", _SUCCESS: "" });
  const { notes } = (await lake.files()).find(({ key }) => key.endsWith("bbb.csv"));
  expect(notes).toEqual([expect.stringContaining("t/part-aaa.csv, which loaded again")]);
});
