// What a computed table's refresh moves and takes when 100 rows change: `npx tsx bench/incremental.ts [--rows N] [--only REGEX] [--alone]`.
import { execFile } from "node:child_process";
import { parseArgs, promisify } from "node:util";
import { DeltaLog } from "../lib/delta/log/delta-log.ts";
import { DeltaTable, executeSql, queryTables, writeDelta } from "../lib/index.ts";
import { refreshComputedTable } from "../lib/load/computed/refresh.ts";
import { sideTablesOf } from "../lib/load/table/locations.ts";
import { lastRefreshOf } from "../lib/load/terms.ts";
import { openStore } from "../lib/storage/open.ts";
import { startMinio } from "../test/interop/peers/minio.ts";
import { LOOPBACK_AWS } from "../test/loopback-aws.ts";
import { throttle } from "./throttle.ts";

const CHANGED = 100;
const CUSTOMERS = 100_000;
const VECTORS = { "delta.enableDeletionVectors": "true" };
const QUERIES: Record<string, string> = {
  join: "SELECT o.*, c.region FROM orders o JOIN customers c ON c.id = o.customer_id",
  union: "SELECT id, amount, note FROM orders UNION ALL SELECT -id, 0, region FROM customers",
  daily:
    "SELECT placed_at::DATE AS day, count(DISTINCT customer_id) AS buyers, sum(amount) AS amount FROM orders GROUP BY 1",
  customers: "SELECT customer_id, count(*) AS orders, sum(amount) AS amount FROM orders GROUP BY 1",
};

/** Reads the sources through deltalake, runs the query in DuckDB and overwrites its own table. It prints the milliseconds. */
const PEER = `
import duckdb, json, os, sys, time
from deltalake import DeltaTable, WriterProperties, write_deltalake
query, options = sys.argv[1], json.loads(sys.argv[2])
start = time.perf_counter()
duckdb.sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
for name in ["orders", "customers"]:
    if name in query: duckdb.register(name, DeltaTable(f"s3://lake/plain/{name}", storage_options=options).to_pyarrow_dataset())
write_deltalake("s3://lake/peer", duckdb.sql(query).to_arrow_table(), mode="overwrite", schema_mode="overwrite",
    storage_options=options, writer_properties=WriterProperties(compression="ZSTD", compression_level=1))
print((time.perf_counter() - start) * 1000, flush=True)
os._exit(0)`;

const { values } = parseArgs({
  options: {
    rows: { type: "string", default: "2000000" },
    only: { type: "string", default: "" },
    alone: { type: "boolean" },
  },
});
const rows = Number(values.rows);
const ordersFrom = (
  first: number,
  count: number,
): string => `SELECT range AS id, (hash(range) % ${CUSTOMERS})::BIGINT AS customer_id,
  TIMESTAMPTZ '2025-01-01 00:00:00Z' + to_seconds(range * 15) AS placed_at, ((hash(range, 1) % 100000) / 100)::DECIMAL(10, 2) AS amount,
  md5(range::VARCHAR) AS note FROM range(${first}, ${first + count})`;

Object.assign(process.env, LOOPBACK_AWS);
const minio = await startMinio();
const link = await throttle(minio.options.AWS_ENDPOINT_URL);
try {
  await minio.createBucket("lake");
  const direct = { storageOptions: minio.options };
  const slow = { ...minio.options, AWS_ENDPOINT_URL: link.endpoint };
  const write = (name: string, sql: string, properties = {}): Promise<unknown> =>
    writeDelta(`s3://lake/${name}`, queryTables(sql, {}), { ...direct, mode: "append", properties });
  const customers = `SELECT range AS id, 'region ' || hash(range) % 20 AS region FROM range(${CUSTOMERS})`;
  // The peer's reader takes no deletion vectors, so it has sources of its own.
  const folders = values.alone ? [""] : ["", "plain/"];
  for (const folder of folders) {
    const properties = folder ? {} : VECTORS;
    await write(`${folder}orders`, ordersFrom(0, rows), properties);
    await write(`${folder}customers`, customers, properties);
  }
  const sizeOf = async (name: string): Promise<number> =>
    (await (await DeltaTable.open(`s3://lake/${name}`, direct)).detail()).sizeInBytes;
  const rowsOf = async (name: string): Promise<unknown> => {
    const t = await DeltaTable.open(`s3://lake/${name}`, direct);
    return (await queryTables("SELECT count(*) AS n FROM t", { t }).toArray())[0]?.n;
  };
  const sql = (text: string): Promise<unknown> =>
    executeSql(text, { ...direct, tables: { orders: "s3://lake/orders", customers: "s3://lake/customers" } });
  // The ingest function keeps its logs open too.
  const logs = new Map<string, DeltaLog>();
  const logAt = async (name: string): Promise<DeltaLog> =>
    logs.get(name) ?? (logs.set(name, new DeltaLog(await openStore(`s3://lake/${name}`, slow))).get(name) as DeltaLog);
  const queries = Object.entries(QUERIES).filter(([name]) => new RegExp(values.only).test(name));
  const refresh = async (name: string, query: string): Promise<DeltaLog> => {
    const log = await logAt(`computed/${name}`);
    const sources = new Map<string, DeltaLog>();
    for (const source of ["orders", "customers"])
      if (new RegExp(`(FROM|JOIN) ${source}`).test(query)) sources.set(source, await logAt(source));
    await refreshComputedTable({
      log,
      sideTables: sideTablesOf(log),
      settings: { query, properties: VECTORS },
      sources,
    });
    return log;
  };
  for (const [name, query] of queries) await refresh(name, query);

  const changes = {
    Append: async () => {
      for (const folder of folders) await write(`${folder}orders`, ordersFrom(rows, CHANGED));
    },
    "Recent update": () =>
      sql(`UPDATE orders SET amount = amount + 1 WHERE id >= ${rows - 10 * CHANGED} AND id < ${rows} AND id % 10 = 0`),
    "Scattered update": () => sql(`UPDATE orders SET amount = amount + 1 WHERE id % ${rows / CHANGED} = 7`),
    "Changed customers": () => sql(`UPDATE customers SET region = 'moved' WHERE id % ${CUSTOMERS / CHANGED} = 7`),
  };
  const megabytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(2)} MB`;
  console.log(
    "| Change | Query | Method | Read | Of the sources | Written | Moved, of a recompute's | Time | Speed |\n|---|---|---|--:|--:|--:|--:|--:|--:|",
  );
  for (const [change, make] of Object.entries(changes)) {
    await make();
    for (const [name, query] of queries) {
      const usesCustomers = query.includes(" customers");
      if (change === "Changed customers" && !usesCustomers) continue;
      const [start, before] = [performance.now(), link.bytes()];
      const log = await refresh(name, query);
      const [ms, moved] = [performance.now() - start, link.bytes() - before];
      const { method = "", bytesWritten = 0 } = (await lastRefreshOf(log, await log.snapshot())) ?? {};
      const whole = (await sizeOf("orders")) + (usesCustomers ? await sizeOf("customers") : 0);
      const peer =
        change === "Append" &&
        !values.alone &&
        (await promisify(execFile)(".peers/python/bin/python", ["-c", PEER, query, JSON.stringify(slow)]));
      if (peer && (await rowsOf("peer")) !== (await rowsOf(`computed/${name}`)))
        throw new Error(`The two sides have different numbers of rows for ${name}.`);
      const cells = [
        ...[
          change,
          name,
          method,
          megabytes(moved - bytesWritten),
          `${((100 * (moved - bytesWritten)) / whole).toFixed(1)}%`,
        ],
        ...[megabytes(bytesWritten), (moved / (whole + (await sizeOf(`computed/${name}`)))).toFixed(2)],
        ...[`${(ms / 1000).toFixed(2)} s`, peer ? `**${(Number(peer.stdout) / ms).toFixed(2)}**` : ""],
      ];
      console.log(`| ${cells.join(" | ")} |`);
    }
  }
} finally {
  link.stop();
  await minio.stop();
}
