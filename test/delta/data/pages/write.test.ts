import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DeltaTable, writeDelta } from "../../../../lib/index.ts";
import { KNOWN_CODECS } from "../../../../lib/parquet/format.ts";
import { HAS_ZSTD } from "../../../../lib/parquet/zstd.ts";
import { pick, RUNS, seeded } from "../../../load/generate.ts";
import { duck, fingerprint, isFromPages, rowsSql } from "../../../parquet/files.ts";
import {
  expectSameAsEngine,
  liveFiles,
  PAGE_CODEC,
  PAGE_PROPERTIES,
  tableOfFiles,
  writersOf,
} from "../../../parquet/twins.ts";
import { temporaryFolder } from "../../../storage/temporary-folder.ts";
import { failure, filesUnder, read, select, sql } from "../../tables.ts";

const seeds = (count) => Array.from({ length: count * RUNS }, (_, seed) => seed);
const OPTIONS = [
  "",
  ", DICTIONARY_SIZE_LIMIT 0",
  ", DICTIONARY_SIZE_LIMIT 100000",
  ...KNOWN_CODECS.map((codec) => `, COMPRESSION ${codec}`),
];
const simple = (from, to) => `SELECT id, id % 2 AS part, 'v' || id % 50 AS text FROM range(${from}, ${to}) r(id)`;
const compact = (table) => table.compact();

async function tableOf(queries, options = {}) {
  const location = temporaryFolder();
  for (const query of queries)
    await writeDelta(location, select(query), {
      mode: "append",
      engine: { threads: 1 },
      writer: { compression: PAGE_CODEC },
      ...options,
    });
  return location;
}

describe("compaction", () => {
  test.each(seeds(4))("gives the engine's rows and statistics, seed %i", async (seed) => {
    const random = seeded(seed);
    const files = Array.from({ length: 2 + random(3) }, (_, at) => [
      rowsSql(seed * 7 + (seed % 2) * at, at * 5000, at * 5000 + pick(random, [1, 9, 700, 2100, 2100])),
      pick(random, OPTIONS),
    ]);
    await expectSameAsEngine(await tableOfFiles(...files), [true], compact);
  });

  test.each(KNOWN_CODECS)("joins %s dictionaries in which no value repeats", async (compression) => {
    const rows = (from, distinct) => `SELECT id, nullif(md5((id % ${distinct})::VARCHAR), md5('1700')) AS text,
      [id, NULL, -id - 1][1:id % 4] AS list FROM range(${from}, ${from + 1500}) r(id)`;
    const options = `, COMPRESSION ${compression}, DICTIONARY_SIZE_LIMIT 100000`;
    const location = await tableOfFiles(...[9999, 9999, 7, 9999].map((each, at) => [rows(at * 1500, each), options]));
    await expectSameAsEngine(location, [true], (table) => table.compact({ writer: { compression } }));
  });

  test("joins Snappy and zstd files, small and large, into one of zstd", async () => {
    const location = temporaryFolder();
    const edges = [0, 9, 2000, 4000, 6000, 46_000, 86_000];
    for (const [at, to] of edges.slice(1).entries()) {
      const writer = at % 2 ? {} : { compression: "snappy" };
      await writeDelta(location, select(simple(edges[at], to)), { mode: "append", writer });
    }
    const codecs = async () =>
      duck(
        `SELECT DISTINCT compression FROM parquet_metadata(${JSON.stringify((await liveFiles(location)).map(({ path }) => path)).replaceAll('"', "'")}) ORDER BY 1`,
      );
    expect(await codecs()).toEqual([{ compression: "SNAPPY" }, { compression: "ZSTD" }]);
    await compact(await DeltaTable.open(location));
    expect([await codecs(), await writersOf(location)]).toEqual([[{ compression: "ZSTD" }], [HAS_ZSTD]]);
    const expected = await fingerprint(simple(0, 86_000));
    expect(await fingerprint(`FROM '${(await liveFiles(location))[0].path}'`)).toEqual(expected);
    const exported = `${temporaryFolder()}/rows.parquet`;
    await (await DeltaTable.open(location, { version: 5 })).scan().toFile(exported);
    expect([await fingerprint(`FROM '${exported}'`), await isFromPages(exported)]).toEqual([expected, HAS_ZSTD]);
  });

  test("joins a REQUIRED column with one that has nulls, and keeps large row groups", async () => {
    const nulls = "SELECT nullif(id, 40001) AS id, part, text FROM";
    const location = await tableOf([simple(0, 40_000), `${nulls} (${simple(40_000, 80_000)})`, simple(0, 9)]);
    await expectSameAsEngine(location, [true], compact);
  });

  test.each(["name", "id"])("keeps columns mapped by %s, and leaves out a dropped one", async (mode) => {
    const nested = (from) => `SELECT *, {a: id, b: [{c: text}]} AS inside FROM (${simple(from, from + 50)})`;
    const location = await tableOf([nested(0), nested(50)], { properties: { "delta.columnMapping.mode": mode } });
    await sql(location, "ALTER TABLE t RENAME COLUMN id TO key", "ALTER TABLE t DROP COLUMN text");
    const twin = await expectSameAsEngine(location, [true], compact);
    const ids = async (table) =>
      duck(`SELECT name, field_id FROM parquet_schema('${(await liveFiles(table))[0].path}') OFFSET 1`);
    expect(await ids(location)).toEqual(await ids(twin));
  });

  test("widens integers that were written before the column's type changed", async () => {
    const properties = { ...PAGE_PROPERTIES, "delta.enableTypeWidening": "true" };
    const location = await tableOf(["SELECT (i - 100)::TINYINT AS n FROM range(200) r(i)"], { properties });
    await sql(location, "ALTER TABLE t ALTER COLUMN n TYPE BIGINT", "INSERT INTO t VALUES (9000000000), (NULL)");
    await expectSameAsEngine(location, [true], compact);
  });

  test("gives no bounds for a time outside the years 1 to 9999", async () => {
    const query = "SELECT DATE '0001-01-01' - 9 AS early, DATE '9999-12-31' + 9 AS late, early::TIMESTAMP AS moment";
    await expectSameAsEngine(await tableOfFiles([query], [query]), [true], compact);
  });

  test.each([
    ["another codec", simple(9, 3000), ", COMPRESSION gzip"],
    ["newer encodings", simple(9, 3000), ", PARQUET_VERSION v2"],
    ["a column less", "SELECT 9::BIGINT AS id", ""],
  ])("leaves a file with %s to the engine", async (_, query, options) => {
    await expectSameAsEngine(await tableOfFiles([simple(0, 9)], [query, options]), [false], compact);
  });

  test("leaves a file with a deletion vector to the engine", async () => {
    const properties = { "delta.enableDeletionVectors": "true" };
    const location = await tableOf([simple(0, 9), simple(9, 20)], { properties });
    await sql(location, "DELETE FROM t WHERE id = 3");
    await expectSameAsEngine(location, [false], compact);
  });

  test("is turned off by the environment", async () => {
    vi.stubEnv("ALLUVIUM_COPY_PAGES", "false");
    onTestFinished(() => void vi.unstubAllEnvs());
    const location = await tableOf([simple(0, 9), simple(9, 20)]);
    await compact(await DeltaTable.open(location));
    expect(await writersOf(location)).toEqual([false]);
  });

  test("leaves a table that tracks rows to the engine, which writes their ids out", async () => {
    const properties = { "delta.enableRowTracking": "true" };
    await expectSameAsEngine(await tableOf([simple(0, 9), simple(9, 20)], { properties }), [false], compact);
  });
});

describe("a page that does not match its checksum", () => {
  /** Two files of ours, the last page of one of which has a changed bit. */
  async function damagedTable() {
    const location = await tableOfFiles([simple(0, 3 * 30_720), ", ROW_GROUP_SIZE 30720"], [simple(-9, -1)]);
    await sql(location, "OPTIMIZE t");
    const [{ path }] = await liveFiles(location);
    const bytes = readFileSync(path);
    bytes[bytes.length - 8 - bytes.readUInt32LE(bytes.length - 8) - 3] ^= 1;
    writeFileSync(path, bytes);
    await sql(location, "INSERT INTO t VALUES (-1, 0, 'new')");
    return location;
  }

  test.each([
    ["a compaction", (location) => sql(location, "OPTIMIZE t")],
    ["a scan", read],
  ])("fails %s, and no file is left", async (_, operate) => {
    const location = await damagedTable();
    const before = filesUnder(location);
    await expect(operate(location)).rejects.toMatchObject(failure("CORRUPT_TABLE", /checksum/));
    expect(filesUnder(location)).toEqual(before);
  });
});
