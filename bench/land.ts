import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, readdir } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { basename, dirname, join } from "node:path";
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { INBOX_TABLE, LOCK_TABLE } from "../lib/local/dynamodb.ts";
import { FolderBucket } from "../lib/local/folder-bucket.ts";
import { WorkBucket } from "../lib/local/work-bucket.ts";
import { registerObjects } from "../lib/service/inbox/register.ts";
import { drainTable } from "../lib/service/ingest/drain.ts";
import { Lake } from "../lib/service/lake.ts";
import { RecordTable } from "../lib/service/records/record-table.ts";
import type { Service } from "../lib/service/service.ts";
import { openStore } from "../lib/storage/open.ts";
import type { Task } from "./works.ts";

/** The service's whole path for files already in the landing folder. */
export async function landing({ table, input, output, storageOptions }: Task): Promise<() => Promise<void>> {
  const [folder, name] = [await mkdtemp(join(dirname(output), "service-")), basename(table)];
  await cp(input as string, join(folder, "landing", name), { recursive: true });
  const server = spawn(process.execPath, [join(import.meta.dirname, "dynamodb.js")], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const endpoint = String((await once(server.stdout, "data"))[0]).trim();
  const client = new DynamoDBClient({
    endpoint,
    region: "us-east-1",
    credentials: { accessKeyId: "local", secretAccessKey: "local" },
  });
  const bucket = new FolderBucket(join(folder, "landing"));
  const nothing = async (): Promise<void> => {};
  const service: Service = {
    settings: { tables: {} },
    landing: bucket,
    lake: new Lake(await openStore(dirname(table), storageOptions), { client, tableName: LOCK_TABLE }),
    work: new WorkBucket(join(folder, "work")),
    records: new RecordTable(client, INBOX_TABLE),
    queues: new Proxy({} as Service["queues"], { get: () => nothing }),
    resources: {
      memoryLimit: 2 ** 30,
      threads: availableParallelism(),
      scratchFolder: join(folder, "scratch"),
      diskBudget: 2 ** 33,
    },
    now: Date.now,
    observe: () => {},
  };
  const objects = (await readdir(input as string)).flatMap((file) => bucket.current(`${name}/${file}`) ?? []);
  return async () => {
    await registerObjects(service, objects);
    await drainTable(service, name, { signal: new AbortController().signal, allowsMore: () => true });
  };
}
