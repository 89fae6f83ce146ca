// Each release stores every kind of table and record, and today's code goes on from there.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { tracesOf } from "../delta/traces.ts";
import { textRows } from "../load/lake.ts";
import { alluvium, runCommand, startDev } from "../local/command.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { buildRelease, RELEASES } from "./peers/released.ts";
import { synthesize } from "./template.ts";

const [FIRST, SECOND] = RELEASES;
const commandOf = (release) => join(buildRelease(release), "dist/bin/alluvium.js");
beforeAll(() => {
  for (const release of RELEASES) buildRelease(release);
}, 1_200_000);

/** One data folder, and the two commands that take turns on it. */
function dataFolder(release, tables) {
  const folder = temporaryFolder();
  const configure = (settings) => writeFileSync(join(folder, "alluvium.yaml"), JSON.stringify({ tables: settings }));
  configure(tables);
  const commandsOf = (run) => {
    const json = async (...args) => JSON.parse((await run([...args, "--data", "data", "--json"])).stdout || "[]");
    const land = async (table, name, text) => {
      writeFileSync(join(folder, name), text);
      return (await json("ingest", table, name))[0];
    };
    return { json, land };
  };
  return {
    folder,
    configure,
    old: commandsOf((args) => runCommand(commandOf(release), folder, args)),
    now: commandsOf((args) => alluvium(folder, ...args)),
    rows: async (table) => (await textRows(join(folder, "data/lake", table))).map((row) => row.join("|")),
  };
}

const MERGE = { mode: "merge", keys: ["id"], sequenceBy: "seq", deleteWhen: "op = 'D'", exclude: ["op"] };

describe.each(RELEASES)("after %s", (release) => {
  test("tables of every mode go on loading, with their remembered deletes and their followers", async () => {
    const { old, now, rows } = dataFolder(release, {
      appended: { partitionBy: ["op"] },
      replaced: { mode: "overwrite" },
      parted: { mode: "overwrite-partitions", partitionBy: ["op"] },
      merged: MERGE,
      states: { ...MERGE, history: true },
      dms: { preset: "dms", keys: ["id"], sequenceBy: "seq" },
      follower: { from: "appended", select: ["id"] },
      total: { query: "SELECT count(*) AS n FROM merged" },
    });
    const landed = ["appended", "replaced", "parted", "merged", "states", "dms"];
    for (const table of landed) await old.land(table, "a.csv", "id,seq,op\n1,1,U\n2,5,D\n");
    // DMS's own column must now be as DMS writes it. It is not silently stored instead.
    for (const table of landed)
      expect(await now.land(table, "b.csv", "id,seq,op\n1,2,U\n2,4,U\n3,1,U\n")).toMatchObject({
        state: table === "dms" ? "rejected" : "loaded",
      });
    await now.land("dms", "c.csv", "Op,id,seq\nU,1,2\nU,2,4\nU,3,1\n");

    expect(await rows("appended")).toEqual(["1|1|U", "1|2|U", "2|4|U", "2|5|D", "3|1|U"]);
    expect(await rows("replaced")).toEqual(["1|2|U", "2|4|U", "3|1|U"]);
    expect(await rows("parted")).toEqual(["1|2|U", "2|4|U", "2|5|D", "3|1|U"]);
    for (const table of ["merged", "dms"]) expect(await rows(table)).toEqual(["1|2", "3|1"]);
    expect(await rows("states")).toEqual(["1|1|1|2", "1|2|2|", "2|4|4|5", "3|1|1|"]);
    expect(await rows("follower")).toEqual(["1", "1", "2", "2", "3"]);
    expect(await rows("total")).toEqual(["2"]);
  });

  test("a Debezium table orders new events against its stored positions and deletes", async () => {
    const { old, now, rows } = dataFolder(release, { t: { preset: "debezium", keys: ["id"] } });
    const events = (...list) =>
      list
        .map(([op, id, v, lsn]) => {
          const source = { connector: "postgresql", lsn, sequence: `["${lsn - 1}","${lsn}"]`, ts_ms: lsn };
          return `${JSON.stringify({ op, [op === "d" ? "before" : "after"]: { id, v }, source })}\n`;
        })
        .join("");
    await old.land("t", "a.json", events(["c", 1, "a", 100], ["c", 2, "b", 110], ["d", 3, null, 120]));
    await now.land("t", "b.json", events(["u", 1, "late", 90], ["u", 2, "new", 200], ["u", 3, "revived", 115]));
    expect((await rows("t")).map((row) => row.split("|").slice(0, 2).join("|"))).toEqual(["1|a", "2|new"]);
  });

  test("reports, digests, rejections and quarantined rows stay, and an open batch goes on", async () => {
    const { folder, configure, old, now, rows } = dataFolder(release, { t: { badRows: "quarantine" } });
    await old.land("t", "a.csv", "id\n1\n");
    await old.land("t", "b.csv", "id\n2\n3\nx\n");
    await old.land("t", "c.csv", "id,day\n4,01/02/2026\n");
    await old.land("t", "d.csv", "id\n");
    const reports = await old.json("files", "t");
    expect(reports.map(({ state }) => state)).toEqual(["empty", "rejected", "loaded", "loaded"]);
    expect(await now.json("files", "t")).toMatchObject(reports);

    expect(await now.land("t", "a.csv", "id\n1\n")).toMatchObject({ state: "duplicate" });
    configure({ t: { badRows: "quarantine", csv: { dateFormat: "dd/MM/yyyy" } } });
    expect(await now.json("files", "t", "--retry")).toMatchObject([{ state: "loaded" }]);
    await now.land("t", "e.csv", "id\n5\n6\ny\n");
    expect(await rows("t")).toEqual(["1|", "2|", "3|", "4|2026-02-01", "5|", "6|"]);
    expect((await rows("t/_alluvium/rejects")).map((row) => row.split("|").slice(0, 3).join("|"))).toEqual([
      "b.csv|4|x",
      "e.csv|4|y",
    ]);

    await old.land("halted", "a.csv", "id\n1\n");
    rmSync(join(folder, "data/lake/halted"), { recursive: true });
    await old.land("halted", "b.csv", "id\n2\n");
    expect(await now.json("files", "halted", "--resume")).toMatchObject([{ key: "halted/b.csv", state: "loaded" }]);
    expect(await rows("halted")).toEqual(["2"]);
  });

  test("what it loaded can be restored, unloaded and erased", async () => {
    const { folder, old, now, rows } = dataFolder(release, { t: { ...MERGE, badRows: "quarantine" } });
    const files = { "a.csv": "1,1,U\n2,1,U\n", "b.csv": "3,1,U\n", "c.csv": "2,9,D\n4,x,U\n" };
    for (const [name, text] of Object.entries(files)) await old.land("t", name, `id,seq,op\n${text}`);
    await alluvium(folder, "restore", "data/lake/t", "--version", "1");
    await now.land("t", "d.csv", "id,seq,op\n2,2,U\n");
    expect([await rows("t"), await rows("t/_alluvium/rejects")]).toEqual([["1|1", "2|2", "3|1"], []]);
    await now.json("erase", "t", "--where", "id = 1");
    expect(await now.json("files", "t", "--unload", "--key", "b.csv")).toMatchObject([{ state: "unloaded" }]);
    expect(await rows("t")).toEqual(["2|2"]);
  });

  test("jobs, their exported files and idempotency keys stay", async () => {
    const { folder } = dataFolder(release, {});
    const call = async ({ url }, path, init = {}) => (await fetch(url + path, init)).json();
    const headers = { "content-type": "text/csv", "idempotency-key": "one" };
    const post = (dev, body) => call(dev, "/tables/t/rows", { method: "POST", headers, body });

    const old = await startDev(folder, commandOf(release));
    const posted = await post(old, "id\n1\n");
    await expect.poll(() => old.states(), { timeout: 30_000 }).toEqual(["loaded"]);
    const { id } = await call(old, "/tables/t/exports", { method: "POST", body: '{"format":"csv"}' });
    await expect.poll(() => call(old, `/jobs/${id}`), { timeout: 30_000 }).toMatchObject({ state: "succeeded" });
    await old.stop("SIGTERM");

    const now = await startDev(folder);
    expect(await post(now, "id\n1\n")).toMatchObject({ id: posted.id, state: "loaded" });
    expect(await post(now, "id\n2\n")).toMatchObject({ code: "IDEMPOTENCY_KEY_REUSED" });
    const { files } = await call(now, `/jobs/${id}`);
    expect(await (await fetch(files[0].url)).text()).toBe("id\n1\n");
  });

  test("the stack keeps every resource, and its buckets, tables and queues are just as they were", () => {
    const [before, after] = [buildRelease(release), "."].map(
      (checkout) => synthesize(temporaryFolder(), {}, {}, checkout).resources,
    );
    const gone = Object.values(before).filter(({ Type }, at) => Type !== after[Object.keys(before)[at]]?.Type);
    // The changelog gives this route's new path.
    expect(gone.map(({ Properties }) => Properties.RouteKey)).toEqual(
      release === SECOND ? ["GET /tables/{table}/quarantine"] : [],
    );
    const stateful = (resources) =>
      Object.entries(resources).filter(([, { Type }]) => /S3::Bucket$|DynamoDB|SQS::Queue$|Glue/.test(Type));
    expect(stateful(before).length).toBeGreaterThanOrEqual(14);
    expect(stateful(after).filter(([id]) => id in before)).toEqual(stateful(before));
  });

  test("a table whose settings were never stored holds new files if it loses its history or its entry", async () => {
    const { configure, old, now } = dataFolder(release, {
      t: { ...MERGE, history: true },
      m: MERGE,
      kept: MERGE,
    });
    for (const table of ["t", "m", "kept"]) await old.land(table, "a.csv", "id,seq,op\n1,1,U\n");
    configure({ t: MERGE, kept: MERGE });
    for (const [table, state] of Object.entries({ t: "pending", m: "pending", kept: "loaded" }))
      expect(await now.land(table, "b.csv", "id,seq,op\n1,2,U\n"), table).toMatchObject({ state });
  });
});

test("positions that the first release got wrong, and MySQL's, give way to newer events", async () => {
  const { old, now, rows } = dataFolder(FIRST, { t: { preset: "debezium", keys: ["id"] } });
  const events = (v, ...sources) =>
    sources.map((source, id) => JSON.stringify({ op: "u", after: { id, v }, source })).join("\n");
  const binlog = (file, pos) => ({ file, pos, row: 0, server_id: 1, ts_ms: 1_760_000_000_000 });
  const incremental = { lsn: null, sequence: '["50","50"]', snapshot: "incremental", ts_ms: 1_760_000_000_000 };
  await old.land(
    "t",
    "a.json",
    events("old", incremental, { lsn: { long: 50 } }, ...Array(3).fill(binlog("blue.000412", 900))),
  );
  const later = [
    { lsn: 60, sequence: '["60","60"]' },
    { lsn: { long: 60 } },
    binlog("blue.000412", 950),
    binlog("green.000002", 4),
  ];
  await now.land("t", "b.json", events("new", ...later, binlog("blue.000411", 999)));
  expect((await rows("t")).map((row) => row.split("|")[1])).toEqual(["new", "new", "new", "new", "old"]);
});

describe(`what only ${SECOND} stores`, () => {
  const states = async ({ json }, table = "t") => (await json("files", table)).map(({ state }) => state).reverse();

  test("an unloaded, a replaced and an undone file stay out of a rebuild, and a restore brings one back", async () => {
    const { folder, old, now, rows } = dataFolder(SECOND, { t: { mode: "merge", keys: ["id"], onReplace: "replace" } });
    for (const [id, name] of ["a", "b", "b"].entries()) await old.land("t", `${name}.csv`, `id\n${id}\n`);
    await old.json("files", "t", "--unload", "--key", "a.csv");
    const { version } = await old.land("t", "c.csv", "id\n3\n");
    await runCommand(commandOf(SECOND), folder, ["restore", "data/lake/t", "--version", String(version - 1)]);
    expect(await states(now)).toEqual(["unloaded", "replaced", "loaded", "undone"]);

    await now.json("rebuild", "t");
    expect(await rows("t")).toEqual(["2"]);
    await alluvium(folder, "restore", "data/lake/t", "--version", "1");
    await now.land("t", "b.csv", "id\n4\n");
    expect([await rows("t"), await states(now)]).toEqual([
      ["0", "4"],
      ["loaded", "replaced", "undone", "undone", "loaded"],
    ]);
  });

  test("an erased row stays out, from a redacted copy and from a new file, and a tag still names its version", async () => {
    const { folder, old, now, rows } = dataFolder(SECOND, { t: {} });
    await old.land("t", "a.csv", "id,email\n1,ann@example.com\n2,bo@example.com\n");
    await old.json("erase", "t", "--where", "email = 'ann@example.com'", "--landed");
    await runCommand(commandOf(SECOND), folder, ["tag", "data/lake/t", "good"]);
    await now.land("t", "b.csv", "id,email\n1,ann@example.com\n3,cy@example.com\n");
    await now.json("rebuild", "t");
    expect(await rows("t")).toEqual(["2|bo@example.com", "3|cy@example.com"]);
    await alluvium(folder, "restore", "data/lake/t", "--tag", "good");
    expect(await rows("t")).toEqual(["2|bo@example.com"]);
  });

  test("its redacted copies leave the lake, and the rows that its erases took wrongly come back", async () => {
    const tables = {
      t: { source: ["t/{customer}.csv"] },
      swapped: {},
      codes: {},
      typed: { columns: { id: "bigint" } },
      cards: { exclude: ["card"] },
    };
    const { folder, configure, old, now, rows } = dataFolder(SECOND, tables);
    for (const name of ["ann.csv", "bo.csv"]) await old.land("t", name, "visits\n3\n");
    await old.json("erase", "t", "--where", "customer = 'ann'");
    await old.land("swapped", "a.csv", "payer,payee\n17,42\n");
    await old.json("erase", "swapped", "--where", "payer = 17");
    await old.land("swapped", "b.csv", "payee,payer\n17,42\n");
    await old.land("typed", "a.csv", "id\n007\n2\n");
    await old.json("erase", "typed", "--where", "id = 7");
    await old.land("codes", "a.csv", "code\nx\n7.10\n7.1\n");
    const { id } = await old.json("erase", "codes", "--where", "code = '7.10'");
    await old.land("cards", "a.csv", "id,card\n1,CARD-1\n2,CARD-2\n3,CARD-3\n");
    await old.json("erase", "cards", "--where", "id = 1", "--landed");
    expect(await tracesOf("CARD-3", join(folder, "data/lake"))).toHaveLength(1);

    configure({ ...tables, typed: { columns: { id: "string" } } });
    await now.json("erase", "codes", "--where", "code = '7.10'");
    await now.json("erase", "codes", "--lift", id);
    await now.json("erase", "cards", "--where", "id = 2", "--landed");
    for (const table of Object.keys(tables)) await now.json("rebuild", table);
    expect(await Promise.all(Object.keys(tables).map(rows))).toEqual([["3|bo"], ["42|17"], ["7.1", "x"], ["2"], ["3"]]);
    expect([
      await tracesOf("CARD-3", join(folder, "data/lake")),
      await tracesOf("CARD-2", join(folder, "data")),
    ]).toEqual([[], []]);
  });

  test("a waiting part loads with its marker, and a loaded delivery is rebuilt as one", async () => {
    const { old, now, rows } = dataFolder(SECOND, { t: { mode: "overwrite", delivery: { marker: "_SUCCESS" } } });
    for (const [name, text] of Object.entries({
      "a.csv": "id\n1\n",
      "b.csv": "id\n2\n",
      _SUCCESS: "",
      "c.csv": "id\n3\n",
    }))
      await old.land("t", name, text);
    await now.json("rebuild", "t");
    expect([await rows("t"), await states(now)]).toEqual([
      ["1", "2"],
      ["loaded", "loaded", "waiting"],
    ]);
    await now.land("t", "_SUCCESS", "");
    expect(await rows("t")).toEqual(["1", "2", "3"]);
  });

  test.each([{}, { mode: "merge", keys: ["id"] }])(
    "an unload refuses while the settings read its file otherwise: %j",
    async (mode) => {
      const settings = (dateFormat) => ({ t: { ...mode, csv: { dateFormat } } });
      const { configure, old, now, rows } = dataFolder(SECOND, settings("dd.MM.yyyy"));
      await old.land("t", "a.csv", "id,day\n1,2026-02-04\n");
      await old.land("t", "b.csv", "id,day\n1,02.04.2026\n");
      const before = await rows("t");
      configure(settings("MM.dd.yyyy"));
      await now.json("files", "t", "--unload", "--key", "b.csv");
      expect([await rows("t"), await states(now)]).toEqual([before, ["loaded", "loaded"]]);
      configure({ t: { ...settings("dd.MM.yyyy").t, constraints: { early: "day < '2026-03-01'" } } });
      await now.json("files", "t", "--unload", "--key", "b.csv");
      expect(await rows("t")).toEqual(["1|2026-02-04"]);
    },
  );

  test("a table that was rebuilt as an append table is not held, and rows deleted by hand stop no unload", async () => {
    const { folder, configure, old, now, rows } = dataFolder(SECOND, { t: { mode: "merge", keys: ["id"] } });
    await old.land("t", "a.csv", "id\n1\n");
    await old.land("t", "b.csv", "id\n2\n3\n");
    configure({});
    await old.json("rebuild", "t");
    await now.land("t", "c.csv", "id\n4\n");
    await alluvium(folder, "sql", "DELETE FROM t WHERE id = 2", "--table", "t=data/lake/t");
    await now.json("files", "t", "--unload", "--key", "a.csv");
    expect(await rows("t")).toEqual(["3", "4"]);
  });

  test("a rebuild takes in a file that only today's patterns match", async () => {
    const { configure, old, now, rows } = dataFolder(SECOND, { t: { source: ["t/*.csv"] } });
    await old.land("t", "a.csv", "id\n1\n");
    await old.land("t", "b.json", '{"id":2}');
    configure({ t: { source: ["t/*"] } });
    await now.json("rebuild", "t");
    expect(await rows("t")).toEqual(["1", "2"]);
  });
});
