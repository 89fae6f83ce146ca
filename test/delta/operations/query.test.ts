import { join } from "node:path";
import { tableFromJSON } from "apache-arrow";
import { expect, test } from "vitest";
import { DeltaTable, queryTables } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { failure, rowsInOrder, rowsOf, select, tableOf } from "../tables.ts";

test("a query joins tables, versions and Arrow data", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id INT, n INT)",
    "INSERT INTO t VALUES (1, 1), (2, 2)",
    "UPDATE t SET n = n * 10",
  );
  const tables = {
    now: await DeltaTable.open(t),
    Before: await DeltaTable.open(t, { version: 1 }),
    names: tableFromJSON([
      { id: 1, name: "a" },
      { id: 2, name: "b" },
    ]),
    unused: { [Symbol.iterator]: () => expect.unreachable("A table that the query does not name is not opened.") },
  };
  const query =
    "WITH d AS (SELECT id, now.n - before.n gain FROM now JOIN before USING (id)) SELECT name, gain FROM d JOIN names USING (id) ORDER BY gain DESC; -- done";
  expect(await rowsInOrder(queryTables(query, tables))).toEqual([
    { name: "b", gain: 18 },
    { name: "a", gain: 9 },
  ]);
});

test("the engine's own types arrive as Delta's", async () => {
  expect(await rowsOf(select("SELECT sum(1) total, NULL nothing, TIME '10:00' AS time, 1 a, 2 a"))).toEqual([
    { total: "1", nothing: null, time: "10:00:00", a: 1, a_1: 2 },
  ]);
});

test("a query is one SELECT, and reads no file", async () => {
  const path = join(temporaryFolder(), "a.csv");
  await select("SELECT 1 id").toFile(path);
  for (const query of [
    "SELEC 1",
    "SELECT 1; SELECT 2",
    `COPY (SELECT 1) TO '${path}'`,
    `FROM read_csv('${path}')`,
    `FROM '${path}'`,
    "FROM absent",
  ]) {
    await expect(rowsOf(select(query)), query).rejects.toMatchObject(failure("INVALID_SQL"));
  }
});

test.each([
  ["SELEC 1", /syntax error/],
  ["DROP TABLE t", /dialect\.$/],
  ["SHOW TABLES", /cannot list tables/],
  ["PIVOT (SELECT 1 n) ON n USING count(*)", /must list its values/],
])("the refusal of %s says why", async (query, message) => {
  await expect(rowsOf(select(query))).rejects.toMatchObject(failure("INVALID_SQL", message));
});

test("a query may describe rows, or pivot on listed values", async () => {
  expect(await rowsOf(select("DESCRIBE SELECT 1 n"))).toMatchObject([{ column_name: "n" }]);
  expect(await rowsOf(select("PIVOT (SELECT 'a' n) ON n IN ('a') USING max(n)"))).toEqual([{ a: "a" }]);
});
