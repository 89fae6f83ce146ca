/** Spark writes a table with each feature, and we return the rows and the changes that Spark returns. */

import { readFileSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { DeltaTable } from "../../lib/index.ts";
import { EVERY_TYPE } from "../delta/every-type.ts";
import { actionsOf, filesUnder, logFile, read, rowsOf, sql } from "../delta/tables.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { spark } from "./peers/spark.ts";
import { changesInSpark, inSpark } from "./peers/spark-tables.ts";

async function expectSameRows(t, where = "true") {
  const theirs = await inSpark(t, `SELECT * FROM t WHERE ${where}`);
  expect(theirs.length).toBeGreaterThan(0);
  expect(await read(t, { where })).toEqual(theirs);
}

test.each([
  [
    "INT96",
    { "spark.sql.parquet.outputTimestampType": "INT96", "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED" },
    "none",
  ],
  ["the legacy format", { "spark.sql.parquet.writeLegacyFormat": "true" }, "name"],
  ["microseconds", { "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS" }, "id"],
])("every type, written with %s", async (_, settings, mode) => {
  const t = temporaryFolder();
  const create = `CREATE TABLE t (${EVERY_TYPE.columns}) USING DELTA TBLPROPERTIES ('delta.columnMapping.mode' = '${mode}')`;
  // Spark turns a null struct in VALUES into a struct of nulls, so a third row holds the null one.
  await inSpark(t, [create, `INSERT INTO t VALUES ${EVERY_TYPE.values}`, "INSERT INTO t (id) VALUES (3)"], settings);
  await expectSameRows(t);
  expect(await read(t, { where: "id = 1" })).toEqual([EVERY_TYPE.rows[0]]);
  await expectSameRows(
    t,
    "at > '2024-01-31 13:45:00' AND big > 9223372036854775806 AND cents < 0 AND inside.deep.s = ''",
  );
});

test("partitions of every type, with awkward values", async () => {
  const t = temporaryFolder();
  await inSpark(t, [
    `CREATE TABLE t (id INT, s STRING, d DECIMAL(12,10), x DOUBLE, day DATE, at TIMESTAMP, local TIMESTAMP_NTZ, b BINARY, flag BOOLEAN)
      USING DELTA PARTITIONED BY (s, d, x, day, at, local, b, flag)`,
    `INSERT INTO t VALUES (1, 'a:b/c %20+é', 0.0000000001, 1e30, '2024-01-31', '2024-01-31 01:02:03.000004', '2024-01-31 01:02:03.5', X'4101', true),
      (2, '', 0, double('NaN'), NULL, NULL, NULL, NULL, NULL)`,
  ]);
  await expectSameRows(t);
  await sql(t, "UPDATE t SET id = id + 10");
  await expectSameRows(t, "id > 10 AND (at > '2024-01-31' OR d = 0)");
});

test("widened types", async () => {
  const t = temporaryFolder();
  await inSpark(t, [
    `CREATE TABLE t (n SMALLINT, f FLOAT, d DECIMAL(3,1), day DATE, l ARRAY<INT>) USING DELTA
      TBLPROPERTIES ('delta.enableTypeWidening' = 'true', 'delta.feature.timestampNtz' = 'supported')`,
    "INSERT INTO t VALUES (1, 0.1, 1.5, '2024-01-31', array(1))",
    ...["n TYPE DECIMAL(12,1)", "f TYPE DOUBLE", "day TYPE TIMESTAMP_NTZ"].map(
      (change) => `ALTER TABLE t ALTER COLUMN ${change}`,
    ),
  ]);
  await sql(t, "ALTER TABLE t ALTER COLUMN d TYPE DECIMAL(25,3)", "ALTER TABLE t ALTER COLUMN l.element TYPE BIGINT");
  await sql(t, "INSERT INTO t VALUES (99999.5, 0.1, 1.555, '2024-01-31 10:00:00', array(3000000000))");
  await expectSameRows(t, "n >= 1 AND day >= TIMESTAMP_NTZ '2024-01-31 00:00:00'");
});

test("a void column reads as nulls, and the table stays writable", async () => {
  const t = temporaryFolder();
  await spark.python(`spark.sql("SELECT 1 id, NULL nothing").write.format("delta").save(args)`, t);
  expect(actionsOf(t, 0, "metaData")[0].schemaString).toContain('"void"');
  await sql(t, "INSERT INTO t (id) VALUES (2)");
  expect(await read(t)).toEqual([1, 2].map((id) => ({ id, nothing: null })));
  expect(await inSpark(t, "SELECT id FROM t")).toEqual([{ id: 1 }, { id: 2 }]);
});

test.each([false, true])("variants, shredded: %s", async (shredded) => {
  const t = temporaryFolder();
  const documents = [
    '{"a":1,"b":"x"}',
    '{"a":"other","c":[1.5,null,{"d":true}]}',
    "12345678901234567890",
    '"text"',
    '{"a":null}',
    "[]",
    "null",
  ];
  // Spark fails when it is made to shred inside a map.
  const mapOf = (json) => (shredded ? "NULL" : `map('k', parse_json('${json}'), 'n', NULL)`);
  const values = documents.map(
    (json, id) => `(${id}, parse_json('${json}'), array(named_struct('v', parse_json('${json}'))), ${mapOf(json)})`,
  );
  const settings = {
    "spark.sql.variant.writeShredding.enabled": String(shredded),
    "spark.sql.variant.inferShreddingSchema": "false",
    "spark.sql.variant.allowReadingShredded": "true",
    ...(shredded ? { "spark.sql.variant.forceShreddingSchemaForTest": "a bigint, b string" } : {}),
  };
  await inSpark(
    t,
    [
      `CREATE TABLE t (id INT, v VARIANT, l ARRAY<STRUCT<v: VARIANT>>, m MAP<STRING, VARIANT>) USING DELTA TBLPROPERTIES ('delta.enableVariantShredding' = '${shredded}')`,
      `INSERT INTO t VALUES ${values}, (9, NULL, NULL, NULL)`,
    ],
    settings,
  );
  expect(readFileSync(`${t}/${actionsOf(t, 1, "add")[0].path}`).includes("typed_value")).toBe(shredded);
  const theirs = await inSpark(t, "SELECT * FROM t", settings);
  expect(await read(t)).toEqual(theirs);
  await sql(t, "UPDATE t SET id = id + 10");
  expect(await inSpark(t, "SELECT id - 10 AS id, v, l, m FROM t", settings)).toEqual(theirs);
  await sql(t, "INSERT INTO t (id, v) VALUES (0, parse_json('null'))");
  expect(await inSpark(t, "SELECT id FROM t WHERE is_variant_null(v)", settings)).toEqual([{ id: 0 }, { id: 16 }]);
});

const LEGACY = {
  "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
  "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
};
const MICROS = { "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS" };

test.each([
  ["DATE '1582-10-15'", "DATE '1000-01-01'", LEGACY, /date before 1582-10-15 in Spark's legacy calendar/],
  ["array(DATE '2024-01-01')", "array(DATE '1582-10-04')", LEGACY, /legacy calendar/],
  ["TIMESTAMP '1900-01-01 00:00:00Z'", "TIMESTAMP '1000-01-01 00:00:00Z'", LEGACY, /time before 1900/],
  [
    "TIMESTAMP '2024-01-01 00:00:00Z'",
    "TIMESTAMP '1000-01-01 00:00:00Z'",
    { ...LEGACY, ...MICROS },
    /time before 1900/,
  ],
  ["TIMESTAMP '9999-12-31 00:00:00Z'", "timestamp_micros(9089380393200000000)", {}, /INT96 time that is out of range/],
])("%s is read, and %s refused where it would be misread", async (safe, misread, settings, message) => {
  const t = temporaryFolder();
  await inSpark(t, `CREATE TABLE t USING DELTA AS SELECT 1 AS id, ${safe} AS v`, settings);
  expect(await read(t)).toEqual(await inSpark(t, "SELECT * FROM t"));
  await inSpark(t, `INSERT INTO t VALUES (2, ${misread})`, settings);
  await expect(read(t)).rejects.toThrow(message);
  await expect(sql(t, "UPDATE t SET id = 3")).rejects.toThrow(message);
  await expect(sql(t, "OPTIMIZE t")).rejects.toThrow(message);
});

test.each([
  [
    "several parts",
    "'delta.checkpointPolicy' = 'classic'",
    { "spark.databricks.delta.checkpoint.partSize": "2" },
    /checkpoint\.0000000002\./,
  ],
  [
    "V2 as JSON",
    "'delta.checkpointPolicy' = 'v2'",
    { "spark.databricks.delta.checkpointV2.topLevelFileFormat": "json" },
    /_sidecars/,
  ],
  [
    "V2 as Parquet, with struct statistics only",
    "'delta.checkpointPolicy' = 'v2', 'delta.checkpoint.writeStatsAsJson' = 'false', 'delta.checkpoint.writeStatsAsStruct' = 'true'",
    { "spark.databricks.delta.checkpointV2.topLevelFileFormat": "parquet" },
    /_sidecars/,
  ],
])("a checkpoint in %s", async (_, properties, settings, pattern) => {
  const t = temporaryFolder();
  await inSpark(
    t,
    [
      `CREATE TABLE t USING DELTA PARTITIONED BY (p) TBLPROPERTIES (${properties}, 'delta.checkpointInterval' = '1', 'delta.enableDeletionVectors' = 'true')
        AS SELECT id, id % 3 AS p, timestamp_micros(id * 1001) AS at, CAST(id / 7 AS DECIMAL(20,4)) AS d FROM range(0, 12, 1, 1)`,
      "DELETE FROM t WHERE id = 4",
    ],
    settings,
  );
  expect(filesUnder(t).join()).toMatch(pattern);
  rmSync(logFile(t, 0));
  await expectSameRows(t, "at >= TIMESTAMP '1970-01-01 00:00:00.011011' OR d < 0.6");
  await sql(t, "UPDATE t SET d = 9 WHERE id IN (1, 2)");
  await expectSameRows(t, "d > 1");
});

test.each(["true", "false"])("the change feed and in-commit timestamps, with deletion vectors %s", async (vectors) => {
  const t = temporaryFolder();
  await inSpark(t, [
    `CREATE TABLE t (id BIGINT, p BIGINT, \`a b\` STRING) USING DELTA PARTITIONED BY (p) TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true', 'delta.enableDeletionVectors' = '${vectors}',
      'delta.enableInCommitTimestamps' = '${vectors}', 'delta.columnMapping.mode' = 'name')`,
    "INSERT INTO t SELECT id, id % 2, 'x' FROM range(0, 10, 1, 1)",
    "DELETE FROM t WHERE id = 2",
    "DELETE FROM t WHERE id = 4",
    "UPDATE t SET `a b` = 'y' WHERE id > 7",
    "MERGE INTO t x USING (SELECT id, 0L AS p, 'z' AS `a b` FROM range(9, 11)) s ON x.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
    "DELETE FROM t WHERE p = 1",
    "RESTORE TABLE t TO VERSION AS OF 2",
  ]);
  await expectSameRows(t);
  const table = await DeltaTable.open(t);
  expect(await rowsOf(table.changes({ from: 0 }))).toEqual(await changesInSpark(t, 0));
  const { timestamp } = (await inSpark(t, "DESCRIBE HISTORY t")).find(({ version }) => version === 3n);
  expect(await read(t, { timestamp })).toEqual(await inSpark(t, "SELECT * FROM t VERSION AS OF 3"));
});
