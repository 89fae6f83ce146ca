import { randomUUID } from "node:crypto";
import type { FileOutcome } from "../../load/terms.ts";
import type { RecordChange } from "../inbox/current-state.ts";
import { type Lane, laneName } from "../inbox/cursor.ts";
import type { Delivery, FileRecord } from "../inbox/file-records.ts";
import type { JobOutcome } from "../jobs/end-job.ts";
import type { CorrectionRequest } from "../jobs/requests.ts";

/** The files of a sealed batch, in landing order. */
export interface Manifest {
  readonly files: readonly FileRecord[];
  /** Whether its one file comes after a newer one that has loaded, and so must replace none of the table's rows. */
  readonly isOvertaken?: boolean;
  /** By the id of a file, the earlier versions of its key whose rows it takes out. */
  readonly replaces?: Readonly<Record<string, readonly string[]>>;
  readonly correction?: Correction;
  /** Its files load together or not at all. Those that had loaded before are in it again, where it replaces them. */
  readonly delivery?: Delivery;
  /** What becomes of a delivery's files, if they are not to be read. */
  readonly refusal?: Pick<FileOutcome, "state" | "reason">;
}

/** What a batch does in place of loading. `replace` has one file, and is for a table that lineage cannot take rows out of. */
export type Correction =
  (CorrectionRequest & { readonly job: string }) | { readonly type: "replace"; readonly job?: undefined };

/** What one attempt made of a batch. */
export interface Verdict {
  readonly outcomes: readonly FileOutcome[];
  /** Whether the batch was given up because it kept killing its workers. */
  readonly fenced?: boolean;
  /** Whether its one file goes on in the lane for large appends. */
  readonly moved?: boolean;
  /** The table that this attempt would create, for a fence that has to create it instead. */
  readonly definition?: unknown;
  /** Whether it has something to commit though no file has rows. */
  readonly changesTable?: boolean;
  /** To the records of files that are not the batch's own. */
  readonly changes?: readonly RecordChange[];
  /** Of a correction's job. */
  readonly ending?: JobOutcome;
}

/** What a batch's commit carries in `commitInfo.alluvium`: keys in the work store. */
export interface BatchPointer {
  readonly manifest: string;
  readonly verdict: string;
}

export const batchFolder = (lane: Lane): string => `batches/${laneName(lane)}/`;

export function newBatchKey(lane: Lane, batch: number, kind: "manifest" | "verdict" | "plan" | "files"): string {
  return `${batchFolder(lane)}${String(batch).padStart(12, "0")}.${kind}.${randomUUID()}.json`;
}
