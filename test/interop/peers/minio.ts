import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CreateBucketCommand, ListBucketsCommand, PutBucketVersioningCommand } from "@aws-sdk/client-s3";
import { connectS3 } from "../../../lib/storage/s3.ts";

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** MinIO on loopback. `options` are storage options that both this library and deltalake accept. */
export async function startMinio() {
  const folder = mkdtempSync(join(tmpdir(), "alluvium-minio-"));
  const address = `127.0.0.1:${await freePort()}`;
  const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION } = process.env as Record<
    "AWS_ACCESS_KEY_ID" | "AWS_SECRET_ACCESS_KEY" | "AWS_REGION",
    string
  >;
  const options = {
    AWS_ACCESS_KEY_ID,
    AWS_SECRET_ACCESS_KEY,
    AWS_REGION,
    AWS_ENDPOINT_URL: `http://${address}`,
    AWS_ALLOW_HTTP: "true",
  };
  const env = {
    HOME: folder,
    MINIO_ROOT_USER: AWS_ACCESS_KEY_ID,
    MINIO_ROOT_PASSWORD: AWS_SECRET_ACCESS_KEY,
    MINIO_UPDATE: "off",
    MINIO_BROWSER: "off",
  };
  const child = spawn(".peers/minio/bin/minio", ["server", "--quiet", "--address", address, join(folder, "data")], {
    env,
    stdio: ["ignore", "ignore", "inherit"],
  });
  await once(child, "spawn");
  const exited = once(child, "exit");
  const clients = connectS3(options);
  while (!(await clients.once.send(new ListBucketsCommand({})).catch(() => undefined))) {
    if (child.exitCode !== null) throw new Error(`MinIO exited with ${child.exitCode}.`);
    await sleep(100);
  }
  return {
    options,
    clients,
    async createBucket(Bucket: string, { versioned = false } = {}) {
      await clients.retrying.send(new CreateBucketCommand({ Bucket }));
      if (!versioned) return;
      await clients.retrying.send(
        new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: "Enabled" } }),
      );
    },
    async stop() {
      child.kill("SIGKILL");
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
