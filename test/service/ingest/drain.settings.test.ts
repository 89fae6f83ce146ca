// What a table does when its settings change under its rows.
import { describe, expect, it } from "vitest";
import { retryRejected } from "../../../lib/service/inbox/retry.ts";
import { undoBench } from "../undo-bench.ts";

const csv = (...rows) => `id,v,seq\n${rows.join("\n")}\n`;
const MERGE = { mode: "merge", keys: ["id"] };
const HISTORY = { ...MERGE, sequenceBy: "seq", history: true };

describe("a new identity that the rows do not fit", () => {
  it.each([
    ["no history", HISTORY, { ...HISTORY, history: false }, ["1,c"]],
    ["a history", { ...HISTORY, history: false }, HISTORY, ["1,a", "1,b", "1,c"]],
    ["a merge", {}, MERGE, ["1,c"]],
    ["fewer keys", { ...MERGE, keys: ["id", "v"] }, MERGE, ["1,c"]],
  ])("holds new files until a rebuild: %s", async (_, before, after, rows) => {
    const lake = await undoBench(before);
    await lake.load({ "a.csv": csv("1,a,1"), "b.csv": csv("1,b,2") });
    const version = await lake.version();
    lake.configure(after);
    await lake.load({ "c.csv": csv("1,c,3") });
    expect(await lake.version()).toBe(version);
    expect((await lake.reports())[2]).toMatchObject({ state: "pending", reason: expect.stringContaining("rebuild") });
    await lake.correct({ type: "rebuild" });
    expect([await lake.lines(), (await lake.states())[2]]).toEqual([rows, "c.csv loaded"]);
  });

  it("lets them go once the settings are put back", async () => {
    const lake = await undoBench(HISTORY);
    await lake.load({ "a.csv": csv("1,a,1") });
    lake.configure(MERGE);
    await lake.load({ "b.csv": csv("1,b,2") });
    lake.configure(HISTORY);
    await lake.drainAll();
    expect(await lake.lines()).toEqual(["1,a", "1,b"]);
  });
});

it("an append table whose keys are unique becomes a merge at once", async () => {
  const lake = await undoBench();
  await lake.load({ "a.csv": csv("1,a,1", "2,a,1") });
  lake.configure(MERGE);
  await lake.load({ "b.csv": csv("1,b,2") });
  expect(await lake.lines()).toEqual(["1,b", "2,a"]);
});

it("a table that loses its entry goes on merging", async () => {
  const lake = await undoBench(MERGE);
  await lake.load({ "a.csv": csv("1,a,1") });
  lake.service.settings.tables = {};
  await lake.land({ "t/b.csv": csv("1,b,2") });
  await lake.drain();
  expect(await lake.lines()).toEqual(["1,b"]);
});

it.each([{ mode: "overwrite" }, MERGE, { ...MERGE, select: ["*", "current_timestamp() AS at"] }])(
  "the same bytes are a duplicate only if they change nothing: %j",
  async (mode) => {
    const lake = await undoBench(mode);
    for (const name of ["a", "a", "b", "a"]) await lake.load({ [`${name}.csv`]: csv(`1,${name},1`) });
    expect(await lake.states()).toEqual(["a.csv loaded", "a.csv duplicate", "b.csv loaded", "a.csv loaded"]);
    expect(await lake.lines()).toEqual(["1,a"]);
  },
);

it("a retried file loses a tie with a newer one, under a preset too", async () => {
  const settings = { preset: "dms", keys: ["id"], sequenceBy: "seq", columns: { n: "bigint" } };
  const lake = await undoBench(settings);
  await lake.load({ "a.csv": "Op,id,v,seq,n\nU,1,old,5,?\nU,2,old,5,?\n", "b.csv": "Op,id,v,seq,n\nU,1,new,5,1\n" });
  lake.configure({ ...settings, csv: { nullValues: ["?"] } });
  await retryRejected(lake.service, "t", {});
  await lake.drainAll();
  expect(await lake.lines()).toEqual(["1,new", "2,old"]);
});
