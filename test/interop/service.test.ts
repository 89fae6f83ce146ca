// One story, told in order: the synthesized functions write tables on MinIO, and deltalake reads them.
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { loadSettings } from "../../lib/service/settings/index.ts";
import { openStore } from "../../lib/storage/open.ts";
import { deploy } from "./deployed.ts";
import { readWithDeltalake } from "./peers/python.ts";

let stack: Awaited<ReturnType<typeof deploy>>;
beforeAll(async () => {
  stack = await deploy({
    ...loadSettings("alluvium.yaml").tables,
    visits: { partitionBy: ["city"] },
    recent: { from: "visits", where: "id > 1" },
  });
  await stack.invoke("register", { task: "repair" });
});
afterAll(() => stack?.destroy());

const example = (name) => stack.put(`orders/${name}`, readFileSync(`examples/orders/${name}`));
const read = async (table, how = {}) => {
  const rows = await readWithDeltalake(`s3://lake/${table}`, { ...how, options: stack.minio.options });
  return rows.map((row) => `${row.order_id ?? row.id} ${row.amount ?? row.city}`).sort();
};
const BEFORE = ["1 19.99", "2 2500.00", "3 7.50", "4 42.10", "5 5.25", "6 120.00", "7 64.80"];
const AFTER = BEFORE.with(1, "2 25.00");

test("CSV, JSON and Parquet files load, a bad file is rejected alone, and a correction merges", async () => {
  await stack.notify(await example("monday.csv"), await stack.put("orders/broken.parquet", "not Parquet"));
  await stack.notify(await example("tuesday.json"), await example("wednesday.parquet"));
  await stack.notify(await example("correction.csv"));
  const { files } = await stack.call("GET /tables/orders/files");
  expect(files.map(({ state, version }) => version ?? state)).toEqual([2, 1, 1, "rejected", 0]);
  expect(await read("orders")).toEqual(AFTER);
  expect(await read("orders", { version: 1 })).toEqual(BEFORE);
  expect(await read("orders", { filters: [["order_id", ">", 5]] })).toEqual(AFTER.slice(5));
});

test("each version of a key loads once, from a late event, a repair listing or the API", async () => {
  const first = await stack.put("visits/a b+c.csv", "id,city\n1,São Paulo\n");
  await stack.put("visits/a b+c.csv", "id,city\n2,a/b=c\n");
  await stack.notify(first, first);
  await stack.invoke("register", { task: "repair" });
  for (const _ of [1, 2]) {
    await stack.call("POST /tables/visits/rows", "id,city\n3,São Paulo\n", {
      "content-type": "text/csv",
      "idempotency-key": "k",
    });
  }
  const { id } = await stack.call("POST /tables/visits/operations", { type: "backfill" });
  expect(await stack.call(`GET /jobs/${id}`)).toMatchObject({ state: "succeeded", metrics: { pending: 0 } });
  expect(await read("visits")).toEqual(["1 São Paulo", "2 a/b=c", "3 São Paulo"]);
  expect(await read("visits", { filters: [["city", "=", "a/b=c"]] })).toEqual(["2 a/b=c"]);
  expect(await read("recent")).toEqual(["2 a/b=c", "3 São Paulo"]);
  expect(await read("visits", { version: 0 })).toEqual(["1 São Paulo"]);
});

test("the schedule compacts, and an earlier version is still exported", async () => {
  await stack.invoke("maintain", { task: "maintain", schedule: "rate(1 hour)" });
  expect((await stack.call("GET /tables")).tables).toMatchObject([
    { name: "orders", version: 3, files: 1 },
    { name: "recent", rows: 2 },
    { name: "visits", version: 3, files: 2 },
  ]);
  const { id } = await stack.call("POST /tables/orders/exports", {
    version: 1,
    columns: ["order_id", "amount"],
    format: "csv",
  });
  const { files } = await stack.call(`GET /jobs/${id}`);
  const lines = (await (await fetch(files[0].url)).text()).trim().split("\n").slice(1);
  expect(lines.map((line) => line.replace(",", " ")).sort()).toEqual(BEFORE);
});

test("deltalake reads each table from its checkpoint alone", async () => {
  const lake = await openStore("s3://lake", stack.minio.options);
  await lake.delete(
    ["orders", "visits"].flatMap((table) =>
      [0, 1, 2].map((n) => `${table}/_delta_log/${String(n).padStart(20, "0")}.json`),
    ),
  );
  expect(await read("orders")).toEqual(AFTER);
  expect(await read("visits", { filters: [["id", "<", 3]] })).toEqual(["1 São Paulo", "2 a/b=c"]);
});

test("the functions logged the rejection and its metric, and no failure", () => {
  const logs = stack.logs();
  expect(logs.filter(({ level }) => level === "ERROR")).toEqual([]);
  expect(logs).toContainEqual(expect.objectContaining({ message: "File rejected", key: "orders/broken.parquet" }));
  expect(logs).toContainEqual(
    expect.objectContaining({ FilesRejected: 1, service: expect.stringContaining("Alluvium") }),
  );
});

test("each function's policy allows every call that it made", () => {
  expect(new Set(stack.calls.map(({ name }) => name)).size).toBe(5);
  expect(stack.calls.filter(({ allowed }) => !allowed)).toEqual([]);
});
