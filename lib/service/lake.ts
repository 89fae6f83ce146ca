import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import type { FileCache } from "../delta/data/file-cache.ts";
import { DeltaLog } from "../delta/log/index.ts";
import type { Owner } from "../load/terms.ts";
import { SIDE_TABLE_NAMES, SIDE_TABLES_FOLDER, type SideTables } from "../load/terms.ts";
import type { ObjectStore } from "../storage/object-store.ts";

export interface LakeLock {
  readonly client: DynamoDBClient;
  readonly tableName: string;
  readonly scheme?: "s3" | "s3a";
}

type ConflictListener = (table: string, code: string) => void;

const WARM_LOGS = 32;

/** A side table's name in the lake. */
export const sideTablePath = (table: string, name: string): string => `${table}/${SIDE_TABLES_FOLDER}/${name}`;

/** The folder of tables. It keeps recent logs, so that a warm function reads only their tails. */
export class Lake {
  readonly #store: ObjectStore;
  readonly #lock: LakeLock | undefined;
  readonly #onConflict: ConflictListener | undefined;
  readonly #cache: FileCache | undefined;
  readonly #logs = new Map<string, DeltaLog>();

  constructor(store: ObjectStore, lock?: LakeLock, onConflict?: ConflictListener, cache?: FileCache) {
    this.#cache = cache;
    this.#onConflict = onConflict;
    this.#store = store;
    this.#lock = lock;
  }

  /** Its folder, if it is a local one. */
  get localPaths(): string[] {
    return this.#store.localPath ? [this.#store.location] : [];
  }

  log(table: string): DeltaLog {
    const log: DeltaLog =
      this.#logs.get(table) ??
      new DeltaLog(this.#store.child(table), {
        lock: this.#lock,
        onConflict: ({ code }) => this.#onConflict?.(table, code),
        onLatest: (snapshot) => this.#cache?.see(log.store.location, snapshot),
      });
    this.#logs.delete(table);
    this.#logs.set(table, log);
    const [coldest = ""] = this.#logs.keys();
    if (this.#logs.size > WARM_LOGS) this.#logs.delete(coldest);
    return log;
  }

  sideTables(table: string): SideTables {
    return (name) => this.log(sideTablePath(table, name));
  }

  owner(table: string): Owner {
    return { log: this.log(table), sideTables: this.sideTables(table) };
  }

  /** The lake as a fold sees it, in which a folder under the table stands for the table. */
  within(table: string, folder: string): Lake {
    const lake = new Lake(this.#store, this.#lock);
    lake.log = (name) => this.log(`${table}/${folder}${name.slice(table.length)}`);
    return lake;
  }

  /** Every side table that a table may have. */
  allSideTables(table: string): DeltaLog[] {
    return SIDE_TABLE_NAMES.map((name) => this.sideTables(table)(name));
  }
}
