import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { registerObjects } from "../lib/service/inbox/register.ts";
import { drainTable } from "../lib/service/ingest/drain.ts";
import { openStore } from "../lib/storage/open.ts";
import { NO_DEADLINE, serviceIn } from "./service.ts";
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
  const service = serviceIn(folder, await openStore(dirname(table), storageOptions), client);
  const objects = (await readdir(input as string)).flatMap((file) => service.landing.current(`${name}/${file}`) ?? []);
  return async () => {
    await registerObjects(service, objects);
    await drainTable(service, name, NO_DEADLINE);
  };
}
