import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { decodeAvro, withRecords } from "../../../lib/delta/iceberg/avro.ts";
import { STATUS } from "../../../lib/delta/iceberg/manifest-files.ts";
import { DeltaTable, writeDelta } from "../../../lib/index.ts";
import { LocalStore } from "../../../lib/storage/local.ts";
import { failure, filesUnder, sql, tableOf, writeCommit } from "../tables.ts";

const ICEBERG = "'delta.universalFormat.enabledFormats' = 'iceberg'";
const CREATE = `CREATE TABLE t (id INT, name STRING) TBLPROPERTIES (${ICEBERG})`;

const avro = (path) => decodeAvro(readFileSync(path));
const ownFiles = (location) => filesUnder(location).filter((name) => name.startsWith("metadata/"));

function snapshotsOf(location) {
  const number = readFileSync(join(location, "metadata/version-hint.text"), "utf8");
  return JSON.parse(readFileSync(join(location, `metadata/v${number}.metadata.json`), "utf8")).snapshots;
}

/** Holds that each of Iceberg's snapshots lists the files of its Delta version, and gives those versions. */
async function mirroredVersions(location) {
  const versions = [];
  for (const snapshot of snapshotsOf(location)) {
    const version = Number(snapshot.summary["delta-version"]);
    const listed = avro(snapshot["manifest-list"])
      .flatMap(({ manifest_path }) => avro(manifest_path))
      .filter(({ status }) => status !== STATUS.deleted);
    const live = await (await DeltaTable.open(location, { version })).files();
    expect(listed.map(({ data_file }) => data_file.file_path).sort()).toEqual(
      live.map(({ path }) => `${location}/${path}`).sort(),
    );
    versions.push(version);
  }
  return versions;
}

test("a commit rewrites only the manifests of the files that it changes", async () => {
  const location = await tableOf(CREATE);
  const add = (at) => ({
    path: `f${at}.parquet`,
    partitionValues: {},
    size: 9,
    modificationTime: 0,
    dataChange: true,
    stats: '{"numRecords":1}',
  });
  writeCommit(
    location,
    1,
    Array.from({ length: 3000 }, (_, at) => ({ add: add(at) })),
  );
  await sql(location, "INSERT INTO t VALUES (1, 'a')");
  const before = ownFiles(location);
  writeCommit(location, 3, [{ remove: { path: "f1500.parquet", dataChange: true } }]);
  await sql(location, "INSERT INTO t VALUES (2, 'b')");
  const manifests = (names) => names.filter((name) => name.includes("manifest-"));
  expect([manifests(before).length > 6, manifests(ownFiles(location)).length - manifests(before).length]).toEqual([
    true,
    2,
  ]);
  expect(await mirroredVersions(location)).toEqual([0, 1, 2, 3, 4]);
});

test.each(["manifest-", "list-", "metadata.json", "version-hint"])("a crash before the %s file heals", async (name) => {
  const location = await tableOf(CREATE);
  const { put } = LocalStore.prototype;
  const failing = vi.spyOn(LocalStore.prototype, "put").mockImplementation(function (key, ...rest) {
    return key.includes(name) ? Promise.reject(new Error("killed")) : put.call(this, key, ...rest);
  });
  const warned = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => void vi.restoreAllMocks());
  expect(await sql(location, "INSERT INTO t VALUES (1, 'a')")).toMatchObject({ committed: true });
  expect(warned).toHaveBeenCalledOnce();
  failing.mockRestore();
  await sql(location, "VACUUM t");
  expect(await mirroredVersions(location)).toEqual([0, 1]);
});

test("racing writers leave one snapshot for each version, and lost metadata is made again", async () => {
  const location = await tableOf(CREATE);
  await Promise.all([1, 2, 3, 4, 5, 6].map((id) => writeDelta(location, [{ id }], { mode: "append" })));
  expect(await mirroredVersions(location)).toEqual([0, 1, 2, 3, 4, 5, 6]);
  for (const name of ownFiles(location)) if (name.endsWith(".avro")) rmSync(join(location, name));
  await sql(location, "DELETE FROM t WHERE id = 1");
  await sql(location, "VACUUM t");
  expect(await mirroredVersions(location)).toEqual([7]);
});

test("vacuum drops the snapshots whose files it deletes, and an erase leaves no value in a manifest", async () => {
  const location = await tableOf(CREATE, "INSERT INTO t VALUES (1, 'a')", "UPDATE t SET id = 2");
  const table = await DeltaTable.open(location);
  expect((await table.vacuum({ retain: "0s", force: true })).files).toHaveLength(1);
  expect(await mirroredVersions(location)).toEqual([2, 3]);
  expect(ownFiles(location).filter((name) => name.includes("manifest-"))).toHaveLength(1);

  await sql(location, "INSERT INTO t VALUES (3, 'secret'), (4, 'b')");
  const bounds = () =>
    ownFiles(location)
      .flatMap((name) => (name.includes("manifest-") ? avro(join(location, name)) : []))
      .flatMap(({ data_file }) => data_file.upper_bounds.map(({ value }) => String(value)));
  expect(bounds()).toContain("secret");
  const { firstReadableVersion } = await table.erase({ where: "name = 'secret'" });
  expect(bounds()).not.toContain("secret");
  expect(await mirroredVersions(location)).toEqual([firstReadableVersion]);
});

test.each([
  ["ALTER TABLE t SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')", /deletion vectors/],
  ["ALTER TABLE t ADD COLUMNS (v ARRAY<VARIANT>)", /variant column v/],
  ["ALTER TABLE t ALTER COLUMN id TYPE DOUBLE", /from integer to double/],
  ["ALTER TABLE t SET TBLPROPERTIES ('delta.enableIcebergCompatV2' = 'false')", /Set it to true/],
  [
    `CREATE OR REPLACE TABLE t (id INT, name STRING) PARTITIONED BY (id) TBLPROPERTIES (${ICEBERG})`,
    /partition columns/,
  ],
  ["ALTER TABLE t UNSET TBLPROPERTIES ('delta.enableIcebergCompatV2')", /unsetting/],
])("%s is refused", async (statement, message) => {
  const location = await tableOf(
    `CREATE TABLE t (id INT, name STRING) PARTITIONED BY (name) TBLPROPERTIES (${ICEBERG}, 'delta.enableTypeWidening' = 'true')`,
  );
  await expect(sql(location, statement)).rejects.toMatchObject(failure("UNSUPPORTED", message));
});

test("metadata of format 1 gets an append at its start and partition summaries, and keeps its history", async () => {
  const location = await tableOf(
    `CREATE TABLE t PARTITIONED BY (part) TBLPROPERTIES (${ICEBERG}) AS SELECT 1 AS id, 'a' AS part`,
  );
  const [metadata, list] = [join(location, "metadata/v1.metadata.json"), snapshotsOf(location)[0]["manifest-list"]];
  writeFileSync(metadata, readFileSync(metadata, "utf8").replace('"append"', '"overwrite"'));
  writeFileSync(
    list,
    withRecords(
      readFileSync(list),
      avro(list).map((each) => ({ ...each, partitions: null })),
    ),
  );
  await sql(location, "ALTER TABLE t ADD COLUMNS (n INT)");
  const [first, second] = snapshotsOf(location);
  expect([first.summary.operation, String(avro(second["manifest-list"])[0].partitions[0].lower_bound)]).toEqual([
    "append",
    "a",
  ]);
  expect(await mirroredVersions(location)).toEqual([0, 1]);
});

test("a mirror that has fallen far behind lists only what has changed since", async () => {
  const location = await tableOf(CREATE, "INSERT INTO t VALUES (1, 'a')");
  for (let version = 2; version < 110; version++) writeCommit(location, version, [{ commitInfo: {} }]);
  await sql(location, "INSERT INTO t VALUES (2, 'b'), (3, 'c')");
  expect(snapshotsOf(location).at(-1).summary).toMatchObject({
    operation: "append",
    "added-records": "2",
    "total-records": "3",
  });
});

test("a purge leaves alone the files that Alluvium wrote for Iceberg", async () => {
  const location = await tableOf(
    `CREATE TABLE t (id INT, part STRING, v MAP<STRING, ARRAY<STRUCT<day: DATE>>>, day DATE) PARTITIONED BY (part)
      TBLPROPERTIES (${ICEBERG}, 'delta.enableRowTracking' = 'true')`,
    "INSERT INTO t VALUES (1, 'a', map('k', array(named_struct('day', DATE '0001-01-01'))), DATE '0001-01-01'), (2, 'a', NULL, NULL)",
    "UPDATE t SET id = 3 WHERE id = 2",
  );
  expect(await sql(location, "REORG TABLE t APPLY (PURGE)")).toMatchObject({ committed: false });
});
