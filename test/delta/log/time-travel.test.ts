import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DeltaTable } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { actionsOf, failure, logFile, read, rowsOf, setTime, sql, tableOf, valuesOf, writeCommit } from "../tables.ts";

/** Version n holds the one row n, and was committed at noon on day n + 1 of January 2020. */
async function daily(properties = "'a' = 'b'") {
  const writes = [1, 2, 3].map((id) => `INSERT OVERWRITE t VALUES (${id})`);
  const t = await tableOf(`CREATE TABLE t (id INT) TBLPROPERTIES (${properties})`, ...writes);
  for (const version of [0, 1, 2, 3]) setTime(logFile(t, version), `2020-01-0${version + 1}T12:00Z`);
  return t;
}

test("a version, an ISO time or a bare date chooses the rows", async () => {
  const t = await daily();
  for (const [asOf, id] of [
    [{ version: 2 }, 2],
    [{ timestamp: "2020-01-03" }, 1],
    [{ timestamp: "2020-01-03T12:00:00Z" }, 2],
    [{ timestamp: "2020-01-03 12:59+01:00" }, 1],
    [{ timestamp: new Date() }, 3],
  ]) {
    expect(await valuesOf(t, "id", asOf), JSON.stringify(asOf)).toEqual([id]);
  }
  await expect((await DeltaTable.open(t, { version: 1 })).delete()).rejects.toMatchObject(failure("INVALID_ARGUMENT"));
});

test("a time or a version out of range names the readable range", async () => {
  const t = await daily();
  for (const asOf of [{ timestamp: "2020-01-01" }, { timestamp: "2999-01-01" }, { version: 4 }, { version: -1 }]) {
    await expect(read(t, asOf)).rejects.toMatchObject(failure("VERSION_NOT_FOUND", /ersions 0.* to 3/));
  }
  await expect(read(t, { timestamp: "2020-02-30" })).rejects.toMatchObject(failure("INVALID_ARGUMENT"));
  await expect(read(temporaryFolder())).rejects.toMatchObject(failure("TABLE_NOT_FOUND"));
});

test("a vacuumed version fails before any row, and history marks it", async () => {
  const table = await DeltaTable.open(await daily());
  await table.vacuum({ retain: "0s", force: true });
  const old = await DeltaTable.open(table.location, { version: 2 });
  await expect(old.scan().check()).rejects.toMatchObject(failure("VERSION_UNREADABLE", /Versions 3 .* to 4 /));
  expect((await table.history()).map(({ readable }) => readable)).toEqual([true, true, false, false, true]);
  expect(await table.history({ limit: 1, before: 4 })).toMatchObject([{ version: 3, operation: "WRITE" }]);
});

test("log cleanup keeps the checkpoint that retained versions need", async () => {
  const t = await daily("'delta.checkpointInterval' = '2'");
  await sql(t, "INSERT INTO t VALUES (4)");
  const table = await DeltaTable.open(t);
  expect(await table.cleanLog()).toEqual({ numDeletedFiles: 2 });
  expect([await valuesOf(t, "id", { version: 2 }), await valuesOf(t, "id", { version: 3 })]).toEqual([[2], [3]]);
  await expect(read(t, { version: 1 })).rejects.toMatchObject(failure("VERSION_UNREADABLE", /versions 2 to 4/));
  expect((await table.history()).map(({ version }) => version)).toEqual([4, 3, 2]);
});

test("log cleanup deletes nothing when it is off, or when its checkpoint is damaged", async () => {
  const off = await daily("'delta.checkpointInterval' = '2', 'delta.enableExpiredLogCleanup' = 'false'");
  expect(await (await DeltaTable.open(off)).cleanLog()).toEqual({ numDeletedFiles: 0 });
  const t = await daily("'delta.checkpointInterval' = '2'");
  const table = await DeltaTable.open(t);
  writeFileSync(logFile(t, 2, "checkpoint.parquet"), "damaged");
  await expect(table.cleanLog()).rejects.toMatchObject(failure("CORRUPT_TABLE"));
  expect(actionsOf(t, 0, "protocol")).toHaveLength(1);
});

test("a compaction stands in for missing commits, and only for those", async () => {
  const t = await daily();
  const compacted = logFile(t, 1, `${"2".padStart(20, "0")}.compacted.json`);
  writeFileSync(compacted, [2, 1].map((version) => readFileSync(logFile(t, version), "utf8")).join(""));
  expect(await valuesOf(t, "id")).toEqual([3]);
  writeFileSync(compacted, readFileSync(logFile(t, 2)));
  for (const version of [1, 2]) rmSync(logFile(t, version));
  expect(await valuesOf(t, "id")).toEqual([3]);
});

test("an unknown feature is refused by name, and one for writers still permits reading", async () => {
  const t = await daily();
  writeCommit(t, 4, [{ protocol: { minReaderVersion: 1, minWriterVersion: 7, writerFeatures: ["icebergCompatV1"] } }]);
  expect(await valuesOf(t, "id")).toEqual([3]);
  for (const statement of ["DELETE FROM t", "VACUUM t"]) {
    await expect(sql(t, statement)).rejects.toMatchObject(failure("UNSUPPORTED", /icebergCompatV1/));
  }
  const features = ["catalogManaged"];
  writeCommit(t, 5, [
    { protocol: { minReaderVersion: 3, minWriterVersion: 7, readerFeatures: features, writerFeatures: features } },
  ]);
  await expect(read(t)).rejects.toMatchObject(failure("UNSUPPORTED", /catalogManaged/));
});

test("changes are chosen by version or by time", async () => {
  const table = await DeltaTable.open(await daily("'delta.enableChangeDataFeed' = 'true'"));
  const commit = { _commit_version: 2n, _commit_timestamp: "2020-01-03T12:00:00.000000Z" };
  for (const range of [
    { from: 2, to: 2 },
    { from: "2020-01-03", to: "2020-01-04" },
  ]) {
    expect(await rowsOf(table.changes(range))).toEqual([
      { id: 1, _change_type: "delete", ...commit },
      { id: 2, _change_type: "insert", ...commit },
    ]);
  }
  expect((await table.changes({ from: 0 }).toArrow()).numRows).toBe(5);
  await expect(table.changes({ from: 4 }).check()).rejects.toMatchObject(failure("VERSION_NOT_FOUND"));
  await table.setProperties({ "delta.enableChangeDataFeed": "false" });
  await expect(table.changes({ from: 3 }).check()).rejects.toMatchObject(failure("CHANGE_FEED_UNAVAILABLE"));
});
