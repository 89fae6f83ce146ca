import { rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { DeltaTable } from "../../../lib/index.ts";
import { logFile, rowsOf, select, sql, tableOf } from "../tables.ts";

const FEED = "'delta.enableChangeDataFeed' = 'true'";
const MAPPED = `${FEED}, 'delta.columnMapping.mode' = 'name'`;

/** Version 1 has the rows. */
const start = (columns, values, properties = FEED, layout = "") =>
  tableOf(`CREATE TABLE t (${columns}) ${layout} TBLPROPERTIES (${properties})`, `INSERT INTO t VALUES ${values}`);

async function replace(location, query, options = {}) {
  await (await DeltaTable.open(location)).write(select(query), {
    mode: "overwrite",
    schemaMode: "overwrite",
    ...options,
  });
}

/** Each as its version, its kind and its values. */
async function listed(changes) {
  const rows = await rowsOf(changes);
  return rows
    .map(({ _commit_version, _change_type, _commit_timestamp, ...row }) => [Number(_commit_version), _change_type, row])
    .sort((a, b) => a[0] - b[0] || a[1].localeCompare(b[1]));
}

const changesOf = async (location, options) => listed((await DeltaTable.open(location)).changes(options));

describe.each([FEED, MAPPED])("with %s", (properties) => {
  test("rows keep their values across new partitions, from any start and when followed", async () => {
    const t = await start("id INT, day STRING", "(1, 'mon')", properties, "PARTITIONED BY (day)");
    await replace(t, "SELECT 2 AS id, 'tue' AS day", { partitionBy: ["id"] });
    const expected = [
      [1, "insert", { id: 1, day: "mon" }],
      [2, "delete", { id: 1, day: "mon" }],
      [2, "insert", { id: 2, day: "tue" }],
    ];
    expect(await changesOf(t, { from: 0 })).toEqual(expected);
    expect(await changesOf(t, { from: 2 })).toEqual(expected.slice(1));
    for await (const commit of (await DeltaTable.open(t)).follow({ from: 2 })) {
      expect(await listed(commit.changes)).toEqual(expected.slice(1));
      break;
    }
  });

  test("values take a new type, nested ones too, and come back through a restore", async () => {
    const t = await start("n INT, s STRUCT<a: INT, b: INT>", "(7, named_struct('a', 1, 'b', 2))", properties);
    await sql(t, "UPDATE t SET n = 8");
    await replace(t, "SELECT '9' AS n, {a: '3'} AS s");
    expect(await changesOf(t, { from: 2, where: "n > '7'" })).toEqual([
      [2, "update_postimage", { n: "8", s: { a: "1" } }],
      [3, "delete", { n: "8", s: { a: "1" } }],
      [3, "insert", { n: "9", s: { a: "3" } }],
    ]);
    await sql(t, "RESTORE t TO VERSION AS OF 1");
    expect(await changesOf(t, { from: 4 })).toEqual([
      [4, "delete", { n: 9, s: { a: 3, b: null } }],
      [4, "insert", { n: 7, s: { a: 1, b: 2 } }],
    ]);
  });

  test.each([
    ["a value that does not fit", "SELECT 1 AS id, 5 AS x", "x", /"007" is not exactly an int/],
    ["a type with no conversion", "SELECT 1 AS id, [5] AS x", "x", /x from string to array/],
    ["a column that may have been renamed", "SELECT 1 AS id, 'a' AS y", "y", /whether y is one of them renamed/],
  ])("%s is refused before any row, and the remedies work", async (_, query, name, reason) => {
    const t = await start("id INT, x STRING", "(0, '1')", properties);
    await sql(t, "INSERT INTO t VALUES (0, '007')");
    await replace(t, query);
    await sql(t, "INSERT INTO t (id) VALUES (2)");
    const table = await DeltaTable.open(t);
    for (const from of [1, 3]) {
      const error = await table
        .changes({ from })
        .rows()
        [Symbol.asyncIterator]()
        .next()
        .catch((thrown) => thrown);
      expect(error).toMatchObject({ code: "CHANGE_FEED_UNAVAILABLE", message: expect.stringMatching(reason) });
      expect(error.message).toContain("Read the whole table at version 3");
    }
    expect(await changesOf(t, { from: 4 })).toEqual([[4, "insert", { id: 2, [name]: null }]]);
    expect((await rowsOf(table.changes({ from: 3, columns: ["id"] }))).map(({ id }) => id)).toEqual([0, 0, 1, 2]);
  });
});

test("a mapped column is followed through renames on both sides of a rewrite, and a namesake is not taken for it", async () => {
  const t = await start("a INT, s STRUCT<x: INT>, c INT", "(1, named_struct('x', 2), 3)", MAPPED);
  await sql(t, "ALTER TABLE t RENAME COLUMN a TO b");
  await replace(t, "SELECT '4' AS b, {x: 5} AS s, 6 AS c");
  await sql(
    t,
    "ALTER TABLE t RENAME COLUMN b TO d",
    "ALTER TABLE t RENAME COLUMN s.x TO y",
    "ALTER TABLE t DROP COLUMN c",
    "ALTER TABLE t ADD COLUMN c INT",
  );
  expect(await changesOf(t, { from: 1 })).toEqual([
    [1, "insert", { d: "1", s: { y: 2 }, c: null }],
    [3, "delete", { d: "1", s: { y: 2 }, c: null }],
    [3, "insert", { d: "4", s: { y: 5 }, c: null }],
  ]);
});

test("a restore that brings back a dropped column tells the values that reappear", async () => {
  const t = await start("id INT, note STRING", "(1, 'kept')", MAPPED);
  await sql(t, "ALTER TABLE t DROP COLUMN note", "RESTORE t TO VERSION AS OF 1");
  const expected = [
    [1, "insert", { id: 1, note: null }],
    [3, "delete", { id: 1, note: null }],
    [3, "insert", { id: 1, note: "kept" }],
  ];
  expect(await changesOf(t, { from: 1 })).toEqual(expected);
  expect(await changesOf(t, { from: 3 })).toEqual(expected.slice(1));
});

test("deleted rows whose definition has been cleaned from the log are refused", async () => {
  const t = await start("id INT", "(1)");
  await replace(t, "SELECT 'a' AS id");
  await (await DeltaTable.open(t)).checkpoint();
  for (const version of [0, 1]) rmSync(logFile(t, version));
  await expect(changesOf(t, { from: 2 })).rejects.toMatchObject({ code: "CHANGE_FEED_UNAVAILABLE" });
});
