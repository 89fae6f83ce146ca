import { randomUUID } from "node:crypto";
import { tableFromArrays } from "apache-arrow";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { DeltaTable, writeDelta } from "../../lib/index.ts";
import { openStore } from "../../lib/storage/open.ts";
import { alluvium } from "../local/command.ts";
import { storeContract } from "../storage/contract.ts";
import { startAzurite, startFakeGcs } from "./peers/clouds.ts";
import { startHdfs } from "./peers/hdfs.ts";
import { startLakeFs } from "./peers/lakefs.ts";
import { inSpark } from "./peers/spark-tables.ts";

describe.each([
  ["Azurite", startAzurite],
  ["fake-gcs-server", startFakeGcs],
  ["HDFS", startHdfs],
  ["a stand-in for lakeFS", startLakeFs],
])("%s", (name, start) => {
  let cloud: Awaited<ReturnType<typeof start>>;
  beforeAll(async () => {
    cloud = await start();
  });
  afterAll(() => cloud?.stop());

  storeContract(() => openStore(`${cloud.root}/${randomUUID()}`, cloud.options));

  test("six writers racing from the table's creation lose and double nothing", async () => {
    const [location, storageOptions] = [`${cloud.root}/raced`, cloud.options];
    const writers = [0, 1, 2, 3, 4, 5].map(async (writer) => {
      for (let n = 0; n < 5; n++) {
        await writeDelta(location, tableFromArrays({ id: Int32Array.of(writer * 5 + n) }), {
          mode: "append",
          storageOptions,
        });
      }
    });
    await Promise.all(writers);
    const table = await DeltaTable.open(location, { storageOptions });
    expect(table.version).toBe(29);
    await table.compact();
    await table.checkpoint();
    expect((await table.vacuum({ retain: "0s", force: true })).files.length).toBeGreaterThanOrEqual(30);

    const flags = Object.entries(storageOptions).flatMap((option) => ["--storage-option", option.join("=")]);
    const { stdout } = await alluvium(".", "export", location, ...flags);
    expect(
      stdout
        .trim()
        .split("\n")
        .slice(1)
        .map(Number)
        .sort((a, b) => a - b),
    ).toEqual([...Array(30).keys()]);
  });

  if (name === "HDFS")
    test("Spark and we take turns on one table", async () => {
      const [location, storageOptions] = [`${cloud.root}/shared`, cloud.options];
      await writeDelta(location, [{ id: 1n, part: "a b:c%+é" }], { partitionBy: ["part"], storageOptions });
      await inSpark(location, "INSERT INTO t VALUES (2, 'x y:z%+é')");
      await (await DeltaTable.open(location, { storageOptions })).update({ set: { id: "id * 10" } });
      expect(await inSpark(location, "SELECT * FROM t")).toEqual([
        { id: 10n, part: "a b:c%+é" },
        { id: 20n, part: "x y:z%+é" },
      ]);
    });

  if (name !== "Azurite") return;
  test("an ADLS URL names its account, and credentials go to no other", async () => {
    const { AZURE_STORAGE_ACCOUNT_NAME: _, ...options } = cloud.options;
    const store = await openStore("abfss://lake@alluvium.dfs.core.windows.net/adls", options);
    await store.put("a", Buffer.from("x"));
    expect(await (await openStore("az://lake/adls", cloud.options)).head("a")).toMatchObject({ size: 1 });
    expect(() => store.sibling("abfss://lake@other.dfs.core.windows.net/t")).toThrow(/another account/);
  });
});
