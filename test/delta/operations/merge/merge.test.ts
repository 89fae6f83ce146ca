import { expect, test } from "vitest";
import { DeltaTable } from "../../../../lib/index.ts";
import { read, select, sql, tableOf } from "../../tables.ts";

const on = "target.id = source.id";
const start = async () =>
  DeltaTable.open(
    await tableOf(
      "CREATE TABLE t (id INT, n INT)",
      "INSERT INTO t VALUES (1, 1), (5, 5)",
      "INSERT INTO t VALUES (2, 2), (4, 4)",
      "INSERT INTO t VALUES (9, 9)",
    ),
  );
const tuples = async (table) => (await read(table.location)).map(Object.values);

test("an upsert reads only files that may match, and rewrites only those that change", async () => {
  const table = await start();
  const upsert = table
    .merge(select("FROM (VALUES (1, 10), (2, 2), (3, 3)) v(id, n)"), { on })
    .whenMatchedUpdateAll()
    .whenNotMatchedInsertAll();
  expect((await upsert.execute()).metrics).toMatchObject({
    ...{ numSourceRows: 3, numTargetRowsInserted: 1, numTargetRowsUpdated: 1, numTargetRowsCopied: 1 },
    ...{ numTargetFilesScanned: 2, numTargetFilesRemoved: 1 },
  });
  expect(await upsert.execute()).toMatchObject({ committed: false, version: 4 });
});

test("any condition joins, and the first clause that holds acts", async () => {
  const table = await start();
  await table
    .merge(select("FROM (VALUES (1, 2), (4, 5), (20, 30)) v(low, high)"), {
      on: "t.id BETWEEN low AND high",
      targetAlias: "t",
    })
    .whenMatchedDelete({ where: "id = low" })
    .whenMatchedUpdate({ set: { n: "n * high" } })
    .whenNotMatchedInsert({ set: { id: "low" } })
    .whenNotMatchedBySourceUpdate({ set: { n: "-n" } })
    .execute();
  expect(await tuples(table)).toEqual([
    [2, 4],
    [5, 25],
    [9, -9],
    [20, null],
  ]);
});

test("null keys match only under <=>, and a row may be deleted twice over", async () => {
  const table = await start();
  await table.append(select("SELECT NULL::INT id, 0 n"));
  const source = select("SELECT unnest([NULL, 1, 1]) id");
  const deleted = async (condition) =>
    (await table.merge(source, { on: condition }).whenMatchedDelete().execute()).metrics.numTargetRowsDeleted;
  expect([await deleted(on), await deleted("target.id <=> source.id")]).toEqual([1, 1]);
});

test("many keys, and keys of another type, find their rows", async () => {
  for (const keys of [
    "SELECT i id FROM range(4, 500) r(i)",
    "SELECT unnest(['04', '5', '9', '10']) id",
    "SELECT unnest([1.5, 4, 5, 9]) id",
  ]) {
    const table = await start();
    await table.merge(select(keys), { on }).whenMatchedDelete().execute();
    expect(await tuples(table), keys).toEqual([
      [1, 1],
      [2, 2],
    ]);
  }
});

test("schema evolution adds the source's columns and nested fields, apart from those left out", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id INT, s STRUCT<a: INT>)",
    "INSERT INTO t VALUES (1, named_struct('a', 1)), (2, named_struct('a', 2))",
  );
  const source = select("SELECT unnest([2, 3]) id, {'a': 7, 'b': 8} s, 'x' more, 'U' op");
  await (await DeltaTable.open(t))
    .merge(source, { on, schemaMode: "merge" })
    .whenMatchedUpdateAll({ except: ["op"] })
    .whenNotMatchedInsertAll({ except: ["op"] })
    .execute();
  await sql(
    t,
    "MERGE WITH SCHEMA EVOLUTION INTO t USING (SELECT 1 AS id, 5 AS late) v ON t.id = v.id WHEN MATCHED THEN UPDATE SET late = v.late",
  );
  expect(await read(t)).toEqual([
    { id: 1, s: { a: 1, b: null }, more: null, late: 5 },
    { id: 2, s: { a: 7, b: 8 }, more: "x", late: null },
    { id: 3, s: { a: 7, b: 8 }, more: "x", late: null },
  ]);
});

test("an upsert compares nested values and variants", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id INT, m MAP<STRING, INT>, v VARIANT)",
    `INSERT INTO t VALUES (1, map('a', 1), parse_json('1')), (2, map('a', 1), parse_json('1')), (3, map('a', 1), parse_json('1'))`,
  );
  const source = select(
    `FROM (VALUES (1, MAP {'a': 1}, '1'), (2, MAP {'a': NULL}, '1'), (3, MAP {'a': 1}, '"1"')) v(id, m, v)`,
  );
  const { metrics } = await (await DeltaTable.open(t)).merge(source, { on }).whenMatchedUpdateAll().execute();
  expect(metrics.numTargetRowsUpdated).toBe(2);
});
