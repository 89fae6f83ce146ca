// Loads that the synthesized state machine runs in pieces, each held to what one function makes of the same files.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { handlers } from "../../functions/index.ts";
import { DeltaTable, executeSql, queryTables, writeDelta } from "../../lib/index.ts";
import { runJob } from "../../lib/service/jobs/run.ts";
import { maintainTable } from "../../lib/service/maintenance/maintain.ts";
import { rowsOf } from "../delta/tables.ts";
import { noDeadline, serviceBench } from "../service/bench.ts";
import { textRows } from "../service/load/lake.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { execute } from "./states.ts";
import { synthesizedMachine, unreliable } from "./workflow.ts";

const definition = synthesizedMachine();
const ROWS = 4000;
const lines = (row, count = ROWS) => Array.from({ length: count }, (_, at) => row(at)).join("");
/** Text that does not compress, so that a few thousand rows are several tasks. */
const noise = (at) =>
  [7, 11, 13, 17, 19]
    .map((step) =>
      Math.sin(at * step + 1)
        .toString(36)
        .slice(-9),
    )
    .join("");

/** `t` is loaded by jobs whose tasks read 64 KiB, and `alone` by the ingest function. */
async function twins(settings = {}) {
  const bench = await serviceBench({ t: settings, alone: settings });
  const started = [];
  const service = { ...bench.service, workflow: { start: async (input) => void started.push(input) }, taskBytes: 1 };
  const handle = (step) => handlers.job(service, step, { getRemainingTimeInMillis: () => 900_000 });
  const at = (name) => join(bench.folder, "lake", name);
  const rounds = [];
  const runMachine = (invoke) =>
    execute(definition, started.pop(), {
      invoke: (_, step) => invoke(step),
      async read(_, key) {
        const text = async (name) => Buffer.from(await service.work.get(name)).toString();
        const [items, notes] = [await text(key), await text(key.replace("items", "notes"))];
        rounds.push(`${JSON.parse(notes).round}${JSON.parse(items).length > 1 ? "*" : ""}`);
        return items;
      },
      reorder: (items) => items.reverse(),
    });
  /** Runs the table's jobs until it has none. */
  const settle = async (invoke = handle) => {
    for (await bench.drain("t", service); bench.sent.runJob.length > 0; await bench.drain("t", service)) {
      await runJob(service, bench.sent.runJob.pop(), noDeadline);
      if (started.length > 0) await runMachine(invoke).catch((error) => expect(error.name).toBe("JobFailed"));
    }
  };
  const reports = async (name) =>
    (await bench.files(name)).map(({ state, rows, reason, version }) => ({ state, rows, reason, version }));
  const contents = async (name) => {
    if ((await bench.version(name)) === undefined) return undefined;
    const { columns, version } = await (await DeltaTable.open(at(name))).detail();
    return { columns, version, rows: await textRows(at(name)) };
  };
  const landIn = (name, files) =>
    bench.land(Object.fromEntries(Object.entries(files).map(([key, body]) => [`${name}/${key}`, body])));
  return {
    ...bench,
    service,
    handle,
    settle,
    landIn,
    at,
    /** Lands files in both tables, and requires the same reports and rows. Returns the rounds, starred if of several tasks. */
    async load(files, invoke = handle) {
      for (const name of ["t", "alone"]) await landIn(name, files);
      await bench.drain("alone");
      await settle(invoke);
      expect(await reports("t")).toEqual(await reports("alone"));
      expect(await contents("t")).toEqual(await contents("alone"));
      return { rounds: rounds.splice(0).join(" "), ...(await reports("t")).at(-1) };
    },
  };
}

async function parquetOf(select) {
  const folder = temporaryFolder();
  await writeDelta(folder, queryTables(select, {}), { writer: { rowGroupSize: 2048 } });
  return readFileSync(
    join(
      folder,
      readdirSync(folder).find((name) => name.endsWith(".parquet")),
    ),
  );
}

const csv = (row, header = "id,note,n\n") => header + lines((at) => `${at},${noise(at)},${row(at)}\n`);
const jsonl = (row) => lines((at) => `${JSON.stringify({ id: at, note: noise(at), ...row(at) })}\n`);
const HOPEFUL = "cut* convert*";
const SURVEYED = "cut* convert* survey* convert*";
const late = (value, usual) => (at) => (at === ROWS - 5 ? value : usual);

test.each([
  ["a tidy CSV", "a.csv", csv((at) => at), HOPEFUL],
  ["quoted line ends and inch marks", "a.csv", csv((at) => (at % 7 ? `"a\n${at},""b"",\n"` : '5" pipe')), HOPEFUL],
  [
    "a title, a byte-order mark and CRLF",
    "a.csv",
    `\ufeff${csv(String, "Report\n\nid,note,n\n")}`.replaceAll("\n", "\r\n"),
    HOPEFUL,
  ],
  ["a late fraction", "a.csv", csv(late("1.5", "1")), SURVEYED],
  ["a late code", "a.csv", csv(late("007", "1")), SURVEYED],
  ["a column that is filled late", "a.csv", csv(late("2026-01-31", "")), SURVEYED],
  ["a date order that shows late", "a.csv", csv(late("01/31/2026", "05/06/2026")), "cut* survey* convert*"],
  ["tidy JSON Lines", "a.jsonl", jsonl((at) => ({ tags: [at], who: { name: "x" } })), HOPEFUL],
  ["late keys and mixed kinds", "a.jsonl", jsonl(late({ a: [1], b: { c: 1 }, Z: true }, { a: 1, b: {} })), SURVEYED],
  ["gzip, which is one task", "a.csv.gz", gzipSync(csv((at) => noise(-at))), "convert"],
])("%s loads in pieces as it does whole", async (_, key, body, rounds) => {
  expect(await (await twins()).load({ [key]: body })).toMatchObject({
    rounds,
    state: "loaded",
    rows: { applied: ROWS },
  });
});

test.each([
  ["a bad value", csv((at) => (at % 1500 === 1499 ? "x" : '"1"')), "In line 1501", { columns: { n: "int" } }],
  ["two date orders", csv((at) => (at < ROWS - 9 ? "31/01/2026" : "01/31/2026")), "has the month first"],
  ["a total", `${csv(String)}Total,,9\n`, `In line ${ROWS + 2}`],
  ["a byte that is not UTF-8", Buffer.from(csv(late("é", "e")), "latin1"), `Line ${ROWS - 3} is not UTF-8`],
  [
    "differing rows for one key",
    `${csv(String)}0,other,0\n`,
    "Rows that differ have id = 0",
    { mode: "merge", keys: ["id"] },
  ],
])("%s is rejected as it is whole, and nothing is committed", async (_, body, reason, settings = {}) => {
  const { landIn, settle, files, version } = await twins(settings);
  await landIn("t", { "a.csv": body });
  await settle();
  expect(await files()).toMatchObject([{ state: "rejected", reason: expect.stringContaining(reason) }]);
  expect(await version()).toBeUndefined();
});

test("Parquet is cut at its row groups, and with repeated, reordered and failed steps it loads once", async () => {
  const { load, handle } = await twins({ partitionBy: ["p"] });
  const body = await parquetOf("SELECT range AS id, range % 2 AS p, md5(range::VARCHAR) AS h FROM range(9000)");
  expect(await load({ "a.parquet": body }, unreliable(handle))).toMatchObject({
    rounds: "cut convert*",
    rows: { applied: 9000 },
  });
  expect(await load({ "a.parquet": body })).toMatchObject({ rounds: "cut", state: "duplicate" });
});

test("bad rows of every piece are set aside under their own lines", async () => {
  const { load, at } = await twins({ badRows: "quarantine", columns: { n: "int" } });
  expect((await load({ "a.csv": csv((row) => (row % 900 ? "1" : '"x\ny"')) })).rows).toMatchObject({ rejected: 5 });
  const rejects = async (name) => (await textRows(join(at(name), "_alluvium/rejects"))).map((row) => row.slice(0, 4));
  expect(await rejects("t")).toEqual(await rejects("alone"));
});

test("an overwrite replaces its partitions once, and pieces take identity values apart", async () => {
  const { load } = await twins({ mode: "overwrite-partitions", partitionBy: ["n"] });
  await load({ "a.csv": "id,note,n\n-1,kept,9\n-2,gone,1\n" });
  expect(await load({ "b.csv": csv((at) => at % 2) })).toMatchObject({ rounds: HOPEFUL, version: 1 });

  const { landIn, settle, at } = await twins();
  await executeSql("CREATE TABLE t (k BIGINT GENERATED ALWAYS AS IDENTITY, id BIGINT)", { tables: { t: at("t") } });
  await landIn("t", { "a.csv": csv(String), "b.csv": "id\n-1\n" });
  await settle();
  expect(new Set((await textRows(at("t"))).map(([k]) => k)).size).toBe(ROWS + 1);
});

const event = (id, seq, op = "U") => `${id},${noise(id + seq)},${seq},${op}\n`;
const HEADER = "id,note,seq,op\n";
const MERGE = { mode: "merge", keys: ["id"], sequenceBy: "seq", deleteWhen: "op = 'D'", exclude: ["op"] };
const FEATURES = {
  "delta.enableDeletionVectors": "true",
  "delta.enableChangeDataFeed": "true",
  "delta.enableRowTracking": "true",
  "delta.columnMapping.mode": "name",
};

test.each([
  ["latest state", MERGE],
  ["every feature", { ...MERGE, properties: FEATURES }],
  ["history", { ...MERGE, history: true }],
])("merges of large files, and of small ones into a large table, equal one function's: %s", async (_, settings) => {
  const { load, handle, at } = await twins(settings);
  const first = HEADER + lines((row) => event(row, 5), 14_000);
  expect((await load({ "1.csv": first })).rounds).toBe("cut* convert* shuffle* decide* rewrite");
  const mixed =
    HEADER + lines((row) => event((row % 3000) * 5, 1 + (row % 9) + 10 * Math.floor(row / 3000), row % 11 ? "U" : "D"));
  expect((await load({ "2.csv": mixed }, unreliable(handle))).rounds).toBe("cut* convert* shuffle* decide* rewrite*");
  const small = {
    "3.csv": HEADER + event(0, 0) + event(1, 50) + event(13_999, 50, "D") + event(20_000, 1),
    "4.csv": "not,the,header\n1,2,3\n",
    "5.csv": HEADER + event(1, 40) + event(55, 1) + event(7001, 60),
  };
  expect((await load(small)).rounds).toBe("convert shuffle* decide rewrite*");
  if (!settings.properties) return;
  const changes = async (name) =>
    (await rowsOf((await DeltaTable.open(at(name))).changes({ from: 0 })))
      .map(({ _commit_timestamp, ...row }) => String(Object.values(row)))
      .sort();
  expect(await changes("t")).toEqual(await changes("alone"));
});

test("a merge that another writer overtakes starts again, while compaction and vacuum wait", async () => {
  const { load, handle, at, service, events } = await twins(MERGE);
  await load({ "1.csv": HEADER + lines((row) => event(row, 1), 100) });
  await (await DeltaTable.open(at("alone"))).delete({ where: "id = 99" });
  let overtaken = false;
  const { rounds } = await load({ "2.csv": HEADER + lines((row) => event(row * 2, 2)) }, async (step) => {
    if (step.step === "commit" && !overtaken) {
      overtaken = true;
      await (await DeltaTable.open(at("t"))).delete({ where: "id = 99" });
      await maintainTable(service, "t", noDeadline);
    }
    return handle(step);
  });
  expect(rounds).toMatch(/^(cut.* rewrite\*? ?){2}$/);
  const { metrics } = events.find(({ kind }) => kind === "maintained");
  expect([metrics.compact.waitingFor, metrics.vacuum.waitingFor]).toEqual([expect.any(String), expect.any(String)]);
});

test("a file whose tasks keep dying is rejected with the reason, and the next file loads", async () => {
  const { landIn, settle, handle, files, rows } = await twins();
  await landIn("t", { "a.csv": csv(String), "b.csv": "id\n1\n" });
  await settle((step) => (step.task === 1 ? Promise.reject(new Error()) : handle(step)));
  expect(await files()).toMatchObject([
    { state: "rejected", reason: expect.stringContaining("died on every attempt") },
    { state: "loaded" },
  ]);
  expect(await rows()).toEqual([{ id: 1 }]);
});
