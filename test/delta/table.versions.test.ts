import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { DeltaLog } from "../../lib/delta/log/delta-log.ts";
import { isInEffect } from "../../lib/delta/log/restores.ts";
import { DeltaTable, executeSql } from "../../lib/index.ts";
import { LocalStore } from "../../lib/storage/local.ts";
import { intercepted } from "../service/bench.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { failure, logFile, select, sql, tableOf, valuesOf } from "./tables.ts";
import { tracesOf } from "./traces.ts";

const PEOPLE = `CREATE TABLE t (id INT, name STRING, land STRING) PARTITIONED BY (land)
  TBLPROPERTIES ('delta.enableDeletionVectors' = 'true', 'delta.enableChangeDataFeed' = 'true', 'delta.enableRowTracking' = 'true')`;

describe("a tag", () => {
  test("keeps its version through vacuum and log cleanup, with no commit, until it is deleted", async () => {
    const create = "CREATE TABLE t (id INT) TBLPROPERTIES ('delta.logRetentionDuration' = 'interval 0 seconds')";
    const t = await tableOf(create, ...[1, 2, 3, 4].map((id) => `INSERT OVERWRITE t VALUES (${id})`));
    const table = await DeltaTable.open(t);
    await table.tag("Audit", { version: 2 });
    expect(await table.history()).toHaveLength(5);
    const clean = async () => {
      await table.vacuum({ retain: "0h", force: true });
      await table.checkpoint();
      await table.cleanLog();
    };
    for (const _ of [1, 2]) await clean();
    expect([await valuesOf(t, "id", { tag: "audit" }), await valuesOf(t, "id", { version: 2 })]).toEqual([[2], [2]]);
    await expect(valuesOf(t, "id", { version: 3 })).rejects.toMatchObject(failure("VERSION_UNREADABLE"));
    await sql(t, "RESTORE t TO VERSION AS OF 'audit'", "INSERT OVERWRITE t VALUES (5)");
    await table.deleteTag("audit");
    await clean();
    expect(readdirSync(t).filter((name) => name.endsWith(".parquet"))).toHaveLength(1);
  });

  test("that a gap in the log has cut off stays readable, and holds no later commit", async () => {
    const create =
      "CREATE TABLE t (id INT) TBLPROPERTIES ('delta.logRetentionDuration' = 'interval 0 seconds', 'delta.checkpointInterval' = '2')";
    const t = await tableOf(create, ...[1, 2, 3, 4, 5, 6].map((id) => `INSERT OVERWRITE t VALUES (${id})`));
    const table = await DeltaTable.open(t);
    await table.tag("old", { version: 2 });
    for (const version of [0, 1, 3]) rmSync(logFile(t, version));
    await table.cleanLog();
    const commits = readdirSync(join(t, "_delta_log")).filter((name) => name.endsWith(".json"));
    expect([commits.map((name) => Number.parseInt(name, 10)), await valuesOf(t, "id", { tag: "old" })]).toEqual([
      [6],
      [2],
    ]);
  });

  test("is refused for a bad name, a taken name or a vacuumed version, and means nothing to a later table", async () => {
    const t = await tableOf("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)", "INSERT OVERWRITE t VALUES (2)");
    const table = await DeltaTable.open(t);
    await table.tag("a");
    await table.vacuum({ retain: "0h", force: true });
    await expect(table.tag("../x")).rejects.toMatchObject(failure("INVALID_ARGUMENT", /not a tag's name/));
    await expect(table.tag("a")).rejects.toMatchObject(failure("INVALID_ARGUMENT", /names version 2/));
    await expect(table.tag("b", { version: 1 })).rejects.toMatchObject(failure("VERSION_UNREADABLE", /vacuumed/));
    await expect(DeltaTable.open(t, { tag: "b" })).rejects.toMatchObject(
      failure("VERSION_NOT_FOUND", /Choose from: a/),
    );
    rmSync(join(t, "_delta_log"), { recursive: true });
    const later = await DeltaTable.create(t, { columns: { id: "int" } });
    expect([await later.tags(), await later.tag("a")]).toMatchObject([[], { version: 0 }]);
  });
});

describe("a clone", () => {
  test.each(["DEEP", "SHALLOW"])("%s equals its version, and its writes leave the source alone", async (depth) => {
    const t = await tableOf(
      PEOPLE,
      "INSERT INTO t VALUES (1, 'a', 'x y%'), (2, 'b', 'x y%'), (3, 'c', 'z')",
      "DELETE FROM t WHERE id = 1",
      "DELETE FROM t",
    );
    const [c, second] = ["c #1", "second"].map((name) => join(temporaryFolder(), name));
    await executeSql(`CREATE TABLE c ${depth} CLONE t VERSION AS OF 2`, { tables: { t, c } });
    await (await DeltaTable.open(c)).clone(second);
    await sql(c, "UPDATE t SET id = 20 WHERE id = 2", "INSERT INTO t VALUES (4, 'd', 'z')", "OPTIMIZE t");
    await (await DeltaTable.open(c)).vacuum({ retain: "0h", force: true });
    expect(
      [await valuesOf(c, "id"), await valuesOf(t, "id", { version: 2 })].map((ids) => ids.sort((a, b) => a - b)),
    ).toEqual([
      [3, 4, 20],
      [2, 3],
    ]);
    await expect((await DeltaTable.open(t)).clone(c)).rejects.toMatchObject(failure("TABLE_EXISTS"));
    rmSync(t, { recursive: true });
    expect(await valuesOf(second, "id")).toEqual([2, 3]);
  });
});

describe("an erase", () => {
  const history = [
    "INSERT INTO t VALUES (2, 'kept', 'x')",
    "INSERT INTO t VALUES (1, 'gone', 'x'), (3, 'c', 'x'), (1, 'gone', 'goneland')",
    "DELETE FROM t WHERE name = 'gone'",
  ];

  test("leaves no byte, keeps a tag that lacks the rows, and says why other versions are unreadable", async () => {
    const t = await tableOf(PEOPLE, ...history);
    const [table, warm] = [await DeltaTable.open(t), await DeltaTable.open(t)];
    await table.checkpoint();
    await table.tag("before", { version: 1 });
    await table.tag("hidden");
    await expect(table.erase({ where: "id = 1" })).rejects.toMatchObject(failure("INVALID_ARGUMENT", /tag hidden/));
    expect(await table.erase({ where: "id = 1", force: true })).toMatchObject({
      keptTags: ["before"],
      firstReadableVersion: 5,
    });
    expect(await tracesOf("gone", t)).toEqual([]);
    await warm.append(select("SELECT 4 AS id"));
    expect([await valuesOf(t, "id"), await valuesOf(t, "id", { tag: "before" })]).toEqual([[2, 3, 4], [2]]);
    for (const version of [0, 2, 3, 4])
      await expect(valuesOf(t, "id", { version })).rejects.toMatchObject(failure("VERSION_UNREADABLE", /erased/));
    await expect(table.changes({ from: 1 }).check()).rejects.toMatchObject(failure("VERSION_UNREADABLE", /erased/));
    const entries = (await table.history()).reverse();
    expect(entries.filter(({ readable }) => readable).map(({ version }) => version)).toEqual([1, 5, 6]);
    expect(entries[3]).toMatchObject({
      operation: "DELETE",
      erased: expect.stringContaining("erased in a later version"),
    });
  });

  test("needs a condition on values, and costs nothing when that finds no row", async () => {
    const table = await DeltaTable.open(await tableOf(PEOPLE, ...history));
    for (const where of ["true", "rand() < id"])
      await expect(table.erase({ where })).rejects.toMatchObject(failure("INVALID_ARGUMENT"));
    expect([await table.erase({ where: "name = 'mistyped'" }), table.version]).toMatchObject([
      { firstReadableVersion: null },
      3,
    ]);
  });
});

describe("a vacuum and a restore that want the same file", () => {
  /** The table, whose store runs `other` just before the first call that `isMoment` picks. */
  function interrupted(t, isMoment, other) {
    let hasRun = false;
    const store = intercepted(new LocalStore(t), (call, name, [key]) => {
      if (hasRun || !isMoment(name, String(key))) return call();
      hasRun = true;
      return other().then(call);
    });
    return DeltaTable.fromLog(new DeltaLog(store));
  }
  const twoVersions = () =>
    tableOf("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)", "INSERT OVERWRITE t VALUES (2)");
  const NOW = { retain: "0h", force: true };

  test("end with the restore refused, if the vacuum is about to delete it", async () => {
    const t = await twoVersions();
    const restore = () => expect(sql(t, "RESTORE t TO VERSION AS OF 1")).rejects.toThrow("being vacuumed");
    const table = await interrupted(t, (name, key) => name === "delete" && key.endsWith(".parquet"), restore);
    expect([(await table.vacuum(NOW)).files.length, await valuesOf(t, "id")]).toEqual([1, [2]]);
  });

  test("end with the file kept, if the restore is about to commit", async () => {
    const t = await twoVersions();
    const vacuum = async () => (await DeltaTable.open(t)).vacuum(NOW);
    await (await interrupted(t, (name, key) => name === "put" && key.endsWith("3.json"), vacuum)).restore({
      version: 1,
    });
    expect(await valuesOf(t, "id")).toEqual([1]);
  });
});

test("a later restore can undo an earlier one", () => {
  const inEffect = (...restores) => [0, 1, 2, 4, 6].filter((version) => isInEffect(version, restores));
  expect(inEffect({ at: 3, to: 0 })).toEqual([0, 4, 6]);
  expect(inEffect({ at: 3, to: 0 }, { at: 5, to: 1 })).toEqual([0, 1, 6]);
  expect(inEffect({ at: 3, to: 0 }, { at: 5, to: 4 })).toEqual([0, 4, 6]);
});
