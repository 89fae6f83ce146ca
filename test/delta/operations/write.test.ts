import { expect, test } from "vitest";
import { DeltaTable, writeDelta } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { failure, read, select, tableOf, valuesOf } from "../tables.ts";

const start = () =>
  tableOf("CREATE TABLE t (id INT, p INT) PARTITIONED BY (p)", "INSERT INTO t VALUES (1, 1), (2, 1), (3, 2)");

test.each([
  [{ mode: "append" }, [1, 2, 3, 4]],
  [{ mode: "ignore" }, [1, 2, 3]],
  [{ mode: "overwrite" }, [4]],
  [{ mode: "overwrite-partitions" }, [3, 4]],
  [{ mode: "overwrite", where: "p = 1" }, [3, 4]],
  [{ mode: "overwrite", where: "id >= 2" }, [1, 4]],
])("%j leaves %j", async (options, ids) => {
  const t = await start();
  await writeDelta(t, select("SELECT 1 P, 4 ID"), options);
  expect(await valuesOf(t, "id")).toEqual(ids);
});

test.each([
  ["SELECT 4 id", {}, "TABLE_EXISTS"],
  ["SELECT 4 id, 2 p", { mode: "overwrite", where: "p = 1" }, "CONSTRAINT_VIOLATED"],
  ["SELECT 4 other", { mode: "append" }, "SCHEMA_MISMATCH"],
  ["SELECT [4] id", { mode: "append" }, "SCHEMA_MISMATCH"],
  ["SELECT 1.6 id", { mode: "append" }, "BAD_VALUE"],
  ["SELECT 3000000000 id", { mode: "append" }, "BAD_VALUE"],
  ["SELECT 4 id", { mode: "append", partitionBy: ["id"] }, "SCHEMA_MISMATCH"],
  ["SELECT 4 id", { mode: "append", schemaMode: "overwrite" }, "INVALID_ARGUMENT"],
  ["SELECT 4 id", { mode: "overwrite", predicate: "p = 1" }, "INVALID_ARGUMENT"],
])("%s with %j fails as %s, and changes nothing", async (query, options, code) => {
  const t = await start();
  await expect(writeDelta(t, select(query), options)).rejects.toMatchObject(failure(code));
  expect((await DeltaTable.open(t)).version).toBe(1);
});

test.each(["none", "name", "id"])("a schema merge adds fields at every depth, with column mapping %s", async (mode) => {
  const t = temporaryFolder();
  const properties = { "delta.columnMapping.mode": mode };
  await writeDelta(t, select("SELECT 1 id, {'a': 1} s, [{'a': 1}] l, MAP {'k': {'a': 1}} m"), { properties });
  await writeDelta(t, select("SELECT 2 id, {'b': 2} s, [{'b': 2, 'a': 2}] l, MAP {'k': {'b': 2}} m, 2 n"), {
    mode: "append",
    schemaMode: "merge",
  });
  const [old, added] = [
    { a: 1, b: null },
    { a: null, b: 2 },
  ];
  expect(await read(t)).toEqual([
    { id: 1, s: old, l: [old], m: new Map([["k", old]]), n: null },
    { id: 2, s: added, l: [{ a: 2, b: 2 }], m: new Map([["k", added]]), n: 2 },
  ]);
});

test("a schema overwrite changes types and partitions, and old versions keep theirs", async () => {
  const t = await start();
  await writeDelta(t, select("SELECT 'x' id, true q"), {
    mode: "overwrite",
    schemaMode: "overwrite",
    partitionBy: ["q"],
  });
  expect(await read(t)).toEqual([{ id: "x", q: true }]);
  expect(await valuesOf(t, "id", { version: 1 })).toEqual([1, 2, 3]);
});

test("a write with a transaction happens once, and history has its metadata and metrics", async () => {
  const table = await DeltaTable.open(await start());
  const append = (version) =>
    table.append(table.scan({ where: "id = 3" }), { transaction: { appId: "job", version }, userMetadata: "nightly" });
  expect([await append(5), await append(5), await append(4)].map(({ committed }) => committed)).toEqual([
    true,
    false,
    false,
  ]);
  expect(await table.history({ limit: 1 })).toMatchObject([
    {
      version: 2,
      userMetadata: "nightly",
      operationParameters: { mode: "Append" },
      operationMetrics: { numFiles: "1", numOutputRows: "1" },
    },
  ]);
});

test("a misspelt condition is refused rather than read as every row", async () => {
  const table = await DeltaTable.open(await start());
  const merge = table.merge(table.scan(), { on: "target.id = source.id" });
  for (const run of [
    () => table.delete("id = 1"),
    () => table.delete({ predicate: "id = 1" }),
    () => merge.whenMatchedDelete({ predicate: "source.id = 1" }).execute(),
    () => merge.whenMatchedDelete("source.id = 1").execute(),
    () => table.scan({ filter: "id = 1" }).check(),
  ]) {
    await expect((async () => run())()).rejects.toMatchObject(failure("INVALID_ARGUMENT"));
  }
});

test("a merge clause that misnames set is told the right name", async () => {
  const merge = (await DeltaTable.open(await start())).merge([{ id: 1 }], { on: "target.id = source.id" });
  expect(() => merge.whenNotMatchedInsert({ values: { id: "source.id" } })).toThrow(/no option "values".*set/);
});
