// One measurement of Alluvium. It says "ready", waits for a line, works, and prints what it measured.
import { subscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { open as openFile, readFile } from "node:fs/promises";
import type { Table } from "apache-arrow";
import { loadEngine } from "../lib/delta/engine/database.ts";
import { openLog } from "../lib/delta/open-log.ts";
import { filesToScan } from "../lib/delta/operations/scan.ts";
import { DeltaTable } from "../lib/index.ts";
import { loadPaths } from "../lib/load/load-paths.ts";
import { peakBytes } from "./memory.ts";
import type { Measured, Task } from "./works.ts";

const APPENDS_PER_WRITER = 25;

const task = JSON.parse(process.argv[2] as string) as Task;
const { table, input = "", storageOptions } = task;
const isCold = process.argv.includes("--cold");
const options = { storageOptions, engine: { memoryLimit: task.memoryLimit } };
const open = (): Promise<DeltaTable> => DeltaTable.open(table, options);

async function arrowInput(): Promise<Table> {
  return (await import("apache-arrow")).tableFromIPC(await readFile(input));
}

/** Each prepares what is not timed, and returns the work. */
const KINDS: Readonly<Record<string, () => Promise<() => Promise<unknown>>>> = {
  append: async () => () => loadPaths(table, [input], task.settings ?? {}, options),
  merge: async () => () => loadPaths(table, [input], { mode: "merge", keys: ["id"] }, options),
  land: async () => (await import("./land.ts")).landing(task),
  compact: async () => async () => (await open()).compact(),
  zorder: async () => async () => (await open()).compact({ zOrderBy: ["customer_id", "amount"] }),
  async export() {
    // Version 6 at the usual size, as the peer reads.
    const version = ((await open()).version * 3) / 4;
    return async () =>
      (await DeltaTable.open(table, { ...options, version }))
        .scan({ where: "status = 'paid' AND id >= 500000" })
        .toFile(task.output);
  },
  plan: async () => async () => {
    const log = await openLog(table, options);
    return (await filesToScan(log, await log.snapshot(), { where: "id >= 5000000 AND id < 5100000" })).length;
  },
  async appendWide() {
    const rows = await arrowInput();
    return async () => (await (await open()).append(rows)).version;
  },
  async arrowIn() {
    if (task.scale) {
      // Ten times the rows would pass the cap by themselves, so both sizes are streamed.
      const { RecordBatchReader } = await import("apache-arrow");
      return async () => (await open()).append(await RecordBatchReader.from(await openFile(input)));
    }
    const rows = await arrowInput();
    return async () => (await open()).append(rows);
  },
  arrowOut: async () => async () => {
    let rows = 0;
    for await (const batch of (await open()).scan()) rows += batch.numRows;
    return rows;
  },
  async contend() {
    const [rows, opened] = [await arrowInput(), await open()];
    return async () => {
      for (let append = 0; append < APPENDS_PER_WRITER * (task.scale ?? 1); append++) await opened.append(rows);
    };
  },
};

// As the peer's imports are, loading code is left out of every timing but the cold start's.
if (!isCold) {
  await Promise.all([
    loadEngine(),
    import("../lib/load/load-files.ts"),
    import("../lib/load/formats/csv/index.ts"),
    import("../lib/load/formats/csv/records.ts"),
    import("../lib/load/formats/json/index.ts"),
    import("../lib/load/formats/parquet.ts"),
    import("../lib/load/modes/append.ts"),
    import("../lib/load/modes/merge.ts"),
    import("../lib/delta/data/pages/from-parquet.ts"),
    import("../lib/delta/data/pages/join.ts"),
  ]);
  if (task.kind === "merge") await import("roaring-wasm");
  if (table.startsWith("s3:")) await import("../lib/storage/s3.ts");
  if (/^(appendWide|arrow|contend)/.test(task.kind))
    await Promise.all([import("../lib/delta/data/arrow-rows.ts"), import("../lib/delta/data/pages/from-arrow.ts")]);
  if (/^(plan|contend|compact)/.test(task.kind)) await import("../lib/delta/log/checkpoint.ts");
}
const work = await (KINDS[task.kind] as (typeof KINDS)[string])();
let requests = 0;
subscribe("http.client.request.start", (message) => {
  const { request } = message as { request: { getHeader(name: string): unknown } };
  if (storageOptions.AWS_ENDPOINT_URL?.endsWith(String(request.getHeader("host")))) requests++;
});
console.log("ready");
await once(process.stdin, "data");
const now = (): number => (performance.timeOrigin + performance.now()) / 1000;
const cpuBefore = isCold ? undefined : process.cpuUsage();
const start = now();
const answer = await work();
const end = now();
const { user, system } = process.cpuUsage(cpuBefore);
const measured: Measured = { start, end, cpuSeconds: (user + system) / 1e6, peakBytes: peakBytes(), requests, answer };
process.stdout.write(`${JSON.stringify(measured)}\n`, () => process.exit(0));
