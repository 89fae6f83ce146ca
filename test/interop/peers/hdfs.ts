import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export async function startHdfs() {
  const folder = mkdtempSync(join(tmpdir(), "alluvium-hdfs-"));
  const args = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-cp",
    ".peers/hdfs/*",
    "test/interop/peers/HdfsPeer.java",
    folder,
  ];
  const child = spawn("java", args, { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  for await (const line of createInterface({ input: child.stdout })) {
    const [, rpc, http] = /^ports (\d+) (\d+)$/.exec(line) ?? [];
    if (!rpc) continue;
    child.stdout.resume();
    return {
      root: `hdfs://127.0.0.1:${rpc}/lake`,
      options: { webhdfs_url: `http://127.0.0.1:${http}`, hadoop_user_name: userInfo().username },
      async stop() {
        child.kill("SIGKILL");
        await exited;
        rmSync(folder, { recursive: true, force: true });
      },
    };
  }
  throw new Error("HDFS did not start.");
}
