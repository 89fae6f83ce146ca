// The replies that a real server cannot be made to give. The contract runs on MinIO in test/interop.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../lib/storage/open.ts";
import { temporaryFolder } from "./temporary-folder.ts";

async function storeServedBy(reply) {
  const requests = [];
  const server = createServer((request, response) => {
    request.resume().on("end", () => reply(response, requests.push(request)));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const store = await openStore("s3://lake/t", { endpoint: `http://127.0.0.1:${server.address().port}` });
  return { store, requests };
}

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
  const { store } = await storeServedBy((response, count) =>
    response.writeHead(206, { etag: `"${count}"`, "content-range": "bytes 0-1/10" }).end("ab"),
  );
  const file = join(temporaryFolder(), "a");
  const ranges = [0, 5].map((start) => ({ start, end: start + 2 }));
  await expect(store.download("a", file, { size: 10, ranges })).rejects.toThrow(/replaced/);
  expect(existsSync(file)).toBe(false);
});
