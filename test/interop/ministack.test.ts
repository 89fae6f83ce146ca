// MiniStack deploys the synthesized template, and runs its notification, queues, schedules, API and state machine.
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { GetTableCommand, GlueClient } from "@aws-sdk/client-glue";
import { ListExecutionsCommand, ListStateMachinesCommand, SFNClient } from "@aws-sdk/client-sfn";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { DeltaTable } from "../../lib/index.ts";
import { openStore } from "../../lib/storage/open.ts";
import { rowsOf } from "../delta/tables.ts";
import { alluvium } from "../local/command.ts";
import { startMiniStack } from "./peers/ministack.ts";
import { synthesize } from "./template.ts";

const PYTHON = ".peers/ministack/bin/python";
const SOON = { timeout: 150_000, interval: 1000 };
const folder = mkdtempSync(join(tmpdir(), "alluvium-ministack-"));
const children = [];
let [ministack, outputs, api] = [];

async function firstLineOf(command, ...args) {
  const child = spawn(command, args, { stdio: ["ignore", "pipe", "inherit"] });
  children.push(child);
  return (await once(createInterface({ input: child.stdout }), "line"))[0];
}

/** Where MiniStack departs from AWS. */
function adapt(file) {
  const template = JSON.parse(readFileSync(file, "utf8"));
  for (const [id, { Type, Properties }] of Object.entries(template.Resources)) {
    // It takes no alarm on a metric expression.
    if (Type === "AWS::CloudWatch::Alarm" && Properties.Metrics) delete template.Resources[id];
    // Its functions all share one /tmp.
    const own = `process.env.ALLUVIUM_SCRATCH_FOLDER=${JSON.stringify(join(folder, "scratch-"))}+process.pid`;
    const variables = Properties?.Environment?.Variables ?? {};
    variables.NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(own)}`;
    delete variables.ALLUVIUM_SCRATCH_FOLDER;
  }
  writeFileSync(file, JSON.stringify(template));
}

beforeAll(async () => {
  ministack = await startMiniStack(folder);
  const tables = {
    orders: { maintenance: { schedule: "rate(1 minute)" } },
    changed: { maintenance: { schedule: "off" } },
  };
  adapt(synthesize(folder, tables, { taskSize: "1" }).file);
  outputs = JSON.parse(
    (await promisify(execFile)(PYTHON, ["test/interop/peers/deploy.py", ministack.endpoint, folder])).stdout,
  );

  const [key, certificate] = ["key.pem", "certificate.pem"].map((name) => join(folder, name));
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1";
  execFileSync(".peers/node/bin/openssl", [...request.split(" "), "-keyout", key, "-out", certificate], {
    stdio: "pipe",
  });
  vi.stubEnv("NODE_EXTRA_CA_CERTS", certificate);
  const [id] = new URL(outputs.ApiUrl).hostname.split(".");
  api = await firstLineOf(
    PYTHON,
    "test/interop/peers/signed-gateway.py",
    `${ministack.endpoint}/_aws/execute-api/${id}/$default`,
    key,
    certificate,
  );
});

afterAll(async () => {
  vi.unstubAllEnvs();
  for (const child of children) child.kill("SIGKILL");
  await ministack?.stop();
  rmSync(folder, { recursive: true, force: true });
});

const storageOptions = () => ({ AWS_ENDPOINT_URL: ministack.endpoint });
const open = (table) => DeltaTable.open(`s3://${outputs.LakeBucket}/${table}`, { storageOptions: storageOptions() });
const idsOf = async (table) => (await rowsOf((await open(table)).scan())).map(({ id }) => Number(id));

/** Lands one file after the other has loaded, so that the table has two. */
async function landTwo(table) {
  const landing = await openStore(`s3://${outputs.LandingBucket}`, storageOptions());
  for (const id of [1, 2]) {
    await landing.put(`${table}/day ${id}.csv`, Buffer.from(`id\n${id}\n`));
    await expect.poll(() => idsOf(table), SOON).toContain(id);
  }
}

async function executions() {
  const client = new SFNClient({ endpoint: ministack.endpoint });
  const [{ stateMachineArn }] = (await client.send(new ListStateMachinesCommand({}))).stateMachines;
  return (await client.send(new ListExecutionsCommand({ stateMachineArn }))).executions.map(
    ({ name, status }) => `${name} ${status}`,
  );
}

test("a landed file becomes a commit and a Glue table", async () => {
  await landTwo("orders");
  const glue = new GlueClient({ endpoint: ministack.endpoint });
  const { Table } = await glue.send(new GetTableCommand({ DatabaseName: outputs.GlueDatabase, Name: "orders" }));
  expect(Table.StorageDescriptor).toMatchObject({
    Location: `s3://${outputs.LakeBucket}/orders`,
    Columns: [{ Name: "id" }],
  });
});

test("smoke passes with signed requests, and its export runs through the state machine", async () => {
  expect(await alluvium(folder, "smoke", "--api", api)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^(ok .*\n){6}$/),
  });
  await expect.poll(executions, SOON).toContainEqual(expect.stringMatching(/^alluvium_smoke_export_.* SUCCEEDED$/));
});

test("a request that is signed with another key is refused, with the remedy", async () => {
  const right = process.env.AWS_SECRET_ACCESS_KEY;
  vi.stubEnv("AWS_SECRET_ACCESS_KEY", "wrong");
  const status = await alluvium(folder, "status", "--api", api).finally(() =>
    vi.stubEnv("AWS_SECRET_ACCESS_KEY", right),
  );
  expect(status).toMatchObject({ code: 1, stderr: expect.stringContaining("has a grant") });
});

test("the console signs for its page, and relays an update in tasks and an export's link", async () => {
  await landTwo("changed");
  const url = await firstLineOf(process.execPath, "dist/bin/alluvium.js", "console", "--api", api, "--port", "0");
  const call = async (path, body) =>
    (await fetch(url + path, body && { method: "POST", body: JSON.stringify(body) })).json();
  const job = async (kind, body) => {
    const { id } = await call(`/tables/changed/${kind}`, body);
    await expect.poll(() => call(`/jobs/${id}`), SOON).toMatchObject({ state: "succeeded" });
    return call(`/jobs/${id}`);
  };
  expect(await (await fetch(url)).text()).toContain("<title>");
  expect((await call("/tables/changed/files?key=day+1.csv")).files).toMatchObject([{ state: "loaded" }]);
  await job("operations", { type: "update", set: { id: "id * 10" } });
  await expect.poll(executions, SOON).toContainEqual(expect.stringMatching(/^changed_operation_.* SUCCEEDED$/));
  const { files } = await job("exports", { format: "csv", where: "id = 20" });
  expect(await (await fetch(url + new URL(files[0].url).pathname)).text()).toMatch(/^id\s+20\s*$/);
});

test("the schedule compacts the table", async () => {
  await expect
    .poll(async () => (await (await open("orders")).history()).map(({ operation }) => operation), SOON)
    .toContain("OPTIMIZE");
  expect(await idsOf("orders")).toEqual([1, 2]);
});
