import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { OBSTACLES, READER_NAMES } from "../../../lib/delta/protocol/readers.ts";
import { DeltaTable, writeDelta } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { actionsOf, failure, sql, tableOf, valuesOf, writeCommit } from "../tables.ts";

const set = (key, value) => `ALTER TABLE t SET TBLPROPERTIES ('${key}' = '${value}')`;
const declare = (readers) => set("alluvium.readers", readers);
const create = (readers, layout = "") =>
  `CREATE TABLE t (id INT, part STRING) ${layout} TBLPROPERTIES ('alluvium.readers' = '${readers}')`;
const readersAt = async (location) => (await (await DeltaTable.open(location)).detail()).properties["alluvium.readers"];
const PARTITIONED = "PARTITIONED BY (part)";
const ICEBERG = set("delta.universalFormat.enabledFormats", "iceberg");
const RAW_LZ4 = { mode: "append", writer: { compression: "lz4_raw" } };

test.each([
  ["athena", set("delta.checkpointPolicy", "v2"), /athena cannot read v2 checkpoints. Leave/],
  ["spark,athena,polars", set("delta.feature.v2Checkpoint", "supported"), /athena and polars cannot read/],
  ["athena", "ALTER TABLE t ADD COLUMNS (v ARRAY<VARIANT>)", /a variant column/],
  ["polars", "ALTER TABLE t ADD COLUMNS (v VARIANT)", /polars would misread/],
  ["deltalake", set("delta.enableDeletionVectors", "true"), /deltalake cannot read deletion vectors/],
  ["polars", ICEBERG, /polars cannot read column mapping/],
  ["trino", ICEBERG, /Set delta.minReaderVersion to 3/],
  ["trino", set("delta.parquet.compression.codec", "LZ4_RAW"), /Use snappy or zstd/],
  ["duckdb", set("delta.columnMapping.mode", "name"), /duckdb would misread/, PARTITIONED],
  ["athena", "CREATE OR REPLACE TABLE t (id INT) TBLPROPERTIES ('delta.enableTypeWidening' = 'true')", /type widening/],
])("with %s, %s is refused", async (readers, statement, message, layout = "") => {
  const location = await tableOf(create(readers, layout));
  await expect(sql(location, statement)).rejects.toMatchObject(failure("UNSUPPORTED", message));
  expect(await sql(location, "ALTER TABLE t UNSET TBLPROPERTIES ('alluvium.readers')", statement)).toMatchObject({
    version: 2,
  });
});

test("the list is checked and stored in one order, and outlives a replace, a restore and a clone", async () => {
  const location = await tableOf("CREATE TABLE t (id INT)", set("Alluvium.Readers", " Spark, athena,spark"));
  await expect(sql(location, declare("athina"))).rejects.toMatchObject(
    failure("INVALID_ARGUMENT", /athina. Choose from: athena/),
  );
  await sql(location, "CREATE OR REPLACE TABLE t (id INT)", "RESTORE t TO VERSION AS OF 0");
  const copy = temporaryFolder();
  await (await DeltaTable.open(location)).clone(copy);
  expect([await readersAt(location), await readersAt(copy)]).toEqual(["athena,spark", "athena,spark"]);
});

test("a reader is taken only once the table is rid of what locks it out, and a restore cannot bring that back", async () => {
  const location = await tableOf(
    create("spark"),
    set("delta.enableDeletionVectors", "true"),
    "INSERT INTO t VALUES (1, 'a'), (2, 'a')",
  );
  await expect(sql(location, declare("deltalake"))).rejects.toThrow(/cannot take a new reader.*DROP FEATURE/);
  await sql(location, "ALTER TABLE t DROP FEATURE deletionVectors", declare("deltalake"));
  await expect(sql(location, "RESTORE t TO VERSION AS OF 2")).rejects.toThrow("deltalake cannot read deletion vectors");
});

test("LZ4_RAW files get in neither by a write, a restore nor a conversion", async () => {
  const location = await tableOf("CREATE TABLE t (id INT)");
  await writeDelta(location, [{ id: 1 }], RAW_LZ4);
  const bare = temporaryFolder();
  const [{ path }] = actionsOf(location, 1, "add");
  copyFileSync(join(location, path), join(bare, path));
  await sql(location, "DELETE FROM t", declare("trino"));
  const refusal = failure("UNSUPPORTED", /trino cannot read the codec lz4_raw/);
  await expect(writeDelta(location, [{ id: 2 }], RAW_LZ4)).rejects.toMatchObject(refusal);
  await expect(sql(location, "RESTORE t TO VERSION AS OF 1")).rejects.toMatchObject(refusal);
  await expect(DeltaTable.convert(bare, { properties: { "alluvium.readers": "trino" } })).rejects.toMatchObject(
    refusal,
  );
});

test("a shallow clone names only the readers that can follow its paths, and takes no other while it borrows files", async () => {
  const source = await tableOf(create("spark,duckdb"), "INSERT INTO t VALUES (1, 'a')");
  const copy = temporaryFolder();
  await (await DeltaTable.open(source)).clone(copy, { shallow: true });
  expect(await readersAt(copy)).toBe("spark");
  const refusal = failure("UNSUPPORTED", /polars cannot read the borrowed files of a shallow clone/);
  await expect(sql(copy, declare("polars"))).rejects.toMatchObject(refusal);
  await sql(copy, "INSERT OVERWRITE t VALUES (2, 'b')", declare("polars"));
  await expect(sql(copy, "RESTORE t TO VERSION AS OF 0")).rejects.toMatchObject(refusal);
});

test("a table that another writer has locked a reader out of still takes rows, and can be repaired", async () => {
  const location = await tableOf(create("deltalake"));
  const features = ["deletionVectors"];
  writeCommit(location, 1, [
    { protocol: { minReaderVersion: 3, minWriterVersion: 7, readerFeatures: features, writerFeatures: features } },
  ]);
  await sql(
    location,
    "INSERT INTO t VALUES (1, 'a')",
    "ALTER TABLE t ADD COLUMNS (n INT)",
    "ALTER TABLE t DROP FEATURE deletionVectors",
  );
  expect(await valuesOf(location, "id")).toEqual([1]);
});

test("a new table takes the properties that Databricks gives its own", async () => {
  const properties = {
    "delta.parquet.format.version": "2.12.0",
    "delta.parquet.format.version.afe.internal": "2.12.0",
  };
  const table = await DeltaTable.create(temporaryFolder(), { columns: { id: "int" }, properties });
  expect((await table.detail()).properties).toEqual({ "delta.parquet.format.version": "2.12.0" });
});

test("the manual's table is the one that the guard goes by", () => {
  const [, section] = readFileSync("docs/readers.md", "utf8").split(/^## Who reads what|^Every reader takes/m);
  const [head, , ...rows] = section.match(/^\|.*/gm).map((line) =>
    line
      .split("|")
      .slice(1, -1)
      .map((cell) => cell.trim().replaceAll("`", "")),
  );
  const cellOf = ({ stops, misleads }, reader) =>
    stops.includes(reader) ? "**no**" : misleads?.includes(reader) ? "**wrong**" : "yes";
  expect(head.slice(1)).toEqual(READER_NAMES);
  expect(rows).toEqual(OBSTACLES.map((each) => [each.name, ...READER_NAMES.map((reader) => cellOf(each, reader))]));
});
