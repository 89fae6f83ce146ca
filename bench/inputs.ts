import { existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { DeltaTable, queryTables } from "../lib/index.ts";
import { loadPaths } from "../lib/load/load-paths.ts";
import { type DataSet, ORDERS } from "./data-sets.ts";

/** A commit is read as one string, which holds 512 MB. */
const FILES_PER_COMMIT = 100_000;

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
    readonly data: DataSet = ORDERS,
  ) {}

  file(format: "csv" | "jsonl" | "parquet", rows = this.#sized(2_000_000)): Promise<string> {
    return this.#file(String(rows), format, this.data.rows(`FROM range(${rows})`));
  }

  csv(name: string, query: string): Promise<string> {
    return this.#file(name, "csv", query);
  }

  /** With one column narrower than the table's, so that the file cannot be copied. */
  narrowParquet(rows = this.#sized(2_000_000)): Promise<string> {
    const query = `SELECT * REPLACE (quantity::INT AS quantity) FROM (${this.data.rows(`FROM range(${rows})`)})`;
    return this.#file(`narrow-${rows}`, "parquet", query);
  }

  arrow(rows = this.#sized(2_000_000)): Promise<string> {
    return this.#once(`${rows}.arrow`, (path) =>
      queryTables(this.data.rows(`FROM range(${rows})`), {}).toFile(path, { format: "arrow" }),
    );
  }

  /** New values for one key in a hundred, all over `big`. */
  updates(): Promise<string> {
    const ids = `FROM range(${this.#sized(4_000_000)}) WHERE hash(range, 7) % 100 = 0`;
    return this.#file(`updates-${this.scale}`, "parquet", this.data.rows(ids, 1));
  }

  /** New values for the last hundredth of the keys of `big`. */
  clusteredUpdates(): Promise<string> {
    const ids = `FROM range(${this.#sized(3_960_000)}, ${this.#sized(4_000_000)})`;
    return this.#file(`clustered-updates-${this.scale}`, "parquet", this.data.rows(ids, 1));
  }

  /** Half are new values for the last keys of `big`, and half are new keys. */
  bulkUpdates(): Promise<string> {
    const ids = `FROM range(${this.#sized(3_000_000)}, ${this.#sized(5_000_000)})`;
    return this.#file(`bulk-updates-${this.scale}`, "csv", this.data.rows(ids, 1));
  }

  smallFiles(count = 1000 * this.scale): Promise<string> {
    return this.#once(`landing-${count}`, async (path) => {
      await mkdir(path);
      const copy = (at: number): string =>
        `COPY (${asText(this.data.rows(`FROM range(${at * 100}, ${at * 100 + 100})`))}) TO '${join(path, `${at}.csv`)}' (FORMAT csv)`;
      await engineRows(Array.from({ length: count }, (_, at) => copy(at)).join(";"));
    });
  }

  emptyTable(): Promise<string> {
    return this.#once("empty", (path) => DeltaTable.create(path, { columns: this.data.columns }));
  }

  /** A commit for each file. */
  table(files: number, rowsPerFile: number, properties: Record<string, string> = {}): Promise<string> {
    const [count, rows] =
      files > 100 ? [files, this.#sized(rowsPerFile)] : [files * this.scale, rowsPerFile * this.data.size];
    return this.#once(`table-${count}-${rows}-${Object.keys(properties)}`, async (path) => {
      await DeltaTable.create(path, { columns: this.data.columns, properties });
      const part = `${path}.parquet`;
      for (let at = 0; at < count; at++) {
        await engineRows(
          `COPY (${this.data.rows(`FROM range(${at * rows}, ${(at + 1) * rows})`)}) TO '${part}' (FORMAT parquet)`,
        );
        await loadPaths(path, [part], {}, {});
      }
      await rm(part);
    });
  }

  /** A checkpointed log of many files that do not exist, each with statistics for a range of ids. */
  wideLog(): Promise<string> {
    const files = 100_000 * this.scale;
    return this.#once(`log-${files}`, async (path) => {
      await DeltaTable.create(path, { columns: this.data.columns });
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
      const nullCount = Object.fromEntries(Object.keys(this.data.columns).map((name) => [name, 0]));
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

  #sized(rows: number): number {
    return rows * this.scale * this.data.size;
  }

  #file(name: string, format: "csv" | "jsonl" | "parquet", query: string): Promise<string> {
    const { nested } = this.data;
    const held = format === "csv" && nested.length > 0 ? `SELECT * EXCLUDE (${nested}) FROM (${query})` : query;
    const how = format === "jsonl" ? "json" : format;
    return this.#once(`${name}.${format}`, (path) =>
      engineRows(`COPY (${format === "parquet" ? held : asText(held)}) TO '${path}' (FORMAT ${how})`),
    );
  }

  async #once(name: string, make: (path: string) => Promise<unknown>): Promise<string> {
    const path = join(this.folder, this.data === ORDERS ? name : `${this.data.name}-${name}`);
    if (existsSync(path)) return path;
    await mkdir(this.folder, { recursive: true });
    await rm(`${path}.draft`, { recursive: true, force: true });
    await make(`${path}.draft`);
    await rename(`${path}.draft`, path);
    return path;
  }
}
