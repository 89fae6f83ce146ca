// One story, told in order: the synthesized functions write tables on MinIO, and deltalake reads them.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { GetObjectCommand, ListObjectVersionsCommand, S3Client } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, expect, test } from "vitest";
import { DeltaTable } from "../../lib/index.ts";
import { httpEvent, queueEvent } from "../../lib/local/events.ts";
import { routeList } from "../../lib/service/api/routes.ts";
import { operationRequestSchema } from "../../lib/service/jobs/requests.ts";
import { loadSettings } from "../../lib/service/settings/index.ts";
import { openStore } from "../../lib/storage/open.ts";
import { deploy } from "./deployed.ts";
import { allows } from "./iam.ts";
import { readWithDeltalake } from "./peers/python.ts";

let stack: Awaited<ReturnType<typeof deploy>>;
beforeAll(async () => {
  // With tasks this small, any job on more than one file or bin goes through the state machine.
  stack = await deploy(
    {
      ...loadSettings("alluvium.yaml").tables,
      every: { properties: { "delta.enableChangeDataFeed": "true" } },
      visits: { partitionBy: ["city"] },
      large: { mode: "merge", keys: ["id"] },
      recent: { from: "visits", where: "id > 1" },
      both: { properties: { "delta.universalFormat.enabledFormats": "iceberg" } },
    },
    { taskSize: "1" },
  );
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
    { name: "both", version: null },
    { name: "every", version: null },
    { name: "large", version: null },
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
  const parts = await Promise.all(files.map(async ({ url }) => (await fetch(url)).text()));
  expect(parts.length).toBeGreaterThan(1);
  const lines = parts.flatMap((text) => text.trim().split("\n").slice(1));
  expect(lines.map((line) => line.replace(",", " ")).sort()).toEqual(BEFORE);
});

test("each commit and rejected file reached EventBridge", async () => {
  const events = (await stack.aws.events()).filter(({ detail }) => detail.table === "orders");
  expect(events.map(({ "detail-type": type, detail }) => `${type} ${detail.key ?? detail.version}`)).toEqual([
    "File Rejected orders/broken.parquet",
    ...[0, 1, 2, 3].map((version) => `Table Committed ${version}`),
  ]);
  expect(events.at(-1).detail).toMatchObject({ operation: "OPTIMIZE", location: "s3://lake/orders" });
});

test("Glue follows the schema, and the library opens a table by its Glue name", async () => {
  await stack.notify(await stack.put("Web-Log/1.csv", "id\n1\n"));
  await stack.notify(await stack.put("Web-Log/2.jsonl", '{"id": 2, "Client": {"tags": ["a"]}}'));
  expect(await stack.aws.glueTable("web_log")).toMatchObject({
    TableType: "EXTERNAL_TABLE",
    Parameters: { "spark.sql.sources.provider": "delta" },
    StorageDescriptor: {
      Location: "s3://lake/Web-Log",
      SerdeInfo: { Parameters: { path: "s3://lake/Web-Log" } },
      Columns: [
        { Name: "id", Type: "bigint" },
        { Name: "client", Type: "struct<tags:array<string>>" },
      ],
    },
  });
  expect((await stack.aws.glueTable("visits")).PartitionKeys).toEqual([{ Name: "city", Type: "string" }]);
  const open = (name) =>
    DeltaTable.open(`glue://${stack.aws.database}${name}`, { storageOptions: stack.storageOptions });
  expect(await open("/web_log")).toMatchObject({ location: "s3://lake/Web-Log", version: 1 });
  await expect(open("/absent")).rejects.toMatchObject({ code: "TABLE_NOT_FOUND" });
  await expect(open("")).rejects.toThrow("glue://database/table");
});

test("Glue's Iceberg entry points at the metadata of the newest commit", async () => {
  const locations = [];
  for (const id of [1, 2]) {
    await stack.notify(await stack.put(`both/${id}.csv`, `id\n${id}\n`));
    const { Parameters, StorageDescriptor } = await stack.aws.glueTable("both_iceberg");
    expect([Parameters.table_type, StorageDescriptor.Location]).toEqual(["ICEBERG", "s3://lake/both"]);
    locations.push(Parameters.metadata_location);
  }
  expect(locations).toEqual([1, 2].map((number) => `s3://lake/both/metadata/v${number}.metadata.json`));
});

test("a table is planned and dropped, with its Glue entries and its claims, and its next file makes a new one", async () => {
  const run = async (route, body) => stack.call(`GET /jobs/${(await stack.call(`POST ${route}`, body)).id}`);
  const settings = { tables: { both: { partitionBy: ["id"] } } };
  const [plan] = (await run("/plans", { table: "both", settings })).metrics.tables;
  expect(plan).toMatchObject({ action: "rebuild" });
  expect(await run("/tables/both/drop", {})).toMatchObject({ state: "succeeded", metrics: { rows: 2 } });
  for (const name of ["both", "both_iceberg"])
    await expect(stack.aws.glueTable(name)).rejects.toMatchObject({ name: "EntityNotFoundException" });
  await stack.notify(await stack.put("both/3.csv", "id\n3\n"));
  expect(await stack.call("GET /tables/both")).toMatchObject({ version: 0, rows: 1 });
  expect((await stack.aws.glueTable("both")).StorageDescriptor.Location).toBe("s3://lake/both");
});

test("files too large for one task are loaded and merged by the state machine", async () => {
  const ids = Array.from({ length: 9000 }, (_, at) => at);
  const rows = (city) => `id,city\n${ids.map((id) => `${id},${city} of many words\n`).join("")}`;
  await stack.notify(await stack.put("large/1.csv", rows("a city")));
  await stack.notify(await stack.put("large/2.csv", rows("a town")));
  expect(await read("large")).toEqual(ids.map((id) => `${id} a town of many words`).sort());
  expect(stack.calls).toContainEqual({ name: "job", action: "s3:GetObjectVersion", resource: "landing/large/2.csv" });
});

test("an older version of a key that is heard of late replaces no row", async () => {
  const [older, newer] = [
    await stack.put("large/fix.csv", "id,city\n-1,old\n"),
    await stack.put("large/fix.csv", "id,city\n-1,new\n"),
  ];
  for (const event of [newer, older]) await stack.notify(event);
  expect(await read("large", { filters: [["id", "<", 0]] })).toEqual(["-1 new"]);
});

test("a file is unloaded, and the table rebuilt and erased from, down to the buckets' old versions", async () => {
  const run = async (route, body) => {
    const job = await stack.call(`GET /jobs/${(await stack.call(`POST /tables/people/${route}`, body)).id}`);
    expect(job.error ?? job.state, route).toBe("succeeded");
  };
  const many = Array.from({ length: 9000 }, (_, at) => `${at + 10},a city of many words\n`).join("");
  for (const [key, rows] of [
    ["a", "1,Goneville\n2,b\n"],
    ["wrong", "3,c\n"],
    ["large", many],
  ])
    await stack.notify(await stack.put(`people/${key}.csv`, `id,city\n${rows}`));
  await run("files/unload", { key: "wrong.csv" });
  await run("files/replay");
  await run("exports", { format: "csv" });

  const { options } = stack.minio;
  const credentials = { accessKeyId: options.AWS_ACCESS_KEY_ID, secretAccessKey: options.AWS_SECRET_ACCESS_KEY };
  const s3 = new S3Client({ endpoint: options.AWS_ENDPOINT_URL, forcePathStyle: true, credentials });
  const bucketsWithTraces = async () => {
    const found = new Set();
    for (const Bucket of ["lake", "landing"])
      for (const { Key, VersionId } of (await s3.send(new ListObjectVersionsCommand({ Bucket, Prefix: "people/" })))
        .Versions) {
        const { Body } = await s3.send(new GetObjectCommand({ Bucket, Key, VersionId }));
        if ((await Body.transformToString()).includes("Goneville")) found.add(Bucket);
      }
    return [...found];
  };
  expect(await bucketsWithTraces()).toEqual(["lake", "landing"]);
  await run("erasures", { where: "id = 1", landed: true });
  expect(await bucketsWithTraces()).toEqual([]);
  await run("rebuilds");
  expect(await read("people", { filters: [["id", "<", 11]] })).toEqual(["10 a city of many words", "2 b"]);
});

test("every route and every kind of job runs, for the check of permissions below", async () => {
  const csv = { "content-type": "text/csv" };
  for (const row of ["1,a", "2,b", "x,bad"]) await stack.call("POST /tables/every/rows", `id,city\n${row}\n`, csv);
  const { options } = operationRequestSchema;
  const requests = [
    { type: "update", set: { city: "'c'" } },
    { type: "delete", where: "id % 2 = 0" },
    { type: "tag", tag: "second", version: 1 },
    { type: "restore", tag: "second" },
    { type: "compact" },
    { type: "vacuum" },
    { type: "backfill" },
  ];
  expect(requests.map(({ type }) => type).sort()).toEqual(options.map(({ shape }) => shape.type.value).sort());
  for (const [kind, request] of [...requests.map((each) => ["operations", each]), ["exports", { from: 0 }]]) {
    const { id } = await stack.call(`POST /tables/every/${kind}`, request);
    expect(await stack.call(`GET /jobs/${id}`), JSON.stringify(request)).toMatchObject({ state: "succeeded" });
  }
  expect(await stack.call("POST /tables/every/preview", "id,city\n3,c\n", csv)).toMatchObject({ state: "loaded" });
  expect((await stack.call("POST /tables/every/files/retry")).files).toHaveLength(1);
  const [{ key }] = (await stack.call("GET /tables/every/files?state=rejected")).files;
  expect(await stack.call("POST /tables/every/files/dismiss", { key })).toMatchObject({ key, isDismissed: true });
  expect((await stack.call("GET /tables/every/history")).commits.length).toBeGreaterThan(4);
  expect(await stack.call("GET /openapi.json")).toHaveProperty("paths");
  expect(await stack.call("GET /landing/route?key=every/a.csv")).toMatchObject({ tables: ["every"] });
  await stack.notify(await stack.put("loose.csv", "id\n1\n"));
  expect((await stack.call("GET /landing/unmatched")).files).toMatchObject([{ key: "loose.csv" }]);

  const rows = Array.from({ length: 9000 }, (_, at) => `${at},a city of many words\n`).join("");
  await stack.notify(await stack.put("every/large.csv", `id,city\n${rows}`));
  expect(await stack.call("GET /tables/every")).toMatchObject({ rows: 9002, backlog: { files: 0 } });
  expect((await stack.call("GET /tables/every/tags")).tags).toMatchObject([{ name: "second", version: 1 }]);
  expect((await stack.call("GET /tables/every/rows?limit=2")).rows).toHaveLength(2);
  expect((await stack.call("GET /quarantine/every")).rows).toEqual([]);
  expect((await stack.call("GET /tables/every/changes?version=0")).rows).toMatchObject([{ id: 1 }]);
  expect(JSON.stringify(await stack.call("GET /landing"))).toContain("s3://landing");
  for (const route of ["/queries", "/tables/every/queries"]) {
    const { id } = await stack.call(`POST ${route}`, { sql: "SELECT count(*) AS n FROM every" });
    expect(await stack.call(`GET /jobs/${id}`)).toMatchObject({ state: "succeeded" });
    const { rows } = await stack.call(`POST ${route}/inline`, { sql: "SELECT count(*) AS n FROM every" });
    expect(rows).toEqual([{ n: 9002 }]);
  }
  for (const route of ["/tables/every/apply", "/tables/recent/refresh"]) {
    const { id } = await stack.call(`POST ${route}`, route.endsWith("apply") ? {} : undefined);
    expect(await stack.call(`GET /jobs/${id}`)).toMatchObject({ state: "succeeded" });
  }
  const table = await openStore("s3://lake/every", stack.minio.options);
  for await (const { key } of table.list("")) await table.delete([key]);
  expect(await stack.call("POST /tables/every/files/resume")).toEqual({});
  expect([...stack.routes].sort()).toEqual(routeList.map(({ key }) => key).sort());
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

test("every sample in events/ runs", async () => {
  // The samples get a table of their own, and the ids that MinIO and the API hand out.
  const ids = [[/\borders\b/g, "samples"]];
  const replayed = [];
  const replay = (name, invoke = stack.invoke) => {
    replayed.push(`${name}.json`);
    const text = ids.reduce((all, [from, to]) => all.replaceAll(from, to), readFileSync(`events/${name}.json`, "utf8"));
    return invoke(name.split(".")[0], JSON.parse(text));
  };
  const { object } = (await stack.put("samples/day=2026-01-01/new orders.csv", "id,amount\n1,9.5\n2,20.0\n")).Records[0]
    .s3;
  ids.unshift(["3sL4kqtJlcpXroDTDmJ.rmSpXd3dIbrH", object.versionId]);
  ids.push(["new+samples", "new+orders"]);
  await stack.invokeAlone("register", queueEvent([await stack.put("samples/more.csv", "id,amount\n3,1.5\n")]));
  for (const name of ["test-event", "object-created", "sweep", "repair"])
    await replay(`register.${name}`, stack.invokeAlone);
  await replay("ingest.wake", stack.invokeAlone);
  expect(await stack.call("GET /tables/samples")).toMatchObject({ version: 0, rows: 3 });
  await stack.notify(await stack.put("samples/last.csv", "id,amount\n4,2.5\n"));

  const accepted = JSON.parse((await replay("api.export")).body);
  expect(await stack.call(`GET /jobs/${accepted.id}`)).toMatchObject({ state: "succeeded", rows: 3 });
  const request = httpEvent({
    method: "POST",
    url: new URL("http://127.0.0.1/tables/samples/exports"),
    headers: {},
    body: Buffer.alloc(0),
  });
  const { id } = JSON.parse((await stack.invokeAlone("api", request)).body);
  ids.push([/samples~export~[\w-]+/g, id]);
  await replay("job.run", stack.invokeAlone);
  const items = stack.calls.findLast(({ resource }) => resource.endsWith("/items.json")).resource;
  ids.push([/tasks\/.*items\.json/g, items.replace("work/", "")]);
  await replay("job.task");
  await stack.invoke("job", { step: "task", id, task: 1 });
  for (const name of ["job.commit", "job.fail"]) await replay(name);
  expect(await stack.call(`GET /jobs/${id}`)).toMatchObject({ state: "succeeded", rows: 4 });

  for (const name of ["maintain.table", "maintain.schedule"]) await replay(name);
  expect(await stack.call("GET /tables/samples")).toMatchObject({ files: 1, rows: 4 });
  expect(replayed.sort()).toEqual(readdirSync("events").sort());
});

test("the functions logged the rejection and its metric, and no failure", () => {
  const logs = stack.logs();
  expect(logs.filter(({ level }) => level === "ERROR")).toEqual([]);
  expect(logs).toContainEqual(expect.objectContaining({ message: "File rejected", key: "orders/broken.parquet" }));
  expect(logs).toContainEqual(
    expect.objectContaining({ FilesRejected: 1, service: expect.stringContaining("Alluvium") }),
  );
});

const refused = (policies) => stack.calls.filter((call) => !allows(policies[call.name], call));

test("each role's policy allows every call that it made", () => {
  expect(new Set(stack.calls.map(({ name }) => name))).toEqual(new Set(Object.keys(stack.policies)));
  expect(refused(stack.policies)).toEqual([]);
});

test.each([
  ["register", "s3:ListBucketVersions"],
  ["ingest", "s3:GetObjectVersion"],
  ["ingest", "s3:ListBucketVersions"],
  ["api", "dynamodb:DeleteItem"],
  ["smallIngest", "glue:UpdateTable"],
  ["ingest", "glue:DeleteTable"],
  ["maintain", "events:PutEvents"],
  ["maintain", "sqs:SendMessage"],
  ["api", "dynamodb:PutItem"],
  ["job", "states:StartExecution"],
  ["job", "s3:GetObjectVersion"],
  ["job", "s3:DeleteObjectVersion"],
  ["machine", "s3:GetObject"],
])("the check fails when %s loses %s", (name, lost) => {
  const without = stack.policies[name].map((each) => ({
    ...each,
    actions: each.actions.filter((action) => action !== lost),
  }));
  expect(new Set(refused({ ...stack.policies, [name]: without }).map(({ action }) => action))).toEqual(new Set([lost]));
});

test("cfn-lint finds nothing in the template but CDK's redundant DependsOn", () => {
  const { stdout } = spawnSync(".peers/python/bin/cfn-lint", ["--format", "json", "--template", stack.templateFile], {
    encoding: "utf8",
  });
  // CDK makes a function depend on its role as well as on the role's policy, which is harmless.
  const others = JSON.parse(stdout).filter(({ Rule }) => Rule.Id !== "W3005");
  expect(others.map(({ Rule, Message }) => `${Rule.Id} ${Message}`)).toEqual([]);
});
