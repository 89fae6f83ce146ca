import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "./minio.ts";

/** MiniStack on loopback, with none of its other listeners, keeping its files in `folder`. */
export async function startMiniStack(folder: string) {
  const port = await freePort();
  const [endpoint, log] = [`http://127.0.0.1:${port}`, join(folder, "ministack.log")];
  const aws = Object.entries(process.env).filter(([name]) => name.startsWith("AWS_"));
  const child = spawn(resolve(".peers/ministack/bin/python"), ["-m", "ministack"], {
    cwd: folder,
    env: {
      ...Object.fromEntries(aws),
      PATH: [resolve(".peers/node/bin"), resolve(".peers/ministack/bin"), process.env.PATH].join(":"),
      BIND_HOST: "127.0.0.1",
      MINISTACK_HOST: "127.0.0.1",
      GATEWAY_PORT: String(port),
      SFTP_ENABLED: "0",
      IOT_MTLS_ENABLED: "0",
      AWS_ENDPOINT_URL: endpoint,
      TMPDIR: folder,
      HOME: folder,
    },
    stdio: ["ignore", openSync(log, "a"), openSync(log, "a")],
    // A group of its own, so that its functions end with it.
    detached: true,
  });
  const exited = once(child, "exit");
  while (!(await fetch(`${endpoint}/_ministack/health`).catch(() => undefined))) {
    if (child.exitCode !== null) throw new Error(`MiniStack exited with ${child.exitCode}.`);
    await sleep(200);
  }
  return {
    endpoint,
    log,
    async stop() {
      process.kill(-child.pid, "SIGKILL");
      await exited;
    },
  };
}
