/** Vitest's global setup: one Spark process for every test file, started by the first request. */

import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    sparkSocket: string;
  }
}

const beside = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const POM = beside("spark-pom.xml");
const JARS = beside("../../../.peers/jars");
const PYTHON = beside("../../../.peers/python/bin/python");

function installJars() {
  const stamp = join(JARS, "pom.sha256");
  const wanted = createHash("sha256").update(readFileSync(POM)).digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  rmSync(JARS, { recursive: true, force: true });
  // Spark brings its own Scala and logging jars.
  const groups = "-DincludeGroupIds=io.delta,io.unitycatalog,org.apache.iceberg";
  const args = [
    "-q",
    "-B",
    "-gs",
    beside("maven-settings.xml"),
    "-f",
    POM,
    "dependency:copy-dependencies",
    groups,
    `-DoutputDirectory=${JARS}`,
  ];
  execFileSync("mvn", args, { stdio: ["ignore", "inherit", "inherit"] });
  writeFileSync(stamp, wanted);
}

function startSpark(scratch: string) {
  if (!existsSync(PYTHON)) throw new Error(`${PYTHON} is missing. Install the peers first.`);
  installJars();
  const child = spawn(PYTHON, [beside("spark.py"), JARS, scratch], {
    cwd: scratch,
    env: {
      ...process.env,
      TZ: "UTC",
      SPARK_LOCAL_IP: "127.0.0.1",
      PYSPARK_PYTHON: PYTHON,
      AWS_EC2_METADATA_DISABLED: "true",
    },
    stdio: ["pipe", "ignore", "pipe", "pipe"],
  });
  let log = "";
  const note = (chunk: unknown) => {
    log = `${log}${chunk}`.slice(-8000);
  };
  child.stderr?.on("data", note);
  child.stdin?.on("error", note);
  child.on("error", note);
  const closed = new Promise((resolve) => child.on("close", resolve));
  const replies = createInterface({ input: child.stdio[3] as Readable })[Symbol.asyncIterator]();
  return {
    /** Spark answers in the order it was asked. */
    async ask(request: string) {
      child.stdin?.write(`${request}\n`);
      const { value } = await replies.next();
      return value ?? JSON.stringify({ error: `Spark stopped. Its last output:\n${log}` });
    },
    async stop() {
      child.stdin?.end();
      const timer = setTimeout(() => child.kill("SIGKILL"), 15_000);
      await closed;
      clearTimeout(timer);
    },
  };
}

export default async function setup(project: TestProject) {
  const scratch = mkdtempSync(join(tmpdir(), "alluvium-spark-"));
  let spark: ReturnType<typeof startSpark> | undefined;
  const server = createServer(async (request, response) => {
    try {
      const body = await text(request);
      spark ??= startSpark(scratch);
      response.end(await spark.ask(body));
    } catch (error) {
      response.end(JSON.stringify({ error: `Spark could not start: ${error}` }));
    }
  });
  // The server runs any Python it is sent, so it listens in a folder that only this user can enter.
  const socket = join(scratch, "socket");
  await once(server.listen(socket), "listening");
  project.provide("sparkSocket", socket);
  return async () => {
    server.close();
    await spark?.stop();
    rmSync(scratch, { recursive: true, force: true });
  };
}
