import { randomBytes } from "node:crypto";
import { realpath } from "node:fs/promises";
import { availableParallelism, tmpdir, totalmem } from "node:os";
import { join, sep } from "node:path";
import type { DuckDBConnection, DuckDBDataChunk, DuckDBType } from "@duckdb/node-api";
import pLimit from "p-limit";
import { AlluviumError } from "../../errors.ts";
import { parseSize } from "../../units.ts";
import { acquireDatabase, type Database } from "./database.ts";
import { explain, findDamage, type Input, maySignalDamage } from "./failures.ts";
import { ProgressMeter, type ProgressOption } from "./progress.ts";
import { escapeGlob, identifier, text } from "./sql-text.ts";

export interface EngineOptions {
  /** Bytes, or text such as `1GB`, that the engine holds before it spills to disk. @default half of the machine's memory */
  readonly memoryLimit?: number | string;
  /** @default the number of cores */
  readonly threads?: number;
  /** Each operation makes its own folder here, and removes it. @default the system's temporary folder */
  readonly scratchFolder?: string;
  /** Bytes of scratch space that an operation plans for. @default 8 GiB */
  readonly diskBudget?: number | string;
  /** False has DuckDB decode and encode all data, and copies no Parquet page. @default true, unless ALLUVIUM_COPY_PAGES is false */
  readonly copyPages?: boolean;
  /** Told how far each long step is, from 0 up to 1, which ends the step. An operation may have several. */
  readonly onProgress?: (share: number) => void;
}

export interface EngineRequest extends ProgressOption {
  readonly engine?: EngineOptions;
  readonly signal?: AbortSignal;
}

/** Engines that share one give hidden columns the same names, and so can pass rows to each other. */
export function newHiddenSuffix(): string {
  return randomBytes(4).toString("hex");
}

const PROGRESS_MS = 400;
const DEFAULT_DISK_BUDGET = 8 * 2 ** 30;

/** A private DuckDB for one operation, which can reach only its scratch folder and the paths it was opened with. */
export class Engine implements AsyncDisposable {
  readonly #oneAtATime = pLimit(1);
  readonly #closers: (() => void)[] = [];
  readonly #inputs: Input[] = [];
  readonly #attached = new Set<string>();
  readonly #toDefine = new Map<string, (connection: DuckDBConnection) => void>();
  #connection: Promise<DuckDBConnection> | undefined;
  #names = 0;
  /** Of tables' data files: what has been fetched, and the whole of each that is read in place. */
  bytesRead = 0;

  private constructor(
    private readonly database: Database,
    private readonly readable: readonly string[],
    readonly memoryLimit: number,
    readonly threads: number,
    readonly copiesPages: boolean,
    readonly diskBudget: number,
    readonly signal: AbortSignal | undefined,
    readonly progress: ProgressMeter,
    readonly onProgress: EngineOptions["onProgress"],
    private readonly suffix: string,
  ) {}

  /** `paths` are the local files and folders that it may read. DuckDB starts with the first query. */
  static async open(
    { engine: options = {}, signal, onProgress }: EngineRequest,
    paths: readonly string[] = [],
    suffix = newHiddenSuffix(),
  ): Promise<Engine> {
    const readable = (await Promise.all(paths.map((path) => realpath(path).catch(() => [])))).flat();
    const diskBudget = parseSize(options.diskBudget ?? DEFAULT_DISK_BUDGET);
    const memoryLimit = parseSize(
      options.memoryLimit ?? Math.min(process.constrainedMemory() || Infinity, totalmem()) / 2,
    );
    const threads = options.threads ?? availableParallelism();
    const database = await acquireDatabase({
      memoryLimit,
      threads,
      parent: options.scratchFolder ?? tmpdir(),
      readable,
    });
    const progress = new ProgressMeter(onProgress);
    const onStep = (share: number): void => {
      options.onProgress?.(share);
      progress.step(share);
    };
    return new Engine(
      database,
      [database.scratch, ...readable],
      memoryLimit,
      threads,
      options.copyPages ?? !/^(false|0)$/i.test(process.env.ALLUVIUM_COPY_PAGES ?? ""),
      diskBudget,
      signal,
      progress,
      (options.onProgress ?? onProgress) && onStep,
      suffix,
    );
  }

  /** For work that is sure to run a query: DuckDB starts meanwhile, and that query reports a failure to start. */
  warmUp(): void {
    this.#connect().catch(() => {});
  }

  #connect(): Promise<DuckDBConnection> {
    this.#connection ??= this.database.connect().then(async (connection) => {
      if (this.onProgress)
        await connection.run("SET enable_progress_bar = true; SET enable_progress_bar_print = false");
      return connection;
    });
    return this.#connection;
  }

  /** A column name that no user's column has. The same `role` gives the same name. */
  hidden(role: string): string {
    return `_${role}_${this.suffix}`;
  }

  newName(): string {
    return this.hidden(`t${this.#names++}`);
  }

  /** An unused path in the scratch folder. */
  newPath(): string {
    return join(this.database.scratch, String(this.#names++));
  }

  /** Takes a path with no symbolic links. */
  canRead(path: string): boolean {
    return this.readable.some((root) => path === root || path.startsWith(root + sep));
  }

  /** For what stays in the database, which a later operation may use again. It is defined before the next query. */
  onceForDatabase(name: string, define: (connection: DuckDBConnection) => void): void {
    this.#toDefine.set(name, define);
  }

  #define(connection: DuckDBConnection): void {
    for (const [name, define] of this.#toDefine) {
      if (!this.database.defined.has(name)) define(connection);
      this.database.defined.add(name);
    }
  }

  /** From now on, a query that fails for no known reason has this input checked. */
  watchForDamage(input: Input): void {
    this.#inputs.push(input);
  }

  /** For long work that runs no query. */
  checkNotStopped(): void {
    if (this.signal?.aborted) throw cancelled(this.signal.reason);
  }

  onClose(close: () => void): void {
    this.#closers.push(close);
  }

  async run(sql: string): Promise<void> {
    await this.#use((connection) => connection.run(sql));
  }

  /** Opens a database file until `detach`, or until the engine closes. Returns its name in SQL. */
  async attach(path: string, options: string): Promise<string> {
    const name = identifier(this.newName());
    this.#attached.add(name);
    await this.run(`ATTACH ${text(path)} AS ${name} (${options})`);
    return name;
  }

  async detach(name: string): Promise<void> {
    await this.run(`DETACH ${name}`);
    this.#attached.delete(name);
  }

  /** For small results. 64-bit integers, decimals and times arrive as text. */
  async rows<Row extends unknown[]>(sql: string): Promise<Row[]> {
    return (await this.#use((connection) => connection.runAndReadAll(sql))).getRowsJson() as Row[];
  }

  /** For a COPY that fills several files and must keep its rows' order, which only one thread does. */
  async rowsOnOneThread<Row extends unknown[]>(sql: string): Promise<Row[]> {
    const result = await this.#use(async (connection) => {
      const threads = (await connection.runAndReadAll("SELECT current_setting('threads')")).value(0, 0);
      await connection.run("SET threads = 1");
      return connection.runAndReadAll(sql).finally(() => connection.run(`SET threads = ${threads}`));
    });
    return result.getRowsJson() as Row[];
  }

  /** A query's rows as they are computed. No other query may run until they end or are left. */
  async *chunks(sql: string): AsyncGenerator<DuckDBDataChunk> {
    const result = await this.#use((connection) => connection.stream(sql));
    let ended = false;
    try {
      while (!ended) {
        const chunk = await this.#use(() => result.fetchChunk());
        if (chunk?.rowCount) yield chunk;
        else ended = true;
      }
    } finally {
      // A query that is left would hold its memory until it is collected, and later operations share that memory.
      if (!ended) (await this.#connect()).interrupt();
      while (!ended) ended = !(await result.fetchChunk().catch(() => null))?.rowCount;
    }
  }

  async describe(query: string): Promise<{ name: string; type: DuckDBType }[]> {
    const result = await this.#use((connection) => connection.run(`SELECT * FROM (${query}\n) LIMIT 0`));
    return result.columnNames().map((name, at) => ({ name, type: result.columnType(at) }));
  }

  /** The caller's signal can interrupt the work, and its failures become `AlluviumError`s. */
  async #use<Result>(work: (connection: DuckDBConnection) => Promise<Result>): Promise<Result> {
    // Outside the `try`, so that no input is blamed if DuckDB cannot start.
    const connection = await this.#connect();
    const interrupt = (): void => connection.interrupt();
    this.signal?.addEventListener("abort", interrupt);
    let reported = false;
    const ticker =
      this.onProgress &&
      setInterval(() => {
        reported = true;
        this.onProgress?.(Math.min(0.99, Math.max(0, connection.progress.percentage / 100)));
      }, PROGRESS_MS);
    try {
      this.signal?.throwIfAborted();
      return await this.#oneAtATime(() => {
        this.#define(connection);
        return work(connection);
      });
    } catch (cause) {
      if (!this.signal?.aborted) throw cause instanceof AlluviumError ? cause : await this.#diagnose(explain(cause));
      throw cancelled(cause);
    } finally {
      this.signal?.removeEventListener("abort", interrupt);
      clearInterval(ticker);
      if (reported) this.onProgress?.(1);
    }
  }

  async #diagnose(failure: AlluviumError): Promise<AlluviumError> {
    if (!maySignalDamage(failure)) return failure;
    // The checks are queries too, and must find no inputs to check in their turn.
    const inputs = this.#inputs.splice(0);
    const damage = await findDamage(inputs, failure);
    for (const input of inputs) this.#inputs.push(input);
    return damage ?? failure;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const connection = await this.#connection?.catch(() => undefined);
    // A later operation may use the same DuckDB.
    for (const name of this.#attached) await connection?.run(`DETACH ${name}`).catch(() => {});
    connection?.closeSync();
    for (const close of this.#closers) close();
    await this.database.release();
  }
}

function cancelled(cause: unknown): AlluviumError {
  return new AlluviumError("CANCELLED", "The operation was stopped, and nothing was committed.", {
    cause,
    retryable: true,
  });
}

export function fileList(paths: readonly string[]): string {
  return `[${paths.map((path) => text(escapeGlob(path))).join(", ")}]`;
}
