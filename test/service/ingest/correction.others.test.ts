// A correction changes no row but those that its own files decide.
import { describe, expect, it } from "vitest";
import { retryRejected } from "../../../lib/service/inbox/retry.ts";
import { unloadDeleted } from "../../../lib/service/jobs/corrections.ts";
import { whenDeciding } from "../bench.ts";
import { undoBench } from "../undo-bench.ts";

const csv = (...rows) => `id,v\n${rows.join("\n")}\n`;
const MERGE = { mode: "merge", keys: ["id"] };
const NUMBERS = { columns: { id: "bigint", v: "bigint" } };
const NULLS = { csv: { nullValues: ["?"] } };

describe.each([{}, MERGE, { mode: "overwrite-partitions", partitionBy: ["id"] }])("with %j", (mode) => {
  it.each(["unload", "replace"])("%s reads no other file under today's settings, and keeps edits", async (kind) => {
    const own = { ...mode, lineage: false, onReplace: "replace" };
    const lake = await undoBench({ ...own, csv: { dateFormat: "dd.MM.yyyy" } });
    await lake.load({ "a.csv": csv("1,01.04.2026", "2,25.04.2026"), "b.csv": csv("3,02.04.2026", "4,03.04.2026") });
    await lake.sql("UPDATE t SET v = DATE '2000-01-01' WHERE id = 2");
    lake.configure({ ...own, csv: { dateFormat: "MM.dd.yyyy" }, where: "id > 1" });
    if (kind === "unload") await lake.correct({ type: "unload", key: "b.csv" });
    else await lake.load({ "b.csv": csv("3,05.06.2026") });
    expect(await lake.lines()).toEqual([
      "1,2026-04-01",
      "2,2000-01-01",
      ...(kind === "unload" ? [] : ["3,2026-05-06"]),
    ]);
  });
});

it("an unload keeps the type that its file gave a column", async () => {
  const lake = await undoBench(MERGE);
  await lake.load({ "a.csv": csv("1,x"), "b.csv": csv("2,7") });
  await lake.correct({ type: "unload", key: "a.csv" });
  expect(await lake.rows()).toEqual([{ id: 2, v: "7" }]);
});

it.each([{}, MERGE])("an unload keeps the values that other rows took from the clock, with %j", async (mode) => {
  const lake = await undoBench({ ...mode, select: ["*", "current_timestamp() AS at"] });
  await lake.load({ "a.csv": csv("1.5,a"), "b.csv": csv("2.5,b") });
  const [first] = await lake.rows();
  await lake.correct({ type: "unload", key: "b.csv" });
  expect(await lake.rows()).toEqual([first]);
});

it("an unload from a history that the clock dates is refused, and by force leaves one current state", async () => {
  const lake = await undoBench({
    ...MERGE,
    history: true,
    sequenceBy: "at",
    select: ["*", "current_timestamp() AS at"],
  });
  await lake.load({ "a.csv": csv("1,a", "2,a"), "b.csv": csv("1,b") });
  const { error } = await lake.correct({ type: "unload", key: "b.csv" });
  expect([error.message, await lake.lines()]).toEqual([expect.stringContaining("values of at"), ["1,a", "1,b", "2,a"]]);
  await lake.correct({ type: "unload", key: "b.csv", force: true });
  expect(await lake.rows()).toMatchObject([
    { v: "a", _valid_to: null },
    { v: "a", _valid_to: null },
  ]);
});

it("a forced unload says that a row which was changed by hand has stayed", async () => {
  const lake = await undoBench();
  await lake.load({ "a.csv": csv("1,a", "2,a") });
  await lake.sql("UPDATE t SET v = 'mine' WHERE id = 1");
  expect(await lake.correct({ type: "unload", key: "a.csv" })).toMatchObject({ state: "failed" });
  await lake.correct({ type: "unload", key: "a.csv", force: true });
  expect([await lake.lines(), await lake.reports()]).toMatchObject([
    ["1,mine"],
    [{ state: "unloaded", reason: expect.stringContaining("1 of its rows were not found") }],
  ]);
});

it("an unload does not miss the rows of an erase that has been lifted", async () => {
  const lake = await undoBench();
  await lake.load({ "a.csv": csv("1,a", "2,a"), "b.csv": csv("3,b") });
  const { id } = await lake.erase({ where: "id = 1" });
  expect(await lake.erase({ lift: id })).toMatchObject({ state: "succeeded" });
  await lake.correct({ type: "unload", key: "a.csv" });
  expect(await lake.lines()).toEqual(["3,b"]);
});

it("a replay does not bring back a key whose delete has been forgotten", async () => {
  const stream = { ...MERGE, ...NUMBERS, sequenceBy: "seq", deleteWhen: "op = 'D'", badRows: "quarantine" };
  const lake = await undoBench({ ...stream, deleteRetention: "1h" });
  await lake.load({ "a.csv": "id,v,seq,op\n1,?,1,U\n2,?,1,U\n3,1,1,U\n4,1,1,U\n", "b.csv": "id,v,seq,op\n1,1,2,D\n" });
  await (await lake.open("t/_alluvium/deletes")).delete({ where: "true" });
  lake.service.now = () => Date.now() + 2 * 3_600_000;
  lake.configure({ ...stream, ...NULLS, deleteRetention: "1h" });
  expect(await lake.correct({ type: "replay" })).toMatchObject({ state: "succeeded" });
  expect(await lake.lines()).toEqual(["2,", "3,1", "4,1"]);
});

describe("onDelete: unload", () => {
  const remove = async (lake, key) => {
    await lake.service.landing.store.delete([key]);
    await unloadDeleted(lake.service, [key]);
    await lake.drainAll();
  };

  it.each([{}, MERGE])("works after an erase, with %j", async (mode) => {
    const lake = await undoBench({ ...mode, onDelete: "unload" });
    await lake.load({ "a.csv": csv("1,a", "2,a"), "b.csv": csv("3,b", "4,b") });
    await lake.erase({ where: "id IN (1, 3)" });
    await remove(lake, "t/a.csv");
    expect(await lake.lines()).toEqual(["4,b"]);
  });

  it("keeps out a deleted file that had been rejected", async () => {
    const lake = await undoBench({ ...NUMBERS, onDelete: "unload" });
    await lake.load({ "a.csv": csv("1,1"), "b.csv": csv("2,?") });
    await remove(lake, "t/b.csv");
    lake.configure({ ...NUMBERS, ...NULLS, onDelete: "unload" });
    await retryRejected(lake.service, "t", {});
    await lake.correct({ type: "rebuild" });
    expect([await lake.lines(), await lake.states()]).toEqual([["1,1"], ["a.csv loaded", "b.csv unloaded"]]);
  });
});

it.each([{}, { ...MERGE, sequenceBy: "v", history: true }])(
  "a follower keeps each key's last row through a compaction and a rebuild of a source with %j",
  async (source) => {
    const lake = await undoBench(source, { last: { from: "t", select: ["id", "v"], ...MERGE } });
    await lake.load({ "a.csv": csv("1,1", "2,1"), "b.csv": csv("1,2"), "c.csv": csv("1,3") });
    await (await lake.open()).compact();
    await lake.correct({ type: "rebuild" });
    await lake.correct({ type: "unload", key: "c.csv" });
    expect(await lake.lines("last")).toEqual(["1,2", "2,1"]);
  },
);

it.each([
  [false, ["1,c,"]],
  [true, ["1,a,n", "1,b,", "1,c,"]],
])("a Debezium column that a file lacks passes no delete, and into no new state; history %s", async (history, rows) => {
  const events = (...list) =>
    list
      .map(([op, lsn, row]) => {
        const source = { connector: "postgresql", lsn, sequence: `["${lsn}","${lsn}"]`, ts_ms: lsn };
        return JSON.stringify({ op, [op === "d" ? "before" : "after"]: { id: 1, ...row }, source });
      })
      .join("\n");
  const lake = await undoBench({ preset: "debezium", keys: ["id"], history });
  await lake.load({
    "a.json": events(["c", 1, { v: "a", note: "n" }]),
    "b.json": events(["u", 2, { v: "b" }], ["d", 3], ["c", 4, { v: "c" }]),
  });
  expect(await lake.lines("t", 3)).toEqual(rows);
});

it("a rebuild ends a state at the time when the empty snapshot landed", async () => {
  const lake = await undoBench({ mode: "snapshot", keys: ["id"], history: true, maxDeleteShare: 1 });
  await lake.load({ "a.csv": csv("1,a") });
  const [{ landedAt }] = await lake.land({ "t/b.csv": csv() });
  await lake.drain();
  await lake.correct({ type: "rebuild" });
  expect((await lake.rows()).map((row) => Date.parse(row._valid_to))).toEqual([landedAt]);
});

it("a Debezium file with no row left replaces its old version", async () => {
  const event = (n) => JSON.stringify({ op: "c", after: { id: 1, n }, source: { connector: "postgresql", lsn: n } });
  const lake = await undoBench({ preset: "debezium", keys: ["id"], onReplace: "replace", where: "n < 2" });
  for (const n of [1, 2]) await lake.load({ "a.json": event(n) });
  expect([await lake.lines(), await lake.states()]).toEqual([[], ["a.json replaced", "a.json loaded"]]);
});

it("a rebuild keeps a value that a late delete had not taken, though the files now share a batch", async () => {
  const lake = await undoBench({ ...MERGE, sequenceBy: "seq", deleteWhen: "op = 'D'", exclude: ["op"] });
  await lake.load({ "a.csv": "id,v,seq,op\n1,a,3,U\n", "b.csv": "id,seq,op\n1,6,U\n", "c.csv": "id,seq,op\n1,4,D\n" });
  await lake.correct({ type: "rebuild" });
  expect(await lake.lines("t", 3)).toEqual(["1,a,6"]);
});

it.each([{}, { sequenceBy: "seq" }])("a replay keeps what a file's other rows inherited, with %j", async (order) => {
  const own = { ...MERGE, ...NUMBERS, ...order, badRows: "quarantine", maxBadRowShare: 1 };
  const lake = await undoBench(own);
  await lake.load({ "a.csv": "id,v,note,seq\n1,1,kept,1\n", "d.csv": "id,v,note,seq\n2,1,old,1\n" });
  lake.configure({ ...own, exclude: ["note"] });
  await lake.load({ "b.csv": "id,v,note,seq\n1,2,unread,2\n2,?,mended,2\n", "c.csv": "id,v,seq\n1,3,3\n" });
  lake.configure({ ...own, ...NULLS });
  expect(await lake.correct({ type: "replay" })).toMatchObject({ state: "succeeded" });
  expect(await lake.lines("t", 3)).toEqual(["1,3,kept", "2,,mended"]);
  await lake.correct({ type: "unload", key: "c.csv" });
  expect(await lake.lines("t", 3)).toEqual(["1,2,kept", "2,,mended"]);
  await lake.correct({ type: "unload", key: "b.csv" });
  expect(await lake.lines("t", 3)).toEqual(["1,1,kept", "2,1,old"]);
});

it.each([
  [{ onReplace: "replace" }, "1,new", ["a.csv replaced", "a.csv loaded"]],
  [{}, "1,old", ["a.csv loaded", "a.csv duplicate"]],
])("a file sees a restore that revives its key just before it commits, with %j", async (settings, row, states) => {
  const lake = await undoBench(settings);
  await lake.load({ "a.csv": csv("1,old") });
  await lake.correct({ type: "unload", key: "a.csv" });
  whenDeciding(lake, async () => (await lake.open()).restore({ version: 0 }));
  await lake.load({ "a.csv": csv(row) });
  expect([await lake.lines(), await lake.states()]).toEqual([[row], states]);
});
