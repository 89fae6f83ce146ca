/** Postgres and MySQL on loopback, each with the connector settings that docs/change-streams.md gives. */

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { freePort } from "./minio.ts";

const NOBODY = 65_534;

/** Neither server runs as root. `commands` gives the one that makes its data, and the one that serves it. */
function serve(name: string, commands: (folder: string) => string[][]) {
  const folder = mkdtempSync(join(tmpdir(), `alluvium-${name}-`));
  chmodSync(folder, 0o777);
  const options = { cwd: folder, env: {}, ...(process.getuid() === 0 && { uid: NOBODY, gid: NOBODY }) };
  const [[initialise, ...initialiseWith], [server, ...serveWith]] = commands(folder);
  const program = (file) => resolve(".peers", name, "bin", file);
  execFileSync(program(initialise), initialiseWith, { ...options, stdio: "pipe" });
  const child = spawn(program(server), serveWith, { ...options, stdio: "ignore" });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill(name === "postgres" ? "SIGQUIT" : "SIGKILL");
    await exited;
    rmSync(folder, { recursive: true, force: true });
  });
  return folder;
}

export async function startPostgres() {
  const port = await freePort();
  const settings = [
    "listen_addresses=127.0.0.1",
    `port=${port}`,
    "unix_socket_directories=",
    "wal_level=logical",
    "fsync=off",
  ];
  const folder = serve("postgres", (folder) => [
    ["initdb", "-D", `${folder}/data`, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"],
    ["postgres", "-D", `${folder}/data`, ...settings.flatMap((each) => ["-c", each])],
  ]);
  return {
    folder,
    url: `jdbc:postgresql://127.0.0.1:${port}/postgres?user=postgres`,
    connector: {
      "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
      "database.port": String(port),
      "database.user": "postgres",
      "database.dbname": "postgres",
      "plugin.name": "pgoutput",
    },
  };
}

export async function startMySql() {
  const port = await freePort();
  const folder = serve("mysql", (folder) => {
    const common = ["mysqld", "--no-defaults", `--datadir=${folder}/data`, "--performance-schema=OFF"];
    const network = ["--bind-address=127.0.0.1", `--port=${port}`, `--socket=${folder}/socket`, "--mysqlx=OFF"];
    return [
      [...common, "--initialize-insecure"],
      [
        ...common,
        ...network,
        "--sync-binlog=0",
        "--transaction-isolation=READ-COMMITTED",
        "--innodb-flush-log-at-trx-commit=0",
        "--default-time-zone=+00:00",
      ],
    ];
  });
  return {
    folder,
    url: `jdbc:mysql://127.0.0.1:${port}/?user=root`,
    connector: {
      "connector.class": "io.debezium.connector.mysql.MySqlConnector",
      "database.port": String(port),
      "database.user": "root",
      "database.server.id": "5400",
      "database.include.list": "shop",
      "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
      "schema.history.internal.file.filename": join(folder, "schemas"),
    },
  };
}
