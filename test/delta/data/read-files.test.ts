import { readdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { makeVector, Null, Table, vectorFromArray } from "apache-arrow";
import { expect, test } from "vitest";
import { decodeParquet, encodeParquet } from "../../../lib/delta/arrow/parquet.ts";
import { DeltaLog } from "../../../lib/delta/log/delta-log.ts";
import { encodeZ85 } from "../../../lib/delta/protocol/z85.ts";
import { DeltaTable, queryTables, writeDelta } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { remoteStore } from "../stores.ts";
import {
  actionsOf,
  editCommit,
  failure,
  filesUnder,
  read,
  rowsOf,
  select,
  sql,
  tableOf,
  valuesOf,
  writeCommit,
} from "../tables.ts";

test.each(["false", "true"])(
  "a remote table is worked on one file at a time, with deletion vectors %s",
  async (vectors) => {
    const t = await tableOf(
      `CREATE TABLE t (id INT, n INT) TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true', 'delta.enableDeletionVectors' = '${vectors}')`,
      ...[0, 2, 4].map((id) => `INSERT INTO t VALUES (${id}, 0), (${id + 1}, 0)`),
    );
    const engine = { diskBudget: 3, scratchFolder: temporaryFolder() };
    const table = await DeltaTable.fromLog(new DeltaLog(remoteStore(t)), { engine });
    await table.update({ set: { n: "1" }, where: "id IN (0, 2)" });
    await table
      .merge(select("SELECT unnest([1, 4, 6]) id, 2 n"), { on: "target.id = source.id" })
      .whenMatchedUpdateAll()
      .whenNotMatchedInsertAll()
      .execute();
    await table.delete({ where: "n = 0" });
    const rows = [0, 1, 2, 4, 6].map((id) => ({ id, n: id === 0 || id === 2 ? 1 : 2 }));
    expect(await rowsOf(table.scan())).toEqual(rows);
    expect(await rowsOf(table.changes({ from: 4 }))).toHaveLength(4 + 5 + 2);
    expect(await rowsOf(queryTables("SELECT sum(n)::INT n FROM t", { t: table }, { engine }))).toEqual([{ n: 8 }]);

    const out = temporaryFolder();
    for (const name of ["a.csv", "a.parquet"]) await table.scan().toFile(join(out, name));
    expect(readFileSync(join(out, "a.csv"), "utf8").trim().split("\n").sort()).toEqual([
      ...rows.map(({ id, n }) => `${id},${n}`),
      "id,n",
    ]);
    expect(await rowsOf(decodeParquet(readFileSync(join(out, "a.parquet"))))).toEqual(rows);
    await table.compact();
    expect(await read(t)).toEqual(rows);
    expect(readdirSync(engine.scratchFolder)).toEqual([]);
  },
);

test.each(["none", "name"])("only the wanted columns are fetched, with column mapping %s", async (mode) => {
  const t = temporaryFolder();
  const rows = select("SELECT i id, sha256(i::VARCHAR) noise, {'a': i % 2} inside FROM range(150000) r(i)");
  const { metrics } = await writeDelta(t, rows, { properties: { "delta.columnMapping.mode": mode } });
  const store = remoteStore(t);
  const table = await DeltaTable.fromLog(new DeltaLog(store));
  expect(await rowsOf(table.scan({ columns: ["inside.a"], where: "id = 149999" }))).toEqual([{ "inside.a": 1n }]);
  expect(store.downloaded).toBeLessThan(metrics.numOutputBytes / 5);
  await table.delete({ where: "id = 5" });
  expect(
    await rowsOf(table.scan({ columns: ["id"], where: "noise = sha2(string(id), 256) AND id IN (4, 5)" })),
  ).toEqual([{ id: 4n }]);
});

test("files that statistics or partitions rule out are not fetched", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id INT, p INT, s STRUCT<a: INT>) PARTITIONED BY (p)",
    "INSERT INTO t VALUES (1, 1, NULL), (1, 1, named_struct('a', 1)), (2, 2, named_struct('a', 2))",
  );
  const store = remoteStore(t);
  const table = await DeltaTable.fromLog(new DeltaLog(store));
  expect(await rowsOf(table.scan({ where: "id > 2 OR p = 3 OR s.a = 0" }))).toEqual([]);
  expect((await table.delete({ where: "p % 2 = 0" })).metrics.numDeletedRows).toBe(1);
  expect(store.downloaded).toBe(0);
  expect(await valuesOf(t, "s", { where: "s.a IS NULL" })).toEqual([null]);
});

test("a deletion vector may be inline, or at an absolute path", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id INT) TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')",
    "INSERT INTO t VALUES (1), (2), (3)",
    "DELETE FROM t WHERE id = 2",
  );
  const elsewhere = join(temporaryFolder(), "a vector.bin");
  renameSync(
    join(
      t,
      filesUnder(t).find((name) => name.endsWith(".bin")),
    ),
    elsewhere,
  );
  const [[add], [remove]] = [actionsOf(t, 2, "add"), actionsOf(t, 2, "remove")];
  const data = readFileSync(elsewhere).subarray(5, -4);
  const inline = encodeZ85(Buffer.concat([data], Math.ceil(data.length / 4) * 4));
  for (const stored of [
    { storageType: "p", pathOrInlineDv: `file:${encodeURI(elsewhere)}` },
    { storageType: "i", pathOrInlineDv: inline, offset: undefined },
  ]) {
    writeCommit(t, 2, [{ remove }, { add: { ...add, deletionVector: { ...add.deletionVector, ...stored } } }]);
    expect(await valuesOf(t, "id")).toEqual([1, 3]);
  }
});

test("a data file may lie outside the table, as in a shallow clone", async () => {
  const [t, other] = [await tableOf("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1), (2)"), temporaryFolder()];
  const [{ path }] = actionsOf(t, 1, "add");
  renameSync(join(t, path), join(other, path));
  editCommit(t, 1, (text) => text.replace(path, `file:${other}/${path}`));
  await sql(t, "DELETE FROM t WHERE id = 1");
  expect(await valuesOf(t, "id")).toEqual([2]);
  expect(await valuesOf(t, "id", { version: 1 })).toEqual([1, 2]);
});

test.each(["it's [a]* b?", "x=1/%41 #é", "back\\slash"])(
  "a table may live in a folder named %s, or behind a link",
  async (name) => {
    const folder = temporaryFolder();
    const t = join(folder, name);
    await writeDelta(t, select("SELECT unnest([1, 2]) x, '[*]' p"), { partitionBy: ["p"] });
    await sql(t, "DELETE FROM t WHERE x = 1");
    symlinkSync(t, join(folder, "link"));
    expect(await read(join(folder, "link"))).toEqual([{ x: 2, p: "[*]" }]);
  },
);

test("a damaged data file is named", async () => {
  const t = await tableOf("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)");
  const [{ path }] = actionsOf(t, 1, "add");
  await remoteStore(t).put(path, Buffer.from("this is not a Parquet file"));
  const remote = await DeltaTable.fromLog(new DeltaLog(remoteStore(t)));
  for (const table of [await DeltaTable.open(t), remote]) {
    await expect(rowsOf(table.scan())).rejects.toMatchObject(failure("CORRUPT_TABLE", new RegExp(path)));
  }
});

test.each([undefined, '{"minValues":{"id":NaN}}', "null"])(
  "a file with the statistics %s is read and changed",
  async (stats) => {
    const t = await tableOf(
      "CREATE TABLE t (id INT) TBLPROPERTIES ('delta.enableDeletionVectors' = 'true', 'delta.checkpoint.writeStatsAsStruct' = 'true')",
      "INSERT INTO t VALUES (1), (2)",
    );
    writeCommit(t, 1, [{ add: { ...actionsOf(t, 1, "add")[0], stats } }]);
    await (await DeltaTable.open(t)).checkpoint();
    await sql(t, "DELETE FROM t WHERE id = 1");
    expect(await valuesOf(t, "id", { where: "id > 0" })).toEqual([2]);
  },
);

test("a damaged schema is refused", async () => {
  const t = await tableOf("CREATE TABLE t (id INT)");
  editCommit(t, 0, (text) => text.replace("fields", "felds"));
  await expect(read(t)).rejects.toMatchObject(failure("CORRUPT_TABLE", /schema/));
});

test("Hive's word for null, and a column of Parquet's null type, read as null", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id INT, s STRUCT<a: INT>, p INT) PARTITIONED BY (p)",
    "INSERT INTO t VALUES (1, NULL, NULL)",
  );
  editCommit(t, 1, (text) => text.replace('"p":null', '"p":"__HIVE_DEFAULT_PARTITION__"'));
  const { batches } = new Table({ id: makeVector(Int32Array.of(1)), s: vectorFromArray([null], new Null()) });
  await remoteStore(t).put(actionsOf(t, 1, "add")[0].path, encodeParquet(batches, { compress: true }));
  expect(await read(t, { where: "p IS NULL" })).toEqual([{ id: 1, s: null, p: null }]);
});
