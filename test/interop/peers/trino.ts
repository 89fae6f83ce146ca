import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "./minio.ts";

const HOME = resolve(".peers/trino");
const SERVER = join(HOME, "opt/trino-server");
const HEADERS = { "x-trino-user": "test", "x-trino-time-zone": "UTC" };

/** Trino on loopback, with only its Delta connector, which reads local folders. */
export async function startTrino() {
  const folder = mkdtempSync(join(tmpdir(), "alluvium-trino-"));
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  for (const each of ["etc/catalog", "plugin"]) mkdirSync(join(folder, each), { recursive: true });
  symlinkSync(join(SERVER, "plugin/delta-lake"), join(folder, "plugin/delta-lake"));
  const configure = (path: string, settings: object) =>
    writeFileSync(
      join(folder, path),
      Object.entries(settings)
        .map(([key, value]) => `${key}=${value}\n`)
        .join(""),
    );
  configure("etc/config.properties", {
    "node.environment": "test",
    "node.bind-ip": "127.0.0.1",
    "node.internal-address": "127.0.0.1",
    "http-server.http.port": port,
    "http-server.log.enabled": false,
    "discovery.uri": url,
    "web-ui.enabled": false,
  });
  configure("etc/catalog/delta.properties", {
    "connector.name": "delta_lake",
    "hive.metastore": "file",
    "hive.metastore.catalog.dir": `file://${folder}/metastore`,
    "delta.register-table-procedure.enabled": true,
  });
  const flags = ["-Xmx2g", "-XX:TieredStopAtLevel=1", "-XX:+UseG1GC", "-Djdk.attach.allowAttachSelf=true"];
  const child = spawn(
    join(HOME, "bin/java"),
    [
      ...flags,
      "-Duser.timezone=UTC",
      "-Dconfig=etc/config.properties",
      "-cp",
      `${SERVER}/lib/*`,
      "io.trino.server.TrinoServer",
    ],
    { cwd: folder, stdio: ["ignore", "pipe", "pipe"] },
  );
  let log = "";
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (chunk) => {
      log = `${log}${chunk}`.slice(-8000);
    });
  await once(child, "spawn");
  const exited = once(child, "exit");

  /** Each row is an array. So is a struct, while a map is an object. */
  async function sql(statement: string): Promise<unknown[][]> {
    const rows = [];
    let reply = await fetch(`${url}/v1/statement`, { method: "POST", headers: HEADERS, body: statement });
    for (;;) {
      const { data = [], error, nextUri } = await reply.json();
      if (error) throw new Error(error.message);
      rows.push(...data);
      if (!nextUri) return rows;
      reply = await fetch(nextUri, { headers: HEADERS });
    }
  }

  // The server answers before it has found its own worker.
  while (!(await sql("SELECT count(*) FROM system.runtime.nodes").catch(() => undefined))) {
    if (child.exitCode !== null || child.signalCode !== null)
      throw new Error(`Trino stopped. Its last output:\n${log}`);
    await sleep(500);
  }
  await sql("CREATE SCHEMA delta.lake");
  let registered = 0;
  return {
    async read(location: string): Promise<unknown[][]> {
      const name = `t${registered++}`;
      await sql(`CALL delta.system.register_table('lake', '${name}', 'file://${location}')`);
      return sql(`SELECT * FROM delta.lake.${name}`);
    },
    async stop() {
      child.kill("SIGKILL");
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
