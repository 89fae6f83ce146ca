import { expect, test } from "vitest";
import { register } from "../../../functions/handlers/register.ts";
import { describeTable } from "../../../lib/service/api/describe.ts";
import { repair } from "../../../lib/service/inbox/backfill.ts";
import { sweep } from "../../../lib/service/inbox/sweep.ts";
import { singleWakeUps } from "../../../lib/service/inbox/wake-ups.ts";
import { intercepted, noDeadline, serviceBench } from "../bench.ts";

const MINUTE = 60_000;

async function withClock(tables) {
  const bench = await serviceBench(tables);
  let ahead = 0;
  bench.service.now = () => Date.now() + ahead;
  const backlog = async (table = "t") => (await describeTable(bench.service, table, noDeadline.signal)).backlog;
  return { ...bench, backlog, wait: (minutes) => (ahead += minutes * MINUTE) };
}

test("a table has one wake-up outstanding, until that is taken or counts as lost", async () => {
  const { service, wait } = await withClock();
  const sent = [];
  const { wake, woken } = singleWakeUps(service.records, async (_, id) => void sent.push(id), service.now);
  for (const table of ["busy", "busy", "other", "busy"]) await wake(table);
  await woken("busy");
  for (const _ of [1, 2, 3]) await wake("busy");
  wait(21);
  await wake("other");
  expect(sent).toEqual(["busy:after-0", "other:after-0", "busy:after-1", "other:after-0"]);
});

test("a wake-up that is taken before its sender has recorded it holds back no later one", async () => {
  const { service } = await withClock();
  let sent = 0;
  const queue = singleWakeUps(service.records, (table) => ++sent && queue.woken(table), service.now);
  for (const _ of [1, 2]) await queue.wake("t");
  expect(sent).toBe(2);
});

test("files wait out minCommitInterval and then share a commit, as a computed table's changes do", async () => {
  const interval = { minCommitInterval: "5m" };
  const { land, drain, version, wait, service, events } = await withClock({
    t: interval,
    copy: { from: "t", minCommitInterval: "1h" },
  });
  const step = async (files) => {
    await land(files);
    for (const table of ["t", "copy"]) await drain(table);
    return [await version(), await version("copy")];
  };
  for (const id of [1, 2, 3]) expect(await step({ [`t/${id}.csv`]: `id\n${id}\n` })).toEqual([0, 0]);
  wait(4);
  await sweep(service);
  expect(events).toContainEqual({ kind: "backlog", table: "t", ageMs: 0 });
  wait(2);
  expect(await step({})).toEqual([1, 0]);
  wait(60);
  expect(await step({})).toEqual([1, 1]);
});

test("a full batch does not wait", async () => {
  const { land, drain, service, rows } = await withClock({ t: { minCommitInterval: "1h" } });
  service.resources.diskBudget = 8 * 300;
  const csv = (id) => `id,text\n${id},${"x".repeat(200)}\n`;
  for (const ids of [[1], [2, 3]])
    await land(Object.fromEntries(ids.map((id) => [`t/${id}.csv`, csv(id)]))).then(() => drain());
  expect((await rows()).map(({ id }) => id)).toEqual([1, 2]);
});

test("a table is stale when nothing has loaded within its freshness, even if nothing ever has", async () => {
  const { land, drain, wait, service, events, backlog } = await withClock({
    t: { freshness: "6h" },
    silent: { freshness: "1h" },
    any: {},
  });
  const stale = () => sweep(service).then(() => events.at(-1).stale);
  await land({ "t/a.csv": "id\n1\n" });
  wait(3);
  expect(await backlog()).toMatchObject({ lagSeconds: expect.closeTo(180, -2), lastLoadedAt: null });
  await drain();
  expect(await stale()).toEqual([]);
  wait(61);
  expect(await stale()).toEqual(["silent"]);
  wait(300);
  await land({ "t/bad.csv": "id\nx\n" }).then(() => drain());
  expect(await stale()).toEqual(["t", "silent"]);
  expect(await backlog()).toMatchObject({ isStale: true, lagSeconds: expect.closeTo(180, -2) });
  await land({ "t/b.csv": "id\n2\n" }).then(() => drain());
  expect(await stale()).toEqual(["silent"]);
});

test("the sweep goes on with a repair that ran out of time, and starts none", async () => {
  const { service, files } = await withClock();
  const objects = Array.from({ length: 1200 }, (_, at) => ({
    key: `t/${1000 + at}.csv`,
    versionId: "v",
    etag: "",
    size: 1,
    landedAt: 0,
  }));
  objects.at(-1).landedAt = Date.now() + MINUTE;
  const listings = [];
  service.landing = intercepted(
    service.landing,
    (_, __, [, after = ""]) => listings.push(after) && objects.filter(({ key }) => key > after),
  );
  await repair(service, { allowsMore: () => false });
  for (const _ of [1, 2]) await register(service, { task: "sweep" }, { getRemainingTimeInMillis: () => MINUTE });
  expect(listings).toEqual(["", "t/1499.csv"]);
  expect(await files()).toMatchObject([{ key: "t/2199.csv" }]);
});
