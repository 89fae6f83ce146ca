import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { tableFromArrays } from "apache-arrow";
import { expect, test } from "vitest";
import { encodeParquet } from "../../lib/delta/arrow/parquet.ts";
import { actionsOf } from "../delta/tables.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { landingTable } from "./lake.ts";

const ROWS = `SELECT i, md5(i::VARCHAR) AS s, nullif(i % 5, 0)::DECIMAL(9, 2) AS d, i % 2 = 0 AS flag, DATE '2026-01-01' + (i % 9)::INT AS day,
  make_timestamptz(i) AS moment, CASE WHEN i = 7 THEN 'NaN'::DOUBLE ELSE i / 4 END AS f FROM range(40000) r(i)`;

async function parquet(query = ROWS, options = "") {
  const path = join(temporaryFolder(), "a.parquet");
  // The key marks the file, since one that we write could otherwise have the same bytes.
  await (await (await DuckDBInstance.create()).connect()).run(
    `COPY (${query}) TO '${path}' (KV_METADATA {maker: 'test'} ${options})`,
  );
  return readFileSync(path);
}

async function landed(bytes, settings = {}) {
  const table = landingTable(settings);
  const outcome = await table.land(bytes, "a.parquet");
  const names =
    outcome.state === "loaded" ? readdirSync(table.location).filter((name) => name.endsWith(".parquet")) : [];
  return { table, outcome, copied: names.some((name) => readFileSync(join(table.location, name)).equals(bytes)) };
}

test("a file that conforms is copied, with the statistics that a rewrite gives", async () => {
  const [copy, rewrite] = [await landed(await parquet()), await landed(await parquet(ROWS, ", COMPRESSION zstd"))];
  expect([copy.copied, rewrite.copied, copy.outcome.rows.applied]).toEqual([true, false, 40_000]);
  const stats = ({ table }) => JSON.parse(actionsOf(table.location, 0, "add")[0].stats);
  expect(stats(copy)).toEqual(stats(rewrite));
});

test.each([
  ["a column of another type", ROWS, "", { columns: { d: "decimal(12,2)" } }],
  ["a time with no zone", `SELECT *, TIMESTAMP '2026-01-01' AS local FROM (${ROWS})`],
  ["a nested column", `SELECT *, [i] AS list FROM (${ROWS})`],
  ["a name that is cleaned", `SELECT *, i AS "a b" FROM (${ROWS})`],
  ["newer encodings", ROWS, ", PARQUET_VERSION v2"],
  ["small row groups", ROWS, ", ROW_GROUP_SIZE 4096"],
  ["a row that is set aside", ROWS, "", { constraints: { most: "i <> 3" }, badRows: "quarantine" }],
  ["column mapping", ROWS, "", { properties: { "delta.columnMapping.mode": "name" } }],
])("one with %s is rewritten", async (_, query, options = "", settings = {}) => {
  expect(await landed(await parquet(query, options), settings)).toMatchObject({
    copied: false,
    outcome: { state: "loaded" },
  });
});

test("a damaged page or a broken constraint rejects it", async () => {
  const bytes = await parquet();
  expect((await landed(bytes, { constraints: { most: "i <> 3" } })).outcome.state).toBe("rejected");
  expect((await landed(Buffer.from(bytes).fill(255, 4, 4000))).outcome.state).toBe("rejected");
});

test.each([
  [0.5, true],
  [Number.NaN, false],
])("one whose footer has bounds for a column that holds %d is copied: %s", async (odd, copied) => {
  const f = Float64Array.from({ length: 200_000 }, (_, at) => (at === 7 ? odd : Math.sin(at)));
  const bytes = Buffer.from(encodeParquet(tableFromArrays({ f }).batches, { compress: true }));
  expect(await landed(bytes)).toMatchObject({ copied, outcome: { state: "loaded" } });
});
