import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { AlluviumError } from "../../../lib/errors.ts";
import { backfill, repair } from "../../../lib/service/inbox/backfill.ts";
import { cursorAddress } from "../../../lib/service/inbox/cursor.ts";
import { registerObjects } from "../../../lib/service/inbox/register.ts";
import { retryRejected } from "../../../lib/service/inbox/retry.ts";
import { sweep } from "../../../lib/service/inbox/sweep.ts";
import { drainTable } from "../../../lib/service/ingest/drain.ts";
import { resumeTable } from "../../../lib/service/ingest/resume.ts";
import { intercepted, noDeadline, serviceBench } from "../bench.ts";

const csv = (...ids) => `id\n${ids.join("\n")}\n`;
const ids = async (bench) => (await bench.rows()).map(({ id }) => id);
const states = async (bench) => (await bench.files()).map(({ state }) => state);
const outage = () => new AlluviumError("STORAGE_FAILED", "Out of service.", { retryable: true });

test("a file that cannot be read is rejected alone, and the rest of its batch makes one commit", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": csv(1, 2), "t/b.parquet": "not Parquet", "t/c.jsonl": '{"id":3}\n', "t/d.csv": "" });
  await bench.drain();
  expect(await bench.files()).toMatchObject([
    { key: "t/a.csv", state: "loaded", version: 0, rows: { read: 2, applied: 2 } },
    { key: "t/b.parquet", state: "rejected", reason: expect.stringMatching(/parquet/i) },
    { key: "t/c.jsonl", state: "loaded", version: 0 },
    { key: "t/d.csv", state: "empty" },
  ]);
  expect(await ids(bench)).toEqual([1, 2, 3]);
  expect(readdirSync(bench.service.resources.scratchFolder)).toEqual([]);
});

test("a batch of rejected files neither creates a table nor commits to one", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.parquet": "not Parquet" });
  await bench.drain();
  expect(existsSync(join(bench.folder, "lake/t"))).toBe(false);
  for (const files of [{ "t/b.csv": csv(1) }, { "t/c.json": "{" }, { "t/d.csv": csv(2) }]) {
    await bench.land(files);
    await bench.drain();
  }
  expect((await bench.files()).map(({ version }) => version)).toEqual([undefined, 0, undefined, 1]);
});

test("a repeated event loads nothing, and only a key's last load makes a duplicate", async () => {
  const bench = await serviceBench();
  for (const text of [csv(1), csv(1), csv(2), csv(1)]) {
    const objects = await bench.land({ "t/a.csv": text });
    await bench.drain();
    await registerObjects(bench.service, objects);
    await bench.drain();
  }
  expect(await states(bench)).toEqual(["loaded", "duplicate", "loaded", "loaded"]);
  expect(await ids(bench)).toEqual([1, 1, 2]);
});

test("marker and temporary files are ignored, and a file with no table is reported", async () => {
  const bench = await serviceBench();
  const keys = [
    "t/_SUCCESS",
    "t/.a.csv",
    "t/_temporary/0/a.csv",
    "t/a.csv.tmp",
    "t/~$a.csv",
    "t/_day=1/a.csv",
    "a.csv",
    "a b/a.csv",
  ];
  await bench.land(Object.fromEntries(keys.map((key) => [key, csv(1)])));
  expect((await bench.files()).map(({ key }) => key)).toEqual(["t/_day=1/a.csv"]);
  expect(bench.events.map(({ kind, key }) => `${kind} ${key}`)).toEqual(["unrouted a.csv", "unrouted a b/a.csv"]);
});

test("files that are gone, too large or meant for a computed table are rejected with a remedy", async () => {
  const bench = await serviceBench({ view: { from: "t" } });
  bench.service.resources.diskBudget = 3000;
  await bench.land({ "t/gone.csv": csv(1), "t/large.csv": "x".repeat(1001), "view/a.csv": csv(1) });
  rmSync(join(bench.folder, "landing/t/gone.csv"));
  await Promise.all([bench.drain(), bench.drain("view")]);
  const reasons = [...(await bench.files()), ...(await bench.files("view"))].map(({ reason }) => reason);
  expect(reasons).toEqual(
    [/Land it again/, /limit is 1000. Split it/, /takes no files/].map((words) => expect.stringMatching(words)),
  );
});

test("workers that race load each file once", async () => {
  const bench = await serviceBench();
  for (const round of [0, 2, 4]) {
    await bench.land({ [`t/${round}.csv`]: csv(round), [`t/${round + 1}.csv`]: csv(round + 1) });
    await Promise.all([bench.drain(), bench.drain(), bench.drain()]);
  }
  expect(await ids(bench)).toEqual([0, 1, 2, 3, 4, 5]);
  expect(new Set(await states(bench))).toEqual(new Set(["loaded"]));
});

test("a worker may die after any one of its DynamoDB calls", { tags: "slow" }, async () => {
  const bench = await serviceBench();
  let callsLeft = Number.POSITIVE_INFINITY;
  bench.dynamodb.client.middlewareStack.add(
    (next) => async (request) => {
      if (callsLeft-- <= 0) throw new Error("The worker is dead.");
      return next(request);
    },
    { step: "initialize" },
  );
  const expected = [];
  for (let calls = 0, survived = false; !survived; calls++) {
    expected.push(calls);
    await bench.land({ [`t/${calls}.csv`]: csv(calls) });
    callsLeft = calls;
    survived = await bench.drain().then(
      () => callsLeft >= 0,
      () => false,
    );
    callsLeft = Number.POSITIVE_INFINITY;
    await bench.drain();
  }
  expect(expected.length).toBeGreaterThan(10);
  expect(await ids(bench)).toEqual(expected);
  expect(new Set(await states(bench))).toEqual(new Set(["loaded"]));
});

test("an outage never rejects a file, however long it lasts", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": csv(1) });
  const landing = intercepted(bench.service.landing, () => Promise.reject(outage()));
  for (let n = 0; n < 10; n++)
    await expect(bench.drain("t", { ...bench.service, landing })).rejects.toThrow("Out of service");
  expect(await bench.cursor()).toMatchObject({ open: { attempts: 0 }, problem: { code: "STORAGE_FAILED" } });
  await bench.drain();
  expect(await states(bench)).toEqual(["loaded"]);
  expect((await bench.cursor()).problem).toBeUndefined();
});

test("a file that kills its workers is found by halving, and the others load", async () => {
  const bench = await serviceBench();
  await bench.land(Object.fromEntries([0, 1, 2, 3, 4, 5, 6].map((id) => [`t/${id}.csv`, csv(id)])));
  for (let died = true; died; ) {
    const death = withResolvers();
    // A killed worker runs no handler: its call just never returns.
    const landing = intercepted(bench.service.landing, (call, _, [{ key }]) =>
      key === "t/4.csv" ? new Promise(() => death.resolve(true)) : call(),
    );
    died = await Promise.race([bench.drain("t", { ...bench.service, landing }), death.promise]);
  }
  expect(await ids(bench)).toEqual([0, 1, 2, 3, 5, 6]);
  expect((await bench.files())[4]).toMatchObject({ state: "rejected", reason: expect.stringContaining("worker died") });
  expect((await bench.cursor()).search).toBeUndefined();
});

test("a stalled worker with leave to commit is fenced out, even from a table that it was to create", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": csv(1), "t/b.csv": csv(2) });
  const [stalled, release] = [withResolvers(), withResolvers()];
  const records = intercepted(bench.service.records, async (call) => {
    const result = await call();
    if (result?.open?.decision) await Promise.all([stalled.resolve(), release.promise]);
    return result;
  });
  const slow = bench.drain("t", { ...bench.service, records });
  await stalled.promise;
  await bench.service.records.update(cursorAddress("t"), (cursor) => ({
    ...cursor,
    open: { ...cursor.open, attempts: 9 },
  }));
  await bench.drain();
  release.resolve();
  await slow;
  expect(await bench.rows("t", 0)).toEqual([]);
  expect(await ids(bench)).toEqual([1, 2]);
  expect((await bench.files()).map(({ version }) => version)).toEqual([1, 2]);
});

test("no batch begins when time is short, and the sweep wakes the table again", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": csv(1), "idle/a.csv": csv(1) });
  await bench.drain("idle");
  await drainTable(bench.service, "t", { ...noDeadline, allowsMore: () => false });
  bench.sent.wake.length = 0;
  await sweep(bench.service);
  expect(bench.sent.wake).toEqual(["t"]);
});

test("loading halts when the table is deleted, until an operator resumes it", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": csv(1) });
  await bench.drain();
  await expect(resumeTable(bench.service, "t")).rejects.toThrow("not halted");
  rmSync(join(bench.folder, "lake/t"), { recursive: true });
  await bench.land({ "t/a.csv": csv(1) });
  await expect(bench.drain()).rejects.toMatchObject({
    code: "INGEST_HALTED",
    message: expect.stringContaining("--resume"),
  });
  await resumeTable(bench.service, "t");
  await bench.drain();
  expect(await ids(bench)).toEqual([1]);
});

test("an inbox that has lost its cursor halts rather than trust the table's batch number", async () => {
  const bench = await serviceBench();
  await bench.land({ "t/a.csv": csv(1) });
  await bench.drain();
  await bench.service.records.deleteEach([cursorAddress("t")]);
  await bench.land({ "t/b.csv": csv(2) });
  await expect(bench.drain()).rejects.toThrow("did not seal");
  await resumeTable(bench.service, "t");
  await bench.drain();
  expect(await ids(bench)).toEqual([1, 2]);
});

test("a retry loads a rejected file under the new settings, but not one that was replaced", async () => {
  const bench = await serviceBench({ t: { columns: { id: "int" } } });
  await bench.land({ "t/a.csv": csv(1.5), "t/b.csv": csv(2.5) });
  await bench.drain();
  await bench.land({ "t/b.csv": csv(3.5) });
  await bench.drain();
  bench.service.settings = { tables: {} };
  await retryRejected(bench.service, "t", {});
  await bench.drain();
  expect(await states(bench)).toEqual(["loaded", "rejected", "loaded"]);
  expect(await ids(bench)).toEqual([1.5, 3.5]);
});

test("repair finds files whose events were lost, and leaves older files to a backfill", async () => {
  const bench = await serviceBench();
  const old = { ...(await bench.put("t/old.csv", csv(1))), landedAt: 1000, isLatest: true };
  const listed = [old];
  const landing = intercepted(bench.service.landing, (call, name) => (name === "versions" ? listed : call()));
  const service = { ...bench.service, landing };
  await repair(service, noDeadline);
  listed.push({ ...(await bench.put("t/missed.csv", csv(2))), landedAt: Date.now(), isLatest: true });
  await repair(service, noDeadline);
  await bench.drain();
  expect(await ids(bench)).toEqual([2]);
  expect(await backfill(service, "t", { prefix: "t/" }, noDeadline)).toEqual({ pending: 1 });
  await bench.drain();
  expect(await ids(bench)).toEqual([1, 2]);
});

test("a computed table that cannot be refreshed shows why, until it can", async () => {
  const bench = await serviceBench({ view: { from: "t", where: "nope > 1" } });
  await bench.land({ "t/a.csv": csv(1, 2) });
  await bench.drain();
  expect(bench.sent.wake.at(-1)).toBe("view");
  await expect(bench.drain("view")).rejects.toThrow("nope");
  expect((await bench.cursor("view")).stall.code).toBe("COLUMN_NOT_FOUND");
  bench.service.settings = { tables: { view: { from: "t", where: "id > 1" } } };
  await bench.drain("view");
  expect([await bench.rows("view"), (await bench.cursor("view")).stall]).toEqual([[{ id: 2 }], undefined]);
});

test("a record from a later release is refused", async () => {
  const bench = await serviceBench();
  // The verdict on a rejected file is read from the work store.
  await bench.land({ "t/a.parquet": "not Parquet" });
  const work = intercepted(bench.service.work, (call, name) =>
    name === "get" ? Buffer.from('{"format":99}') : call(),
  );
  await expect(bench.drain("t", { ...bench.service, work })).rejects.toThrow("Upgrade Alluvium");
});

function withResolvers() {
  const result = {};
  result.promise = new Promise((resolve) => Object.assign(result, { resolve }));
  return result;
}
