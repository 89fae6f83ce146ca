import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { spark } from "./spark.ts";

test("the Spark peer writes a Delta table and returns its values exactly", async () => {
  const folder = mkdtempSync(join(tmpdir(), "alluvium-peer-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const table = `delta.\`${folder}\``;
  await spark.sql(`CREATE TABLE ${table} USING DELTA AS
    SELECT 9007199254740993 id, 1234567890123456.70 price, TIMESTAMP '2024-01-31 13:45:00.000001' made, map('a', X'01') parts`);
  expect(await spark.sql(`SELECT * FROM ${table}`)).toEqual([
    {
      id: 9007199254740993n,
      price: "1234567890123456.70",
      made: "2024-01-31T13:45:00.000001Z",
      parts: new Map([["a", Uint8Array.of(1)]]),
    },
  ]);
});

test("a statement that fails in Spark rejects with Spark's reason", async () => {
  await expect(spark.sql("SELECT 1 / 0")).rejects.toThrow("DIVIDE_BY_ZERO");
});
