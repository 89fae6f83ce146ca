import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { ListMultipartUploadsCommand, ListObjectsV2Command } from "@aws-sdk/client-s3";
import { expect, onTestFinished, test } from "vitest";
import { DeltaTable, queryTables } from "../../lib/index.ts";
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

test("a large gzipped file is unpacked as it arrives and uploaded as it is written, unless it has a fault", async () => {
  const stack = await deployMetered({ t: { columns: { id: "bigint" } } }, 0);
  onTestFinished(stack.destroy);
  const lines = Array.from(
    { length: 500_000 },
    (_, id) => `${id},${createHash("sha256").update(`${id}`).digest("hex")}`,
  );
  const file = (...more) => gzipSync(["id,hash", ...lines, ...more].join("\n"), { level: 1 });
  const whole = file();
  const bodies = { cut: whole.subarray(0, -1000), bad: file("x,y"), whole };
  for (const [name, body] of Object.entries(bodies)) await stack.load(`t/${name}.csv.gz`, body, ["ingest"]);
  await stack.load("t/whole.csv.gz", whole, ["ingest"]);
  const t = await DeltaTable.open("s3://lake/t", { storageOptions: stack.minio.options });
  const sql = "SELECT count(*)::INT AS rows, count(*) FILTER (hash = sha256(id::VARCHAR))::INT AS right FROM t";
  expect(await queryTables(sql, { t }).toArray()).toEqual([{ rows: lines.length, right: lines.length }]);
  const { Contents } = await stack.minio.clients.retrying.send(
    new ListObjectsV2Command({ Bucket: "lake", Prefix: "t/part" }),
  );
  const { Uploads } = await stack.minio.clients.retrying.send(new ListMultipartUploadsCommand({ Bucket: "lake" }));
  expect([Contents.length, Uploads ?? []]).toEqual([1, []]);
});
