import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DeltaTable } from "../../../lib/index.ts";
import { failure, filesUnder, logFile, read, sql, tableOf, valuesOf } from "../tables.ts";

const PARTITIONED = [
  "CREATE TABLE t (id BIGINT, p STRING) PARTITIONED BY (p)",
  "INSERT INTO t VALUES (1, 'a'), (2, 'b c')",
];
const WITH_VECTOR = [
  "CREATE TABLE t (id BIGINT) TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')",
  "INSERT INTO t VALUES (1), (2)",
  "DELETE FROM t WHERE id = 1",
];

test("FSCK takes out the files that are gone, and a dry run only names them", async () => {
  const location = await tableOf(...PARTITIONED);
  const [gone] = await (await DeltaTable.open(location)).files({ where: "p = 'b c'" });
  rmSync(join(location, gone.path));
  expect(await sql(location, "FSCK REPAIR TABLE t DRY RUN")).toMatchObject({ committed: false, files: [gone.path] });
  expect(await sql(location, "FSCK REPAIR TABLE t")).toMatchObject({
    committed: true,
    metrics: { numFilesRemoved: 1 },
  });
  expect(await read(location)).toEqual([{ id: 1n, p: "a" }]);
});

test("GENERATE lists each partition's files, forgets an emptied one, and refuses what bare files cannot say", async () => {
  const location = await tableOf(
    ...PARTITIONED,
    "GENERATE symlink_format_manifest FOR TABLE t",
    "DELETE FROM t WHERE p = 'a'",
  );
  const table = await DeltaTable.open(location);
  await table.generateManifests();
  const manifests = filesUnder(location).filter((name) => name.startsWith("_symlink"));
  expect(manifests).toEqual(["_symlink_format_manifest/p=b c/manifest"]);
  expect(readFileSync(join(location, manifests[0]), "utf8")).toBe(
    `file:${location}/${(await table.files())[0].path}\n`,
  );
  await table.erase({ where: "id = 2" });
  expect(filesUnder(location).filter((name) => name.includes("b c"))).toEqual([]);
  const refused = (await DeltaTable.open(await tableOf(...WITH_VECTOR))).generateManifests();
  await expect(refused).rejects.toMatchObject(failure("UNSUPPORTED", /PURGE/));
});

test("a compacted log stands in for its commits, and log cleanup takes it too", async () => {
  const location = await tableOf(...WITH_VECTOR, "ALTER TABLE t ADD COLUMNS (n INT)", "INSERT INTO t VALUES (3, 3)");
  const [table, rows] = [await DeltaTable.open(location), await read(location)];
  expect(await table.compactLog({ from: 1, to: 3 })).toEqual({ from: 1, to: 3, numActions: 3 });
  for (const version of [1, 2, 3]) rmSync(logFile(location, version));
  expect(await read(location)).toEqual(rows);

  await table.setProperties({ "delta.logRetentionDuration": "0s" });
  await table.checkpoint();
  await table.append([{ id: 4 }]);
  await table.compactLog({ from: 5 });
  await table.cleanLog();
  expect(filesUnder(location).filter((name) => name.includes("compacted"))).toEqual([]);
});

test("comments and properties can be set and shown", async () => {
  const location = await tableOf(
    ...WITH_VECTOR,
    "COMMENT ON TABLE t IS 'Orders'",
    "COMMENT ON COLUMN t.id IS 'The key'",
  );
  const table = await DeltaTable.open(location);
  expect(await table.detail()).toMatchObject({ description: "Orders", columns: [{ comment: "The key" }] });
  await table.setComment(null);
  await table.setColumnComment("id", null);
  const { description, columns } = await table.detail();
  expect([description, columns[0].comment]).toEqual([undefined, undefined]);
  expect((await sql(location, "SHOW TBLPROPERTIES t")).properties).toMatchObject({
    "delta.feature.deletionVectors": "supported",
  });
  expect((await sql(location, "SHOW TBLPROPERTIES t ('delta.minReaderVersion')")).properties).toEqual({
    "delta.minReaderVersion": "3",
  });
});

test("a version's files are listed with exact statistics, under the columns' own names", async () => {
  const location = await tableOf(
    "CREATE TABLE t (id BIGINT, s STRUCT<d: DECIMAL(30, 2)>) TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
    "INSERT INTO t VALUES (9007199254740993, named_struct('d', 1.10)), (NULL, NULL)",
  );
  expect(await (await DeltaTable.open(location)).files()).toMatchObject([
    { numRecords: 2, statistics: { id: { max: 9007199254740993n, nullCount: 1 }, "s.d": { min: "1.10" } } },
  ]);
  expect(await (await DeltaTable.open(location, { version: 0 })).files()).toEqual([]);
});

test("dropping deletion vectors gives reader version 1, and a restore to a version with one brings the feature back", async () => {
  const location = await tableOf(...WITH_VECTOR, "ALTER TABLE t DROP FEATURE deletionVectors");
  const table = await DeltaTable.open(location);
  expect([(await table.detail()).minReaderVersion, await valuesOf(location, "id")]).toEqual([1, [2n]]);
  await table.restore({ version: 2 });
  expect([(await table.detail()).minReaderVersion, await valuesOf(location, "id")]).toEqual([3, [2n]]);
});
