import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DeltaTable } from "../../../lib/index.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";
import { actionsOf, failure, read, select, sql } from "../tables.ts";

async function folderOf(files) {
  const folder = temporaryFolder();
  for (const [name, query] of Object.entries(files)) await select(query).toFile(join(folder, name));
  return folder;
}

test("Hive folders become partitions, and files get statistics", async () => {
  const t = await folderOf({
    "day=2024-01-31/shop=a%3Ab/1.parquet": "SELECT unnest([1, 2]) id",
    "day=2024-02-01/shop=__HIVE_DEFAULT_PARTITION__/2.parquet": "SELECT 3 id, 'x' more",
  });
  writeFileSync(join(t, "_SUCCESS"), "done");
  await DeltaTable.convert(t);
  expect(JSON.parse(actionsOf(t, 0, "add")[0].stats)).toEqual({
    numRecords: 2,
    minValues: { id: 1 },
    maxValues: { id: 2 },
    nullCount: { id: 0, more: 2 },
  });
  await sql(t, "DELETE FROM t WHERE id = 1");
  expect(await read(t)).toEqual([
    { id: 2, more: null, day: "2024-01-31", shop: "a:b" },
    { id: 3, more: "x", day: "2024-02-01", shop: null },
  ]);
  await expect(DeltaTable.convert(t)).rejects.toMatchObject(failure("TABLE_EXISTS"));
});

test("a declared partition type must hold every value", async () => {
  const t = await folderOf({ "p=1.5/1.parquet": "SELECT 1 id" });
  await expect(DeltaTable.convert(t, { partitionTypes: { p: "int" } })).rejects.toMatchObject(failure("BAD_VALUE"));
  await DeltaTable.convert(t, { partitionTypes: { p: "decimal(3,2)" } });
  expect(await read(t)).toEqual([{ id: 1, p: "1.50" }]);
});

test.each([
  [{}, "NOT_FOUND"],
  [{ "1.parquet": "SELECT 1 id", "2.parquet": "SELECT 'x' id" }, "SCHEMA_MISMATCH"],
  [{ "1.parquet": "SELECT 1 id", "p=1/2.parquet": "SELECT 1 id" }, "INVALID_SCHEMA"],
  [{ "1.parquet": "SELECT 1 id", "notes.csv": "SELECT 1 id" }, "UNREADABLE_FILE"],
])("%j is refused as %s", async (files, code) => {
  const t = await folderOf(files);
  await expect(DeltaTable.convert(t)).rejects.toMatchObject(failure(code));
  expect(await DeltaTable.exists(t)).toBe(false);
});
