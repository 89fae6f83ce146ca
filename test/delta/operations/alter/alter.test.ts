import { expect, test } from "vitest";
import { DeltaTable } from "../../../../lib/index.ts";
import { temporaryFolder } from "../../../storage/temporary-folder.ts";
import { actionsOf, failure, read, rowsOf, select, sql, tableOf, valuesOf } from "../../tables.ts";

test("columns are renamed and dropped once the table has mapping, and a dropped one stays gone", async () => {
  const columns = { id: "int", p: "int", s: "struct<a: int, b: int>", gone: "int" };
  const table = await DeltaTable.create(temporaryFolder(), { columns, partitionBy: ["p"] });
  await table.append(select("SELECT 1 id, 2 p, {'a': 3, 'b': 4} s, 5 gone"));
  await expect(table.renameColumn("id", "key")).rejects.toMatchObject(failure("INVALID_ARGUMENT", /columnMapping/));
  await table.setProperties({ "delta.columnMapping.mode": "name" });
  await table.renameColumn("p", "the part");
  await table.renameColumn("s.a", "c");
  await table.dropColumns(["gone", "s.b"]);
  await table.addColumns({ gone: "int", "s.b": "string" });
  expect(await read(table.location, { where: "`the part` = 2 AND s.c = 3" })).toEqual([
    { id: 1, "the part": 2, s: { c: 3, b: null }, gone: null },
  ]);
  await table.restore({ version: 1 });
  await table.append(select("SELECT 6 id, 6 p, 6 gone"));
  expect(await valuesOf(table.location, "gone")).toEqual([5, 6]);
});

test("widening reads old files as the new type, and skips by their statistics", async () => {
  const t = await tableOf(
    `CREATE TABLE t (n INT, f FLOAT, d DECIMAL(3,1), day DATE, l ARRAY<INT>, m MAP<STRING, INT>, p INT) PARTITIONED BY (p)
      TBLPROPERTIES ('delta.enableTypeWidening' = 'true')`,
    "INSERT INTO t VALUES (1, 0.1, 1.5, '2024-01-31', array(1), map('k', 1), 1)",
    ...[
      "n TYPE BIGINT",
      "f TYPE DOUBLE",
      "d TYPE DECIMAL(20,3)",
      "day TYPE TIMESTAMP_NTZ",
      "l.element TYPE DOUBLE",
      "m.value TYPE BIGINT",
      "p TYPE BIGINT",
    ].map((change) => `ALTER TABLE t ALTER COLUMN ${change}`),
  );
  expect(await read(t, { where: "n = 1 AND f > 0.1 AND d = 1.5 AND day = '2024-01-31 00:00:00'" })).toEqual([
    {
      n: 1n,
      f: Math.fround(0.1),
      d: "1.500",
      day: "2024-01-31T00:00:00.000000",
      l: [1],
      m: new Map([["k", 1n]]),
      p: 1n,
    },
  ]);
  expect(JSON.parse(actionsOf(t, 6, "metaData")[0].schemaString).fields[4].metadata).toEqual({
    "delta.typeChanges": [{ fromType: "integer", toType: "double", fieldPath: "element" }],
  });
  await expect(sql(t, "ALTER TABLE t ALTER COLUMN n TYPE INT")).rejects.toMatchObject(failure("INVALID_SCHEMA"));
});

test.each([
  ["DROP COLUMNS (n)", "INVALID_ARGUMENT"],
  ["DROP COLUMNS (p)", "INVALID_ARGUMENT"],
  ["DROP COLUMNS (absent)", "COLUMN_NOT_FOUND"],
  ["RENAME COLUMN id TO P", "INVALID_SCHEMA"],
  ["ADD COLUMNS (x INT NOT NULL)", "INVALID_SCHEMA"],
  ["ADD CONSTRAINT lucky CHECK (rand() > 0)", "INVALID_SCHEMA"],
  ["SET TBLPROPERTIES ('delta.nonsense' = '1')", "INVALID_ARGUMENT"],
  ["SET TBLPROPERTIES ('delta.appendOnly' = 'maybe')", "INVALID_ARGUMENT"],
  ["SET TBLPROPERTIES ('delta.feature.nonsense' = 'supported')", "UNSUPPORTED"],
  ["SET TBLPROPERTIES ('delta.columnMapping.mode' = 'none')", "UNSUPPORTED"],
  ["CLUSTER BY (id)", "INVALID_SCHEMA"],
])("ALTER TABLE t %s is refused as %s", async (change, code) => {
  const t = await tableOf(
    "CREATE TABLE t (id INT, n INT, p INT) PARTITIONED BY (p) TBLPROPERTIES ('delta.columnMapping.mode' = 'name', 'delta.constraints.c' = 'n > 0')",
  );
  await expect(sql(t, `ALTER TABLE t ${change}`)).rejects.toMatchObject(failure(code));
});

test("turning on row tracking numbers the rows already there, and changes none", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id INT) TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')",
    "INSERT INTO t VALUES (1), (2)",
    "ALTER TABLE t SET TBLPROPERTIES ('delta.enableRowTracking' = 'true')",
    "INSERT INTO t VALUES (3)",
  );
  expect([2, 3].map((version) => actionsOf(t, version, "add")[0].baseRowId)).toEqual([0, 2]);
  expect(await valuesOf(t, "id")).toEqual([1, 2, 3]);
  expect(await rowsOf((await DeltaTable.open(t)).changes({ from: 2, columns: ["id"] }))).toEqual([{ id: 3 }]);
});

test("properties and domains are set and removed", async () => {
  const table = await DeltaTable.create(temporaryFolder(), { columns: { id: "int" }, name: "orders" });
  await table.setProperties({ owner: "me", team: "us", "delta.LOGretentionDuration": "2w" });
  await table.unsetProperties(["team"]);
  await table.setDomainMetadata("mine", "{}");
  await table.setDomainMetadata("mine", null);
  expect(await table.detail()).toMatchObject({ name: "orders", version: 4 });
  expect((await table.detail()).properties).toEqual({ owner: "me", "delta.logRetentionDuration": "interval 14 days" });
  expect((await DeltaTable.open(table.location)).domainMetadata("mine")).toBeUndefined();
});
