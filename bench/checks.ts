// What `unique` and `references` read when 1,000 rows are appended to 20 million: `npx tsx bench/checks.ts [--rows N]`.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { DeltaTable, type LoadFilesOptions, loadFiles, queryTables, writeDelta } from "../lib/index.ts";
import { startMinio } from "../test/interop/peers/minio.ts";
import { LOOPBACK_AWS } from "../test/loopback-aws.ts";
import { throttle } from "./throttle.ts";

const APPENDED = 1000;
const RUNS = 5;
const LINES_PER_ORDER = 2;
const CHECKS = { once: { unique: ["line_id"] }, known: { references: { order_id: "orders.order_id" } } };

const { values } = parseArgs({ options: { rows: { type: "string", default: "20000000" } } });
const rows = Number(values.rows);
const orders = rows / LINES_PER_ORDER;

Object.assign(process.env, LOOPBACK_AWS);
const minio = await startMinio();
const link = await throttle(minio.options.AWS_ENDPOINT_URL);
const folder = await mkdtemp(join(tmpdir(), "alluvium-checks-"));
try {
  await minio.createBucket("lake");
  const direct = { storageOptions: minio.options };
  const write = (name: string, sql: string): Promise<unknown> =>
    writeDelta(`s3://lake/${name}`, queryTables(sql, {}), { ...direct, mode: "append" });
  const details = "(hash(range) % 100000)::BIGINT AS product, (hash(range, 1) % 10000) / 100 AS amount";
  await write("orders", `SELECT range AS order_id, ${details} FROM range(${orders})`);
  await write(
    "lines",
    `SELECT range AS line_id, range // ${LINES_PER_ORDER} AS order_id, ${details} FROM range(${rows})`,
  );
  const { sizeInBytes } = await (await DeltaTable.open("s3://lake/lines", direct)).detail();

  let next = rows;
  const append = async (checks: LoadFilesOptions["checks"]): Promise<{ ms: number; bytes: number }> => {
    const path = join(folder, "lines.csv");
    const lines = Array.from({ length: APPENDED }, (_, at) => `${next++},${orders - 1 - (at >> 1)},${at},1.5\n`);
    await writeFile(path, `line_id,order_id,product,amount\n${lines.join("")}`);
    const [start, before] = [performance.now(), link.bytes()];
    await loadFiles("s3://lake/lines", [path], {
      storageOptions: { ...minio.options, AWS_ENDPOINT_URL: link.endpoint },
      checks,
    });
    return { ms: performance.now() - start, bytes: link.bytes() - before };
  };
  const runs = [];
  for (let run = 0; run < RUNS; run++) runs.push({ plain: await append(undefined), checked: await append(CHECKS) });
  const median = (numbers: number[]): number => numbers.sort((a, b) => a - b)[RUNS >> 1] as number;
  const bytes = Math.max(...runs.map(({ checked }) => checked.bytes));
  const slower = median(runs.map(({ checked }) => checked.ms)) / median(runs.map(({ plain }) => plain.ms));
  console.log(
    `A checked append moves at most ${(bytes / 2 ** 20).toFixed(1)} MB, which is ${((100 * bytes) / sizeInBytes).toFixed(2)}% of the table's ` +
      `${Math.round(sizeInBytes / 2 ** 20)} MB. It takes ${slower.toFixed(1)} times as long as one with no checks.`,
  );
} finally {
  link.stop();
  await minio.stop();
  await rm(folder, { recursive: true });
}
