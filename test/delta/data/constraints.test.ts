import { describe, expect, test } from "vitest";
import { DeltaTable, writeDelta } from "../../../lib/index.ts";
import { actionsOf, failure, read, select, sql, tableOf, valuesOf } from "../tables.ts";

const violated = (pattern) => failure("CONSTRAINT_VIOLATED", pattern);

describe.each(["false", "true"])("with deletion vectors %s", (vectors) => {
  const stock = (...more) =>
    tableOf(
      `CREATE TABLE t (id INT NOT NULL, n INT) TBLPROPERTIES ('delta.enableDeletionVectors' = '${vectors}')`,
      "INSERT INTO t VALUES (1, 5), (2, 0), (3, -1)",
      "DELETE FROM t WHERE id = 3",
      "ALTER TABLE t ADD CONSTRAINT stocked CHECK (n >= 0)",
      ...more,
    );

  test("every kind of write is checked, and a refusal changes nothing", async () => {
    const t = await stock();
    for (const statement of [
      "INSERT INTO t VALUES (4, -1)",
      "UPDATE t SET n = n - 1",
      "MERGE INTO t USING (SELECT 1 AS id, -1 AS n) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *",
      "MERGE INTO t USING (SELECT 9 AS id, -1 AS n) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *",
    ]) {
      await expect(sql(t, statement)).rejects.toMatchObject(violated(/stocked.*n = -1/));
    }
    await expect(sql(t, "UPDATE t SET id = NULL")).rejects.toMatchObject(violated(/id is NOT NULL/));
    await expect(sql(t, "ALTER TABLE t ADD CONSTRAINT big CHECK (n > 0)")).rejects.toMatchObject(
      violated(/in the way/),
    );
    expect((await DeltaTable.open(t)).version).toBe(3);
  });

  test("rows that an operation leaves alone are neither checked nor computed", async () => {
    const t = await stock(
      "UPDATE t SET n = n - 1 WHERE id = 1",
      "UPDATE t SET n = 8 / n WHERE n != 0",
      "UPDATE t SET n = n + 0 / (id - 3)",
      `MERGE INTO t USING (VALUES (1, -1), (2, -1), (7, 1), (8, -1), (NULL, -1)) s(id, n) ON t.id = s.id
        WHEN MATCHED AND t.n > 0 THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED AND s.n > 0 THEN INSERT *`,
      "MERGE INTO t USING (VALUES (1, -1), (9, 1)) s(id, n) ON t.id = s.id WHEN NOT MATCHED THEN INSERT *",
      "MERGE INTO t USING (VALUES (1, 0)) s(id, n) ON t.id = s.id WHEN NOT MATCHED AND 1 / s.n > 0 THEN INSERT *",
      "MERGE INTO t USING (VALUES (1, '3'), (99, 'x')) s(id, n) ON t.id = s.id WHEN MATCHED THEN UPDATE SET *",
      "DELETE FROM t WHERE 1 / (id - 3) > 100",
    );
    expect((await read(t)).map(Object.values)).toEqual([
      [1, 3],
      [2, 0],
      [7, 1],
      [9, 1],
    ]);
  });
});

test("NOT NULL holds inside a struct, and can be set only where no row is null", async () => {
  const t = await tableOf("CREATE TABLE t (id INT, s STRUCT<a: INT NOT NULL>)", "INSERT INTO t VALUES (1, NULL)");
  await expect(sql(t, "INSERT INTO t VALUES (2, named_struct('a', NULL))")).rejects.toMatchObject(violated(/s\.a/));
  await expect(sql(t, "ALTER TABLE t ALTER COLUMN s SET NOT NULL")).rejects.toMatchObject(violated(/column s/));
  await sql(t, "ALTER TABLE t ALTER COLUMN id SET NOT NULL");
  await expect(sql(t, "INSERT INTO t (s) VALUES (NULL)")).rejects.toMatchObject(violated(/column id/));
});

test("a generated column is filled, checked when given, and follows updates", async () => {
  const t = await tableOf(
    "CREATE TABLE t (at TIMESTAMP, day DATE GENERATED ALWAYS AS (CAST(at AS DATE))) PARTITIONED BY (day)",
    "INSERT INTO t (at) VALUES ('2024-01-31 23:00:00')",
    "INSERT INTO t VALUES ('2024-03-01', '2024-03-01'), ('2024-04-01', DEFAULT)",
    "UPDATE t SET at = at + INTERVAL 2 HOURS",
  );
  expect(await valuesOf(t, "day")).toEqual(["2024-02-01", "2024-03-01", "2024-04-01"]);
  await expect(sql(t, "INSERT INTO t VALUES ('2024-03-01', '2024-03-02')")).rejects.toMatchObject(
    violated(/generated/),
  );
});

test("a default fills a column that is left out, but not an explicit null", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id INT, s STRING DEFAULT 'new')",
    "INSERT INTO t VALUES (1, NULL), (2, DEFAULT)",
  );
  await writeDelta(t, select("SELECT 3 id"), { mode: "append" });
  await sql(t, "ALTER TABLE t ALTER COLUMN s SET DEFAULT 'newer'", "UPDATE t SET s = DEFAULT WHERE id = 3");
  await sql(t, "ALTER TABLE t ALTER COLUMN s DROP DEFAULT", "INSERT INTO t (id) VALUES (4)");
  expect((await read(t)).map(({ s }) => s)).toEqual([null, "new", "newer", null]);
});

test("identity values are unique across inserts and merges, and ask nothing of readers", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 10 INCREMENT BY -2), n INT)",
    "INSERT INTO t (n) VALUES (1), (2)",
    `MERGE INTO t USING (VALUES (2), (3), (4)) s(n) ON t.n = s.n WHEN MATCHED THEN UPDATE SET *
      WHEN NOT MATCHED AND s.n = 3 THEN INSERT * WHEN NOT MATCHED THEN INSERT (n) VALUES (s.n)`,
  );
  expect(await valuesOf(t, "id")).toEqual([4n, 6n, 8n, 10n]);
  expect(actionsOf(t, 0, "protocol")[0].minReaderVersion).toBe(1);
  await expect(sql(t, "INSERT INTO t VALUES (1, 1)")).rejects.toMatchObject(failure("SCHEMA_MISMATCH"));
  await expect(sql(t, "UPDATE t SET id = 1")).rejects.toMatchObject(failure("INVALID_SQL"));
});

test("an append-only table takes appends and compaction, and nothing else", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id INT) TBLPROPERTIES ('delta.appendOnly' = 'true')",
    "INSERT INTO t VALUES (1)",
    "INSERT INTO t VALUES (2)",
    "OPTIMIZE t",
  );
  for (const statement of ["DELETE FROM t", "UPDATE t SET id = 0", "INSERT OVERWRITE t VALUES (3)"]) {
    await expect(sql(t, statement)).rejects.toMatchObject(failure("APPEND_ONLY"));
  }
  expect(await valuesOf(t, "id")).toEqual([1, 2]);
});
