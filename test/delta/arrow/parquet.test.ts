import { Table, tableFromArrays } from "apache-arrow";
import { expect, test } from "vitest";
import { decodeParquet, encodeParquetLazily, plainRowGroups } from "../../../lib/delta/arrow/parquet.ts";

const ROWS = 50_000;

function* batches(count, last = () => {}) {
  for (let at = 0; at < count; at++)
    yield* tableFromArrays({ id: Int32Array.from({ length: ROWS }, (_, row) => at * ROWS + row) }).batches;
  last();
}

test("batches that fill several row groups come back whole and in order", async () => {
  const bytes = await encodeParquetLazily(batches(3), { compress: true });
  const groups = [];
  for await (const group of plainRowGroups(bytes)) groups.push(...decodeParquet(group));
  const ids = new Table(groups).getChild("id").toArray();
  expect([ids.length, ids.findIndex((id, at) => id !== at)]).toEqual([3 * ROWS, -1]);
});

test.each([0, 1])("a source that fails after %i batches gives its error and no file", async (count) => {
  const error = new Error("Broken.");
  const source = batches(count, () => {
    throw error;
  });
  await expect(encodeParquetLazily(source, { compress: true })).rejects.toBe(error);
});
