import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { submitCorrection } from "../../../lib/service/jobs/corrections.ts";
import { textRows } from "../../load/lake.ts";
import { undoBench } from "../undo-bench.ts";

const RULE = { constraints: { positive: "n>0" } };
const ASIDE = { ...RULE, badRows: "quarantine" };
const BY_KEY = { mode: "merge", keys: ["id"] };
const BY_SEQUENCE = { ...BY_KEY, sequenceBy: "seq" };
const HISTORY = { from: "t", ...BY_SEQUENCE, history: true };

/** The table `f` is computed from `t`. */
async function pipeline(source, computed) {
  const lake = await undoBench(source, { f: computed });
  let files = 0;
  return {
    ...lake,
    feed: (text) => lake.load({ [`${files++}.csv`]: text }),
    set(next) {
      lake.service.settings.tables.f = next;
    },
    setAside: async () => (await textRows(join(lake.location("f"), "_alluvium/rejects"))).map((row) => row[2]).sort(),
    refresh: () => lake.change({ type: "refresh" }, "f"),
  };
}

describe("with badRows: quarantine", () => {
  it.each([{ from: "t" }, { query: "SELECT * FROM t" }])("%j sets each copy of a bad row aside once", async (own) => {
    const lake = await pipeline({}, { ...own, ...ASIDE });
    await lake.feed("id,n\n1,1\n2,-1\n3,3\n");
    await lake.feed("id,n\n2,-1\n");
    const expected = [
      ["1,1", "3,3"],
      ['{"id":2,"n":-1}', '{"id":2,"n":-1}'],
    ];
    expect([await lake.lines("f"), await lake.setAside()]).toEqual(expected);
    await lake.refresh();
    expect([await lake.lines("f"), await lake.setAside()]).toEqual(expected);

    await expect(lake.feed("id,n\n4,-4\n")).rejects.toThrow("3 of 5 computed rows are bad, past the maxBadRowShare");
    expect([await lake.lines("f"), await lake.setAside()]).toEqual(expected);
    await (await lake.open()).delete({ where: "n < 0" });
    await lake.drainAll();
    expect(await lake.setAside()).toEqual([]);
  });

  it("a mirror loses a row that turns bad, and has it back once it is corrected", async () => {
    const lake = await pipeline(BY_KEY, { from: "t", ...BY_KEY, ...ASIDE });
    await lake.feed("id,n\n1,1\n2,2\n3,3\n");
    await lake.feed("id,n\n1,-1\n");
    expect([await lake.lines("f"), await lake.setAside()]).toEqual([["2,2", "3,3"], ['{"id":1,"n":-1}']]);
    await lake.feed("id,n\n2,5\n");
    expect((await lake.service.lake.log("f").commitInfo(2)).operation).toBe("MERGE");
    await lake.feed("id,n\n1,4\n");
    expect([await lake.lines("f"), await lake.setAside()]).toEqual([["1,4", "2,5", "3,3"], []]);
  });

  it("a change of constraints moves stored rows out and back, and a replay says so", async () => {
    const lake = await pipeline({}, { from: "t", badRows: "quarantine" });
    await lake.feed("id,n\n1,1\n2,-1\n");
    lake.set({ from: "t", ...ASIDE });
    expect(await lake.plan()).toMatchObject([{ table: "f", action: "recompute" }]);
    await lake.drainAll();
    expect([await lake.lines("f"), await lake.setAside()]).toEqual([["1,1"], ['{"id":2,"n":-1}']]);
    await expect(submitCorrection(lake.service, "f", { type: "replay" })).rejects.toThrow("alluvium refresh f");
    lake.set({ from: "t" });
    await lake.drainAll();
    expect([await lake.lines("f"), await lake.setAside()]).toEqual([["1,1", "2,-1"], []]);
  });

  it("events without a key are set aside, and stop the table once it has no quarantine", async () => {
    const lake = await pipeline({}, { from: "t", ...BY_SEQUENCE, badRows: "quarantine" });
    await lake.feed("id,seq\n1,1\n,2\n");
    expect([await lake.lines("f"), await lake.setAside()]).toEqual([["1,1"], ['{"seq":2}']]);
    lake.set({ from: "t", ...BY_SEQUENCE });
    await expect(lake.drainAll()).rejects.toThrow("a key has a value");
  });

  it.each(["at = TIMESTAMP '2026-01-02 03:04:05.678901'", "price = 12345678901234567890.12", "who.name = 'O\"Hara'"])(
    "an erase of %s finds a row that a stalled table has set aside by its values",
    async (where) => {
      const lake = await pipeline({ columns: { price: "decimal(30,2)" } }, { from: "t", ...ASIDE });
      const row = (n, last, name) =>
        `{"n":${n},"at":"2026-01-02T03:04:05.67890${last}Z","price":12345678901234567890.1${last + 1},"who":{"name":${JSON.stringify(name)}}}\n`;
      await lake.load({ "a.jsonl": row(1, 0, "A") + row(2, 0, "A") + row(-1, 1, 'O"Hara') + row(-2, 2, "B") });
      await expect(lake.load({ "b.jsonl": row(-3, 3, "C") + row(-4, 3, "C") })).rejects.toThrow("maxBadRowShare");
      expect(await lake.erase({ where })).toMatchObject({ state: "succeeded" });
      expect((await lake.setAside()).map((text) => JSON.parse(text).n)).toEqual([-2]);
    },
  );

  it("a history keeps its bad states aside until they are accepted, taken back or erased", async () => {
    const lake = await pipeline(BY_SEQUENCE, { ...HISTORY, ...ASIDE, maxBadRowShare: 1 });
    await lake.feed("id,seq,n\n1,1,1\n2,1,-2\n3,1,-3\n");
    await lake.feed("id,seq,n\n3,2,3\n");
    await lake.feed("id,seq,n\n4,1,-4\n");
    await lake.refresh();
    const [two, three, four] = [2, 3, 4].map((id) => `{"id":${id},"seq":1,"n":-${id}}`);
    expect(await lake.setAside()).toEqual([two, three, four]);
    await lake.correct({ type: "unload", key: "2.csv" });
    expect(await lake.setAside()).toEqual([two, three]);
    expect(await lake.erase({ where: "id = 3" })).toMatchObject({ state: "succeeded" });
    expect(await lake.setAside()).toEqual([two]);
    lake.set({ ...HISTORY, ...ASIDE, constraints: { positive: "n > -9" } });
    await lake.drainAll();
    expect([await lake.lines("f", 3), await lake.setAside()]).toEqual([["1,1,1", "2,1,-2"], []]);
  });

  it.each([false, true])("an erase reaches the rows that were set aside, with the table stalled %s", async (stalls) => {
    const lake = await pipeline({}, { from: "t", ...ASIDE });
    await lake.feed("id,n\n1,1\n2,-2\n3,3\n4,-4\n");
    if (stalls) await expect(lake.feed("id,n\n5,-5\n6,-6\n")).rejects.toThrow("maxBadRowShare");
    expect(await lake.erase({ where: "id = 2" })).toMatchObject({ state: "succeeded" });
    expect(await lake.setAside()).toEqual(['{"id":4,"n":-4}']);
  });
});

describe("a new constraint that stored rows break", () => {
  const rows = "id,seq,n\n1,1,-1\n2,1,-2\n";
  it.each([
    ["with no new rows", { from: "t" }, {}, undefined],
    ["with new rows", { from: "t" }, {}, "id,seq,n\n3,1,3\n"],
    ["in a recompute", { from: "t" }, { where: "id > 0" }, undefined],
    ["in a query", { query: "SELECT * FROM t" }, {}, "id,seq,n\n3,1,3\n"],
    ["in a history whose source is corrected", HISTORY, { where: "id > 0" }, "id,seq,n\n1,2,1\n2,2,2\n"],
  ])("keeps the last version and names the rows, %s", async (_, own, changed, later) => {
    const lake = await pipeline(BY_SEQUENCE, own);
    await lake.feed(rows);
    lake.set({ ...own, ...changed, ...RULE });
    await expect(later ? lake.feed(later) : lake.drainAll()).rejects.toThrow(/"id":1,.*positive.*"id":2,/);
    expect((await lake.plan())[0].refusal).toContain("positive");
    expect(await lake.change({ type: "apply" }, "f").catch((error) => ({ error }))).toMatchObject({
      error: { message: expect.stringContaining("positive") },
    });
    expect((await lake.open("f")).version).toBe(0);
  });

  it("is taken once the source has corrected them", async () => {
    const lake = await pipeline(BY_KEY, { from: "t", ...BY_KEY });
    await lake.feed("id,n\n1,-1\n2,2\n");
    lake.set({ from: "t", ...BY_KEY, ...RULE });
    await lake.feed("id,n\n1,1\n");
    expect(await lake.lines("f")).toEqual(["1,1", "2,2"]);
  });
});
