/** @module-tag slow */

// Extreme files. Each must load or be refused, within the engine memory limit of the default Lambda.
import { expect, test } from "vitest";
import { landingTable } from "./lake.ts";

const small = (settings = {}) => landingTable(settings, { memoryLimit: "1500MB" });

const nested = (open, close, depth) => `${open.repeat(depth)}1${close.repeat(depth)}`;

test.each([
  ["lists", 16, "[", "]"],
  ["objects", 31, '{"a":', "}"],
])("%s nested %i deep load and read back", async (_, depth, open, close) => {
  const table = small();
  await table.land(`{"a":${nested(open, close, depth)}}\n`, "a.jsonl");
  expect((await table.rows())[0][0].replace(/[ ]/g, "").replaceAll("'", '"')).toBe(nested(open, close, depth));
});

test("deeper lists are refused, and load as text when the remedy is followed", async () => {
  const body = `{"a":${nested("[", "]", 31)}}\n`;
  expect((await small().land(body, "a.jsonl")).reason).toContain("set columns.a to string");
  const table = small({ columns: { a: "string" } });
  await table.land(body, "a.jsonl");
  expect(await table.rows()).toEqual([[nested("[", "]", 31)]]);
});

test("10,000 columns load, and one more is refused", async () => {
  const file = (width) =>
    [0, 1, 2].map((row) => Array.from({ length: width }, (_, at) => (row ? at : `c${at}`))).join("\n");
  expect(await small().land(file(10_000))).toMatchObject({ state: "loaded", rows: { applied: 2 } });
  expect(await small().land(file(10_001))).toMatchObject({ code: "LIMIT_EXCEEDED" });
});

test("a row of nothing but commas counts against the limit of a row's size", async () => {
  expect((await small().land(`a,b\n${",".repeat(17 * 2 ** 20)}\n`)).reason).toContain("longer than 16 MB");
});

test("a bad row after a cell of many line ends is set aside with its line", async () => {
  const table = small({ badRows: "quarantine", columns: { n: "bigint" } });
  await table.land(`n,text\n1,"${"\n".repeat(1_000_000)}"\nx,y\n2,z\n`);
  expect((await table.hidden("rejects")).map(([, line]) => line)).toEqual(["1000003"]);
});

test("a long string that holds NaN is a string", async () => {
  const report = await small().land(`{"a":"NaN ${"x".repeat(9_000_000)}"}\n`, "a.jsonl");
  expect(report).toMatchObject({ state: "loaded" });
});
