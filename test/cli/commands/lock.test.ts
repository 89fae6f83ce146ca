import { rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { DeltaLog } from "../../../lib/delta/log/delta-log.ts";
import { commitKey, LOG_FOLDER, versionName } from "../../../lib/delta/log/listing.ts";
import { DeltaTable } from "../../../lib/delta/table.ts";
import { LOCK_TABLE, startDynamoDb } from "../../../lib/local/dynamodb.ts";
import { LocalStore } from "../../../lib/storage/local.ts";
import { alluvium } from "../../local/command.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";

async function lockedTable() {
  const folder = temporaryFolder();
  const location = join(folder, "t");
  const { client, endpoint, close } = await startDynamoDb();
  onTestFinished(close);
  const log = new DeltaLog(new LocalStore(location), { lock: { client, tableName: LOCK_TABLE } });
  const connection = { lockTable: LOCK_TABLE, storageOptions: { endpoint_url: endpoint } };
  const create = () => DeltaTable.create(location, { ...connection, columns: { id: "bigint" } });
  await create();
  return {
    log,
    create,
    remove: () => rmSync(location, { recursive: true }),
    /** What a writer leaves that dies between its claim and its put. */
    async abandon(version) {
      const fileName = `${versionName(version)}.json`;
      const claim = { fileName, tempPath: `.tmp/${fileName}.dead`, complete: false };
      await log.store.put(LOG_FOLDER + claim.tempPath, Buffer.from('{"commitInfo":{"operation":"ABANDONED"}}\n'));
      await (await log.lockTable()).claim(claim);
    },
    run: (...flags) =>
      alluvium(folder, "lock", "t", "--lock-table", LOCK_TABLE, `--storage-option=endpoint_url=${endpoint}`, ...flags),
  };
}

test("a stuck claim is reported, is not cleared, and is finished on request", async () => {
  const { log, abandon, run } = await lockedTable();
  await abandon(1);
  expect(await run()).toMatchObject({ code: 1, stdout: expect.stringContaining("Version 1 is claimed") });
  expect(await run("--clear")).toMatchObject({ code: 1, stderr: expect.stringContaining("agrees with its log") });
  expect((await log.latest()).version).toBe(0);
  const { code, stdout } = await run("--finish", "--json");
  expect(JSON.parse(stdout)).toMatchObject({ version: 1, finished: 1, locks: [{ complete: 2 }], problems: [] });
  expect(code).toBe(0);
  expect(await log.commitInfo(1)).toEqual({ operation: "ABANDONED" });
});

test("the lock of a deleted table stops its successor until it is cleared", async () => {
  const { create, remove, abandon, run } = await lockedTable();
  await abandon(1);
  remove();
  await expect(create()).rejects.toMatchObject({ code: "LOCK_MISMATCH", message: expect.stringContaining("--clear") });
  expect(await run("--finish")).toMatchObject({ code: 1, stdout: expect.stringContaining("add --clear") });
  expect(await run("--clear")).toMatchObject({ code: 0, stdout: expect.stringContaining("Claims cleared: 2") });
  expect((await create()).version).toBe(0);
});

test("finishing a claim never leaves a gap in the log", async () => {
  const { log, abandon } = await lockedTable();
  await abandon(2);
  await expect(log.finishClaims()).rejects.toMatchObject({ code: "LOCK_MISMATCH" });
  expect(await log.store.head(commitKey(2))).toBeUndefined();
});

test("finishing a claim never brings back a version that log cleanup removed", async () => {
  const { log, abandon } = await lockedTable();
  await abandon(1);
  const unlocked = await DeltaTable.open(log.store.location);
  for (const value of ["1", "2"]) await unlocked.setProperties({ value });
  await unlocked.checkpoint();
  await log.store.delete([commitKey(0), commitKey(1)]);
  await log.finishClaims();
  expect(await log.store.head(commitKey(1))).toBeUndefined();
  expect(await (await log.lockTable()).claims(1)).toMatchObject([{ complete: true }]);
});

test("log cleanup spares the temporary file of a version that can still be claimed", async () => {
  const { log } = await lockedTable();
  const keys = [0, 1].map((version) => `${LOG_FOLDER}.tmp/${versionName(version)}.json.asleep`);
  for (const key of keys) {
    await log.store.put(key, Buffer.from("{}"));
    utimesSync(log.store.localPath(key), 1, 1);
  }
  await (await DeltaTable.fromLog(log)).cleanLog();
  expect([await log.store.head(keys[0]), await log.store.head(keys[1])].map(Boolean)).toEqual([false, true]);
});

test("the command needs a lock table", async () => {
  const { code, stderr } = await alluvium(temporaryFolder(), "lock", "t");
  expect({ code, stderr }).toEqual({ code: 1, stderr: "No lock table is named. Add --lock-table NAME.\n" });
});
