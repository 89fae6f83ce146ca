// Extreme files. Each must load or be refused, within an engine memory limit that a Lambda could have.
import { expect, test } from "vitest";
import { landingTable } from "./lake.ts";

const small = (settings = {}) => landingTable(settings, { memoryLimit: "800MB" });

test.each([
  ["lists", "[", "]"],
  ["objects", '{"a":', "}"],
])("%s nested 31 deep load", async (_, open, close) => {
  const report = await small().land(`{"a":${open.repeat(31)}1${close.repeat(31)}}\n`, "a.jsonl");
  expect(report).toMatchObject({ state: "loaded", rows: { applied: 1 } });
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
