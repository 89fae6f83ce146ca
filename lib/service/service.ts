import type { RejectionCause } from "../load/terms.ts";
import type { ObjectStore } from "../storage/object-store.ts";
import type { FileReport } from "./inbox/reports.ts";
import type { Lake } from "./lake.ts";
import type { LandingBucket } from "./landing/landing-bucket.ts";
import type { Catalog, EventBus } from "./publish/bus-and-catalog.ts";
import type { RecordTable } from "./records/record-table.ts";
import type { Resources } from "./scratch.ts";
import type { Settings } from "./settings/index.ts";

export interface QueryLimits {
  readonly seconds: number;
  /** The most that its process may hold. A function with little memory allows less. */
  readonly memoryBytes: number;
  /** Of the fetched tables, their copies, what the engine spills, and the result together. */
  readonly scratchBytes: number;
  readonly resultBytes: number;
}

export type IngestSize = "small" | "large";

/** Messages only say where to look. Losing, repeating or reordering one changes no result. */
export interface Queues {
  /** Without a `size`, it wakes the function that the table's settings call for. */
  wake(table: string, size?: IngestSize): Promise<void>;
  /** A worker calls this before it looks for work, so that what comes later sends a new wake-up. */
  woken?(table: string): Promise<void>;
  maintain(table: string): Promise<void>;
  runJob(id: string): Promise<void>;
}

/** Runs a planned job's tasks in other processes, and then its commit. */
export interface Workflow {
  /** `items` is the key of the list of tasks in the work store. Starting a job again does nothing. */
  start(input: { readonly id: string; readonly items: string }): Promise<void>;
}

/** What is worth a log line or a metric. */
export type ServiceEvent =
  | { kind: "unrouted"; key: string; reason: string }
  | { kind: "settled"; table: string; batch: number; version?: number; files: readonly FileReport[]; lagMs: number }
  | { kind: "fenced"; table: string; batch: number; files: number }
  | { kind: "conflict"; table: string; code: string }
  | { kind: "backlog"; table: string; ageMs: number }
  | { kind: "stalled"; table: string; cause: RejectionCause }
  | { kind: "swept"; stopped: readonly string[]; stale: readonly string[]; overdue: readonly string[] }
  | { kind: "maintained"; table: string; location: string; metrics: Readonly<Record<string, unknown>> }
  | { kind: "job"; table: string; id: string; state: "succeeded" | "failed" }
  | {
      kind: "failed";
      during: "register" | "ingest" | "maintain" | "job" | "api" | "publish";
      table?: string;
      error: unknown;
    };

/** Everything outside the process that the service touches, so that AWS, a folder or a test can supply it. */
export interface Service {
  readonly settings: Settings;
  /** Why the settings' file cannot be read now. `settings` are then the last that could, and new tables wait. */
  readonly settingsProblem?: string;
  readonly landing: LandingBucket;
  readonly lake: Lake;
  /** Batch manifests, exports and redacted copies: nothing that reading a table needs. */
  readonly work: ObjectStore;
  readonly records: RecordTable;
  readonly queues: Queues;
  readonly resources: Resources;
  /** Which of the two ingest functions this is. Absent where one process takes every batch. */
  readonly ingestSize?: IngestSize;
  readonly catalog?: Catalog;
  readonly bus?: EventBus;
  /** Without one, every job runs in one process. */
  readonly workflow?: Workflow;
  /** The bytes of table files that one task of a job reads. @default 512 MiB */
  readonly taskBytes?: number;
  /** @default `QUERY_LIMITS` */
  readonly queryLimits?: QueryLimits;
  /** Present in the view that a fold loads through: the fold's key in the work store, and the service itself. */
  readonly fold?: { readonly key: string; readonly of: Service };
  /** For a store of records that keeps their earlier values in its files: removes those. */
  purgeRecords?(): Promise<void>;
  /** Epoch milliseconds. */
  now(): number;
  observe(event: ServiceEvent): void;
}
