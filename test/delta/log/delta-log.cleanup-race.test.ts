import { expect, test } from "vitest";
import { DeltaLog } from "../../../lib/delta/log/delta-log.ts";
import { findCommitOf, history } from "../../../lib/delta/log/history.ts";
import { writeCheckpoint } from "../../../lib/delta/log/write-checkpoint.ts";
import { DeltaTable, queryTables } from "../../../lib/index.ts";
import { LocalStore } from "../../../lib/storage/local.ts";
import { logFile, setTime, tableOf } from "../tables.ts";

const READS = {
  "the newest snapshot": async (log) => (await log.latest()).version,
  "a version": async (log) => (await log.snapshot(2)).version,
  history: async (log) => (await history(log, {}))[0].version,
  "a transaction's commit": async (log) => (await findCommitOf(log, "app", 1n)).version,
};

test.each(Object.keys(READS))("reading %s survives a cleanup between its listing and its reads", async (name) => {
  const t = await tableOf("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)");
  const table = await DeltaTable.open(t);
  await table.append(queryTables("SELECT 2 AS id", {}), { transaction: { appId: "app", version: 1 } });
  for (const version of [0, 1, 2]) setTime(logFile(t, version), "2020-01-01T12:00Z");
  // A later commit makes the search for the transaction go back through the log.
  const searches = name === "a transaction's commit";
  if (searches) await table.append(queryTables("SELECT 3 AS id", {}));
  const log = new DeltaLog(new LocalStore(t));
  if (searches) await log.latest();
  let cleaning: Promise<unknown> | undefined;
  const clean = async () => {
    await writeCheckpoint(new LocalStore(t), await new DeltaLog(new LocalStore(t)).snapshot(2));
    expect((await table.cleanLog()).numDeletedFiles).toBe(2);
  };
  const get = log.store.get.bind(log.store);
  log.store.get = async (key, options) => {
    if (key.endsWith("0.json")) cleaning ??= clean();
    await cleaning;
    return get(key, options);
  };
  expect(await READS[name](log)).toBe(2);
  expect(cleaning).toBeDefined();
});
