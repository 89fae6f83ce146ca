import { randomUUID } from "node:crypto";
import type { FileOutcome } from "../../load/terms.ts";
import { type Lane, laneName } from "../inbox/cursor.ts";
import type { FileRecord } from "../inbox/files.ts";

/** The files of a sealed batch, in landing order. */
export interface Manifest {
  readonly files: readonly FileRecord[];
  /** Whether its one file comes after a newer one that has loaded, and so must replace none of the table's rows. */
  readonly isOvertaken?: boolean;
}

/** What one attempt made of a batch. */
export interface Verdict {
  readonly outcomes: readonly FileOutcome[];
  /** Whether the batch was given up because it kept killing its workers. */
  readonly fenced?: boolean;
  /** Whether its one file goes on in the lane for large appends. */
  readonly moved?: boolean;
  /** The table that this attempt would create, for a fence that has to create it instead. */
  readonly definition?: unknown;
}

/** What a batch's commit carries in `commitInfo.alluvium`: keys in the work store. */
export interface BatchPointer {
  readonly manifest: string;
  readonly verdict: string;
}

export const batchFolder = (lane: Lane): string => `batches/${laneName(lane)}/`;

export function newBatchKey(lane: Lane, batch: number, kind: "manifest" | "verdict"): string {
  return `${batchFolder(lane)}${String(batch).padStart(12, "0")}.${kind}.${randomUUID()}.json`;
}
