import * as arrow from "apache-arrow";
import { expect, test } from "vitest";
import { DeltaTable, writeDelta } from "../../../../lib/index.ts";
import { RUNS, seeded } from "../../../load/generate.ts";
import { duck, FLAT, rowsSql } from "../../../parquet/files.ts";
import { expectSameAsEngine, liveFiles, PAGE_PROPERTIES, tableOfFiles } from "../../../parquet/twins.ts";
import { temporaryFolder } from "../../../storage/temporary-folder.ts";
import { failure, rowsInOrder, select, sql } from "../../tables.ts";

const SEEDS = Array.from({ length: 3 * RUNS }, (_, seed) => seed);
const { cents, price, money, vast, huge, ...PLAIN } = FLAT;

async function batchesOf(rows) {
  const batches = [];
  for await (const batch of rows) batches.push(batch);
  return batches;
}

async function expectSameScan(location, options = {}) {
  const scan = async (copyPages) => {
    const batches = await batchesOf((await DeltaTable.open(location, { engine: { copyPages } })).scan(options));
    // Through Arrow's own format, which shows a buffer of the wrong length.
    const again = arrow.tableFromIPC(arrow.tableToIPC(new arrow.Table(batches))).batches;
    return { batches, rows: (await rowsInOrder(again)).sort((left, right) => Number(left.id - right.id)) };
  };
  const [ours, theirs] = [await scan(true), await scan(false)];
  expect(ours.rows).toEqual(theirs.rows);
  return ours.batches.map(({ numRows }) => numRows);
}

test.each(SEEDS)("sliced batches are written as the engine writes them, seed %i", async (seed) => {
  const random = seeded(seed);
  const [whole] = await batchesOf(select(rowsSql(seed, 0, 2000, PLAIN)));
  const slices = Array.from({ length: 6 }, () => random(1500)).map((from) => whole.slice(from, from + random(500)));
  const location = temporaryFolder();
  const properties = seed % 2 ? { "delta.columnMapping.mode": "id" } : {};
  await writeDelta(location, select(rowsSql(seed, 0, 0, PLAIN)), { properties });
  await expectSameAsEngine(location, [true], (table) => table.append([...slices, whole.slice(3, 3)]));
});

test("slices of one long text column share row groups", async () => {
  const text = arrow.vectorFromArray(Array(4000).fill("x".repeat(500)), new arrow.Utf8());
  const [whole] = new arrow.Table({ text }).batches;
  const location = temporaryFolder();
  await writeDelta(
    location,
    Array.from({ length: 100 }, (_, at) => whole.slice(at * 40, at * 40 + 40)),
    { properties: PAGE_PROPERTIES },
  );
  const [{ path }] = await liveFiles(location);
  expect(await duck(`FROM parquet_file_metadata('${path}')`)).toMatchObject([
    { num_rows: "4000", num_row_groups: "1", created_by: expect.stringMatching(/^alluvium/) },
  ]);
});

test("batches are held to the table's constraints", async () => {
  const location = temporaryFolder();
  await sql(location, "CREATE TABLE t (n INT NOT NULL)", "ALTER TABLE t ADD CONSTRAINT small CHECK (n < 9)");
  const rows = (...values) => new arrow.Table({ n: arrow.vectorFromArray(values, new arrow.Int32()) });
  for (const bad of [rows(1, null), rows(1, 9)])
    await expect((await DeltaTable.open(location)).append(bad)).rejects.toMatchObject(failure("CONSTRAINT_VIOLATED"));
  await expectSameAsEngine(location, [true], (table) => table.append(rows(1, 2)));
});

test("a batch larger than a row group is cut into several", async () => {
  const flag = arrow.vectorFromArray(
    Array.from({ length: 130_001 }, (_, at) => (at % 7 ? at % 3 === 0 : null)),
    new arrow.Bool(),
  );
  const id = arrow.makeVector(Int32Array.from({ length: flag.length }, (_, at) => at));
  const location = temporaryFolder();
  await sql(location, "CREATE TABLE t (id INT, flag BOOLEAN)");
  await expectSameAsEngine(location, [true], (table) => table.append(new arrow.Table({ id, flag }).slice(3)));
});

test.each(SEEDS)("a scan gives the engine's rows, seed %i", async (seed) => {
  const location = await tableOfFiles(
    [rowsSql(seed, 0, 2100, FLAT)],
    [rowsSql(seed + 9, 3000, 3011, FLAT), ", COMPRESSION gzip"],
    [rowsSql(seed + 20, 4000, 4070, FLAT), ", COMPRESSION uncompressed"],
  );
  // The page layer gives a batch for each row group, and what the engine reads comes last.
  const sizes = await expectSameScan(location, seed % 3 === 2 ? { columns: ["text", "id", "huge"] } : {});
  expect([sizes.slice(0, 2).sort((a, b) => a - b), sizes.slice(2)]).toEqual([[70, 2100], [11]]);
});

test("a scan fills in partition columns of each type", async () => {
  const { essay, bytes, odd, single, wide, ...keys } = FLAT;
  const location = temporaryFolder();
  const columns = { ...keys, text: "'é' || h" };
  const query = `SELECT id * 100 + n AS id, p.* EXCLUDE (id) FROM (${rowsSql(1, 0, 6, columns)}) p, range(11) r(n)`;
  await writeDelta(location, select(query), { properties: PAGE_PROPERTIES, partitionBy: Object.keys(keys) });
  expect(await expectSameScan(location)).toEqual(Array(6).fill(11));
});

test("a scan leaves out rows in deletion vectors, and fills in a column that a file lacks", async () => {
  const location = temporaryFolder();
  await sql(
    location,
    "CREATE TABLE t (id BIGINT) TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')",
    "INSERT INTO t VALUES (1), (2)",
    "ALTER TABLE t ADD COLUMNS (s STRING)",
    "INSERT INTO t VALUES (3, 'c'), (4, 'd')",
    "INSERT INTO t VALUES (5, 'e')",
    "DELETE FROM t WHERE id = 3",
  );
  expect((await expectSameScan(location)).reduce((sum, rows) => sum + rows)).toBe(4);
});
