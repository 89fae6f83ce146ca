/** Spark reads what we write, and the two take turns on one table. */

import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DeltaTable } from "../../lib/index.ts";
import { maintainTable } from "../../lib/service/maintenance/maintain.ts";
import { EVERY_TYPE } from "../delta/every-type.ts";
import { createStatement, Model } from "../delta/model.ts";
import { logFile, read, rowsOf, sorted, sql, tableOf, valuesOf } from "../delta/tables.ts";
import { noDeadline } from "../service/bench.ts";
import { undoBench } from "../service/undo-bench.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { python, readWithDeltalake } from "./peers/python.ts";
import { changesInSpark, inSpark } from "./peers/spark-tables.ts";

const FILTER = "n >= 2 AND part <= 'b c'";
const filtered = (rows) => sorted(rows.filter(({ n, part }) => n >= 2 && part !== null && part <= "b c"));

test.each([
  [["partitions", "feed"]],
  [["partitions", "vectors", "mapping", "tracking", "feed", "v2", "commitTimes"]],
  [["clustering", "vectors", "mappingById", "structStats"]],
])("Spark reads a model's table with %j", async (features) => {
  const t = await tableOf(createStatement(features));
  const model = new Model(features, features.length);
  for (const step of model.steps(4)) await model.apply(t, step);
  const from = model.versions.length;
  for (const kind of ["insert", "merge", "update", "delete", "insert"]) await model.apply(t, model.step(kind));
  const table = await DeltaTable.open(t);
  await table.checkpoint();

  expect(await inSpark(t, "SELECT * FROM t")).toEqual(sorted(model.now.rows));
  expect(await inSpark(t, `SELECT * FROM t WHERE ${FILTER}`)).toEqual(filtered(model.now.rows));
  expect(await inSpark(t, "SELECT count(*) AS n FROM t")).toEqual([{ n: BigInt(model.now.rows.length) }]);
  for (const version of [6, 13]) {
    expect(await inSpark(t, `SELECT * FROM t VERSION AS OF ${version}`)).toEqual(sorted(model.versions[version].rows));
  }
  if (features.includes("feed")) expect(await rowsOf(table.changes({ from }))).toEqual(await changesInSpark(t, from));
});

test.each(["none", "id"])("Spark reads every type from a checkpoint alone, with column mapping %s", async (mode) => {
  const t = await tableOf(
    `CREATE TABLE t (${EVERY_TYPE.columns}) TBLPROPERTIES ('delta.columnMapping.mode' = '${mode}', 'delta.checkpointInterval' = '1',
      'delta.checkpoint.writeStatsAsStruct' = 'true')`,
    `INSERT INTO t VALUES ${EVERY_TYPE.values}`,
  );
  rmSync(logFile(t, 0));
  expect(await inSpark(t, "SELECT * FROM t")).toEqual(sorted(EVERY_TYPE.rows));
  const where = `big = 9223372036854775807 AND single = 1.5 AND cents = -0.05 AND huge > 1 AND text > 'é' AND day < '1900-01-01'
    AND at = '2024-01-31 13:45:00.000001' AND local = '1969-12-31 23:59:59.999999' AND inside.at > '9999-01-01'`;
  expect(await inSpark(t, `SELECT id FROM t WHERE ${where}`)).toEqual([{ id: 1 }]);
});

test("the same statements give the same rows in Spark and here", async () => {
  const features = ["partitions"];
  const [ours, theirs] = [await tableOf(createStatement(features)), temporaryFolder()];
  await inSpark(theirs, createStatement(features));
  const model = new Model(features, 7);
  for (const kind of ["insert", "merge", "update", "merge", "delete", "update", "merge", "delete"]) {
    const step = model.step(kind);
    await model.apply(ours, step);
    const rows = await inSpark(theirs, [step.statement, "SELECT * FROM t"]);
    expect(await read(ours), step.statement).toEqual(rows);
    expect(rows, step.statement).toEqual(sorted(step.rows));
  }
});

test.each(["true", "false"])(
  "row ids and clustering survive Spark, then us, then Spark, with deletion vectors %s",
  async (vectors) => {
    const t = temporaryFolder();
    const tracked = "SELECT id, _metadata.row_id, _metadata.row_commit_version FROM t";
    const before = await inSpark(t, [
      `CREATE TABLE t USING DELTA CLUSTER BY (id) TBLPROPERTIES ('delta.enableRowTracking' = 'true', 'delta.enableDeletionVectors' = '${vectors}',
      'delta.columnMapping.mode' = '${vectors === "true" ? "name" : "id"}') AS SELECT id, 0 AS n FROM range(0, 6, 1, 1)`,
      "UPDATE t SET n = 1 WHERE id = 0",
      tracked,
    ]);
    await sql(
      t,
      "UPDATE t SET n = 2 WHERE id = 1",
      "DELETE FROM t WHERE id = 2",
      "INSERT INTO t VALUES (6, 0)",
      "OPTIMIZE t",
    );
    const after = await inSpark(t, ["INSERT INTO t VALUES (7, 0)", "OPTIMIZE t", tracked]);
    expect(after.slice(0, 5)).toEqual(
      before.filter(({ id }) => id !== 2n).map((row) => (row.id === 1n ? { ...row, row_commit_version: 2n } : row)),
    );
    expect(new Set(after.map((row) => row.row_id)).size).toBe(7);
    expect((await inSpark(t, "DESCRIBE DETAIL t"))[0].clusteringColumns).toEqual(["id"]);
    expect(await read(t)).toEqual(await inSpark(t, "SELECT * FROM t"));
  },
);

test("identity, generated and default columns and constraints bind both writers", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 10 INCREMENT BY 5), n INT, twice INT GENERATED ALWAYS AS (n * 2), s STRING DEFAULT 'new')",
    "ALTER TABLE t ADD CONSTRAINT positive CHECK (n > 0)",
  );
  await inSpark(t, "INSERT INTO t (n) VALUES (1)");
  await sql(t, "INSERT INTO t (n) VALUES (2), (3)");
  await inSpark(t, "INSERT INTO t (n) VALUES (4)");
  await expect(inSpark(t, "INSERT INTO t (n) VALUES (0)")).rejects.toThrow(/positive/);
  expect(await read(t, { columns: ["n", "twice", "s"] })).toEqual(
    [1, 2, 3, 4].map((n) => ({ n, twice: n * 2, s: "new" })),
  );
  expect(new Set(await valuesOf(t, "id", { where: "id % 5 = 0" })).size).toBe(4);
});

test.each([false, true])("Spark reads and changes a clone, with shallow %s", async (shallow) => {
  const features = ["partitions", "vectors", "mapping", "tracking", "commitTimes"];
  const [t, model] = [await tableOf(createStatement(features)), new Model(features, 1)];
  for (const kind of ["insert", "insert", "delete", "update"]) await model.apply(t, model.step(kind));
  const { location } = await (await DeltaTable.open(t)).clone(join(temporaryFolder(), "a clone"), { shallow });
  expect(await inSpark(location, "SELECT * FROM t")).toEqual(sorted(model.now.rows));
  expect(await inSpark(location, ["DELETE FROM t WHERE n > 2", "SELECT * FROM t"])).toEqual(await read(location));
  expect(await read(t)).toEqual(sorted(model.now.rows));
});

test("Spark and deltalake go on with a table after an erase, and fail on a version that it has made unreadable", async () => {
  const t = await tableOf("CREATE TABLE t (id INT)", ...[1, 2, 3].map((id) => `INSERT INTO t VALUES (${id})`));
  const table = await DeltaTable.open(t);
  await table.tag("first", { version: 1 });
  await table.erase({ where: "id = 2" });
  expect(await inSpark(t, ["INSERT INTO t VALUES (4)", "SELECT * FROM t"])).toEqual([{ id: 1 }, { id: 3 }, { id: 4 }]);
  expect(await inSpark(t, "SELECT * FROM t VERSION AS OF 1")).toEqual([{ id: 1 }]);
  expect(await readWithDeltalake(t)).toHaveLength(3);
  await expect(inSpark(t, "SELECT * FROM t VERSION AS OF 3")).rejects.toThrow(/erasedByAlluvium/i);
  await expect(readWithDeltalake(t, { version: 3 })).rejects.toThrow(/erasedByAlluvium/i);
});

test("Spark and deltalake read a tagged version after log cleanup, and a restore by either is followed", async () => {
  const lake = await undoBench({ properties: { "delta.logRetentionDuration": "interval 0 seconds" } });
  const t = lake.location();
  await lake.load({ "a.csv": "id\n1\n", "b.csv": "id\n2\n", "c.csv": "id\n3\n" });
  await (await lake.open()).tag("first", { version: 0 });
  await maintainTable(lake.service, "t", noDeadline);
  expect([
    await inSpark(t, "SELECT * FROM t VERSION AS OF 0"),
    await readWithDeltalake(t, { version: 0 }),
  ]).toMatchObject([[{ id: 1n }], { length: 1 }]);
  await sql(t, "ALTER TABLE t UNSET TBLPROPERTIES ('delta.logRetentionDuration')");
  lake.configure({});
  await lake.load({ "d.csv": "id\n4\n", "e.csv": "id\n5\n" });
  const version = await lake.version();
  await inSpark(t, `RESTORE TABLE t TO VERSION AS OF ${version - 1}`);
  expect(await lake.states({ state: "undone" })).toEqual(["e.csv undone"]);
  await python("import deltalake\ndeltalake.DeltaTable(args[0]).restore(args[1])\nresult = 0", [t, version - 2]);
  expect(await lake.states({ state: "undone" })).toEqual(["d.csv undone", "e.csv undone"]);
});
