// Loads that the synthesized state machine runs in pieces, each held to what one function makes of the same files.
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { DeltaTable, executeSql } from "../../../lib/index.ts";
import { cursorAddress } from "../../../lib/service/inbox/cursor.ts";
import { startLargeLoad } from "../../../lib/service/ingest/batch-jobs.ts";
import { runJob } from "../../../lib/service/job-runner/run.ts";
import { submitErase } from "../../../lib/service/jobs/corrections.ts";
import { changeJob, findJob } from "../../../lib/service/jobs/job.ts";
import { maintainTable } from "../../../lib/service/maintenance/maintain.ts";
import { csv, jsonl, lines, noise, ROWS, twins } from "../../cdk/large-loads-twins.ts";
import { unreliable } from "../../cdk/workflow.ts";
import { parquetOf } from "../../delta/parquet-of.ts";
import { rowsOf } from "../../delta/tables.ts";
import { noDeadline } from "../../service/bench.ts";
import { textRows } from "../lake.ts";

const SAMPLED = "cut* convert*";
const PROFILED = "cut* convert* profile* convert*";
const late = (value, usual) => (at) => (at === ROWS - 5 ? value : usual);

test.each([
  ["a tidy CSV", "a.csv", csv((at) => at), SAMPLED],
  ["quoted line ends and inch marks", "a.csv", csv((at) => (at % 7 ? `"a\n${at},""b"",\n"` : '5" pipe')), SAMPLED],
  [
    "a title, a byte-order mark and CRLF",
    "a.csv",
    `\ufeff${csv(String, "Report\n\nid,note,n\n")}`.replaceAll("\n", "\r\n"),
    SAMPLED,
  ],
  ["a late fraction", "a.csv", csv(late("1.5", "1")), PROFILED],
  ["a late code", "a.csv", csv(late("007", "1")), PROFILED],
  ["a column that is filled late", "a.csv", csv(late("2026-01-31", "")), PROFILED],
  ["a date order that shows late", "a.csv", csv(late("01/31/2026", "05/06/2026")), "cut* profile* convert*"],
  ["tidy JSON Lines", "a.jsonl", jsonl((at) => ({ tags: [at], who: { name: "x" } })), SAMPLED],
  ["late keys and mixed kinds", "a.jsonl", jsonl(late({ a: [1], b: { c: 1 }, Z: true }, { a: 1, b: {} })), PROFILED],
  [
    "Latin-1 with semicolons and decimal commas",
    "a.csv",
    Buffer.from(`id;note;n\n${lines((at) => `${at};é${noise(at)};${at},5\n`)}`, "latin1"),
    `unpack ${SAMPLED}`,
    { csv: { encoding: "latin-1" } },
  ],
  [
    "UTF-16",
    "a.csv",
    Buffer.from(`\ufeff${csv((at) => `é${at}`)}`, "utf16le"),
    `unpack ${SAMPLED}`,
    { csv: { encoding: "utf-16" } },
  ],
  [
    "a preamble that is longer than a piece",
    "a.csv",
    lines((at) => `x,${noise(at)},y\n`, 1500) + csv(String),
    "cut* convert",
    { csv: { skipRows: 1500 } },
  ],
  [
    "an array on one line, which is one task",
    "a.jsonl",
    `[${jsonl(() => ({}))
      .trim()
      .replaceAll("\n", ",")}]`,
    "convert",
  ],
  ["gzip", "a.csv.gz", gzipSync(csv((at) => noise(-at))), "unpack cut* convert*"],
])("%s loads in pieces as it does whole", async (_, key, body, rounds, settings = {}) => {
  expect(await (await twins(settings)).load({ [key]: body })).toMatchObject({
    rounds,
    state: "loaded",
    rows: { applied: ROWS },
  });
});

test.each([
  ["a bad value", csv((at) => (at % 1500 === 1499 ? "x" : '"1"')), "In line 1501", { columns: { n: "int" } }],
  ["two date orders", csv((at) => (at < ROWS - 9 ? "31/01/2026" : "01/31/2026")), "has the month first"],
  ["JSON Lines with no line of JSON", csv(String), "In line 1, the JSON cannot be read", { format: "jsonl" }],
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
  const line = /^In line (\d+)/.exec(reason)?.[1];
  const cause = { code: expect.any(String), ...(line && !settings.format && { line: Number(line) }) };
  expect(await files()).toMatchObject([{ state: "rejected", reason: expect.stringContaining(reason), cause }]);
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

test.each([
  ["b.csv", async () => csv(late("1.5", "1"), "id,remark,n\n")],
  [
    "b.parquet",
    () =>
      parquetOf(
        "SELECT range AS id, md5(range::VARCHAR) AS remark, if(range = 8990, 1.5, 1)::DOUBLE AS n FROM range(9000)",
      ),
  ],
])("a late fraction in %s widens an inferred integer, with the notes that it has whole", async (key, body) => {
  const { load } = await twins();
  await load({ "a.csv": "id,note,n\n1,x,1\n" });
  expect(await load({ [key]: await body() })).toMatchObject({
    rounds: expect.stringContaining("convert*"),
    notes: [/n changed from bigint to double/, /remark is new/, /note is in the table/, /renamed/].map((words) =>
      expect.stringMatching(words),
    ),
  });
});

test("decimal commas in a large file make a later one stricter", async () => {
  const { load } = await twins();
  await load({ "a.tsv": `id\tnote\tn\n${lines((at) => `${at}\t${noise(at)}\t${late("2,5", "1")(at)}\n`)}` });
  expect((await load({ "b.csv": csv(late("1.250", "1")) })).reason).toContain("earlier files had decimal commas");
});

test("a damaged row group rejects its file at the first attempt", async () => {
  const { landIn, settle, files, events } = await twins();
  const body = await parquetOf("SELECT range AS id, md5(range::VARCHAR) AS h FROM range(9000)");
  await landIn("t", { "a.parquet": body.fill(7, 50_000, 100_000) });
  await settle();
  expect(await files()).toMatchObject([{ state: "rejected" }]);
  expect(events.filter(({ kind }) => kind === "job")).toMatchObject([{ state: "succeeded" }]);
});

test("all pieces have one load time, so a row that two of them repeat is no clash", async () => {
  const { landIn, settle, files, rows } = await twins({ mode: "merge", keys: ["id"], lineage: true });
  await landIn("t", { "a.csv": `${csv(String)}0,${noise(0)},0\n` });
  await settle();
  expect(await files()).toMatchObject([{ state: "loaded", rows: { applied: ROWS, superseded: 1 } }]);
  expect(new Set((await rows()).map((row) => row._loaded_at)).size).toBe(1);
});

test("a merge whose rows are all set aside has the history that one function gives it", async () => {
  const settings = { mode: "merge", keys: ["id"], badRows: "quarantine", maxBadRowShare: 1, columns: { n: "int" } };
  const { load, at } = await twins(settings);
  await load({ "a.csv": "id,note,n\n1,kept,1\n" });
  await load({ "b.csv": csv(() => "x") });
  const [[large], [whole]] = await Promise.all(
    ["t", "alone"].map(async (name) => (await DeltaTable.open(at(name))).history({ limit: 1 })),
  );
  expect(large.operationParameters).toEqual(whole.operationParameters);
  expect(large.operationMetrics).toEqual(whole.operationMetrics);
});

test("a second job for one batch stops before it has tasks, and counts as no attempt", async () => {
  const { landIn, drain, service, cursor, sent, settle, rows } = await twins();
  await landIn("t", { "a.csv": csv(String) });
  await drain("t", service);
  await service.records.update(cursorAddress("t"), (now) => ({ ...now, open: { ...now.open, attempts: 2 } }));
  await startLargeLoad(service, await cursor());
  const second = sent.runJob.pop();
  await runJob(service, second, noDeadline);
  expect((await findJob(service, second)).state).toBe("succeeded");
  expect((await cursor()).open).toMatchObject({ job: sent.runJob[0], attempts: 1 });
  await settle();
  expect(await rows()).toHaveLength(ROWS);
});

test("steps that come again after their round change nothing, and a round forgets the last one's setback", async () => {
  const { load, handle, service } = await twins();
  const steps = [];
  await load({ "a.csv": csv(late("1.5", "1")) }, async (step) => {
    if (steps.length === 0) await changeJob(service, step.id, () => ({ setback: { code: "STORAGE_FAILED" } }));
    for (const stale of steps.filter(({ items }) => items !== step.items).slice(-2)) await handle(stale);
    steps.push(step);
    return handle(step);
  });
  expect((await findJob(service, steps[0].id)).setback).toBeUndefined();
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
  expect(await load({ "b.csv": csv((at) => at % 2) })).toMatchObject({ rounds: SAMPLED, version: 1 });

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
  // In zstd this table is small enough for one function.
  ["latest state", { ...MERGE, properties: { "delta.parquet.compression.codec": "snappy" } }],
  ["every feature", { ...MERGE, properties: FEATURES }],
  ["history", { ...MERGE, history: true }],
])("merges of large files, and of small ones into a large table, equal one function's: %s", async (_, settings) => {
  const { load, handle, at } = await twins(settings);
  const first = HEADER + lines((row) => event(row, 5), 14_000);
  expect((await load({ "1.csv": first })).rounds).toBe("cut* convert* shuffle* match* rewrite");
  const mixed =
    HEADER + lines((row) => event((row % 3000) * 5, 1 + (row % 9) + 10 * Math.floor(row / 3000), row % 11 ? "U" : "D"));
  expect((await load({ "2.csv": mixed }, unreliable(handle))).rounds).toBe("cut* convert* shuffle* match* rewrite*");
  const small = {
    "3.csv": HEADER + event(0, 0) + event(1, 50) + event(13_999, 50, "D") + event(20_000, 1),
    "4.csv": "not,the,header\n1,2,3\n",
    "5.csv": HEADER + event(1, 40) + event(55, 1) + event(7001, 60),
  };
  expect((await load(small)).rounds).toBe("convert shuffle* match rewrite*");
  if (settings.properties !== FEATURES) return;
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

test("a job whose state is of format version 1 starts again, and loads its file once", async () => {
  const { landIn, settle, handle, service, files, at } = await twins();
  await landIn("t", { "a.csv": csv(String) });
  let aged = false;
  await settle(async (step) => {
    if (!aged) {
      aged = true;
      const key = `${(await findJob(service, step.id)).workflow.folder}notes.json`;
      const { stateVersion: _, ...older } = JSON.parse(Buffer.from(await service.work.get(key)).toString());
      await service.work.put(key, Buffer.from(JSON.stringify({ ...older, round: "survey" })));
    }
    return handle(step);
  });
  expect(await files()).toMatchObject([{ state: "loaded", version: 0 }]);
  expect(await textRows(at("t"))).toHaveLength(ROWS);
});

test("Debezium's truncates, new keys and unchanged values load in pieces as they do whole", async () => {
  const { load } = await twins({ preset: "debezium", keys: ["id"] });
  const event = (op, lsn, id, body) =>
    `${JSON.stringify({ op, [op === "d" ? "before" : "after"]: { id, n: lsn, body }, source: { lsn } })}\n`;
  const left = "__debezium_unavailable_value";
  await load({ "a.json": lines((at) => event("c", at + 1, at, noise(at)), 2000) });
  const updates = lines(
    (at) => (at % 9 ? event("u", 5000 + at, at, at > 1000 ? left : noise(-at)) : event("d", 5000 + at, at, null)),
    2000,
  );
  expect((await load({ "b.json": updates })).rounds).toContain("match*");
  const moves = lines((at) => event("d", 9000 + at, at, null) + event("c", 9000 + at, at + 5000, left), 1000);
  const report = await load({ "c.json": moves + event("t", 6500) });
  expect(report).toMatchObject({ state: "loaded", rounds: expect.stringContaining("convert*") });
});

test("a rebuild and a replacement load a large file in pieces, and keep erased rows out", async () => {
  const lake = await twins({ onReplace: "replace", lineage: false });
  const steps = new Set();
  const settle = () => lake.settle((step) => steps.add(step.step) && lake.handle(step));
  await lake.landIn("t", { "a.csv": csv(() => "old"), "b.csv": "id,note,n\n-1,x,y\n" });
  await settle();
  await submitErase(lake.service, "t", { where: "id IN (7, 3000)" });
  await settle();
  steps.clear();
  await lake.landIn("t", { "a.csv": csv(() => "new") });
  await settle();
  expect(steps).toContain("task");
  expect((await lake.files()).at(-1)).toMatchObject({ state: "loaded", rows: { applied: ROWS - 2, superseded: 2 } });
  const rows = await textRows(lake.at("t"));
  expect([rows.length, rows.filter((row) => row[2] === "new").length]).toEqual([ROWS - 1, ROWS - 2]);
});
