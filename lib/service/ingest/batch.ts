import { randomUUID } from "node:crypto";
import type { FileRecord, FileState, RowCounts } from "../inbox/files.ts";

/** The files of a sealed batch, in landing order. */
export interface Manifest {
  readonly files: readonly FileRecord[];
}

export interface Outcome {
  readonly id: string;
  /** A deferred file stays pending, for the next batch. */
  readonly state: Exclude<FileState, "pending"> | "deferred";
  readonly rows: RowCounts;
  readonly reason?: string;
  /** The SHA-256 of a loaded file. */
  readonly digest?: string;
}

/** What one attempt made of a batch. */
export interface Verdict {
  readonly outcomes: readonly Outcome[];
  /** Whether the batch was given up because it kept killing its workers. */
  readonly fenced?: boolean;
  /** The table that this attempt would create, for a fence that has to create it instead. */
  readonly definition?: unknown;
}

/** What a batch's commit carries in `commitInfo.alluvium`: keys in the work store. */
export interface BatchPointer {
  readonly manifest: string;
  readonly verdict: string;
}

export const batchFolder = (table: string): string => `batches/${table}/`;

export function newBatchKey(table: string, batch: number, kind: "manifest" | "verdict"): string {
  return `${batchFolder(table)}${String(batch).padStart(12, "0")}.${kind}.${randomUUID()}.json`;
}
