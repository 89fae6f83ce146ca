import type { LoadSettings } from "../lib/load/terms.ts";
import type { Inputs } from "./inputs.ts";

/** What one process is asked to do. Both sides get the same. */
export interface Task {
  readonly kind: string;
  readonly table: string;
  readonly input?: string;
  /** The name of the data set. @default "orders" */
  readonly data?: string;
  readonly settings?: LoadSettings;
  /** A local file to write. */
  readonly output: string;
  readonly storageOptions: Readonly<Record<string, string>>;
  /** The peer's way of reading and writing files. */
  readonly via?: string;
  readonly memoryLimit?: number;
  /** For the works whose size is no file's. */
  readonly scale?: number;
}

export interface Measured {
  /** Epoch seconds. */
  readonly start: number;
  readonly end: number;
  readonly peakBytes: number;
  readonly cpuSeconds: number;
  readonly requests?: number;
  /** What a work that leaves no table or file found. */
  readonly answer?: unknown;
}

export interface Work {
  readonly name: string;
  readonly kind: string;
  /** Whether its time goes on the rows, so that it runs on every data set. */
  readonly bulk?: boolean;
  /** The table that each run starts from a copy of. */
  readonly table: (inputs: Inputs) => Promise<string>;
  readonly input?: (inputs: Inputs) => Promise<string>;
  /** The table for the peer, where it differs. */
  readonly peerTable?: (inputs: Inputs) => Promise<string>;
  /** The peer is tried each way, and its fastest counts. */
  readonly vias?: readonly string[];
  /** What the two sides must agree on. @default "table" */
  readonly result?: "table" | "output" | "answer";
  /** Time the whole process, with its start. */
  readonly cold?: boolean;
  readonly processes?: number;
  readonly mostRuns?: number;
}

const empty = (inputs: Inputs): Promise<string> => inputs.emptyTable();
const big = (inputs: Inputs): Promise<string> => inputs.table(8, 500_000);
const hundredRows = (inputs: Inputs): Promise<string> => inputs.arrow(100);
const BOTH = ["pyarrow", "polars"];

export const WORKS: readonly Work[] = [
  {
    name: "Append 2M rows from CSV",
    kind: "append",
    bulk: true,
    table: empty,
    input: (inputs) => inputs.file("csv"),
    vias: BOTH,
  },
  {
    name: "Append 2M rows from JSON Lines",
    kind: "append",
    bulk: true,
    table: empty,
    input: (inputs) => inputs.file("jsonl"),
    vias: BOTH,
  },
  {
    name: "Append 2M rows from Parquet",
    kind: "append",
    bulk: true,
    table: empty,
    input: (inputs) => inputs.narrowParquet(),
    vias: BOTH,
  },
  {
    name: "The same from Parquet that conforms",
    kind: "append",
    bulk: true,
    table: empty,
    input: (inputs) => inputs.file("parquet"),
    vias: BOTH,
  },
  {
    name: "Land 1,000 files of 100 rows",
    kind: "land",
    table: empty,
    input: (inputs) => inputs.smallFiles(),
    mostRuns: 1,
  },
  { name: "Compact 500 files", kind: "compact", bulk: true, table: (inputs) => inputs.table(500, 4000) },
  { name: "Z-order 4M rows", kind: "zorder", bulk: true, table: big },
  {
    name: "Merge 1% into 4M rows, rewriting",
    kind: "merge",
    bulk: true,
    table: big,
    input: (inputs) => inputs.updates(),
  },
  {
    name: "The same with deletion vectors",
    kind: "merge",
    bulk: true,
    table: (inputs) => inputs.table(8, 500_000, { "delta.enableDeletionVectors": "true" }),
    peerTable: big,
    input: (inputs) => inputs.updates(),
  },
  {
    name: "Merge 1% with clustered keys, rewriting",
    kind: "merge",
    bulk: true,
    table: big,
    input: (inputs) => inputs.clusteredUpdates(),
  },
  {
    name: "Merge 2M rows from CSV into 4M rows",
    kind: "merge",
    bulk: true,
    table: big,
    input: (inputs) => inputs.bulkUpdates(),
  },
  { name: "Export a filtered old version", kind: "export", bulk: true, table: big, vias: BOTH, result: "output" },
  {
    name: "Open 100,000 files and plan a scan",
    kind: "plan",
    table: (inputs) => inputs.wideLog(),
    result: "answer",
  },
  {
    name: "Append to 100,000 files",
    kind: "appendWide",
    table: (inputs) => inputs.wideLog(),
    input: hundredRows,
    result: "answer",
  },
  {
    name: "Cold start to first commit",
    kind: "append",
    table: empty,
    input: (inputs) => inputs.file("csv", 100),
    vias: BOTH,
    cold: true,
  },
  {
    name: "Arrow batches in, 2M rows",
    kind: "arrowIn",
    bulk: true,
    table: empty,
    input: (inputs) => inputs.arrow(),
  },
  {
    name: "Arrow batches out, 4M rows",
    kind: "arrowOut",
    bulk: true,
    table: big,
    vias: ["pyarrow", "datafusion"],
    result: "answer",
  },
  {
    name: "Eight contending writers",
    kind: "contend",
    table: empty,
    input: hundredRows,
    processes: 8,
    mostRuns: 1,
  },
];
