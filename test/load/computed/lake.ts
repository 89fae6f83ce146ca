import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { onTestFinished } from "vitest";
import { DeltaLog } from "../../../lib/delta/log/delta-log.ts";
import { DeltaTable, executeSql, loadFiles, queryTables, writeDelta } from "../../../lib/index.ts";
import { followingOfSources, refreshComputedTable } from "../../../lib/load/computed/refresh.ts";
import { sideTablesOf } from "../../../lib/load/table/locations.ts";
import { LocalStore } from "../../../lib/storage/local.ts";
import { temporaryFolder } from "../../storage/temporary-folder.ts";

/** Source tables that a test changes by hand, tables that are computed from them, and a DuckDB of its own to judge those. */
export async function computedLake(storeAt = (folder) => new LocalStore(folder)) {
  const folder = temporaryFolder();
  const location = (name) => join(folder, name);
  const logs = new Map();
  const log = (name) => logs.get(name) ?? logs.set(name, new DeltaLog(storeAt(location(name)))).get(name);
  const instance = await DuckDBInstance.create(":memory:", { threads: "1", autoinstall_known_extensions: "false" });
  const judge = await instance.connect();
  onTestFinished(() => instance.closeSync());
  const sources = [];
  const copied = new Map();
  /** The judge's copy of a table, which is made by a plain export. */
  const copy = async (name) => {
    const table = await DeltaTable.open(location(name));
    if (copied.get(name) === table.version) return;
    copied.set(name, table.version);
    await table.scan().toFile(join(folder, "copy.parquet"));
    await judge.run(`CREATE OR REPLACE TABLE ${name} AS FROM '${join(folder, "copy.parquet")}'`);
  };
  /** Sums of doubles depend on their order, so they are compared to eight digits. */
  const rowsOf = async (sql) => {
    const read = await judge.runAndReadAll(sql);
    const rounded = (value, at) =>
      read.columnType(at).toString() === "DOUBLE" && typeof value === "number" ? Number(value.toPrecision(8)) : value;
    return read
      .getRowsJson()
      .map((row) =>
        JSON.stringify(row.map((value, at) => (value === null ? null : JSON.stringify(rounded(value, at))))),
      )
      .sort();
  };
  const requestOf = (name, settings) => {
    const named = sources.filter((each) =>
      settings.from ? each === settings.from : new RegExp(`\\b${each}\\b`).test(settings.query),
    );
    return {
      log: log(name),
      sideTables: sideTablesOf(log(name)),
      settings,
      sources: new Map(named.map((each) => [each, log(each)])),
    };
  };
  return {
    location,
    log,
    open: (name) => DeltaTable.open(location(name)),
    /** Appends what a SELECT gives to a source, and makes that if need be. */
    async append(name, select, options = {}) {
      if (!sources.includes(name)) sources.push(name);
      await writeDelta(location(name), queryTables(select, {}), { mode: "append", ...options });
    },
    async appendFile(name, path) {
      if (!sources.includes(name)) sources.push(name);
      await loadFiles(location(name), [path], { properties: { "delta.enableDeletionVectors": "true" } });
    },
    sql: (text, name) => executeSql(text, { tables: { [name]: location(name) } }),
    explain: (name, settings) => followingOfSources(requestOf(name, settings)),
    /** Returns what the commit records, if there is one. */
    async refresh(name, settings, more = {}) {
      if (!(await refreshComputedTable({ ...requestOf(name, settings), ...more }))) return undefined;
      return (await log(name).commitInfo((await log(name).latest()).version)).alluviumRefresh;
    },
    /** The table's rows, and those that `select` gives on the sources as they are. */
    async compare(name, select, timeZone = "UTC", summary = (rows) => rows) {
      for (const each of [...sources, name]) await copy(each);
      await judge.run(`SET TimeZone = '${timeZone}'`);
      return { stored: await rowsOf(summary(`FROM ${name}`)), wanted: await rowsOf(summary(select)) };
    },
  };
}

export function randomOf(seed) {
  let state = seed * 2654435761 + 1;
  return (below) => {
    state = (Math.imul(state, 1103515245) + 12345) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}
