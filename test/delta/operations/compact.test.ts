import { expect, test } from "vitest";
import { DeltaTable, queryTables, writeDelta } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { actionsOf, failure, select, sql, tableOf, valuesOf } from "../tables.ts";

const GRID = "SELECT i % 200 x, i // 200 y, md5(i::VARCHAR) pad, 1 p FROM range(40000) r(i) ORDER BY hash(i)";
const SMALL = { targetSize: "30KB", writer: { rowGroupSize: 2048 } };
const boundsIn = (t, version, name) =>
  actionsOf(t, version, "add")
    .map(({ stats }) => [JSON.parse(stats).minValues[name], JSON.parse(stats).maxValues[name]])
    .sort(([a], [b]) => a - b);

test("compaction joins small files in the partitions asked for, once", async () => {
  const insert = "INSERT INTO t VALUES (1, 1), (2, 2)";
  const table = await DeltaTable.open(
    await tableOf("CREATE TABLE t (id INT, p INT) PARTITIONED BY (p)", insert, insert),
  );
  expect((await table.compact({ where: "p = 1" })).metrics).toMatchObject({ numRemovedFiles: 2, numAddedFiles: 1 });
  expect(await table.compact({ where: "p = 1" })).toMatchObject({ committed: false });
  expect(await table.detail()).toMatchObject({ numFiles: 3, numRows: 4 });
  await expect(table.compact({ where: "id = 1" })).rejects.toMatchObject(failure("INVALID_ARGUMENT"));
});

test("compaction purges deletion vectors", async () => {
  const t = await tableOf(
    "CREATE TABLE t (id INT) TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')",
    "INSERT INTO t VALUES (1), (2)",
  );
  expect((await sql(t, "DELETE FROM t WHERE id = 1")).metrics).toMatchObject({
    numDeletionVectorsAdded: 1,
    numAddedFiles: 0,
  });
  expect((await sql(t, "OPTIMIZE t")).metrics).toMatchObject({ numDeletionVectorsRemoved: 1 });
  expect(actionsOf(t, 3, "add")[0].deletionVector).toBeUndefined();
  expect(await valuesOf(t, "id")).toEqual([2]);
});

test.each([[[]], [["p"]]])(
  "sorting by one column gives files that do not overlap, partitioned by %j",
  async (partitionBy) => {
    const t = temporaryFolder();
    await writeDelta(t, select(GRID), { partitionBy });
    await (await DeltaTable.open(t)).compact({ zOrderBy: ["x"], ...SMALL });
    const edges = boundsIn(t, 1, "x").flat();
    expect(edges.length).toBeGreaterThan(10);
    expect(edges).toEqual(edges.toSorted((a, b) => a - b));
  },
);

test("a z-order lets either column skip most files", async () => {
  const t = temporaryFolder();
  await writeDelta(t, select(GRID));
  const table = await DeltaTable.open(t);
  await table.compact({ zOrderBy: ["x", "y"], ...SMALL });
  for (const bounds of [boundsIn(t, 1, "x"), boundsIn(t, 1, "y")]) {
    expect(bounds.filter(([low, high]) => low <= 20 && 20 <= high).length).toBeLessThan(bounds.length / 2);
  }
  expect((await table.detail()).numRows).toBe(40_000);
});

test("a clustered table sorts only the files that are not yet clustered", async () => {
  const insert = "INSERT INTO t VALUES (2, 'b'), (1, NULL)";
  const t = await tableOf("CREATE TABLE t (id INT, s STRING) CLUSTER BY (id, s)", insert, "OPTIMIZE t", insert);
  const removed = async (...statements) => (await sql(t, ...statements)).metrics.numRemovedFiles;
  expect([await removed("OPTIMIZE t"), await removed("OPTIMIZE t"), await removed("OPTIMIZE t FULL")]).toEqual([
    1, 0, 2,
  ]);
  expect(await removed("ALTER TABLE t CLUSTER BY (s)", "OPTIMIZE t")).toBe(1);
});

test.each([[[]], [["p"]]])(
  "more than fits in memory is z-ordered without a sort, partitioned by %j",
  { tags: "slow" },
  async (partitionBy) => {
    const t = temporaryFolder();
    const rows = `SELECT i % 1000 AS x, i // 1000 AS y, 1 AS p, md5(i::VARCHAR) || md5(i || 'x') AS noise FROM range(800000) r(i)`;
    await writeDelta(t, select(rows), { partitionBy });
    const table = await DeltaTable.open(t, { engine: { memoryLimit: "200MB", threads: 1 } });
    await table.compact({ zOrderBy: ["x", "y"], targetSize: "2MB" });
    for (const bounds of [boundsIn(t, 1, "x"), boundsIn(t, 1, "y")]) {
      expect(bounds.filter(([low, high]) => low <= 20 && 20 <= high).length).toBeLessThan(bounds.length / 2);
    }
    const odd = await queryTables(
      `(SELECT x, y, p, noise FROM t EXCEPT ALL ${rows}) UNION ALL (${rows} EXCEPT ALL SELECT x, y, p, noise FROM t)`,
      { t: table },
    ).toArrow();
    expect(odd.numRows).toBe(0);
  },
);
