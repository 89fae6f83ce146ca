import { ScanCommand } from "@aws-sdk/client-dynamodb";
import { tableFromArrays } from "apache-arrow";
import { afterAll, beforeAll, expect, test } from "vitest";
import { DeltaLog } from "../../lib/delta/log/delta-log.ts";
import { openLog } from "../../lib/delta/open-log.ts";
import { transact } from "../../lib/delta/transaction/transact.ts";
import { DeltaTable } from "../../lib/index.ts";
import { LOCK_TABLE, startDynamoDb } from "../../lib/local/dynamodb.ts";
import { alluvium } from "../local/command.ts";
import { startMinio } from "./peers/minio.ts";
import { readWithDeltalake } from "./peers/python.ts";
import { DELTALAKE, LOCKING_DELTALAKE, OURS, startProxy, startWriter } from "./peers/writers.ts";

const [minio, dynamodb] = await Promise.all([startMinio(), startDynamoDb()]);
const connection = {
  lockTable: LOCK_TABLE,
  storageOptions: { ...minio.options, AWS_ENDPOINT_URL_DYNAMODB: dynamodb.endpoint },
};
const theirLock = {
  storageOptions: {
    ...connection.storageOptions,
    AWS_S3_LOCKING_PROVIDER: "dynamodb",
    DELTA_DYNAMO_TABLE_NAME: LOCK_TABLE,
  },
};
beforeAll(() => minio.createBucket("lake"));
afterAll(() => Promise.all([minio.stop(), dynamodb.close()]));

const range = (length, from = 0) => Array.from({ length }, (_, at) => from + at);
const ascending = (numbers) => numbers.toSorted((a, b) => a - b);
const rowOf = (id) => tableFromArrays({ id: Int32Array.of(id) });
const create = (location, how = connection) => DeltaTable.create(location, { ...how, columns: { id: "int" } });
const storedIds = async (location) =>
  ascending((await readWithDeltalake(location, { options: minio.options })).map(({ id }) => id));

/** The same connection, with S3 behind a proxy. */
async function proxied(how, passes) {
  const AWS_ENDPOINT_URL = await startProxy(minio.options.AWS_ENDPOINT_URL, passes);
  return { ...how, storageOptions: { ...how.storageOptions, AWS_ENDPOINT_URL } };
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
  const requests = [];
  const how = await proxied(connection, (request) => requests.push(request));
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

async function claimsOn(location) {
  const { Items } = await dynamodb.client.send(new ScanCommand({ TableName: LOCK_TABLE }));
  return Items.filter(({ tablePath }) => tablePath.S === location);
}

test.each([
  ["we finish", [LOCKING_DELTALAKE, theirLock], [OURS, connection]],
  ["deltalake finishes", [OURS, connection], [LOCKING_DELTALAKE, theirLock]],
])("%s a claim that the other side died holding", async (name, [dying, how], [next, nextHow]) => {
  const location = `s3://lake/${name.replace(" ", "-")}`;
  await create(location);
  let reach = () => {};
  const publishing = new Promise((resolve) => {
    reach = resolve;
  });
  const cut = await proxied(how, (request) => !/^PUT .*\/0+1\.json(\?|$)/.test(request) || reach());
  const writer = await startWriter(dying, location, cut);
  writer.begin([1]);
  await publishing;
  writer.kill();
  const states = async () => (await claimsOn(location)).map(({ complete }) => complete.S);
  expect([await states(), await storedIds(location)]).toEqual([["true", "false"], []]);

  expect(await (await startWriter(next, location, nextHow))([2])).toEqual([{ id: 2, version: 2 }]);
  expect([await states(), await storedIds(location)]).toEqual([
    ["true", "true", "true"],
    [1, 2],
  ]);
});

test("a store that ignores conditional puts is refused before any commit", async () => {
  const { store } = await openLog("s3://lake/careless", connection);
  const put = store.put.bind(store);
  store.put = (key, bytes) => put(key, bytes);
  await expect(transact(new DeltaLog(store), {}, async () => undefined)).rejects.toThrow("ignores conditional puts");
});

test("a claim has the layout of Spark's, and the other spelling of the URL is refused and reported", async () => {
  await create("s3a://lake/spelt");
  const [item, ...others] = await claimsOn("s3a://lake/spelt");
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
