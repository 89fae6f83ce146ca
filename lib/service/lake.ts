import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { DeltaLog } from "../delta/log/delta-log.ts";
import { DELETES, REJECTS } from "../load/side-tables/side-table.ts";
import type { ObjectStore } from "../storage/object-store.ts";

export interface LakeLock {
  readonly client: DynamoDBClient;
  readonly tableName: string;
  readonly scheme?: "s3" | "s3a";
}

type ConflictListener = (table: string, code: string) => void;

/** Under a table, the folder of its hidden tables. */
export const COMPANIONS_FOLDER = "_alluvium";
const WARM_LOGS = 32;

/** The folder of tables. It keeps recent logs, so that a warm function reads only their tails. */
export class Lake {
  readonly #store: ObjectStore;
  readonly #lock: LakeLock | undefined;
  readonly #onConflict: ConflictListener | undefined;
  readonly #logs = new Map<string, DeltaLog>();

  constructor(store: ObjectStore, lock?: LakeLock, onConflict?: ConflictListener) {
    this.#onConflict = onConflict;
    this.#store = store;
    this.#lock = lock;
  }

  log(table: string): DeltaLog {
    const log =
      this.#logs.get(table) ??
      new DeltaLog(this.#store.child(table), {
        lock: this.#lock,
        onConflict: ({ code }) => this.#onConflict?.(table, code),
      });
    this.#logs.delete(table);
    this.#logs.set(table, log);
    const [coldest = ""] = this.#logs.keys();
    if (this.#logs.size > WARM_LOGS) this.#logs.delete(coldest);
    return log;
  }

  /** A hidden table that serves another. Readers and vacuum skip folders that start with an underscore. */
  companion(table: string, name: string): DeltaLog {
    return this.log(`${table}/${COMPANIONS_FOLDER}/${name}`);
  }

  /** Every companion that a table may have. */
  companions(table: string): DeltaLog[] {
    return [DELETES, REJECTS].map((name) => this.companion(table, name));
  }
}
