import { tableFromArrays } from "apache-arrow";
import { expect, test } from "vitest";
import { DeltaTable, executeSql, writeDelta } from "../../lib/index.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";

test("a misspelt option is refused by name, and changes nothing", async () => {
  const [location, rows] = [temporaryFolder(), tableFromArrays({ id: Int32Array.of(1, 2) })];
  await writeDelta(location, rows, { engine: { memoryLimit: "256MB" } });
  const table = await DeltaTable.open(location);
  const mistakes = {
    dry_run: () => table.vacuum({ retain: "0s", force: true, dry_run: true }),
    wher: () => table.delete({ wher: "id = 1" }),
    partitionOverwriteMode: () => writeDelta(location, rows, { mode: "overwrite", partitionOverwriteMode: "dynamic" }),
    when: () => table.merge(rows, { on: "target.id = source.id" }).whenMatchedDelete({ when: "source.id = 1" }),
    codec: () => table.compact({ writer: { codec: "zstd" } }),
    "Options are an object": () => DeltaTable.open(location, 0),
    "alluvium query": () => executeSql("SELECT * FROM t", { tables: { t: location } }),
  };
  for (const [word, call] of Object.entries(mistakes)) await expect(async () => call()).rejects.toThrow(word);
  await table.refresh();
  expect(table.version).toBe(0);
});
