import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { DeltaTable, writeDelta } from "../../lib/index.ts";
import { editCommit, failure, tableOf } from "../delta/tables.ts";
import { startMinio } from "./peers/minio.ts";
import { python } from "./peers/python.ts";

const HOUR = 3_600_000;

let minio: Awaited<ReturnType<typeof startMinio>>;
beforeAll(async () => {
  minio = await startMinio();
  await minio.createBucket("lake");
});
afterAll(() => minio?.stop());

/** Real temporary credentials, from MinIO's STS. */
const ASSUME_ROLE = `
import boto3
policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": args["actions"], "Resource": ["arn:aws:s3:::*"]}]}
sts = boto3.client("sts", endpoint_url=args["endpoint"])
given = sts.assume_role(RoleArn="arn:aws:iam::000000000000:role/any", RoleSessionName="catalog", Policy=json.dumps(policy))["Credentials"]
result = {"access_key_id": given["AccessKeyId"], "secret_access_key": given["SecretAccessKey"], "session_token": given["SessionToken"]}`;

/** A stand-in for the two calls of Unity Catalog's API that a reader or a writer makes. The token `reader` may not write. */
async function startCatalog(locations, lifetimes = []) {
  const vended = [];
  const answer = async (request) => {
    const token = request.headers.authorization?.slice("Bearer ".length);
    if (token !== "owner" && token !== "reader") return [401, { error_code: "UNAUTHENTICATED", message: "No." }];
    const [, name] = /^\/api\/2\.1\/unity-catalog\/tables\/main\.shop\.(\w+)/.exec(request.url) ?? [];
    if (locations[name])
      return [
        200,
        {
          name,
          table_id: name,
          table_type: "EXTERNAL",
          data_source_format: "DELTA",
          storage_location: locations[name],
        },
      ];
    if (request.url !== "/api/2.1/unity-catalog/temporary-table-credentials")
      return [404, { error_code: "NOT_FOUND", message: "No." }];
    const { operation } = await json(request);
    if (token === "reader" && operation !== "READ") return [403, { error_code: "PERMISSION_DENIED", message: "No." }];
    vended.push(operation);
    const actions = operation === "READ" ? ["s3:GetObject", "s3:ListBucket"] : ["s3:*"];
    const aws_temp_credentials = await python(ASSUME_ROLE, { endpoint: minio.options.AWS_ENDPOINT_URL, actions });
    return [200, { aws_temp_credentials, expiration_time: Date.now() + (lifetimes.shift() ?? HOUR) }];
  };
  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  const host = `http://127.0.0.1:${server.address().port}`;
  const open = (name, token = "owner") =>
    DeltaTable.open(`uc://main.shop.${name}`, {
      storageOptions: { ...minio.options, databricks_host: host, databricks_token: token },
    });
  return { host, vended, open };
}

test("a table is read and written with the catalog's credentials, which are renewed before they expire", async () => {
  await writeDelta("s3://lake/orders", [{ id: 1 }], { storageOptions: minio.options });
  const { open, vended } = await startCatalog({ orders: "s3://lake/orders" }, [3000]);
  const table = await open("orders");
  expect(vended[0]).toBe("READ_WRITE");
  await table.append([{ id: 2 }]);

  await sleep(3000);
  await table.append([{ id: 3 }]);
  expect([vended.length, await table.scan().toArray()]).toEqual([2, expect.objectContaining({ length: 3 })]);

  const readOnly = await open("orders", "reader");
  expect([(await readOnly.detail()).numRows, vended.at(-1)]).toEqual([3, "READ"]);
  await expect(readOnly.append([{ id: 4 }])).rejects.toThrow(/denied/i);
});

test("Unity Catalog's own client gets the same answers from the stand-in", async () => {
  const { host } = await startCatalog({ orders: "s3://lake/orders" });
  const calls = `
import asyncio
from unitycatalog import client as uc
async def ask():
    async with uc.ApiClient(uc.Configuration(host=args + "/api/2.1/unity-catalog"), "Authorization", "Bearer owner") as api:
        table = await uc.TablesApi(api).get_table("main.shop.orders")
        request = uc.GenerateTemporaryTableCredential(table_id=table.table_id, operation=uc.TableOperation.READ_WRITE)
        given = await uc.TemporaryCredentialsApi(api).generate_temporary_table_credentials(request)
        return [table.storage_location, table.data_source_format.value, bool(given.aws_temp_credentials.session_token), given.expiration_time > 0]
result = asyncio.run(ask())`;
  expect(await python(calls, host)).toEqual(["s3://lake/orders", "DELTA", true, true]);
});

test("a wrong name or token, a server that is no cloud, and a table whose commits the catalog manages are refused", async () => {
  const managed = await tableOf("CREATE TABLE t (id INT)");
  const protocol =
    '"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["catalogManaged"],"writerFeatures":["catalogManaged"]';
  editCommit(managed, 0, (text) => text.replace('"minReaderVersion":1,"minWriterVersion":2', protocol));
  const { open } = await startCatalog({ managed: `file://${managed}`, elsewhere: "hdfs://127.0.0.1:9/t" });
  await expect(open("nothing")).rejects.toMatchObject({ code: "TABLE_NOT_FOUND" });
  await expect(open("managed", "stranger")).rejects.toMatchObject(failure("FORBIDDEN", /databricks_token/));
  await expect(open("elsewhere")).rejects.toMatchObject(failure("UNSUPPORTED", /not in a cloud's store/));
  await expect(open("managed")).rejects.toMatchObject(failure("UNSUPPORTED", /catalogManaged/));
});
