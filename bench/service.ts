import { availableParallelism } from "node:os";
import { join } from "node:path";
import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { INBOX_TABLE, LOCK_TABLE } from "../lib/local/dynamodb.ts";
import { FolderBucket } from "../lib/local/folder-bucket.ts";
import { WorkBucket } from "../lib/local/work-bucket.ts";
import { Lake } from "../lib/service/lake.ts";
import { RecordTable } from "../lib/service/records/record-table.ts";
import type { Service } from "../lib/service/service.ts";
import type { ObjectStore } from "../lib/storage/object-store.ts";

export const NO_DEADLINE = { signal: new AbortController().signal, allowsMore: (): boolean => true };

/** The service with the default function's memory and disk, and queues that drop their messages. */
export function serviceIn(
  folder: string,
  lake: ObjectStore,
  client: DynamoDBClient,
): Service & { landing: FolderBucket } {
  const nothing = async (): Promise<void> => {};
  return {
    settings: { tables: {} },
    landing: new FolderBucket(join(folder, "landing")),
    lake: new Lake(lake, { client, tableName: LOCK_TABLE }),
    work: new WorkBucket(join(folder, "work")),
    records: new RecordTable(client, INBOX_TABLE),
    queues: { wake: nothing, maintain: nothing, runJob: nothing },
    resources: {
      memoryLimit: 1504 * 2 ** 20,
      threads: availableParallelism(),
      scratchFolder: join(folder, "scratch"),
      diskBudget: 9 * 2 ** 30,
    },
    now: Date.now,
    observe: () => {},
  };
}
