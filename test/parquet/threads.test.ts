import { readFileSync } from "node:fs";
import { Worker } from "node:worker_threads";
import { expect, test, vi } from "vitest";
import { ParquetFile, sourceOf } from "../../lib/parquet/file.ts";
import { runTask } from "../../lib/parquet/tasks.ts";
import { expectWork, schedule } from "../../lib/parquet/threads.ts";
import { HAS_ZSTD } from "../../lib/parquet/zstd.ts";
import { rowsSql, written } from "./files.ts";

test("a worker builds the same chunks as this thread, and reports the same faults", async () => {
  const file = await ParquetFile.open(sourceOf("a", readFileSync(await written(rowsSql(1, 0, 300)))));
  const chunks = await file.read(file.groups[0], [...file.leaves.keys()]);
  const recipeOf = (chunk) => ({
    leaf: chunk.leaf,
    codec: HAS_ZSTD ? "zstd" : "snappy",
    rows: { chunks: [chunk, chunk], range: [100, 402] },
  });
  const recipes = chunks.map(recipeOf);
  const expected = recipes.map((recipe) => runTask("buildChunk", recipe));
  const sent = vi.spyOn(Worker.prototype, "postMessage");
  while (sent.mock.calls.length < recipes.length) {
    expectWork(2 ** 30, 2);
    expect(await Promise.all(recipes.map((recipe) => schedule("buildChunk", recipe)))).toEqual(expected);
  }
  sent.mockClear();
  const short = recipeOf({ ...chunks[0], bytes: chunks[0].bytes.subarray(0, 30) });
  const faults = await Promise.all([1, 2, 3].map(() => schedule("buildChunk", short).catch((error) => error)));
  expect(sent).toHaveBeenCalled();
  expect(faults).toMatchObject(Array(3).fill({ fault: "damaged", file: "a" }));
});
