import { existsSync } from "node:fs";
import { mkdir, mkdtemp, realpath, rm } from "node:fs/promises";
import { join } from "node:path";
import type { DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { allFinished } from "../../concurrently.ts";
import { bindings } from "./arrow/bindings.ts";
import { escapeGlob, text } from "./sql-text.ts";

/** Starting DuckDB costs more than a small write, so the last one used waits this long for another like it. */
const IDLE_MS = process.env.AWS_LAMBDA_FUNCTION_NAME ? 86_400_000 : 2000;

export interface DatabaseSettings {
  readonly memoryLimit: number;
  readonly threads: number;
  /** Where its scratch folder goes. */
  readonly parent: string;
  /** Files and folders, with no symbolic links. */
  readonly readable: readonly string[];
}

/** A DuckDB that can reach only its scratch folder and `readable`. It holds nothing but each connection's own objects. */
export interface Database {
  readonly scratch: string;
  /** The names of the functions that have been added to it. */
  readonly defined: Set<string>;
  /** The first call starts DuckDB. */
  connect(): Promise<DuckDBConnection>;
  /** Removes the scratch folder. Every connection must be closed. */
  release(): Promise<void>;
}

let idle: { key: string; database: Database; instance: DuckDBInstance; timer: NodeJS.Timeout } | undefined;

function takeIdle(): typeof idle {
  const taken = idle;
  clearTimeout(taken?.timer);
  idle = undefined;
  return taken;
}

export async function acquireDatabase(settings: DatabaseSettings): Promise<Database> {
  const key = JSON.stringify(settings);
  const waiting = takeIdle();
  const reusable =
    waiting?.key === key &&
    (await mkdir(waiting.database.scratch, { mode: 0o700 }).then(
      () => true,
      () => false,
    ));
  if (waiting && reusable) return waiting.database;
  waiting?.instance.closeSync();

  await mkdir(settings.parent, { recursive: true });
  const scratch = await realpath(await mkdtemp(join(settings.parent, "alluvium-")));
  let starting: Promise<DuckDBInstance> | undefined;
  const database: Database = {
    scratch,
    defined: new Set(),
    async connect() {
      starting ??= start(settings, scratch);
      return (await starting).connect();
    },
    async release() {
      const instance = await starting?.catch(() => undefined);
      // One that has spilled expects its folder to stay.
      const spilled = existsSync(join(scratch, "spill"));
      if (spilled) instance?.closeSync();
      await rm(scratch, { recursive: true, force: true });
      if (spilled || !instance) return;
      takeIdle()?.instance.closeSync();
      idle = { key, database, instance, timer: setTimeout(() => takeIdle()?.instance.closeSync(), IDLE_MS).unref() };
    },
  };
  return database;
}

export async function loadEngine(): Promise<typeof import("@duckdb/node-api")> {
  return (await import("@duckdb/node-api")).default;
}

/** What DuckDB is started with. */
export function configOf(
  { memoryLimit, threads }: Pick<DatabaseSettings, "memoryLimit" | "threads">,
  scratch: string,
): Record<string, string> {
  return {
    memory_limit: `${Math.floor(memoryLimit)}B`,
    threads: String(threads),
    temp_directory: join(scratch, "spill"),
    // The asynchronous writer can deadlock when a COPY fails part way.
    async_threads: "0",
    autoinstall_known_extensions: "false",
    autoload_known_extensions: "false",
    // This optimisation fails with an internal error on a top-N query that filters by file_row_number.
    late_materialization_max_rows: "0",
    // And this one on a union whose only side with rows has null constants.
    disabled_optimizers: "projection_pullup",
  };
}

/** DuckDB's first statements, after which it can reach only these paths, and nothing can change that. */
export function confinementTo(scratch: string, readable: readonly string[], timeZone = "UTC"): string {
  const allowed = [scratch, ...readable]
    .flatMap((path) => [path, escapeGlob(path)])
    .map(text)
    .join(", ");
  return `
    SET home_directory = ${text(scratch)};
    SET GLOBAL TimeZone = ${text(timeZone)};
    SET GLOBAL Calendar = 'gregorian';
    SET enable_external_file_cache = false;
    SET GLOBAL enable_geoparquet_conversion = false;
    SET allowed_directories = [${allowed}];
    SET allowed_paths = [${allowed}];
    SET allowed_configs = ['threads', 'enable_progress_bar', 'enable_progress_bar_print', 'delim_join_as_cte'];
    SET enable_external_access = false;
    SET lock_configuration = true`;
}

async function start(settings: DatabaseSettings, scratch: string): Promise<DuckDBInstance> {
  const duckdb = bindings();
  const config = duckdb.create_config();
  for (const [name, value] of Object.entries(configOf(settings, scratch))) duckdb.set_config(config, name, value);
  // DuckDB starts on another thread while this one loads its object interface.
  const [opened, api] = await allFinished([duckdb.open(":memory:", config), loadEngine()]);
  const instance = new api.DuckDBInstance(opened);
  const connection = await instance.connect();
  await connection.run(confinementTo(scratch, settings.readable));
  connection.closeSync();
  return instance;
}
