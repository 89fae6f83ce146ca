import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { DeltaTable } from "../../../lib/index.ts";
import { failure, logFile, sorted, sql, tableOf } from "../tables.ts";

const WITH_FEED = "CREATE TABLE t (id INT) TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true')";
const options = { pollInterval: "10ms", columns: ["id", "_change_type"] };

async function take(commits, count) {
  const taken = [];
  for await (const { version, operation, changes } of commits) {
    const rows = sorted(await changes.toArray()).map((row) => `${row._change_type} ${row.id}`);
    if (taken.push([version, operation, ...rows]) === count) break;
  }
  return taken;
}

test("yields what another writer commits, once and in order, and resumes", async () => {
  const location = await tableOf(WITH_FEED, "INSERT INTO t VALUES (1)");
  const table = await DeltaTable.open(location);
  const following = take(table.follow(options), 3);
  await sql(
    location,
    "INSERT INTO t VALUES (2)",
    "OPTIMIZE t",
    "UPDATE t SET id = 3 WHERE id = 2",
    "DELETE FROM t WHERE id = 1",
  );
  expect(await following).toEqual([
    [2, "WRITE", "insert 2"],
    [3, "OPTIMIZE"],
    [4, "UPDATE", "update_postimage 3", "update_preimage 2"],
  ]);
  expect(await take(table.follow({ ...options, from: 5 }), 1)).toEqual([[5, "DELETE", "delete 1"]]);
});

test("without the change feed, a rewritten row is a delete and an insert", async () => {
  const location = await tableOf(
    "CREATE TABLE t (id INT)",
    "INSERT INTO t VALUES (1), (2)",
    "DELETE FROM t WHERE id = 1",
  );
  expect(await take((await DeltaTable.open(location)).follow({ ...options, from: 0 }), 3)).toEqual([
    [0, "CREATE TABLE"],
    [1, "WRITE", "insert 1", "insert 2"],
    [2, "DELETE", "delete 1", "delete 2", "insert 2"],
  ]);
});

test("a signal ends the wait with no error", async () => {
  const table = await DeltaTable.open(await tableOf(WITH_FEED));
  expect(await take(table.follow({ pollInterval: "1h", signal: AbortSignal.timeout(50) }), 1)).toEqual([]);
});

test("fails where it would otherwise skip commits", async () => {
  const location = await tableOf(WITH_FEED, "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)");
  const table = await DeltaTable.open(location);
  const refusal = (from) => expect(take(table.follow({ ...options, from }), 1)).rejects;
  await refusal(4).toMatchObject(failure("VERSION_NOT_FOUND", /The newest is 2/));
  await table.checkpoint();
  for (const version of [0, 1]) rmSync(logFile(location, version));
  await refusal(1).toMatchObject(failure("VERSION_NOT_FOUND", /cleaned/));
  rmSync(location, { recursive: true });
  await sql(location, WITH_FEED, "INSERT INTO t VALUES (7)", "INSERT INTO t VALUES (8)", "INSERT INTO t VALUES (9)");
  await refusal(3).toMatchObject(failure("METADATA_CHANGED", /made again/));
});
