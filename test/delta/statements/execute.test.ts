import { expect, test } from "vitest";
import { executeSql } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { failure, logFile, read, setTime, sql, tableOf, valuesOf } from "../tables.ts";

const start = () => tableOf("CREATE TABLE t (id INT, s STRING)", "INSERT INTO t VALUES (1, 'a'), (2, 'b')");

test("CREATE TABLE fails, does nothing or replaces, as asked", async () => {
  const t = await start();
  await expect(sql(t, "CREATE TABLE t (x INT)")).rejects.toMatchObject(failure("TABLE_EXISTS"));
  expect(await sql(t, "CREATE TABLE IF NOT EXISTS t (x INT)")).toMatchObject({ committed: false });
  await sql(t, "CREATE OR REPLACE TABLE t PARTITIONED BY (s) AS SELECT s, id * 2 AS twice FROM t WHERE id > 1");
  expect(await read(t)).toEqual([{ s: "b", twice: 4 }]);
});

test("INSERT takes rows by position, by listed column, by name and from another version", async () => {
  const [t, copy] = [await start(), temporaryFolder()];
  await executeSql(`CREATE TABLE delta.\`${copy}\` AS SELECT * FROM '${t}'`);
  await sql(
    t,
    "INSERT OVERWRITE t SELECT 3, 'c'",
    "INSERT INTO t (s, id) VALUES ('d', 4)",
    `INSERT INTO t BY NAME SELECT upper(c.s) AS s, c.id + 4 AS id FROM '${copy}' c`,
    "INSERT INTO t SELECT * FROM t VERSION AS OF 1 WHERE id = 1",
  );
  expect((await read(t)).map(({ id, s }) => id + s)).toEqual(["1a", "3c", "4d", "5A", "6B"]);
});

test("UPDATE and DELETE take aliases, and every assignment sees the old row", async () => {
  const t = await start();
  await sql(t, "UPDATE t x SET x.id = x.id + 10, s = string(id)", "DELETE FROM t AS x WHERE x.id = 11");
  expect(await read(t)).toEqual([{ id: 12, s: "2" }]);
});

test("RESTORE takes a time, and DESCRIBE tells of it", async () => {
  const t = await start();
  await sql(t, "TRUNCATE TABLE t");
  for (const version of [0, 1]) setTime(logFile(t, version), "2020-01-01");
  await sql(t, "RESTORE TABLE t TO TIMESTAMP AS OF '2020-06-01'");
  expect(await valuesOf(t, "id")).toEqual([1, 2]);
  expect((await sql(t, "DESCRIBE HISTORY t LIMIT 2")).history.map(({ operation }) => operation)).toEqual([
    "RESTORE",
    "TRUNCATE",
  ]);
  expect((await sql(t, "DESCRIBE DETAIL t")).detail).toMatchObject({ version: 3, numFiles: 1, numRows: 2 });
});

test.each([
  ["INSERT INTO t VALUES (1)", "INVALID_SQL"],
  ["INSERT INTO t VALUES ('x', 'x')", "BAD_VALUE"],
  ["UPDATE t SET id = 1, id = 2", "INVALID_SQL"],
  ["UPDATE t SET absent = 1", "COLUMN_NOT_FOUND"],
  ["UPDATE t SET id = 2147483647 + id", "BAD_VALUE"],
  ["DELETE FROM t WHERE id", "INVALID_SQL"],
  ["DELETE FROM other", "TABLE_NOT_FOUND"],
  ["VACUUM t RETAIN 1 HOURS", "INVALID_ARGUMENT"],
])("%s fails as %s", async (statement, code) => {
  await expect(sql(await start(), statement)).rejects.toMatchObject(failure(code));
});
