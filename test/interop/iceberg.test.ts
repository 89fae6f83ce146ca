import { expect, test } from "vitest";
import { DeltaTable } from "../../lib/index.ts";
import { sorted, sql, tableOf } from "../delta/tables.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { python } from "./peers/python.ts";
import { spark } from "./peers/spark.ts";
import { inSpark } from "./peers/spark-tables.ts";

const ICEBERG = "'delta.universalFormat.enabledFormats' = 'iceberg'";
const snapshotOf = (version) => 1_000_000_000 + version;

/** For each snapshot and filter, the rows as JSON. Delta's own rows are read the same way, from an export. */
const IN_PYICEBERG = `
import pyarrow.parquet as pq
from pyiceberg.table import StaticTable
table = StaticTable.from_metadata(args["location"])
def texts(rows): return sorted(json.dumps(row, default=str) for row in rows.to_pylist())
result = [[texts(table.scan(snapshot_id=id, row_filter=where).to_arrow()), texts(pq.read_table(path))] for id, where, path in args["reads"]]`;

async function expectSameRows(location, reads) {
  const exports = [];
  for (const [version, where = "id IS NOT NULL"] of reads) {
    const path = `${location}/_exports/${exports.length}.parquet`;
    await (await DeltaTable.open(location, { version })).scan({ where }).toFile(path);
    exports.push([snapshotOf(version), where, path]);
    const [iceberg, delta] = await spark.python(
      `result = [rows(spark.read.format(format).option("versionAsOf", version).load(args["location"]).where(args["where"]))
          for format, version in [("iceberg", args["snapshot"]), ("delta", args["version"])]]`,
      { location, where, version, snapshot: snapshotOf(version) },
    );
    expect(sorted(iceberg), `${version} ${where}`).toEqual(sorted(delta));
    expect(delta.length).toBeGreaterThan(0);
  }
  for (const [iceberg, delta] of await python(IN_PYICEBERG, { location, reads: exports }))
    expect(iceberg).toEqual(delta);
}

test("both of Iceberg's readers see Delta's rows through merges, new columns, compaction and old versions", async () => {
  const row = (
    id,
    part,
  ) => `(${id}, ${part}, ${id}, ${id}.25, 'n${id}', DATE '2026-01-0${id}', TIMESTAMP '2026-01-0${id} 01:02:03.000456',
    array(named_struct('a', ${id}, 'b', array('x'))), map('k', array(${id})))`;
  // No list of structs is null, since pyiceberg reads that as an empty one.
  const location = await tableOf(
    `CREATE TABLE t (id BIGINT NOT NULL, part STRING, tiny TINYINT, total DECIMAL(20, 2), note STRING, day DATE, at TIMESTAMP,
      list ARRAY<STRUCT<a: INT, b: ARRAY<STRING>>>, pairs MAP<STRING, ARRAY<INT>>) PARTITIONED BY (part) TBLPROPERTIES (${ICEBERG})`,
    `INSERT INTO t VALUES ${row(1, "'a b/c'")}, ${row(2, "NULL")}`,
    `INSERT INTO t VALUES ${row(3, "'a b/c'")}, ${row(4, "'d'")}`,
    `MERGE INTO t USING (VALUES (1), (5)) AS s(id) ON t.id = s.id
      WHEN MATCHED THEN UPDATE SET total = -1.28 WHEN NOT MATCHED THEN INSERT (id, part, list) VALUES (s.id, 'd', array(named_struct('a', 0, 'b', array('x'))))`,
    "ALTER TABLE t ADD COLUMNS (more ARRAY<DOUBLE>, list.element.c BOOLEAN)",
    "ALTER TABLE t RENAME COLUMN note TO remark",
    "UPDATE t SET more = array(0.5D) WHERE id = 4",
    "OPTIMIZE t",
    "DELETE FROM t WHERE id = 2",
    "RESTORE TABLE t TO VERSION AS OF 2",
  );
  const filters = ["id >= 4", "total < 0.00", "part = 'a b/c'", "tiny IS NULL", "day > '2026-01-03'"];
  await expectSameRows(location, [
    [1],
    [3],
    [7],
    [9],
    [2, "at >= '2026-01-04T01:02:03.000456+00:00'"],
    ...filters.map((where) => [8, where]),
  ]);
});

test("partitions of every type", async () => {
  const location = await tableOf(
    `CREATE TABLE t (id INT, b BOOLEAN, n BIGINT, d DECIMAL(9, 2), day DATE, at TIMESTAMP, local TIMESTAMP_NTZ, f DOUBLE)
      PARTITIONED BY (b, n, d, day, at, local, f) TBLPROPERTIES (${ICEBERG})`,
    `INSERT INTO t VALUES (1, true, 9007199254740993, -1.5, '1969-12-31', '2026-01-01 00:00:00.000001', '2026-01-01 10:00:00', 0.5),
      (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`,
  );
  await expectSameRows(location, [[1], [1, "n = 9007199254740993 AND d < 0.00 AND day < '1970-01-01'"]]);
});

test.each([
  ["no column mapping", "'delta.enableDeletionVectors' = 'true'"],
  ["column mapping", "'delta.columnMapping.mode' = 'name'"],
])("a table of Spark's with %s takes Iceberg on, and a commit of Spark's is caught up with", async (_, properties) => {
  const location = await tableOf("CREATE TABLE t (id INT)");
  await inSpark(location, [
    `REPLACE TABLE t (id INT, part INT, list ARRAY<INT>) USING delta PARTITIONED BY (part) TBLPROPERTIES (${properties})`,
    "INSERT INTO t VALUES (1, 1, array(1)), (2, 1, array(2)), (3, 2, array(3))",
    "DELETE FROM t WHERE id = 1",
  ]);
  await sql(location, `ALTER TABLE t SET TBLPROPERTIES (${ICEBERG}, 'delta.enableDeletionVectors' = 'false')`);
  // This Spark has no Iceberg converter, so it commits only to Delta.
  await inSpark(location, "INSERT INTO t VALUES (4, 2, array(4))");
  const { version } = await sql(location, "INSERT INTO t VALUES (5, 3, array(5))");
  await expectSameRows(location, [[version - 1, "id = 4"], [version]]);
});

const FOREIGN_FILES = `
import pyarrow as pa, pyarrow.parquet as pq
def column(name, id=None): return pa.field(name, pa.int32(), metadata=id and {"PARQUET:field_id": str(id)})
def write(name, id, *fields): pq.write_table(pa.table([[id], [id * 10]], schema=pa.schema(fields)), f"{args}/{name}.parquet")
write("a-plain", 1, column("id"), column("qty"))
write("b-swapped-ids", 2, column("id", 2), column("qty", 1))
write("c-capitals", 3, column("ID"), column("QTY"))
write("d-some-ids", 4, column("id", 1), column("qty"))
result = None`;

test("turning Iceberg on rewrites the files with foreign ids or other letter case, and no others", async () => {
  const location = temporaryFolder();
  await python(FOREIGN_FILES, location);
  await DeltaTable.convert(location);
  const { version } = await sql(location, `ALTER TABLE t SET TBLPROPERTIES (${ICEBERG})`);
  await expectSameRows(location, [[version]]);
  const kept = (await (await DeltaTable.open(location)).files())
    .map(({ path }) => path)
    .filter((path) => !path.startsWith("part-"));
  expect(kept).toEqual(["a-plain.parquet"]);
});

test("turning Iceberg on is refused while a file has an old date in the legacy calendar", async () => {
  const location = await tableOf("CREATE TABLE t (id INT, day DATE)");
  await inSpark(location, "INSERT INTO t VALUES (1, DATE '1000-01-01')", {
    "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
  });
  await expect(sql(location, `ALTER TABLE t SET TBLPROPERTIES (${ICEBERG})`)).rejects.toThrow("legacy calendar");
});

/** By Iceberg's own library: the rows of all appends, and the rows that each snapshot adds or deletes. */
const INCREMENTS = `
jvm = spark._jvm
table = jvm.org.apache.iceberg.hadoop.HadoopTables(spark._jsc.hadoopConfiguration()).load(args)
def tasks(scan): return list(jvm.org.apache.iceberg.relocated.com.google.common.collect.Lists.newArrayList(scan.planFiles().iterator()))
changes = {}
for task in tasks(table.newIncrementalChangelogScan()):
    key = f"{task.commitSnapshotId() - 1_000_000_000} {task.operation().toString()}"
    changes[key] = changes.get(key, 0) + task.file().recordCount()
result = [sum(task.file().recordCount() for task in tasks(table.newIncrementalAppendScan())), changes]`;

test("an incremental reader gets the first rows, and each file that is deleted", async () => {
  const location = await tableOf(
    `CREATE TABLE t TBLPROPERTIES (${ICEBERG}) AS SELECT * FROM VALUES (1, 1), (2, 1) AS v(id, part)`,
    "INSERT INTO t VALUES (3, 2)",
    "DELETE FROM t WHERE id = 3",
    "UPDATE t SET id = 4 WHERE id = 1",
    "INSERT INTO t VALUES (5, 2)",
    "OPTIMIZE t",
    `CREATE OR REPLACE TABLE t PARTITIONED BY (part) TBLPROPERTIES (${ICEBERG}) AS SELECT 6 AS id, 1 AS part`,
    "INSERT INTO t VALUES (7, 2)",
  );
  expect(await spark.python(INCREMENTS, location)).toEqual([
    5,
    {
      "0 INSERT": 2,
      "1 INSERT": 1,
      "2 DELETE": 1,
      "3 DELETE": 2,
      "3 INSERT": 2,
      "4 INSERT": 1,
      "6 DELETE": 3,
      "6 INSERT": 1,
      "7 INSERT": 1,
    },
  ]);
  await expectSameRows(location, [[6], [7]]);
});

test("a manifest list gives each partition column's bounds", async () => {
  const location = await tableOf(
    `CREATE TABLE t (id INT, n INT, d DECIMAL(9, 2), s STRING, f FLOAT, b BOOLEAN) PARTITIONED BY (n, d, s, f, b) TBLPROPERTIES (${ICEBERG})`,
    "INSERT INTO t VALUES (1, -1, -1.5, 'z', -0.5, true), (2, 256, 0.25, 'é', 2, false), (3, 9, NULL, 'a', CAST('NaN' AS FLOAT), true)",
  );
  const summaries = `
from pyiceberg.table import StaticTable
result = [list(each.values()) for each in StaticTable.from_metadata(args).inspect.manifests()["partition_summaries"].to_pylist()[0]]`;
  expect(await python(summaries, location)).toEqual([
    [false, false, "-1", "256"],
    [true, false, "-1.50", "0.25"],
    [false, false, "a", "é"],
    [false, true, "-0.5", "2.0"],
    [false, false, "false", "true"],
  ]);
});
