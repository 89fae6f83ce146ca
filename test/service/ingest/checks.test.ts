import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { DeltaTable, loadFiles } from "../../../lib/index.ts";
import { describeTable } from "../../../lib/service/api/describe.ts";
import { previewBytes } from "../../../lib/service/api/preview.ts";
import { dismissRejected } from "../../../lib/service/inbox/dismiss.ts";
import { retryRejected } from "../../../lib/service/inbox/retry.ts";
import { sweep } from "../../../lib/service/inbox/sweep.ts";
import { parseSettings } from "../../../lib/service/settings/index.ts";
import { csv, jsonl, ROWS, twins } from "../../cdk/large-loads-twins.ts";
import { tracesOf } from "../../delta/traces.ts";
import { intercepted, noDeadline } from "../bench.ts";
import { undoBench } from "../undo-bench.ts";

const MERGE = { mode: "merge", keys: ["id"] };
const once = (more = {}) => ({ checks: { once: { unique: ["v"], ...more } } });
const known = (more = {}) => ({ checks: { known: { references: { v: "people.name" }, ...more } } });
const QUARANTINE = { onFail: "quarantine" };
const file = (...rows) => `id,v\n${rows.map((row) => `${row}\n`).join("")}`;

async function checked(settings, others = {}) {
  const lake = await undoBench(settings, { people: {}, ...others });
  const { service } = lake;
  const settle = async () => {
    await lake.drainAll();
    await lake.drainAll();
  };
  let count = 0;
  return {
    ...lake,
    settle,
    async people(...names) {
      await lake.land({ [`people/${count++}.csv`]: `name\n${names.join("\n")}\n` });
      await settle();
    },
    async together(files) {
      await lake.land(Object.fromEntries(Object.entries(files).map(([name, text]) => [`t/${name}`, text])));
      await settle();
    },
    async retry(which = {}) {
      await retryRejected(service, "t", which);
      await settle();
    },
    last: async () => (await lake.reports()).at(-1),
    aside: async (name = "t") =>
      (await lake.lines(`${name}/_alluvium/rejects`, 3)).map((line) => line.split(",").slice(2).join()),
    health: async (name) => (await describeTable(service, name, noDeadline.signal)).health,
    preview: (text, key = "p.csv") =>
      previewBytes(service, "t", { key, bytes: Buffer.from(text), limit: 10 }, noDeadline.signal),
  };
}

describe("unique", () => {
  test("rejects only the guilty of a batch, as if each had landed alone", async () => {
    const lake = await checked(once());
    await lake.together({
      a: file("1,a"),
      b: file("2,b", "3,b"),
      c: file("4,b"),
      d: file("5,a"),
      e: file("6,", "7,"),
      f: file("8,b"),
    });
    expect(await lake.states()).toEqual(["a loaded", "b rejected", "c loaded", "d rejected", "e loaded", "f rejected"]);
    expect(await lake.last()).toMatchObject({
      cause: { code: "CHECK_FAILED", check: "once" },
      reason: expect.stringMatching(/once.*v = b.*--waive once/),
    });
    expect(await lake.version()).toBe(0);
  });

  test.each([
    ["merge", MERGE, file("1,b", "2,a"), file("3,a")],
    [
      "merge with vectors",
      { ...MERGE, properties: { "delta.enableDeletionVectors": "true" } },
      file("1,b", "2,a"),
      file("3,a"),
    ],
    ["snapshot", { mode: "snapshot", keys: ["id"] }, file("1,b", "2,a"), file("1,a", "2,a")],
    ["history", { mode: "snapshot", keys: ["id"], history: true }, file("1,b", "2,a"), file("1,a", "2,a")],
    ["overwrite", { mode: "overwrite" }, file("1,b", "2,a"), file("3,c", "4,c")],
    ["overwrite of partitions", { mode: "overwrite-partitions", partitionBy: ["id"] }, file("1,c"), file("3,b")],
  ])("in a %s is of the table as it would be", async (_, mode, good, bad) => {
    const lake = await checked({ ...mode, ...once() });
    await lake.together({ a: file("1,a", "2,b"), b: good, c: bad, d: good });
    expect((await lake.states()).slice(0, 3)).toEqual(["a loaded", "b loaded", "c rejected"]);
  });

  test("a reason offers to waive the check for its own file alone", async () => {
    const lake = await checked(once());
    await lake.together({ "a.csv": file("1,a"), "copy of a.csv": file("2,a") });
    expect((await lake.last()).reason).toContain("--retry --waive once --key 'copy of a.csv'");
  });

  test("looks at the stored value of a column that a merge's file lacks", async () => {
    const lake = await checked({ ...MERGE, checks: { once: { unique: ["v", "w"] } } });
    await lake.load({ "a.csv": "id,v,w\n1,a,x\n2,b,x\n", "b.csv": file("2,a") });
    expect(await lake.last()).toMatchObject({ state: "rejected", reason: expect.stringContaining("v = a, w = x") });
  });

  test("does not blame a file for rows that were repeated before it", async () => {
    const lake = await checked({});
    await lake.load({ "a.csv": file("1,a", "2,a") });
    lake.configure(once());
    expect((await lake.plan())[0].changes[0].effect).toMatch(/do not pass.*v = a/);
    await lake.load({ "b.csv": file("3,b"), "c.csv": file("4,a") });
    expect(await lake.states()).toEqual(["a.csv loaded", "b.csv loaded", "c.csv rejected"]);
  });

  test("fails for a column that the table lacks, where nulls would pass", async () => {
    const lake = await checked({ checks: { once: { unique: ["vv"] } } });
    await lake.load({ "a.csv": file("1,a") });
    expect((await lake.last()).reason).toMatch(/once.*no column vv, only id, v/);
  });

  test("runs again when another writer commits between the check and the commit", async () => {
    const lake = await checked(once());
    await lake.load({ "a.csv": file("1,a") });
    await lake.land({ "t/b.csv": file("2,b") });
    let hasRaced = false;
    const work = intercepted(lake.service.work, async (call, name, [key]) => {
      if (name === "put" && key.includes(".verdict.") && !hasRaced) {
        hasRaced = true;
        await lake.sql("INSERT INTO t VALUES (3, 'b')");
      }
      return call();
    });
    await lake.drain("t", { ...lake.service, work });
    expect([hasRaced, await lake.lines(), (await lake.last()).state]).toEqual([true, ["1,a", "3,b"], "rejected"]);
  });

  test("sets aside all but the first, and in a merge leaves a value with the key that has it", async () => {
    const [log, keyed] = [await checked(once(QUARANTINE)), await checked({ ...MERGE, ...once(QUARANTINE) })];
    await log.together({ "a.csv": file("1,a", "2,a", "3,b"), "b.csv": file("4,b", "5,c") });
    expect([await log.lines(), await log.aside()]).toEqual([
      ["1,a", "3,b", "5,c"],
      ["2,a", "4,b"],
    ]);
    await keyed.load({ "a.csv": file("1,a"), "b.csv": file("2,a", "1,a", "3,c") });
    expect([await keyed.lines(), await keyed.aside()]).toEqual([["1,a", "3,c"], ["2,a"]]);
  });

  test("counts equal rows of one line, so that a replay adds each once", async () => {
    const lake = await checked(once(QUARANTINE));
    await lake.load({ "a.json": JSON.stringify(Array(3).fill({ id: 1, v: "a" })) });
    expect((await lake.last()).rows).toMatchObject({ applied: 1, rejected: 2 });
    await lake.correct({ type: "replay" });
    expect(await lake.aside()).toHaveLength(2);
    lake.configure({});
    await lake.correct({ type: "replay" });
    expect([await lake.lines(), await lake.aside()]).toEqual([["1,a", "1,a", "1,a"], []]);
    await lake.correct({ type: "unload", key: "a.json" });
    expect(await lake.lines()).toEqual([]);
  });
});

describe("rows and columns", () => {
  const ids = (count) => file(...Array.from({ length: count }, (_, at) => `${at},a`));

  test("a change is from the median of the last files, also of those before the check", async () => {
    const lake = await checked({});
    await lake.together({ a: ids(10), b: ids(100), c: ids(12) });
    lake.configure({ checks: { usual: { rows: { change: 0.5 } } } });
    await lake.together({ d: ids(5), e: ids(18), f: ids(30) });
    expect((await lake.states()).slice(3)).toEqual(["d rejected", "e loaded", "f rejected"]);
    expect((await lake.last()).reason).toMatch(/30 rows.*median of 15/);
  });

  test("a file with no rows has too few", async () => {
    const lake = await checked({ checks: { some: { rows: { min: 1 } } } });
    await lake.load({ "a.csv": file() });
    expect(await lake.last()).toMatchObject({ state: "rejected", cause: { check: "some" } });
  });

  test("a column counts under any spelling or earlier name, but not because the table has it", async () => {
    const lake = await checked({
      renamed: { v: ["old"] },
      columns: { v: "string" },
      checks: { shape: { columns: ["v"] } },
    });
    await lake.together({
      "a.csv": "id,V\n1,\n",
      "b.csv": "id,old\n2,b\n",
      "c.jsonl": '{"id":3}\n',
      "d.csv": "id\n4\n",
    });
    expect(await lake.states()).toEqual(["a.csv loaded", "b.csv loaded", "c.jsonl rejected", "d.csv rejected"]);
  });

  test("a header alone that lacks a column does not empty the table", async () => {
    const lake = await checked({ mode: "overwrite", maxDeleteShare: 1, checks: { shape: { columns: ["id", "v"] } } });
    await lake.load({ "a.csv": file("1,a"), "b.csv": "error\n" });
    expect([(await lake.last()).cause?.check, await lake.lines()]).toEqual(["shape", ["1,a"]]);
    await lake.load({ "c.csv": file(), "d.json": "[]" });
    expect([(await lake.states()).slice(2), await lake.lines()]).toEqual([["c.csv empty", "d.json empty"], []]);
  });

  test("a folder stands in for a header's column only if the table is partitioned by it", async () => {
    const settings = { mode: "overwrite", maxDeleteShare: 1, checks: { shape: { columns: ["id", "v"] } } };
    for (const [more, state] of [
      [{}, "rejected"],
      [{ partitionBy: ["v"] }, "empty"],
    ]) {
      const lake = await checked({ ...settings, ...more });
      await lake.load({ "a.csv": file("1,a"), "v=a/b.csv": "id\n" });
      expect((await lake.last()).state).toBe(state);
    }
  });

  test("a file that fails does not widen a column", async () => {
    const lake = await checked({ checks: { some: { rows: { min: 2 } } } });
    await lake.load({ "a.csv": file("1,a", "2,b"), "b.csv": file("1.5,c") });
    expect([(await lake.last()).state, await lake.version()]).toEqual(["rejected", 0]);
  });
});

describe("references", () => {
  test("a file loads by itself once the other table has its values, and in its place", async () => {
    const lake = await checked({ ...MERGE, ...known() });
    await lake.people("ann");
    await lake.load({ "a.csv": file("1,bob", "2,bob"), "b.csv": file("1,ann") });
    expect((await lake.reports())[0].reason).toMatch(/known.*v = bob.*tried again when people changes/);
    await lake.people("cy");
    expect(await lake.states()).toEqual(["a.csv rejected", "b.csv loaded"]);
    await lake.people("bob");
    expect([await lake.states(), await lake.lines()]).toEqual([
      ["a.csv loaded", "b.csv loaded"],
      ["1,ann", "2,bob"],
    ]);
  });

  test("the sweep finds a change that the service has not made, and spares a dismissed file", async () => {
    const lake = await checked(known());
    await lake.load({ "a.csv": file("1,ann"), "b.csv": file("2,ann") });
    expect((await lake.last()).reason).toContain("There is no table people");
    await dismissRejected(lake.service, "t", "b.csv");
    await (await DeltaTable.create(lake.location("people"), { columns: { name: "string" } })).append([{ name: "ann" }]);
    lake.sent.wake.length = 0;
    await sweep(lake.service);
    expect(lake.sent.wake).toEqual(["t"]);
    await lake.settle();
    expect(await lake.states()).toEqual(["a.csv loaded", "b.csv rejected"]);
    lake.sent.wake.length = 0;
    await sweep(lake.service);
    expect(lake.sent.wake).toEqual([]);
  });

  test("a file that keeps failing is tried less and less often, and announced once", async () => {
    const lake = await checked(known());
    await lake.load({ "a.csv": file("1,zed") });
    for (let at = 0; at < 12; at++) await lake.people(`p${at}`);
    expect((await lake.files())[0].generation).toBe(10);
    expect(lake.events.filter(({ table, files }) => table === "t" && files?.length)).toHaveLength(1);
    await lake.people("zed");
    lake.service.now = () => Date.now() + 61_000;
    await lake.settle();
    expect(await lake.states()).toEqual(["a.csv loaded"]);
  });

  test("may name the table itself in another letter case", async () => {
    const lake = await checked({ checks: { boss: { references: { v: "T.id" } } } });
    await lake.load({ "a.csv": file("1,", "2,1"), "b.csv": file("3,9") });
    expect(await lake.states()).toEqual(["a.csv loaded", "b.csv rejected"]);
  });

  test("a file is tried again when the other table is made anew, and is back at the same version", async () => {
    const lake = await checked(known());
    const create = (name) => {
      const path = join(lake.folder, `${name}.csv`);
      writeFileSync(path, `name\n${name}\n`);
      return loadFiles(lake.location("people"), [path]);
    };
    await create("ann");
    await lake.load({ "a.csv": file("1,bob") });
    rmSync(lake.location("people"), { recursive: true });
    await create("bob");
    await sweep(lake.service);
    await lake.settle();
    expect(await lake.states()).toEqual(["a.csv loaded"]);
  });

  test("take a key of several columns, other types, the table itself, and no delete", async () => {
    const checks = { pair: { references: { id: "pairs.a", v: "pairs.b" } }, boss: { references: { boss: "t.id" } } };
    const lake = await checked({ ...MERGE, deleteWhen: "v = 'gone'", checks }, { pairs: { columns: { a: "string" } } });
    await lake.land({ "pairs/a.csv": "a,b\n1,x\n2,y\n3,z\n" });
    await lake.settle();
    const rows = (text) => `id,v,boss\n${text}\n`;
    await lake.load({ a: rows("1,x,2\n2,y,"), b: rows("3,x,1"), c: rows("3,z,9"), d: rows("9,gone,9") });
    expect((await lake.reports()).map(({ cause }) => cause?.check)).toEqual([undefined, "pair", "boss", undefined]);
  });

  test.each([
    ["an append", {}],
    ["a merge", MERGE],
    ["a merge by sequence", { ...MERGE, sequenceBy: "id" }],
  ])("rows that %s has set aside stay so through an unload and a rebuild, until a replay", async (_, mode) => {
    const lake = await checked({ ...mode, ...known(QUARANTINE) });
    await lake.people("ann");
    await lake.load({ "a.csv": file("1,ann", "2,bob", "3,cy"), "b.csv": file("2,ann"), "c.csv": file("4,bob") });
    expect(await lake.last()).toMatchObject({
      state: "loaded",
      rows: { rejected: 1 },
      notes: [expect.stringContaining("known")],
    });
    await lake.people("bob");
    await lake.correct({ type: "unload", key: "b.csv" });
    expect((await lake.correct({ type: "rebuild" })).state).toBe("succeeded");
    expect([await lake.lines(), await lake.aside()]).toEqual([["1,ann"], ["2,bob", "3,cy", "4,bob"]]);
    expect((await lake.correct({ type: "replay" })).metrics).toMatchObject({ rowsLoaded: 2, rowsLeft: 1 });
    expect([await lake.lines(), await lake.aside()]).toEqual([["1,ann", "2,bob", "4,bob"], ["3,cy"]]);
    await lake.correct({ type: "unload", key: "a.csv" });
    expect([await lake.lines(), await lake.aside()]).toEqual([["4,bob"], []]);
  });

  test("an overwrite is not emptied by setting its rows aside", async () => {
    const lake = await checked({ mode: "overwrite", ...known(QUARANTINE) });
    await lake.people("ann");
    await lake.load({ "a.csv": file("1,ann"), "b.csv": file("2,bob") });
    expect([(await lake.last()).reason, await lake.lines()]).toEqual([
      expect.stringContaining("maxBadRowShare"),
      ["1,ann"],
    ]);
  });

  test("an erase leaves no trace of a row that a check has rejected or set aside", async () => {
    const lake = await checked({ checks: { ...known(QUARANTINE).checks, once: { unique: ["v"] } } });
    await lake.people("ann");
    await lake.load({ "a.csv": file("1,ann", "2,zebulon") });
    expect((await lake.erase({ where: "v = 'zebulon'", landed: true })).state).toBe("succeeded");
    expect(await tracesOf("zebulon", lake.folder)).toEqual([]);
    expect((await lake.correct({ type: "rebuild" })).state).toBe("succeeded");
    expect([await lake.lines(), await lake.aside()]).toEqual([["1,ann"], []]);
  });
});

describe("a query", () => {
  const asking = (query, more) => ({ checks: { sane: { query, ...more } } });

  test("sees each file alone, with the table before and after it, and the lake's others", async () => {
    const sql =
      "SELECT (FROM incoming SELECT count(*)) AS i, (FROM before SELECT count(*)) AS b, (FROM after SELECT count(*)) AS a, (FROM PEOPLE SELECT count(*)) AS p";
    const lake = await checked(asking(sql, { onFail: "warn" }));
    await lake.people("ann");
    await lake.together({ "a.csv": file("1,a", "2,b"), "b.csv": file("3,c") });
    expect((await lake.reports()).map(({ notes }) => notes[0].split(": ")[1])).toEqual([
      "i = 2, b = 0, a = 2, p = 1.",
      "i = 1, b = 2, a = 3, p = 1.",
    ]);
  });

  test("sets aside the incoming rows that it gives, and rejects the file if it gives others", async () => {
    const lake = await checked(
      asking("SELECT id FROM incoming WHERE v = 'b' UNION ALL SELECT 9 FROM incoming WHERE v = 'c'", QUARANTINE),
    );
    await lake.load({ "a.csv": file("1,a", "2,b"), "b.csv": file("3,c") });
    expect([await lake.states(), await lake.aside()]).toEqual([["a.csv loaded", "b.csv rejected"], ["2,b"]]);
  });

  test("names no innocent row when it gives a column in another type", async () => {
    const lake = await checked(asking("SELECT id::INT AS id, v FROM incoming WHERE id = 2", QUARANTINE));
    await lake.load({ "a.csv": file("1,a", "2,a") });
    expect([await lake.lines(), await lake.aside()]).toEqual([["1,a"], ["2,a"]]);
  });

  test.each([
    ["another table's reason", asking("SELECT city FROM people"), {}],
    ["another table's note", asking("SELECT city FROM people", { onFail: "warn" }), {}],
    ["a computed table's warning", {}, { v: { from: "t", ...asking("SELECT city FROM people", { onFail: "warn" }) } }],
    ["a computed table's stall", {}, { v: { from: "t", ...asking("SELECT city FROM people") } }],
    ["the note of another file", {}, { people: asking("SELECT city FROM after", { onFail: "warn" }) }],
  ])("an erase takes what it has quoted out of %s", async (_, settings, others) => {
    const lake = await checked(settings, others);
    const settle = () => lake.settle().catch(() => {});
    await lake.land({ "people/a.csv": "name,city\nzebulon,timbuktu\n" });
    await settle();
    await lake.land({ "people/b.csv": "name,city\nann,rome\n", "t/a.csv": file("1,a") });
    await settle();
    const said = async () =>
      JSON.stringify([await lake.files(), await lake.files("people"), others.v && (await lake.health("v"))]);
    expect(await said()).toContain("timbuktu");
    expect((await lake.erase({ where: "name = 'zebulon'", landed: true }, "people")).state).toBe("succeeded");
    expect(await said()).not.toContain("timbuktu");
    expect(await tracesOf("timbuktu", lake.folder)).toEqual([]);
  });

  test.each([
    ["a reason", "t", {}],
    ["a note", "t", { onFail: "warn" }],
    ["a computed table's warning", "v", { onFail: "warn" }],
    ["a computed table's stall", "v", {}],
  ])("an erase takes out %s whose check has since been removed", async (_, table, more) => {
    const base = table === "v" ? { from: "t" } : {};
    const quoting = { ...base, ...asking("SELECT city FROM PEOPLE", more) };
    const lake = await checked({}, { u: asking("SELECT v FROM incoming"), [table]: quoting });
    await lake.land({ "people/a.csv": "name,city\nzebulon,timbuktu\n" });
    await lake.drain("people");
    await lake.land({ "t/a.csv": file("1,a"), "u/a.csv": file("1,unrelated") });
    await lake.drain("u");
    await lake.settle().catch(() => {});
    const said = async () => JSON.stringify([await lake.files(), table === "v" && (await lake.health("v"))]);
    expect(await said()).toContain("timbuktu");
    lake.service.settings.tables[table] = base;
    expect((await lake.erase({ where: "name = 'zebulon'", landed: true }, "people")).state).toBe("succeeded");
    expect(await said()).not.toContain("timbuktu");
    expect(await tracesOf("timbuktu", lake.folder)).toEqual([]);
    expect((await lake.files("u"))[0].reason).toContain("unrelated");
  });

  test("fails if it cannot run, and cannot open a file", async () => {
    for (const sql of ["SELECT nope FROM incoming", "FROM read_text('/etc/hostname')"]) {
      const lake = await checked(asking(sql));
      await lake.load({ "a.csv": file("1,a") });
      expect((await lake.last()).reason).toMatch(/sane.*could not run/);
    }
  });

  test.each([
    ["count(*)", {}, "rejected"],
    ["sum(id)", { columns: { id: "int" } }, "rejected"],
    ["sum(id)", {}, "empty"],
  ])("holds a first delivery with no rows to its control file: %s, %j", async (total, settings, state) => {
    const sql = `SELECT total FROM marker WHERE total IS DISTINCT FROM (SELECT ${total} FROM incoming)`;
    const lake = await checked({ ...settings, delivery: { marker: "control.csv" }, ...asking(sql) });
    await lake.together({ "d/a.csv": file(), "d/control.csv": "total\n4\n" });
    expect(await lake.states()).toEqual([`d/a.csv ${state}`]);
  });

  test("compares a delivery with its control file, rows set aside included, and a corrected one loads it", async () => {
    const total = asking("SELECT total FROM marker WHERE total <> (SELECT sum(id) FROM incoming)").checks;
    const lake = await checked({
      delivery: { marker: "control.csv" },
      checks: { ...total, ...known(QUARANTINE).checks, all: { rows: { min: 2 } } },
    });
    await lake.people("ann");
    await lake.together({ "d/a.csv": file("1,ann"), "d/b.csv": file("2,bob"), "d/control.csv": "total\n4\n" });
    expect((await lake.reports()).map(({ reason }) => reason)).toEqual(
      Array(2).fill(expect.stringContaining("total = 4")),
    );
    await lake.together({ "d/control.csv": "total\n3\n" });
    expect([await lake.lines(), await lake.aside()]).toEqual([["1,ann"], ["2,bob"]]);
  });
});

describe("corrections", () => {
  test.each([
    ["by lineage", {}],
    ["through folds", { lineage: false }],
    ["in a merge", MERGE],
  ])("one that fails %s leaves the old rows, and may repeat those that it replaces", async (_, mode) => {
    const lake = await checked({ ...mode, onReplace: "replace", ...once() });
    await lake.load({ "a.csv": file("1,a", "2,b"), "b.csv": file("3,c") });
    await lake.load({ "a.csv": file("1,a", "2,c") });
    expect([(await lake.last()).cause, await lake.lines()]).toEqual([
      { code: "CHECK_FAILED", check: "once" },
      ["1,a", "2,b", "3,c"],
    ]);
    await lake.load({ "a.csv": file("4,a") });
    expect(await lake.lines()).toEqual(["3,c", "4,a"]);
  });

  test("one through folds sets rows aside", async () => {
    const lake = await checked({ ...MERGE, onReplace: "replace", ...known(QUARANTINE) });
    await lake.people("ann");
    await lake.load({ "a.csv": file("1,ann") });
    await lake.load({ "a.csv": file("1,bob", "2,ann") });
    expect([await lake.lines(), await lake.aside(), (await lake.last()).notes.length]).toEqual([
      ["2,ann"],
      ["1,bob"],
      1,
    ]);
    await lake.correct({ type: "unload", key: "a.csv" });
    expect([await lake.lines(), await lake.aside()]).toEqual([[], []]);
  });

  test("an unload that would bring a repeat back needs force", async () => {
    const lake = await checked({ ...MERGE, ...once() });
    await lake.load({ "a.csv": file("1,x"), "b.csv": file("1,y"), "c.csv": file("2,x") });
    expect((await lake.correct({ type: "unload", key: "b.csv" })).error).toMatchObject({ code: "CHECK_FAILED" });
    await lake.correct({ type: "unload", key: "b.csv", force: true });
    expect(await lake.lines()).toEqual(["1,x", "2,x"]);
  });

  test("a rebuild keeps its verdicts, but holds every file to a new check", async () => {
    const lake = await checked(known());
    await lake.people("ann");
    await lake.load({ "a.csv": file("1,ann", "2,ann") });
    await (await lake.open("people")).delete({ where: "name = 'ann'" });
    expect((await lake.correct({ type: "rebuild" })).state).toBe("succeeded");
    lake.configure({ checks: { ...known().checks, ...once().checks } });
    expect((await lake.correct({ type: "rebuild" })).error.message).toMatch(/lose the rows of t\/a.csv.*once/);
  });

  test("a waiver is recorded, holds in a rebuild under other settings, and is for its check alone", async () => {
    const checks = { ...once().checks, few: { rows: { max: 2 } } };
    const lake = await checked({ checks });
    await lake.load({ "a.csv": file("1,a", "2,a"), "b.csv": file("3,b", "4,b", "5,c") });
    await expect(lake.retry({ waive: ["onec"] })).rejects.toThrow("Its checks are: once, few");
    await lake.retry({ waive: ["once"] });
    lake.configure({ checks, where: "id > 0" });
    await lake.correct({ type: "rebuild" });
    expect(await lake.reports()).toMatchObject([
      { state: "loaded", waived: ["once"], notes: [expect.stringContaining("is waived")] },
      { state: "rejected", cause: { check: "few" } },
    ]);
  });
});

describe("a large load", () => {
  const repeating = (at) => (at % 1000 === 999 ? at - 990 : at);

  test.each([
    ["an append", {}],
    ["a merge", MERGE],
    ["an overwrite", { mode: "overwrite" }],
  ])("is judged in %s as one function judges it", async (_, mode) => {
    const shape = { columns: ["n"] };
    const strict = await twins({ ...mode, checks: { once: { unique: ["n"] }, shape, few: { rows: { max: ROWS } } } });
    expect(await strict.load({ "a.csv": csv(repeating) })).toMatchObject({
      cause: { check: "once" },
      rounds: expect.stringContaining("convert*"),
    });
    expect(await strict.load({ "b.jsonl": jsonl(() => ({})) })).toMatchObject({ cause: { check: "shape" } });
    expect(await strict.load({ "c.csv": csv(String) })).toMatchObject({ state: "loaded" });

    const odd = { query: "FROM incoming WHERE id = 1500", ...QUARANTINE };
    const lenient = await twins({ ...mode, checks: { once: { unique: ["n"], ...QUARANTINE }, odd } });
    expect((await lenient.load({ "a.csv": csv(repeating) })).rows).toMatchObject({ applied: ROWS - 5, rejected: 5 });
  });

  test("holds a header with no rows to columns", async () => {
    const lake = await twins({ mode: "overwrite", maxDeleteShare: 1, checks: { shape: { columns: ["n"] } } });
    const blank = `${",".repeat(99)}\n`.repeat(2000);
    await lake.load({ "a.csv": "id,n\n1,2\n" });
    const rounds = expect.stringContaining("profile");
    expect(await lake.load({ "b.csv": `id,note\n${blank}` })).toMatchObject({ cause: { check: "shape" }, rounds });
    expect(await lake.load({ "c.csv": `id,n\n${blank}` })).toMatchObject({ state: "empty", rounds });
  });
});

describe("a computed table", () => {
  test.each([
    ["query", { query: "SELECT * FROM t" }],
    ["follower", { from: "t" }],
    ["keyed follower", { from: "t", ...MERGE }],
  ])("that is a %s keeps its last good version, and goes on once its source is mended", async (_, recipe) => {
    const lake = await checked({}, { c: { ...recipe, ...once() } });
    await lake.load({ "a.csv": file("1,a") });
    await expect(lake.load({ "b.csv": file("2,a") })).rejects.toThrow(/once.*v = a/);
    expect([await lake.lines("c"), (await lake.health("c")).conditions[0].check]).toEqual([["1,a"], "once"]);
    await lake.correct({ type: "unload", key: "b.csv" });
    expect((await lake.health("c")).label).toBe("Healthy");
  });

  test.each([
    ["query", { query: "SELECT * FROM t" }],
    ["follower", { from: "t" }],
    ["keyed follower", { from: "t", ...MERGE }],
  ])("that is a %s sets orphans aside until their parents land", async (_, recipe) => {
    const lake = await checked({}, { c: { ...recipe, ...known(QUARANTINE) } });
    await lake.people("ann");
    await lake.load({ "a.csv": file("1,ann", "2,bob"), "b.csv": file("3,cy") });
    expect([await lake.lines("c"), (await lake.aside("c")).length]).toEqual([["1,ann"], 2]);
    await lake.people("bob");
    expect([await lake.lines("c"), (await lake.aside("c")).length]).toEqual([["1,ann", "2,bob"], 1]);
  });

  test("is held whole to a new check, which a plan tries first, and shows a warning in its health", async () => {
    const lake = await checked({}, { c: { from: "t" } });
    await lake.load({ "a.csv": file("1,a", "2,a") });
    lake.service.settings.tables.c = { from: "t", ...once() };
    const before = readdirSync(lake.location("c"));
    expect((await lake.plan()).find(({ table }) => table === "c").refusal).toMatch(/once.*v = a/);
    expect(readdirSync(lake.location("c"))).toEqual(before);
    lake.service.settings.tables.c = { from: "t", checks: { few: { rows: { max: 1 }, onFail: "warn" } } };
    await lake.settle();
    expect((await lake.health("c")).conditions).toMatchObject([{ check: "few", level: "warning" }]);
  });
});

test("a preview runs the checks, and writes nothing", async () => {
  const lake = await checked({ ...MERGE, checks: { ...once().checks, ...known(QUARANTINE).checks } });
  await lake.people("ann", "bob");
  expect((await lake.preview(file("1,ann", "2,ann"))).reason).toMatch(/once.*v = ann/);
  await lake.load({ "a.csv": file("1,ann") });
  const listing = () => readdirSync(join(lake.folder, "lake"), { recursive: true });
  const before = listing();
  expect(await lake.preview(file("2,ann"))).toMatchObject({ state: "rejected" });
  expect(await lake.preview(file("1,bob", "2,ann", "3,cy"))).toMatchObject({
    state: "loaded",
    rows: { read: 3, bad: 1 },
    badRows: [{ line: 4, raw: "3,cy", reason: expect.stringContaining("known") }],
  });
  expect(listing()).toEqual(before);
});

test.each([
  [{ a: {} }, "exactly one of"],
  [{ a: { unique: ["id"], columns: ["id"] } }, "exactly one of"],
  [{ a: { rows: { min: 2, max: 1 } } }, "min is above max"],
  [{ a: { rows: { min: 2 }, ...QUARANTINE } }, "names no rows"],
  [{ a: { references: { id: "people" } } }, "customers.id"],
  [{ a: { references: { id: "../x.id" } } }, "customers.id"],
  [{ a: { references: { id: "peple.id" } } }, "no table peple"],
  [{ a: { query: "DELETE FROM after" } }, "one SELECT"],
  [{ a: { query: "FROM marker" } }, "delivery.marker"],
])("the check %j is refused", (checks, message) => {
  expect(() => parseSettings({ autoCreate: false, tables: { t: { checks } } }, "It")).toThrow(message);
});
