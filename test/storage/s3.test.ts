// The replies that a real server cannot be made to give. The contract runs on MinIO in test/interop.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { BucketStore } from "../../lib/storage/bucket-store.ts";
import { putIfAbsent } from "../../lib/storage/put-if-absent.ts";
import { refusal, storeServedBy } from "./fake-s3.ts";
import { temporaryFolder } from "./temporary-folder.ts";

test.each([
  ["a lost reply", (response) => response.destroy()],
  ["a conflict", (response) => response.writeHead(409).end()],
  ["a server error", (response) => response.writeHead(503).end()],
])("a conditional put is sent once after %s", async (_, reply) => {
  const { store, requests } = await storeServedBy(reply);
  const putting = store.put("0.json", Buffer.from("x"), { ifAbsent: true });
  await expect(putting).rejects.toMatchObject({ code: "STORAGE_FAILED", retryable: true });
  expect(requests.map(({ url, headers }) => [url.split("?")[0], headers["if-none-match"]])).toEqual([
    ["/lake/t/0.json", "*"],
  ]);
});

test("a body that breaks off is fetched again", async () => {
  const { store } = await storeServedBy((response, count) => {
    response.writeHead(200, { "content-length": 4 });
    if (count === 1) response.write("ab", () => response.destroy());
    else response.end("abcd");
  });
  expect(Buffer.from(await store.get("a")).toString()).toBe("abcd");
});

test("a key refused inside a successful delete is a failure", async () => {
  const { store } = await storeServedBy((response) =>
    response.end("<DeleteResult><Error><Key>t/b</Key><Code>AccessDenied</Code></Error></DeleteResult>"),
  );
  await expect(store.delete(["a", "b"])).rejects.toThrow(/1 of 2.*t\/b: AccessDenied/);
});

test("a missing bucket is not mistaken for a missing object", async () => {
  const { store } = await storeServedBy((response) =>
    response.writeHead(404).end("<Error><Code>NoSuchBucket</Code></Error>"),
  );
  await expect(store.get("a")).rejects.toMatchObject({ code: "STORAGE_FAILED", retryable: false });
});

test("an object replaced during a download leaves no file", async () => {
  const { store } = await storeServedBy((response, count, request) =>
    response
      .writeHead(206, { etag: `"${count}"`, "content-range": `${request.headers.range.replace("=", " ")}/10` })
      .end("ab"),
  );
  const file = join(temporaryFolder(), "a");
  const ranges = [0, 5].map((start) => ({ start, end: start + 2 }));
  await expect(store.download("a", file, { size: 10, ranges })).rejects.toThrow(/replaced/);
  expect(existsSync(file)).toBe(false);
});

test.each([
  ["the whole object", (response) => response.end("abcdefghij")],
  ["another range", (response) => response.writeHead(206, { "content-range": "bytes 0-2/10" }).end("abc")],
  ["a part of the range", (response) => response.writeHead(206, { "content-range": "bytes 4-5/10" }).end("ef")],
  ["too few bytes", (response) => response.writeHead(206, { "content-range": "bytes 4-6/10" }).end("ef")],
])("a ranged read that gets %s fails", async (_, reply) => {
  const { store } = await storeServedBy(reply);
  const [range, file] = [{ start: 4, end: 7 }, join(temporaryFolder(), "a")];
  await expect(store.get("a", { range })).rejects.toMatchObject({ code: "STORAGE_FAILED" });
  await expect(store.download("a", file, { size: 10, ranges: [range] })).rejects.toMatchObject({
    code: "STORAGE_FAILED",
  });
  expect(existsSync(file)).toBe(false);
});

test("the whole object will do for a range that covers it, on any cloud, and for no other", async () => {
  const bucket = {
    read: async () => Buffer.from("abcd"),
    describe: async () => ({ size: 4 }),
    statusOf: () => undefined,
  };
  const other = new BucketStore((location) => ({ bucket, prefix: "", location }), "gs://lake");
  const { store } = await storeServedBy((response) => response.end("abcd"));
  for (const each of [store, other]) {
    expect(await each.get("a", { range: { start: 0, end: 9 } })).toHaveLength(4);
    for (const range of [
      { start: 0, end: 2 },
      { start: 1, end: 9 },
    ])
      await expect(each.get("a", { range })).rejects.toThrow("Range header");
  }
});

test("many downloads share a slow link, though each takes longer than the connection timeout", async () => {
  const [size, open] = [8 * 40, new Map()];
  let most = 0;
  // Each tick, the link carries 64 bytes, shared among the open replies.
  const link = setInterval(() => {
    for (const [response, left] of [...open].slice(0, 64)) {
      open.delete(response);
      if (left === 1) response.end("x");
      else open.set(response, left - 1) && response.write("x");
    }
  }, 20);
  onTestFinished(() => clearInterval(link));
  const { store, requests } = await storeServedBy(
    (response, _, { headers }) => {
      response.writeHead(206, { "content-range": `${headers.range.replace("=", " ")}/${size}` }).flushHeaders();
      most = Math.max(most, open.set(response, 40).size);
    },
    { connect_timeout: "700ms" },
  );
  const ranges = Array.from({ length: 8 }, (_, at) => ({ start: at * 40, end: at * 40 + 40 }));
  const files = Array.from({ length: 16 }, (_, at) => join(temporaryFolder(), String(at)));
  await Promise.all(files.map((file, at) => store.child(String(at)).download("a", file, { size, ranges })));
  expect(new Set(files.map((file) => readFileSync(file, "utf8")))).toEqual(new Set(["x".repeat(size)]));
  expect([requests.length, most]).toEqual([128, 32]);
});

test.each([
  [400, "KMS.DisabledException", /KMS key is enabled/, false],
  [400, "KMS.ThrottlingException", /Bucket Keys/, true],
  [403, "AccessDenied", /Check the credentials/, false],
  [403, "InvalidObjectState", /Glacier/, false],
])("a %i %s names its own remedy", async (status, code, message, retryable) => {
  const { store } = await storeServedBy(refusal(status, code));
  await expect(store.get("a")).rejects.toMatchObject({ message: expect.stringMatching(message), retryable });
});

test("a put that will take whichever object is there is sent again after a passing failure", async () => {
  const replies = [refusal(503, "SlowDown"), (response) => response.destroy(), refusal(412, "PreconditionFailed")];
  const { store, requests } = await storeServedBy((response, count) => replies[count - 1](response));
  expect([await putIfAbsent(store, "a", Buffer.from("x")), requests.length]).toEqual([false, 3]);
});
