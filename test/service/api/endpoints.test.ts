import { get } from "node:http";
import { expect, test } from "vitest";
import { routeList } from "../../../lib/service/api/routes.ts";
import { start } from "../served.ts";

test("posted rows become a table that can be described and exported at any version", async () => {
  const { call, post, exported } = await start({ later: {} });
  expect(await post("id,name\n1,a\n")).toMatchObject({ state: "pending" });
  await post('[{"id":2,"name":"b"}]', { "content-type": "application/json; charset=utf-8" });
  expect(await call("GET /tables/t")).toMatchObject({
    version: 1,
    files: 2,
    backlog: { files: 0 },
    schema: [{ name: "id" }, { name: "name" }],
  });
  const first = await call("GET /tables?limit=1");
  expect(first.tables).toMatchObject([{ name: "later", version: null }]);
  expect(await call(`GET /tables?next=${first.next}`)).toEqual({ tables: [expect.objectContaining({ name: "t" })] });
  expect(await exported()).toEqual(["1,a", "2,b"]);
  expect(await exported({ version: 0 })).toEqual(["1,a"]);
  expect(await exported({ columns: ["name"], where: "id > 1" })).toEqual(["b"]);
  const { commits } = await call("GET /tables/t/history");
  expect(await exported({ timestamp: commits[1].timestamp })).toEqual(["1,a"]);
});

test("text that is not UTF-8 is refused, as a gateway would damage it, and loads when posted as bytes", async () => {
  const { post, exported } = await start({ t: { csv: { encoding: "windows-1252" } } });
  const latin = Buffer.from("id,name\n1,Zoë\n", "latin1");
  expect(await post(latin)).toMatchObject({ status: 415, detail: expect.stringContaining("application/octet-stream") });
  await post(latin, { "content-type": "application/octet-stream" });
  expect(await exported()).toEqual(["1,Zoë"]);
});

test("an idempotency key lands its rows once, and cannot be used for others", async () => {
  const { post, exported } = await start();
  const key = { "idempotency-key": "../../other/x" };
  const [first, second] = [await post("id\n1\n", key), await post("id\n1\n", key)];
  expect(second).toMatchObject({ id: first.id, key: expect.stringMatching(/^t\/posted\/\w+\.csv$/), state: "loaded" });
  expect(await post("id\n2\n", key)).toMatchObject({ status: 409, code: "IDEMPOTENCY_KEY_REUSED" });
  expect(await exported()).toEqual(["1"]);
});

test("history and reports are paged, and reports are filtered", async () => {
  const { call, post } = await start({ t: { columns: { id: "int" } } });
  const posted = [];
  for (const id of [1, "x", 3, 4]) posted.unshift((await post(`id\n${id}\n`)).key);
  const other = await post("id\n1\n", {}, "other");
  const all = async (path, name) => {
    const pages = [await call(`GET /tables/t/${path}?limit=2`)];
    while (pages.at(-1).next)
      pages.push(await call(`GET /tables/t/${path}?limit=2&next=${encodeURIComponent(pages.at(-1).next)}`));
    return pages.map((page) => page[name].map((item) => item.key ?? item.version));
  };
  expect(await all("history", "commits")).toEqual([[2, 1], [0]]);
  expect(await all("files", "files")).toEqual([posted.slice(0, 2), posted.slice(2)]);
  expect((await call("GET /tables/t/files?state=rejected")).files).toMatchObject([{ key: posted[2] }]);
  expect((await call(`GET /tables/t/files?key=${posted[0].slice(2)}`)).files).toMatchObject([{ key: posted[0] }]);
  expect((await call(`GET /tables/t/files?key=${other.key}`)).files).toEqual([]);
  expect((await call("POST /tables/t/files/retry")).files).toMatchObject([{ key: posted[2], state: "pending" }]);
});

test("operations run as jobs", async () => {
  const { post, job, exported } = await start({ t: { properties: { "delta.enableChangeDataFeed": "true" } } });
  for (const id of [1, 2, 3]) await post(`id\n${id}\n`);
  expect(await job("operations", { type: "compact" })).toMatchObject({ state: "succeeded", version: 3 });
  await job("operations", { type: "delete", where: "id = 1" });
  await job("operations", { type: "update", set: { id: "id * 10" }, where: "id = 2" });
  expect(await exported()).toEqual(["20", "3"]);
  expect(await exported({ from: 4, to: 4 })).toEqual([expect.stringMatching(/^1,delete,4,/)]);
  await job("operations", { type: "restore", version: 1 });
  expect(await exported()).toEqual(["1", "2"]);
  expect(await job("operations", { type: "vacuum", dryRun: true })).toMatchObject({ state: "succeeded" });
  expect(await job("operations", { type: "backfill" })).toMatchObject({ state: "succeeded", metrics: { pending: 0 } });
  expect(await job("operations", { type: "delete", where: "nope = 1" })).toMatchObject({
    state: "failed",
    error: { code: "COLUMN_NOT_FOUND" },
  });
});

test("bad requests are refused at once, with a code and a cause", async () => {
  const { call, post } = await start();
  await post("id\n1\n");
  const refusals = [
    ["GET /nothing", undefined, "NOT_FOUND", "openapi.json"],
    ["GET /tables/missing", undefined, "TABLE_NOT_FOUND", "missing"],
    ["GET /tables/..%2Fstate", undefined, "INVALID_ARGUMENT", "table's name"],
    ["GET /tables/t/files?limit=0", undefined, "INVALID_ARGUMENT", "limit"],
    ["GET /tables/t/files?stat=loaded", undefined, "INVALID_ARGUMENT", "stat: Unknown key"],
    ["GET /jobs/t~export~0", undefined, "NOT_FOUND", "no job"],
    ["POST /tables/t/rows", "id\n1", "UNSUPPORTED_MEDIA_TYPE", "text/csv"],
    ["POST /tables/t/exports", "{", "INVALID_ARGUMENT", "not JSON"],
    ["POST /tables/t/exports", { version: 9 }, "VERSION_NOT_FOUND", "9"],
    ["POST /tables/t/exports", { version: 0, timestamp: "2026-01-01T00:00:00Z" }, "INVALID_ARGUMENT", "not both"],
    ["POST /tables/t/exports", { columns: ["nope"] }, "COLUMN_NOT_FOUND", "nope"],
    ["POST /tables/t/exports", { where: "id >" }, "INVALID_SQL", ""],
    ["POST /tables/t/operations", { type: "delete" }, "INVALID_ARGUMENT", "where"],
    ["POST /tables/missing/operations", { type: "compact" }, "TABLE_NOT_FOUND", "missing"],
  ];
  for (const [request, body, code, words] of refusals) {
    expect(await call(request, body), request).toMatchObject({ code, detail: expect.stringContaining(words) });
  }
  expect(await post("x".repeat(5 * 2 ** 20))).toMatchObject({ status: 413 });
});

test("the local server refuses other sites' pages, and serves only exports as files", async () => {
  const { url, post } = await start();
  await post("id\n1\n");
  const status = (path, headers = {}) =>
    new Promise((resolve) => get(url, { path, headers }, (response) => resolve(response.resume().statusCode)));
  expect(await status("/tables", { origin: "https://example.com" })).toBe(403);
  expect(await status("/tables", { host: "example.com" })).toBe(403);
  expect(await status("/tables", { origin: url })).toBe(200);
  expect(await status("/exports/..%2F..%2Fdynamodb/READY")).toBe(400);
});

test("the OpenAPI document describes every route with the schema that validates it", async () => {
  const { paths } = await (await start()).call("GET /openapi.json");
  const described = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  expect(described.sort()).toEqual(routeList.map(({ key }) => key).sort());
  const { schema } = paths["/tables/{table}/exports"].post.requestBody.content["application/json"];
  expect(schema).toMatchObject({ additionalProperties: false, properties: { format: { default: "parquet" } } });
});
