import { expect, onTestFinished, test } from "vitest";
import { deployMetered } from "./metered.ts";
import { readWithDeltalake } from "./peers/python.ts";

test("a warm function loads a small file in 29 requests, of which two are listings", async () => {
  const stack = await deployMetered({ t: {} }, 0);
  onTestFinished(stack.destroy);
  const loads = [];
  for (const id of [1, 2, 3]) loads.push(await stack.load(`t/${id}.csv`, `id\n${id}\n`, ["smallIngest"]));
  expect(loads.at(-1)).toMatchObject({ register: { requests: 6 }, ingest: { requests: 29, listings: 2, s3Writes: 3 } });
  expect(await readWithDeltalake("s3://lake/t", { options: stack.minio.options })).toHaveLength(3);
});
