import { execFile } from "node:child_process";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { DeltaTable } from "../../lib/index.ts";
import { written } from "../parquet/files.ts";
import {
  expectSameAsEngine,
  expectSameTables,
  landingTwins,
  liveFiles,
  PAGE_CODEC,
  writersOf,
} from "../parquet/twins.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { python } from "./peers/python.ts";
import { inSpark } from "./peers/spark-tables.ts";

const NODE_24 = ".peers/node/bin/node";

const ROWS = `SELECT i::INT AS id, sha256(i::VARCHAR) AS note, nullif('é' || i % 3, 'é2') AS kind, nullif(i % 3, 2) = 0 AS flag,
  ((i - 9) / 100)::DECIMAL(9, 2) AS cents, (i - 9)::DECIMAL(30, 4) AS huge, i / 4 AS f, (i % 99)::TINYINT AS tiny,
  DATE '2026-01-01' + (i % 9)::INT AS day, make_timestamptz(i) AS moment, NULL::INT AS nothing,
  CASE WHEN i % 5 > 0 THEN [i, NULL][1:i % 3] END AS list, MAP {'k': nullif(i % 4, 0)} AS pairs,
  CASE WHEN i % 7 > 0 THEN {n: nullif(i % 4, 0), s: 's' || i % 9} END AS inside FROM range(32000) r(i)`;

const WRITE = `
import glob, shutil, pyarrow.parquet as pq
rows, writer, options, path = pq.read_table(args["source"]), args["writer"], args["options"], args["path"]
if writer == "polars":
    import polars
    polars.from_arrow(rows).write_parquet(path, **options)
elif writer == "deltalake":
    import deltalake
    deltalake.write_deltalake(path + ".table", rows)
    shutil.copy(glob.glob(path + ".table/*.parquet")[0], path)
else: pq.write_table(rows, path, **options)
result = None`;

async function fileBy(writer, options) {
  const [source, folder] = [await written(ROWS), temporaryFolder()];
  const path = join(folder, "a.parquet");
  if (writer === "spark") {
    const location = join(folder, "t");
    const settings = { "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS", ...options };
    await inSpark(
      location,
      `CREATE TABLE t USING delta AS SELECT /*+ COALESCE(1) */ * FROM parquet.\`${source}\``,
      settings,
    );
    copyFileSync((await liveFiles(location))[0].path, path);
  } else await python(WRITE, { source, writer, options, path });
  return path;
}

/** Each pair of files has the same rows, and filters, which go by the footer's statistics, find the same. */
const COMPARE = `
import decimal, pyarrow.parquet as pq
def read(path, filters):
    rows = pq.read_table(path, filters=filters, page_checksum_verification=True)
    return rows.sort_by("id").to_pylist() if filters else rows.num_rows
filters = [None, [("id", ">=", 31990)], [("cents", "<", decimal.Decimal(0))], [("huge", "<", decimal.Decimal(0))],
    [("kind", "=", "é1"), ("f", "<", 50.0)]]
result = [bool(found := read(ours, each)) and found == read(theirs, each) for ours, theirs in args for each in filters]`;

const IN_SPARK = `SELECT count(*) AS n, sum(hash(to_json(struct(*)))) AS hash FROM t UNION ALL
  SELECT count(*), sum(id) FROM t WHERE huge < 0 AND cents <= -0.05 AND kind = 'é1' AND moment < TIMESTAMP '1970-01-02'`;

test.each([
  ["pyarrow", { data_page_version: "1.0", write_page_checksum: true, data_page_size: 4096 }, true],
  ["pyarrow", { data_page_version: "2.0", write_page_checksum: true, dictionary_pagesize_limit: 4096 }, true],
  ["pyarrow", { data_page_version: "2.0", use_dictionary: false, store_decimal_as_integer: true }, true],
  ["pyarrow", { data_page_version: "1.0", use_dictionary: false, compression: "none" }, true],
  ["pyarrow", { compression: "gzip" }, false],
  ["pyarrow", { use_dictionary: false, column_encoding: { id: "DELTA_BINARY_PACKED", f: "BYTE_STREAM_SPLIT" } }, false],
  ["polars", { compression: "snappy" }, true],
  ["deltalake", {}, true],
  ["spark", {}, true],
  ["spark", { "spark.sql.parquet.outputTimestampType": "INT96" }, false],
])("a file of %s with %j is appended and compacted", async (writer, options, isKnown) => {
  const path = await fileBy(writer, options);
  const [ours, theirs] = landingTwins();
  for (const table of [ours, theirs]) await table.land(readFileSync(path), "a.parquet");
  // An append has the engine convert a column of INT96, and copies the others.
  await expectSameTables(ours.location, theirs.location, [isKnown || writer === "spark"]);
  const pairs = [[ours.location, theirs.location]];

  const location = temporaryFolder();
  for (const name of ["a", "b"]) copyFileSync(path, join(location, `${name}.parquet`));
  await DeltaTable.convert(location);
  const twin = await expectSameAsEngine(location, [isKnown], (table) => table.compact());
  pairs.push([location, twin]);
  if (!isKnown) return;

  const onlyFile = async (location) => (await liveFiles(location))[0].path;
  const files = await Promise.all(pairs.map((pair) => Promise.all(pair.map(onlyFile))));
  expect(await python(COMPARE, files)).toEqual(Array(10).fill(true));
  expect(await inSpark(location, IN_SPARK)).toEqual(await inSpark(twin, IN_SPARK));
});

test("a value of a categorical column that no row has leaves no bytes in a compacted file", async () => {
  const location = temporaryFolder();
  const write = `import pyarrow as pa, pyarrow.parquet as pq
names = pa.array(["secret"] + ["open"] * 79999).dictionary_encode()[1:]
for name in "ab": pq.write_table(pa.table({"name": names}), f"{args}/{name}.parquet", row_group_size=40000, compression="none", store_schema=False)
result = None`;
  await python(write, location);
  expect(readFileSync(join(location, "a.parquet")).includes("secret")).toBe(true);
  const table = await DeltaTable.convert(location);
  await table.compact({ writer: { compression: "uncompressed" } });
  expect(await writersOf(location)).toEqual([true]);
  expect(readFileSync((await liveFiles(location))[0].path).includes("secret")).toBe(false);
});

test("Spark reads a compaction of its own small files, with columns mapped by id", async () => {
  const location = temporaryFolder();
  const insert = "INSERT INTO t SELECT id, named_struct('a', array(id, NULL)), id / 8 FROM range(0, 50, 1, 2)";
  await inSpark(location, [
    `CREATE TABLE t (id BIGINT NOT NULL, inside STRUCT<a: ARRAY<BIGINT>>, d DECIMAL(20, 3)) USING delta
      TBLPROPERTIES ('delta.columnMapping.mode' = 'id')`,
    insert,
  ]);
  const before = await inSpark(location, "SELECT * FROM t WHERE d >= 1");
  await (await DeltaTable.open(location)).compact({ writer: { compression: PAGE_CODEC } });
  expect([before.length, await writersOf(location)]).toEqual([42, [true]]);
  expect(await inSpark(location, "SELECT * FROM t WHERE d >= 1")).toEqual(before);
});

test("the page layer's tests pass on the functions' Node, which has zstd", async () => {
  const files = ["test/parquet", "test/delta/data/pages", "test/load/formats/parquet.test.ts"];
  await promisify(execFile)(NODE_24, ["node_modules/vitest/vitest.mjs", "run", "--project", "unit", ...files]);
});

test("Spark and pyarrow read the zstd pages of a compaction", async () => {
  const location = temporaryFolder();
  for (const codec of ["snappy", "zstd"])
    await written(ROWS, `, COMPRESSION ${codec}`, join(location, `${codec}.parquet`));
  await DeltaTable.convert(location);
  const before = await inSpark(location, IN_SPARK);
  await promisify(execFile)(NODE_24, ["dist/bin/alluvium.js", "compact", location]);
  expect([await writersOf(location), await inSpark(location, IN_SPARK)]).toEqual([[true], before]);
  const read = `import pyarrow.parquet as pq
result = [pq.read_metadata(args).row_group(0).column(0).compression, pq.read_table(args, page_checksum_verification=True).num_rows == 64000]`;
  expect(await python(read, (await liveFiles(location))[0].path)).toEqual(["ZSTD", true]);
});
