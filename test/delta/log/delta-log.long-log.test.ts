import { copyFileSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { DeltaLog } from "../../../lib/delta/log/delta-log.ts";
import { findCommitOf } from "../../../lib/delta/log/history.ts";
import { DeltaTable } from "../../../lib/index.ts";
import { remoteStore } from "../stores.ts";
import { editCommit, logFile, rowsOf, select, setTime, sql, tableOf, writeCommit } from "../tables.ts";

const START = Date.parse("2020-01-01T00:00Z");
const minute = (version) => START + version * 60_000;

/** A table opened afresh, with the keys that it lists and gets. */
async function watched(location, asOf = {}) {
  const [listed, got] = [[], []];
  const store = remoteStore(location, (plain) => ({
    get: (key, options) => got.push(key) && plain.get(key, options),
    async *list(prefix, options) {
      for await (const object of plain.list(prefix, options)) yield listed.push(object.key) && object;
    },
  }));
  const log = new DeltaLog(store);
  return { log, table: await DeltaTable.fromLog(log, asOf), listed, got };
}

async function withCommits(count, timeOf) {
  const t = await tableOf("CREATE TABLE t (id INT) TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')");
  for (let version = 1; version <= count; version++) {
    writeCommit(t, version, [{ commitInfo: { operation: "WRITE" } }, { txn: { appId: "app", version } }]);
    if (version % 500 === 0) await (await DeltaTable.open(t)).checkpoint();
  }
  await sql(t, "INSERT INTO t VALUES (1)");
  for (let version = 0; version <= count + 1; version++) setTime(logFile(t, version), timeOf(version));
  return t;
}

test("what concerns recent versions lists nothing from the start of a long log", { tags: "slow" }, async () => {
  const t = await withCommits(3050, minute);
  const { log, table, listed } = await watched(t);
  expect((await table.history({ limit: 100 })).at(-1)).toMatchObject({ version: 2952, readable: true });
  expect(await table.history({ limit: 1, before: 2900 })).toMatchObject([
    { timestamp: new Date(minute(2899)).toISOString() },
  ]);
  expect((await log.snapshot(2700)).transactionVersion("app")).toBe(2700n);
  expect((await DeltaTable.fromLog(log, { timestamp: new Date(minute(2990) + 1) })).version).toBe(2990);
  expect(await rowsOf(table.changes({ from: 3040 }))).toMatchObject([{ id: 1, _commit_version: 3051n }]);
  expect((await findCommitOf(log, "app", 2980n)).version).toBe(2980);
  expect(listed.filter((key) => key < logFile("", 2000))).toEqual([]);
  expect((await DeltaTable.fromLog(log, { timestamp: new Date(minute(7)) })).version).toBe(7);
});

test("commits of one moment are a millisecond apart, across pages of the listing too", async () => {
  const { table } = await watched(await withCommits(900, (version) => (version < 100 ? minute(version) : minute(100))));
  expect(await table.history({ limit: 1 })).toMatchObject([{ timestamp: new Date(minute(100) + 801).toISOString() }]);
});

test.each(["true", "false"])("a table is described without its list of files, with vectors %s", async (vectors) => {
  const t = await tableOf(
    `CREATE TABLE t (id INT) TBLPROPERTIES ('delta.enableDeletionVectors' = '${vectors}')`,
    "INSERT INTO t VALUES (1), (2), (3)",
    "INSERT INTO t VALUES (4), (5)",
  );
  const writer = await DeltaTable.open(t);
  await writer.checkpoint();
  await writer.append(select("SELECT range::INT AS id FROM range(6, 50000)"));
  await sql(
    t,
    "DELETE FROM t WHERE id = 2",
    "UPDATE t SET id = 0 WHERE id = 4",
    "OPTIMIZE t",
    "RESTORE t VERSION AS OF 4",
  );
  const { table, got } = await watched(t);
  const detail = await table.detail();
  expect(got.filter((key) => key.includes(".checkpoint."))).toEqual([]);
  expect(detail.numRows).toBe(49_998);
  rmSync(logFile(t, 2, "crc"));
  expect(await (await watched(t)).table.detail()).toEqual(detail);
});

test("a commit that states a live file again is not counted twice", async () => {
  const t = await tableOf("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)");
  await (await DeltaTable.open(t)).checkpoint();
  copyFileSync(logFile(t, 1), logFile(t, 2));
  editCommit(t, 2, (text) => text.replace('"WRITE"', '"COMPUTE STATS"'));
  expect(await (await DeltaTable.open(t)).detail()).toMatchObject({ version: 2, numFiles: 1, numRows: 1 });
});
