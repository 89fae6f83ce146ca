import { join } from "node:path";
import { expect, test } from "vitest";
import { Engine } from "../../../lib/delta/engine/engine.ts";
import { DeltaTable, writeDelta } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { actionsOf, read, rowsOf, select, sorted, sql, tableOf, valuesOf } from "../tables.ts";

const NAMES = [
  'a"b',
  "a.b",
  "a`b",
  "a'b",
  "select",
  "file_row_number",
  "file_index",
  "filename",
  "c0",
  "rowid",
  "é😀",
  "__proto__",
  "1",
];

test.each(["none", "name", "id"])("awkward names survive every operation, with column mapping %s", async (mode) => {
  const names = mode === "none" ? NAMES : [...NAMES, "a b,{}"];
  const quoted = (name) => `\`${name.replaceAll("`", "``")}\``;
  const t = await tableOf(
    `CREATE TABLE t (${names.map((name) => `${quoted(name)} INT`)}, s STRUCT<${names.map((name) => `${quoted(name)}: INT`)}>)
      PARTITIONED BY (\`a.b\`) TBLPROPERTIES ('delta.columnMapping.mode' = '${mode}', 'delta.enableChangeDataFeed' = 'true',
      'delta.checkpoint.writeStatsAsStruct' = 'true', 'delta.checkpoint.writeStatsAsJson' = 'false')`,
    ...[1, 2, 3].map(
      (n) =>
        `INSERT INTO t VALUES (${names.map(() => n)}, named_struct(${names.map((name) => `${JSON.stringify(name)}, ${n}`)}))`,
    ),
    "DELETE FROM t WHERE file_row_number = 1",
    'UPDATE t SET `a.b` = 2, s.`a.b` = 7 WHERE `a"b` = 3',
    "OPTIMIZE t ZORDER BY (`a``b`, s.`a'b`)",
  );
  const table = await DeltaTable.open(t);
  await table.merge(table.scan(), { on: "target.rowid = source.rowid" }).whenMatchedUpdateAll().execute();
  await table.checkpoint();
  const all = (n) => Object.fromEntries(names.map((name) => [name, n]));
  expect(await read(t, { where: "__proto__ >= 2 AND s.__proto__ >= 2" })).toEqual([
    { ...all(2), s: all(2) },
    { ...all(3), "a.b": 2, s: { ...all(3), "a.b": 7 } },
  ]);
  expect(await rowsOf(table.changes({ from: 4 }))).toHaveLength(3);
});

test("awkward partition values come back as they went in", async () => {
  const values = [
    "..",
    ".",
    "a/b",
    "a\\b",
    " a ",
    "%2F",
    "a=b",
    "NULL",
    "null",
    "__HIVE_DEFAULT_PARTITION__",
    "a\nb",
    "é😀",
    "*?[",
    "x".repeat(300),
    `${"x".repeat(300)}y`,
    "😀".repeat(80),
    "a",
    "A",
    "#?",
  ];
  const t = temporaryFolder();
  await writeDelta(t, select(`SELECT 1 id, unnest([${values.map((value) => `'${value}'`)}, NULL]) p`), {
    partitionBy: ["p"],
  });
  await sql(t, "UPDATE t SET id = 2");
  await (await DeltaTable.open(t)).vacuum({ retain: "0s", force: true });
  expect(await read(t)).toEqual(sorted([...values, null].map((p) => ({ id: 2, p }))));
});

test("each type can be a partition column", async () => {
  const t = await tableOf(
    `CREATE TABLE t (id INT, a BOOLEAN, b BIGINT, c FLOAT, d DOUBLE, e DATE, f TIMESTAMP_NTZ, g BINARY, h DECIMAL(2,2))
      PARTITIONED BY (a, b, c, d, e, f, g, h)`,
    "INSERT INTO t VALUES (1, true, -9223372036854775808, 0.1, double('-inf'), '0001-01-01', '2024-01-01 00:00:00.000001', X'41', -0.01)",
  );
  expect(actionsOf(t, 1, "add")[0].partitionValues).toEqual({
    ...{ a: "true", b: "-9223372036854775808", c: "0.1", d: "-Infinity", e: "0001-01-01" },
    ...{ f: "2024-01-01 00:00:00.000001", g: "A", h: "-0.01" },
  });
  expect(
    await valuesOf(t, "id", {
      where: "a AND b < 0 AND c = 0.1F AND d < 0 AND e < '1000-01-01' AND g = X'41' AND h < 0",
    }),
  ).toEqual([1]);
});

test("statistics cover nested fields, and count a null parent", async () => {
  const t = await tableOf(
    "CREATE TABLE t (s STRUCT<a: INT, b: STRING>, nothing INT, d DECIMAL(2,2), day DATE)",
    "INSERT INTO t VALUES (NULL, NULL, -0.5, '2024-01-01'), (named_struct('a', 1, 'b', NULL), NULL, 0.5, NULL), (named_struct('a', 2, 'b', 'x\\u0000y'), NULL, 0, NULL)",
  );
  expect(JSON.parse(actionsOf(t, 1, "add")[0].stats)).toEqual({
    numRecords: 3,
    minValues: { s: { a: 1, b: "x\0y" }, d: -0.5, day: "2024-01-01" },
    maxValues: { s: { a: 2, b: "x\0y" }, d: 0.5, day: "2024-01-01" },
    nullCount: { s: { a: 1, b: 2 }, nothing: 3, d: 0, day: 2 },
  });
});

test("statistics hold for a file of many row groups, with long strings and NaN in some", async () => {
  const t = temporaryFolder();
  const rows =
    select(`SELECT i, CASE i WHEN 5000 THEN repeat('z', 5000) WHEN 5001 THEN repeat('A', 5000) ELSE 'm' END s,
    CASE WHEN i = 3000 THEN 'nan'::DOUBLE ELSE 1 END x, CASE WHEN i > 7000 THEN i END late FROM range(9000) r(i)`);
  await writeDelta(t, rows, { writer: { rowGroupSize: 2048 } });
  expect(await valuesOf(t, "i", { where: "s > 'y'" })).toEqual([5000n]);
  expect(await valuesOf(t, "i", { where: "s < 'B'" })).toEqual([5001n]);
  expect(await valuesOf(t, "i", { where: "x > 2" })).toEqual([3000n]);
  const stats = JSON.parse(actionsOf(t, 0, "add")[0].stats);
  expect([stats.maxValues.x, stats.nullCount.late]).toEqual([undefined, 7001]);
  expect(await valuesOf(t, "i", { where: "late < 7002" })).toEqual([7001n]);
});

test.each([
  ["'delta.dataSkippingNumIndexedCols' = '1'", ["a"]],
  ["'delta.dataSkippingStatsColumns' = 'c, b'", ["b", "c"]],
])("%s chooses the columns with statistics", async (property, names) => {
  const t = await tableOf(
    `CREATE TABLE t (a INT, b INT, c INT) TBLPROPERTIES (${property})`,
    "INSERT INTO t VALUES (1, 2, 3)",
  );
  expect(Object.keys(JSON.parse(actionsOf(t, 1, "add")[0].stats).minValues)).toEqual(names);
});

test("writer settings choose the codec, the sizes and Bloom filters", async () => {
  const t = temporaryFolder();
  const writer = { compression: "zstd", rowGroupSize: 2048, targetFileSize: "100KB", bloomFilters: true };
  const { metrics } = await writeDelta(t, select("SELECT md5(i::VARCHAR) s, i % 3 k FROM range(30000) r(i)"), {
    writer,
  });
  expect(metrics.numFiles).toBeGreaterThan(2);
  await using engine = await Engine.open({}, [t]);
  const facts = "min(compression), max(row_group_num_rows)::INT, count(bloom_filter_offset) > 0";
  expect(await engine.rows(`SELECT ${facts} FROM parquet_metadata('${join(t, "*.parquet")}')`)).toEqual([
    ["ZSTD", 2048, true],
  ]);
});
