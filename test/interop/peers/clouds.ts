import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { ContainerClient, StorageSharedKeyCredential } from "@azure/storage-blob";
import { freePort } from "./minio.ts";

async function serve(command: string, args: string[], url: string, env = {}) {
  const child = spawn(command, args, { env, stdio: ["ignore", "ignore", "inherit"] });
  await once(child, "spawn");
  const exited = once(child, "exit");
  while (!(await fetch(url).catch(() => undefined))) {
    if (child.exitCode !== null) throw new Error(`${command} exited with ${child.exitCode}.`);
    await sleep(100);
  }
  return async () => {
    child.kill("SIGKILL");
    await exited;
  };
}

export async function startAzurite() {
  const [port, key] = [await freePort(), Buffer.from("alluvium-test").toString("base64")];
  const endpoint = `http://127.0.0.1:${port}/alluvium`;
  const flags = `--blobHost 127.0.0.1 --blobPort ${port} --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent`;
  const stop = await serve(
    process.execPath,
    [".peers/azurite/node_modules/azurite/dist/src/blob/main.js", ...flags.split(" ")],
    endpoint,
    { AZURITE_ACCOUNTS: `alluvium:${key}` },
  );
  await new ContainerClient(`${endpoint}/lake`, new StorageSharedKeyCredential("alluvium", key)).create();
  const options = { AZURE_STORAGE_ACCOUNT_NAME: "alluvium", AZURE_STORAGE_ACCOUNT_KEY: key, azure_endpoint: endpoint };
  return { root: "az://lake", options, stop };
}

export async function startFakeGcs() {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const flags = `-scheme http -host 127.0.0.1 -port ${port} -backend memory -external-url ${url} -log-level error`;
  const stop = await serve(".peers/gcs/bin/fake-gcs-server", flags.split(" "), `${url}/storage/v1/b`);
  await fetch(`${url}/storage/v1/b`, { method: "POST", body: '{"name":"lake"}' });
  return { root: "gs://lake", options: { google_base_url: url }, stop };
}
