import { existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { DeltaTable, queryTables } from "../lib/index.ts";
import { loadFiles } from "./load-files.ts";

/** A commit is read as one string, which holds 512 MB. */
const FILES_PER_COMMIT = 100_000;

export const COLUMNS = {
  id: "bigint",
  customer_id: "bigint",
  day: "date",
  placed_at: "timestamp",
  status: "string",
  amount: "double",
  quantity: "bigint",
  note: "string",
};

/** Orders that hang on their id alone. `salt` gives the same ids other values. */
function orders(ids: string, salt = 0): string {
  return `SELECT id, (hash(id, 1) % 500000)::BIGINT AS customer_id, DATE '2026-01-01' + (hash(id, 2) % 365)::INT AS day,
    make_timestamptz((1767225600 + hash(id, 3, ${salt}) % 31536000)::BIGINT * 1000000) AS placed_at,
    ['new', 'paid', 'sent', 'returned'][(1 + hash(id, 4, ${salt}) % 4)::INT] AS status,
    (hash(id, 5, ${salt}) % 1000000)::BIGINT / 100 AS amount, (1 + hash(id, 6, ${salt}) % 20)::BIGINT AS quantity,
    'order ' || left(md5(id::VARCHAR), 12) AS note FROM (${ids}) AS ids(id)`;
}

function asText(query: string): string {
  return `SELECT * REPLACE (strftime(placed_at::TIMESTAMP, '%Y-%m-%dT%H:%M:%SZ') AS placed_at) FROM (${query})`;
}

export async function engineRows(sql: string): Promise<unknown[][]> {
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();
  await connection.run("SET TimeZone = 'UTC'");
  const rows = (await connection.runAndReadAll(sql)).getRowsJson();
  connection.closeSync();
  instance.closeSync();
  return rows;
}

/** Generated files and tables, each made when first asked for and kept for later runs. */
export class Inputs {
  constructor(
    private readonly folder: string,
    private readonly scale: number,
  ) {}

  file(format: "csv" | "jsonl" | "parquet", rows = 2_000_000 * this.scale): Promise<string> {
    const query = orders(`FROM range(${rows})`);
    const how = format === "jsonl" ? "json" : format;
    return this.#once(`${rows}.${format}`, (path) =>
      engineRows(`COPY (${format === "parquet" ? query : asText(query)}) TO '${path}' (FORMAT ${how})`),
    );
  }

  /** With one column narrower than the table's, so that the file cannot be copied. */
  narrowParquet(rows = 2_000_000 * this.scale): Promise<string> {
    const query = `SELECT * REPLACE (quantity::INT AS quantity) FROM (${orders(`FROM range(${rows})`)})`;
    return this.#once(`narrow-${rows}.parquet`, (path) => engineRows(`COPY (${query}) TO '${path}' (FORMAT parquet)`));
  }

  arrow(rows = 2_000_000 * this.scale): Promise<string> {
    return this.#once(`${rows}.arrow`, (path) =>
      queryTables(orders(`FROM range(${rows})`), {}).toFile(path, { format: "arrow" }),
    );
  }

  /** New values for one key in a hundred, all over `big`. */
  updates(): Promise<string> {
    const ids = `FROM range(${4_000_000 * this.scale}) WHERE hash(range, 7) % 100 = 0`;
    return this.#once(`updates-${this.scale}.parquet`, (path) =>
      engineRows(`COPY (${orders(ids, 1)}) TO '${path}' (FORMAT parquet)`),
    );
  }

  smallFiles(count = 1000 * this.scale): Promise<string> {
    return this.#once(`landing-${count}`, async (path) => {
      await mkdir(path);
      const copy = (at: number): string =>
        `COPY (${asText(orders(`FROM range(${at * 100}, ${at * 100 + 100})`))}) TO '${join(path, `${at}.csv`)}' (FORMAT csv)`;
      await engineRows(Array.from({ length: count }, (_, at) => copy(at)).join(";"));
    });
  }

  emptyTable(): Promise<string> {
    return this.#once("empty", (path) => DeltaTable.create(path, { columns: COLUMNS }));
  }

  /** A commit for each file. */
  table(files: number, rowsPerFile: number, properties: Record<string, string> = {}): Promise<string> {
    const [count, rows] = files > 100 ? [files, rowsPerFile * this.scale] : [files * this.scale, rowsPerFile];
    return this.#once(`table-${count}-${rows}-${Object.keys(properties)}`, async (path) => {
      await DeltaTable.create(path, { columns: COLUMNS, properties });
      const part = `${path}.parquet`;
      for (let at = 0; at < count; at++) {
        await engineRows(
          `COPY (${orders(`FROM range(${at * rows}, ${(at + 1) * rows})`)}) TO '${part}' (FORMAT parquet)`,
        );
        await loadFiles(path, [part], {}, {});
      }
      await rm(part);
    });
  }

  /** A checkpointed log of many files that do not exist, each with statistics for a range of ids. */
  wideLog(): Promise<string> {
    const files = 100_000 * this.scale;
    return this.#once(`log-${files}`, async (path) => {
      await DeltaTable.create(path, { columns: COLUMNS });
      const bounds = (id: number, last: boolean): object => ({
        id,
        customer_id: last ? 499_999 : 0,
        day: last ? "2026-12-31" : "2026-01-01",
        placed_at: last ? "2026-12-31T23:59:59.000Z" : "2026-01-01T00:00:00.000Z",
        status: last ? "sent" : "new",
        amount: last ? 9999.99 : 0,
        quantity: last ? 20 : 1,
        note: `order ${(id * 2_654_435_761).toString(16)}`,
      });
      const nullCount = Object.fromEntries(Object.keys(COLUMNS).map((name) => [name, 0]));
      function* adds(from: number): Generator<string> {
        for (let at = from; at < Math.min(files, from + FILES_PER_COMMIT); at++) {
          const stats = JSON.stringify({
            numRecords: 1000,
            minValues: bounds(at * 1000, false),
            maxValues: bounds(at * 1000 + 999, true),
            nullCount,
          });
          yield `${JSON.stringify({ add: { path: `part-${crypto.randomUUID()}.parquet`, partitionValues: {}, size: 10_000_000, modificationTime: 0, dataChange: true, stats } })}\n`;
        }
      }
      for (let at = 0; at * FILES_PER_COMMIT < files; at++)
        await writeFile(
          join(path, "_delta_log", `${String(at + 1).padStart(20, "0")}.json`),
          adds(at * FILES_PER_COMMIT),
        );
      await (await DeltaTable.open(path)).checkpoint();
    });
  }

  async #once(name: string, make: (path: string) => Promise<unknown>): Promise<string> {
    const path = join(this.folder, name);
    if (existsSync(path)) return path;
    await mkdir(this.folder, { recursive: true });
    await rm(`${path}.draft`, { recursive: true, force: true });
    await make(`${path}.draft`);
    await rename(`${path}.draft`, path);
    return path;
  }
}
