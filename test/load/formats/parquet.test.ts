/** @module-tag slow */

import { existsSync, readFileSync } from "node:fs";
import { tableFromArrays } from "apache-arrow";
import { expect, test } from "vitest";
import { encodeParquet } from "../../../lib/delta/arrow/parquet.ts";
import { filesUnder } from "../../delta/tables.ts";
import { rowsSql, written } from "../../parquet/files.ts";
import {
  expectSameTables,
  landingTwins,
  liveFiles,
  PAGE_CODEC,
  PAGE_PROPERTIES,
  writersOf,
} from "../../parquet/twins.ts";
import { RUNS } from "../generate.ts";
import { landingTable } from "../lake.ts";

const ROWS = `SELECT i, md5(i::VARCHAR) AS s, nullif(i % 5, 0)::DECIMAL(9, 2) AS d, (i % 99)::TINYINT AS tiny,
  CASE WHEN i = 7 THEN 'NaN'::DOUBLE ELSE i / 4 END AS f FROM range(40000) r(i)`;

const parquet = async (query = ROWS, options = "") => readFileSync(await written(query, options));

async function expectSameLoad(bytes, isFromPages, settings = {}, key = "a.parquet") {
  const [ours, theirs] = landingTwins(settings);
  for (const table of [ours, theirs]) expect(await table.land(bytes, key)).toMatchObject({ state: "loaded" });
  await expectSameTables(ours.location, theirs.location, [isFromPages]);
}

test.each(Array.from({ length: RUNS }, (_, seed) => seed))(
  "a file of every type loads as the engine loads it, seed %i",
  async (seed) => expectSameLoad(await parquet(rowsSql(seed + 3, 0, 30_000)), true),
);

test.each([
  ["a column of another type", ROWS, "", { columns: { d: "decimal(12,2)" } }],
  ["a narrower integer", ROWS, "", { columns: { tiny: "bigint" } }],
  ["a time with no zone", `SELECT *, TIMESTAMP '2026-01-01' + INTERVAL (i) SECOND AS local FROM (${ROWS})`],
  ["a name that is cleaned", `SELECT *, -i AS "a b" FROM (${ROWS})`],
  ["the table's codec", `SELECT *, sha256(s) AS more FROM (${ROWS})`, `, COMPRESSION ${PAGE_CODEC}`],
  ["no compression", ROWS, ", COMPRESSION uncompressed"],
  ["a constraint that holds", ROWS, "", { constraints: { all: "i >= 0" }, badRows: "quarantine" }],
  [
    "a computed column, over several row groups",
    "SELECT i, md5(i::VARCHAR) AS s, i::UINTEGER AS u FROM range(130000) r(i)",
    ", ROW_GROUP_SIZE 45000",
    { constraints: { all: "i >= 0" }, badRows: "quarantine" },
  ],
])("one with %s goes through the page layer", async (_, query, options = "", settings = {}) => {
  await expectSameLoad(await parquet(query, options), true, settings);
});

test.each([
  ["another codec", `SELECT *, sha256(s) AS more FROM (${ROWS})`, ", COMPRESSION gzip"],
  ["newer encodings", ROWS, ", PARQUET_VERSION v2"],
  ["small row groups", ROWS, ", ROW_GROUP_SIZE 4096"],
  ["a row that is set aside", ROWS, "", { constraints: { most: "i <> 3" }, badRows: "quarantine" }],
])("one with %s is left to the engine", async (_, query, options = "", settings = {}) => {
  await expectSameLoad(await parquet(query, options), false, settings);
});

test("columns take their mapped names", async () => {
  const table = landingTable({ properties: { ...PAGE_PROPERTIES, "delta.columnMapping.mode": "id" } });
  await table.land(await parquet(`SELECT *, {a: [i]} AS inside FROM (${ROWS})`), "a.parquet");
  expect(await writersOf(table.location)).toEqual([true]);
  expect(await table.rows("i = 3")).toEqual([["3", expect.any(String), "3.00", "3", "0.75", "{'a': [3]}"]]);
});

test("a footer's bounds for a column that holds NaN are not believed", async () => {
  const f = Float64Array.from({ length: 200_000 }, (_, at) => (at === 7 ? Number.NaN : Math.sin(at)));
  await expectSameLoad(Buffer.from(encodeParquet(tableFromArrays({ f }).batches, { compress: true })), true);
});

test("a broken constraint, a damaged page or a wrong checksum rejects the file, and leaves nothing", async () => {
  const bytes = await parquet(`SELECT *, sha256(s) AS more FROM (${ROWS})`);
  const [first] = landingTwins();
  await first.land(bytes, "a.parquet");
  const checksummed = readFileSync((await liveFiles(first.location))[0].path);
  checksummed[checksummed.length >> 1] ^= 1;
  for (const [content, settings, code] of [
    [bytes, { constraints: { most: "i <> 3" } }, expect.any(String)],
    [Buffer.from(bytes).fill(255, 40, 4000), {}, "UNREADABLE_FILE"],
    [checksummed, {}, "UNREADABLE_FILE"],
  ]) {
    const [table] = landingTwins(settings);
    expect(await table.land(content, "a.parquet")).toMatchObject({ state: "rejected", code });
    const names = existsSync(table.location) ? filesUnder(table.location) : [];
    expect(names.filter((name) => name.startsWith("part-"))).toEqual([]);
  }
});
