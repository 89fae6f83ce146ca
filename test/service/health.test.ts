import { rmSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { CheckError } from "../../lib/load/report/rejection.ts";
import { describeTable } from "../../lib/service/api/describe.ts";
import { dismissRejected } from "../../lib/service/inbox/dismiss.ts";
import { newRecord, recordAddress } from "../../lib/service/inbox/file-records.ts";
import { missingFiles } from "../../lib/service/inbox/missing-files.ts";
import { retryRejected } from "../../lib/service/inbox/retry.ts";
import { sweep } from "../../lib/service/inbox/sweep.ts";
import { announceRejections } from "../../lib/service/publish/rejections.ts";
import { intercepted, noDeadline } from "./bench.ts";
import { undoBench } from "./undo-bench.ts";

const TYPED = { columns: { n: "int" } };
const [GOOD, BAD] = ["n\n1\n", "n\nx\n"];

async function watched(settings, others) {
  const lake = await undoBench(settings, others);
  const notices = [];
  const bus = {
    isDown: false,
    send: async (sent) => (bus.isDown ? Promise.reject(new Error("Down.")) : void notices.push(...sent)),
  };
  Object.assign(lake.service, { bus });
  const described = (name = "t") => describeTable(lake.service, name, noDeadline.signal);
  return {
    ...lake,
    bus,
    described,
    health: async (name = "t") => (await described(name)).health,
    kinds: async (name = "t") => (await described(name)).health.conditions.map(({ kind }) => kind),
    failures: () => notices.filter(({ type }) => type.endsWith("Failed")),
    stopped: () => sweep(lake.service).then(() => lake.events.findLast(({ kind }) => kind === "swept").stopped),
  };
}

/** Records of versions that landed in this order, each as its key, its state and what else it has. */
function store({ records }, versions, from = 0) {
  const files = versions.map(([name, state, more], at) => ({
    ...newRecord({ key: `t/${name}`, versionId: `${from + at}`, etag: "", size: 1, landedAt: from + at }, "t"),
    state,
    ...more,
  }));
  return records.putEach(files.map((file) => [recordAddress(file), file]));
}

const many = (count, make) => Array.from({ length: count }, (_, at) => make(at));

describe("rejected files", () => {
  it("are counted exactly behind those that newer versions replace, with the checks that they failed", async () => {
    const lake = await watched(TYPED);
    const cause = { code: "CHECK_FAILED", check: "once" };
    await store(lake.service, [
      ...many(15, (at) => [`lost${at}`, "rejected", at < 2 && { cause }]),
      ...many(20, (at) => [`mended${at}`, "rejected"]),
      ...many(20, (at) => [`mended${at}`, "loaded"]),
    ]);
    expect(await lake.described()).toMatchObject({
      backlog: { rejected: 15 },
      health: {
        level: "warning",
        label: "15 rejected",
        conditions: [
          { kind: "rejected" },
          { kind: "failedCheck", check: "once", message: expect.stringContaining("2 files") },
        ],
      },
    });
  });

  it("that have failed a check are announced as such, without their reasons", async () => {
    const lake = await watched(TYPED);
    const file = { id: "1", key: "t/a.csv", state: "rejected", reason: "n = 987654" };
    const causes = [{ code: "CHECK_FAILED", check: "once" }, { code: "BAD_VALUE" }];
    await announceRejections(
      lake.service,
      "t",
      causes.map((cause) => ({ ...file, cause })),
    );
    expect(lake.failures()).toEqual([
      { type: "Check Failed", detail: { table: "t", check: "once", id: "1", key: "t/a.csv" } },
    ]);
  });

  it("are counted by the thousand without a query for each", async () => {
    const lake = await watched(TYPED);
    await store(lake.service, [
      ...many(1500, (at) => [`${at}.csv`, "rejected"]),
      ...["rejected", "empty", "pending", "duplicate", "unloaded", "waiting"].map((state, at) => [`${at}.csv`, state]),
    ]);
    await lake.load({ "10.csv": GOOD, "again.csv": GOOD });
    await lake.load({ "again.csv": BAD });
    let queries = 0;
    const records = intercepted(lake.service.records, (call, name) => {
      if (name === "partition") queries++;
      return call();
    });
    expect([(await missingFiles(records, "t")).length, queries]).toEqual([1500 - 5 - 1 + 1, 1]);
  });

  it("stop counting once dismissed, until they are retried by name", async () => {
    const lake = await watched(TYPED);
    await lake.load({ "a.csv": GOOD, "b.csv": BAD });
    await expect(dismissRejected(lake.service, "t", "a.csv")).rejects.toThrow("is loaded");
    await expect(dismissRejected(lake.service, "t", "c.csv")).rejects.toMatchObject({ code: "NOT_FOUND" });
    for (const _ of [1, 2]) await dismissRejected(lake.service, "t", "b.csv");
    expect((await retryRejected(lake.service, "t", {})).files).toEqual([]);
    expect(await lake.correct({ type: "rebuild" })).toMatchObject({ metrics: { filesLoaded: 1, filesRejected: 0 } });
    expect((await lake.health()).label).toBe("Healthy");
    await retryRejected(lake.service, "t", { key: "b.csv" });
    await lake.drain();
    expect(await lake.kinds()).toEqual(["rejected"]);
  });

  it("no longer keep their delivery from loading once dismissed", async () => {
    const lake = await watched({ ...TYPED, delivery: { marker: "_SUCCESS" } });
    await lake.load({ "d/a.csv": GOOD, "d/b.csv": BAD, "d/_SUCCESS": "" });
    expect((await lake.described()).backlog.rejected).toBe(2);
    await dismissRejected(lake.service, "t", "d/b.csv");
    await retryRejected(lake.service, "t", {});
    await lake.drain();
    expect([await lake.lines(), await lake.kinds()]).toEqual([["1"], []]);
    await lake.correct({ type: "rebuild" });
    expect(await lake.lines()).toEqual(["1"]);
  });
});

describe("a computed table", () => {
  const PIPELINE = {
    silver: { from: "t", constraints: { small: "n < 5" } },
    gold: { query: "SELECT sum(n) AS n FROM silver" },
    report: { from: "gold" },
  };

  it("that stalls says since when, holds up the tables after it, is announced once, and clears by itself", async () => {
    const lake = await watched({}, structuredClone(PIPELINE));
    await lake.load({ "a.csv": GOOD });
    lake.bus.isDown = true;
    await expect(lake.load({ "b.csv": "n\n987654\n" })).rejects.toThrow("small");
    const { since } = (await lake.health("silver")).conditions[0];
    lake.bus.isDown = false;
    await expect(lake.drain("silver")).rejects.toThrow("small");
    // Nothing has changed, so it is not tried a third time.
    await lake.drain("silver");
    expect(await lake.change({ type: "refresh" }, "silver")).toMatchObject({ state: "failed" });
    await expect(lake.load({ "c.csv": GOOD })).rejects.toThrow("small");

    expect(await lake.health("silver")).toMatchObject({
      level: "bad",
      conditions: [{ kind: "stalled", since, message: expect.stringContaining("987654") }],
      holdsUp: ["gold", "report"],
    });
    expect((await lake.health("report")).conditions).toMatchObject([{ kind: "heldUp", tables: ["silver"] }]);
    expect(await lake.stopped()).toEqual(["silver"]);
    expect(lake.failures()).toEqual([
      { type: "Refresh Failed", detail: { table: "silver", cause: { code: "BAD_VALUE" }, since } },
    ]);

    await lake.correct({ type: "unload", key: "b.csv" });
    expect([await lake.kinds("silver"), await lake.kinds("report"), await lake.stopped()]).toEqual([[], [], []]);
    expect(await lake.lines("report")).toEqual(["2"]);
  });

  it("that has stalled is tried again when its settings change, or after a while", async () => {
    const lake = await watched({}, { silver: PIPELINE.silver });
    await expect(lake.load({ "a.csv": "n\n7\n" })).rejects.toThrow("small");
    await expect(lake.drain("silver")).rejects.toThrow("small");
    Object.assign(lake.service, { now: () => Date.now() + 3_600_000 });
    await expect(lake.drain("silver")).rejects.toThrow("small");
    lake.service.settings.tables.silver = { from: "t", constraints: { small: "n < 9" } };
    await lake.drain("silver");
    expect((await lake.health("silver")).label).toBe("Healthy");
  });

  it("no longer quotes a row that has been erased, though it has never had a version", async () => {
    const lake = await watched({}, { silver: PIPELINE.silver });
    await expect(lake.load({ "a.csv": "id,who,n\n1,Ann,7\n2,Bob,8\n" })).rejects.toThrow("Ann");
    await lake.erase({ where: "id = 1" });
    expect(JSON.stringify(await lake.cursor("silver"))).not.toContain("Ann");
    await expect(lake.drain("silver")).rejects.toThrow("Bob");
  });

  it("names the check that has stopped it", async () => {
    const lake = await watched({}, { silver: { from: "t" } });
    const failing = intercepted(lake.service.lake, (call, name) =>
      name === "owner"
        ? { ...call(), log: { latest: () => Promise.reject(new CheckError("once", "id = 1")) } }
        : call(),
    );
    await expect(lake.drain("silver", { ...lake.service, lake: failing })).rejects.toThrow("id = 1");
    expect((await lake.health("silver")).conditions[0]).toMatchObject({ kind: "stalled", check: "once" });
    expect(lake.failures()).toMatchObject([
      { type: "Refresh Failed", detail: { cause: { code: "CHECK_FAILED", check: "once" } } },
      { type: "Check Failed", detail: { table: "silver", check: "once" } },
    ]);
  });

  it.each([
    [{ query: "SELECT * FROM t JOIN custmers USING (n)" }, "custmers", "warning"],
    [{ from: "custmers" }, "custmers", "warning"],
    [{ query: "WITH c AS (FROM customers) SELECT * FROM t JOIN c USING (n)" }, "customers", "idle"],
  ])("%j waits for %s, and goes on when that comes", async (own, source, level) => {
    const lake = await watched({}, { customers: {}, f: own });
    await lake.load({ "a.csv": GOOD });
    expect(await lake.health("f")).toMatchObject({ level, conditions: [{ kind: "waitsForSource", tables: [source] }] });
    await lake.land({ [`${source}/a.csv`]: GOOD });
    await lake.drain(source);
    await lake.drain("f");
    expect([await lake.lines("f"), await lake.kinds("f")]).toEqual([["1"], []]);
  });

  it("counts the rows that it has set aside", async () => {
    const lake = await watched({}, { silver: { ...PIPELINE.silver, badRows: "quarantine" } });
    await lake.load({ "a.csv": "n\n1\n2\n9\n" });
    expect(await lake.described("silver")).toMatchObject({ quarantinedRows: 1, health: { label: "1 quarantined" } });
  });
});

it("settings that wait are a warning until they hold files back, and then hold up the followers", async () => {
  const lake = await watched({}, { f: { from: "t" } });
  await lake.load({ "a.csv": "n,v\n1,1\n1,2\n" });
  lake.configure({ mode: "merge", keys: ["n"] });
  expect(await lake.health()).toMatchObject({ level: "warning", conditions: [{ kind: "settingsWait" }] });
  await lake.load({ "b.csv": "n,v\n2,2\n" });
  expect(await lake.health()).toMatchObject({ level: "bad", label: "Held", holdsUp: ["f"] });
  expect([await lake.kinds("f"), await lake.stopped()]).toEqual([["heldUp"], ["t"]]);
});

it("a table whose folder is gone is missing, and one that was dropped is not", async () => {
  const lake = await watched({}, { f: { from: "t" } });
  await lake.load({ "a.csv": GOOD });
  rmSync(lake.location(), { recursive: true });
  expect([await lake.kinds(), await lake.kinds("f")]).toEqual([["missing"], ["heldUp"]]);
  const other = await watched({});
  await other.load({ "a.csv": GOOD });
  await other.change({ type: "drop" });
  expect((await other.health()).label).toBe("Empty");
});
