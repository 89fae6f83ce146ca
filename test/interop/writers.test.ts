import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { createInterface } from "node:readline";
import { ScanCommand } from "@aws-sdk/client-dynamodb";
import { tableFromArrays } from "apache-arrow";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { DeltaLog } from "../../lib/delta/log/delta-log.ts";
import { openLog } from "../../lib/delta/open-log.ts";
import { transact } from "../../lib/delta/transaction/transact.ts";
import { DeltaTable } from "../../lib/index.ts";
import { LOCK_TABLE, startDynamoDb } from "../../lib/local/dynamodb.ts";
import { alluvium } from "../local/command.ts";
import { startMinio } from "./peers/minio.ts";
import { readWithDeltalake } from "./peers/python.ts";

const OURS = [process.execPath, "--no-warnings", "test/interop/peers/appender.mjs"];
const DELTALAKE = [".peers/python/bin/python", "test/interop/peers/appender.py"];

const [minio, dynamodb] = await Promise.all([startMinio(), startDynamoDb()]);
const connection = {
  lockTable: LOCK_TABLE,
  storageOptions: { ...minio.options, AWS_ENDPOINT_URL_DYNAMODB: dynamodb.endpoint },
};
beforeAll(() => minio.createBucket("lake"));
afterAll(() => Promise.all([minio.stop(), dynamodb.close()]));

const range = (length, from = 0) => Array.from({ length }, (_, at) => from + at);
const ascending = (numbers) => numbers.toSorted((a, b) => a - b);
const rowOf = (id) => tableFromArrays({ id: Int32Array.of(id) });
const create = (location, how = connection) => DeltaTable.create(location, { ...how, columns: { id: "int" } });
const storedIds = async (location) =>
  ascending((await readWithDeltalake(location, { options: minio.options })).map(({ id }) => id));

/** Starts a writer. Returns a function that has it append ids, and gives its `{ id, version }` for each. */
async function startWriter([command, ...args], location, how) {
  const task = JSON.stringify({ location, connection: how });
  const child = spawn(command, [...args, task], { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  expect((await lines.next()).value).toBe("ready");
  return async (ids) => {
    child.stdin.write(`${ids.join("\n")}\n`);
    const replies = [];
    for (const id of ids) {
      const { value } = await lines.next();
      expect(value, `The writer failed on row ${id}.`).toBeDefined();
      replies.push(JSON.parse(value));
    }
    return replies;
  };
}

/** A proxy in front of MinIO that lists the requests it sees. */
async function proxied() {
  const requests = [];
  const server = createServer((incoming, outgoing) => {
    const { method, url, headers } = incoming;
    requests.push(`${method} ${url}`);
    const onward = request(minio.options.AWS_ENDPOINT_URL + url, { method, headers }, (reply) =>
      reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const AWS_ENDPOINT_URL = `http://127.0.0.1:${server.address().port}`;
  return { requests, how: { ...connection, storageOptions: { ...connection.storageOptions, AWS_ENDPOINT_URL } } };
}

test("16 processes make 25 appends each, with none failed, lost or doubled", async () => {
  const location = "s3://lake/crowded";
  await create(location);
  const writers = await Promise.all(range(16).map(() => startWriter(OURS, location, connection)));
  const replies = (await Promise.all(writers.map((append, at) => append(range(25, at * 25))))).flat();
  expect(ascending(replies.map(({ version }) => version))).toEqual(range(400, 1));
  expect(await storedIds(location)).toEqual(range(400));
});

test("an uncontended warm append takes at most 6 S3 requests", async () => {
  const { requests, how } = await proxied();
  const table = await create("s3://lake/quiet", how);
  await table.append(rowOf(0));
  requests.length = 0;
  expect(await table.append(rowOf(1))).toMatchObject({ version: 2 });
  expect(requests.filter((each) => /^PUT .*\/0+2\.json(\?|$)/.test(each))).toHaveLength(1);
  expect(requests.length, requests.join("\n")).toBeLessThanOrEqual(6);
});

test("our writers, with and without the lock, share a table with deltalake's", async () => {
  const location = "s3://lake/shared";
  await create(location);
  const unlocked = { storageOptions: minio.options };
  const writers = await Promise.all([
    ...[connection, connection, unlocked].map((how) => startWriter(OURS, location, how)),
    ...range(3).map(() => startWriter(DELTALAKE, location, unlocked)),
  ]);
  const [ours, theirs] = [[], []];
  // In rounds, so that neither side can finish before the other has begun.
  for (const round of range(20)) {
    const replies = (await Promise.all(writers.map((append, at) => append([round * 6 + at])))).flat();
    ours.push(...replies.slice(0, 3));
    theirs.push(...replies.slice(3).filter(({ version }) => version !== undefined));
  }
  expect(theirs.length).toBeGreaterThan(0);
  expect(await storedIds(location)).toEqual(ascending([...ours, ...theirs].map(({ id }) => id)));
  const table = await DeltaTable.open(location, connection);
  expect([table.version, (await table.detail()).numFiles]).toEqual([60 + theirs.length, 60 + theirs.length]);
});

test("a store that ignores conditional puts is refused before any commit", async () => {
  const { store } = await openLog("s3://lake/careless", connection);
  const put = store.put.bind(store);
  store.put = (key, bytes) => put(key, bytes);
  await expect(transact(new DeltaLog(store), {}, async () => undefined)).rejects.toThrow("ignores conditional puts");
});

test("a claim has the layout of Spark's, and the other spelling of the URL is refused and reported", async () => {
  await create("s3a://lake/spelt");
  const { Items } = await dynamodb.client.send(new ScanCommand({ TableName: LOCK_TABLE }));
  const [item, ...others] = Items.filter(({ tablePath }) => tablePath.S.endsWith("/spelt"));
  expect([item, others]).toEqual([
    {
      tablePath: { S: "s3a://lake/spelt" },
      fileName: { S: "00000000000000000000.json" },
      tempPath: { S: expect.stringMatching(/^\.tmp\/0{20}\.json\.[\da-f-]{36}$/) },
      complete: { S: "true" },
      expireTime: { N: expect.stringMatching(/^\d{10}$/) },
    },
    [],
  ]);
  const table = await DeltaTable.open("s3://lake/spelt", connection);
  await expect(table.append(rowOf(1))).rejects.toMatchObject({ code: "LOCK_MISMATCH" });
  const flags = Object.entries(connection.storageOptions).map(([name, value]) => `--storage-option=${name}=${value}`);
  const lock = (...more) => alluvium(".", "lock", "s3://lake/spelt", "--lock-table", LOCK_TABLE, ...flags, ...more);
  expect(await lock()).toMatchObject({ code: 1, stdout: expect.stringContaining("the lock scheme s3a") });
  expect(await lock("--lock-scheme", "s3a")).toMatchObject({ code: 0 });
});
