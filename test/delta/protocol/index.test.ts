import { join } from "node:path";
import { expect, test } from "vitest";
import { DeltaTable } from "../../../lib/index.ts";
import { duck } from "../../parquet/files.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { actionsOf, editCommit, failure, read, sql, tableOf } from "../tables.ts";

const set = (key, value) => `ALTER TABLE t SET TBLPROPERTIES ('delta.${key}' = '${value}')`;
const withoutStatistics = (text) => text.replace(/,"stats":"(?:[^"\\]|\\.)*"/g, "");

test.each([
  set("rowTracking.materializedRowIdColumnName", "other"),
  set("inCommitTimestampEnablementVersion", "9"),
  "ALTER TABLE t UNSET TBLPROPERTIES ('delta.ROWTRACKING.materializedRowIdColumnName')",
  "ALTER TABLE t UNSET TBLPROPERTIES ('delta.inCommitTimestampEnablementTimestamp')",
])("%s is refused", async (statement) => {
  const location = await tableOf(
    "CREATE TABLE t (id INT)",
    set("enableRowTracking", true),
    set("enableInCommitTimestamps", true),
  );
  await expect(sql(location, statement)).rejects.toMatchObject(failure("INVALID_ARGUMENT", /for themselves/));
  const { properties } = await (await DeltaTable.open(location)).detail();
  const copy = await DeltaTable.create(temporaryFolder(), { columns: { id: "int" }, properties });
  expect((await copy.detail()).properties).not.toHaveProperty(["delta.inCommitTimestampEnablementVersion"]);
});

test("a file with no statistics is counted and numbered, and keeps its ids through a restore", async () => {
  const location = await tableOf("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1), (2), (3)");
  editCommit(location, 1, withoutStatistics);
  await sql(location, set("enableRowTracking", true), "DELETE FROM t", "RESTORE TABLE t TO VERSION AS OF 1");
  const numbered = [{ baseRowId: 0, defaultRowCommitVersion: 2, stats: '{"numRecords":3}' }];
  expect([actionsOf(location, 2, "add"), actionsOf(location, 4, "add")]).toMatchObject([numbered, numbered]);
});

test("a restored file that has a deletion vector has a row count", async () => {
  const location = await tableOf(
    "CREATE TABLE t (id INT)",
    set("enableDeletionVectors", true),
    "INSERT INTO t VALUES (1), (2)",
    "DELETE FROM t WHERE id = 1",
  );
  editCommit(location, 3, withoutStatistics);
  await sql(location, "DELETE FROM t", "RESTORE TABLE t TO VERSION AS OF 3");
  expect(actionsOf(location, 5, "add")).toMatchObject([
    { deletionVector: { cardinality: 1 }, stats: '{"numRecords":2}' },
  ]);
});

test("a type change that can lose values is not read, and an identity is not widened", async () => {
  const location = await tableOf(
    "CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY, n INT) TBLPROPERTIES ('delta.enableTypeWidening' = 'true')",
    "ALTER TABLE t ALTER COLUMN n TYPE DOUBLE",
  );
  await expect(sql(location, "ALTER TABLE t ALTER COLUMN id TYPE DECIMAL(20, 0)")).rejects.toThrow(
    "must stay a bigint",
  );
  editCommit(location, 1, (text) => text.replace('fromType\\":\\"integer', 'fromType\\":\\"long'));
  await expect(read(location)).rejects.toMatchObject(failure("UNSUPPORTED", /from long to double/));
});

test("compaction leaves the files that another provider has clustered", async () => {
  const location = await tableOf(
    "CREATE TABLE t (id INT) CLUSTER BY (id)",
    "INSERT INTO t VALUES (1)",
    "INSERT INTO t VALUES (2)",
  );
  editCommit(location, 1, (text) => text.replace('"add":{', '"add":{"clusteringProvider":"other",'));
  await sql(location, "OPTIMIZE t FULL");
  expect(actionsOf(location, 3, "remove").map(({ path }) => path)).toEqual([actionsOf(location, 2, "add")[0].path]);
});

test("a limit on length follows a nested field through other changes", async () => {
  const location = await tableOf(
    "CREATE TABLE t (s STRUCT<a: VARCHAR(1)>) TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
    "ALTER TABLE t RENAME COLUMN s.a TO b",
    "ALTER TABLE t ADD COLUMNS (s.c STRING FIRST)",
  );
  expect((await DeltaTable.open(location)).schema.fields[0].metadata.__CHAR_VARCHAR_TYPE_STRING).toBe(
    "struct<c:string,b:varchar(1)>",
  );
  await expect(sql(location, "INSERT INTO t VALUES (named_struct('c', 'x', 'b', 'xx'))")).rejects.toThrow("limit of 1");
});

test.each([
  ["ZSTD", "ZSTD"],
  ["snappy", "SNAPPY"],
  ["none", "UNCOMPRESSED"],
])("the table's codec %s is used by appends and by compaction", async (codec, stored) => {
  const location = await tableOf(
    "CREATE TABLE t (id INT)",
    "INSERT INTO t VALUES (1)",
    set("parquet.compression.codec", codec),
    "INSERT INTO t VALUES (2)",
    "OPTIMIZE t",
  );
  for (const version of [3, 4]) {
    const path = join(location, actionsOf(location, version, "add")[0].path);
    expect(await duck(`SELECT compression FROM parquet_metadata('${path}')`)).toEqual([{ compression: stored }]);
  }
});

test("a variant has no default but null, as the protocol says, though Spark 4.1 takes one", async () => {
  const create = (value) => tableOf(`CREATE TABLE t (id INT, v VARIANT DEFAULT ${value})`);
  await create("NULL");
  await expect(create("parse_json('1')")).rejects.toMatchObject(failure("INVALID_SCHEMA", /cannot have a default/));
});

test("shredding brings the variant type with it", async () => {
  const table = await tableOf("CREATE TABLE t (id INT) TBLPROPERTIES ('delta.feature.variantShredding' = 'supported')");
  expect((await (await DeltaTable.open(table)).detail()).tableFeatures).toContain("variantType");
});

test.each([
  ["long", "double", "DOUBLE", false],
  ["byte", "decimal(3,1)", "DECIMAL(3,1)", false],
  ["byte", "decimal(4,1)", "DECIMAL(4,1)", true],
  ["integer", "long", "BIGINT", true],
])("a recorded change from %s to %s is read only if it loses nothing", async (fromType, toType, declared, isRead) => {
  const t = await tableOf(`CREATE TABLE t (n ${declared}) TBLPROPERTIES ('delta.enableTypeWidening' = 'true')`);
  const escaped = (metadata) => JSON.stringify(`"metadata":${JSON.stringify(metadata)}`).slice(1, -1);
  editCommit(t, 0, (text) => text.replace(escaped({}), escaped({ "delta.typeChanges": [{ fromType, toType }] })));
  if (isRead) expect(await read(t)).toEqual([]);
  else await expect(read(t)).rejects.toMatchObject(failure("UNSUPPORTED", /can lose values/));
});
