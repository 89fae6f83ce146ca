import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { S3Landing } from "../../lib/service/landing/s3-landing.ts";
import { openStore } from "../../lib/storage/open.ts";
import { storeContract } from "../storage/contract.ts";
import { temporaryFolder } from "../storage/temporary-folder.ts";
import { startMinio } from "./peers/minio.ts";

let minio: Awaited<ReturnType<typeof startMinio>>;
beforeAll(async () => {
  minio = await startMinio();
  await minio.createBucket("contract");
});
afterAll(() => minio?.stop());

storeContract(() => openStore(`s3://contract/${randomUUID()}`, minio.options));

test("a signed link needs no credentials", async () => {
  const store = await openStore("s3://contract/links", minio.options);
  await store.put("a b+c", Buffer.from("hello"));
  expect(await (await fetch(await store.signedUrl("a b+c", 60))).text()).toBe("hello");
});

test.each([true, false])(
  "a landed object is the bytes that landed, or not found (versioned: %s)",
  async (versioned) => {
    const name = `landing-${versioned}`;
    await minio.createBucket(name, { versioned });
    const bucket = new S3Landing(minio.clients, name);
    const first = await bucket.create("t/a.csv", Buffer.from("one"));
    expect(await bucket.create("t/a.csv", Buffer.from("other"))).toEqual(first);
    const file = join(temporaryFolder(), "a.csv");
    const read = () =>
      bucket.download(first, file).then(
        () => readFileSync(file, "utf8"),
        ({ code }) => code,
      );
    expect(await read()).toBe("one");
    await (await openStore(`s3://${name}`, minio.options)).put("t/a.csv", Buffer.from("second"));
    expect(await read()).toBe(versioned ? "one" : "NOT_FOUND");
    const listed = [];
    for await (const { size, isLatest } of bucket.versions("t/")) listed.push([size, isLatest]);
    expect(listed).toEqual([[6, true], ...(versioned ? [[3, false]] : [])]);
  },
);

test("a listing tells when a version was deleted, so that a delivery can be found as it was", async () => {
  await minio.createBucket("deletions", { versioned: true });
  const store = await openStore("s3://deletions", minio.options);
  for (const key of ["deleted", "kept", "replaced", "replaced"]) await store.put(key, Buffer.from(key));
  await store.delete(["deleted"]);
  const listed = [];
  for await (const { key, landedAt, deletedAt } of new S3Landing(minio.clients, "deletions").versions(""))
    listed.push([key, deletedAt >= landedAt]);
  expect(listed).toEqual([
    ["deleted", true],
    ["kept", false],
    ["replaced", false],
    ["replaced", false],
  ]);
});
