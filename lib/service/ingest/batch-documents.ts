/** What a batch stores: its manifest when it is sealed, and a verdict for each attempt. Large ones go to the work store. */

import { randomUUID } from "node:crypto";
import type { Restore } from "../../delta/log/index.ts";
import type { StoredDefinition } from "../../delta/protocol/index.ts";
import type { FileOutcome } from "../../load/terms.ts";
import { NO_ROWS } from "../../load/terms.ts";
import type { Lane, OpenCursor, Problem } from "../inbox/cursor.ts";
import { laneName } from "../inbox/cursor.ts";
import type { Delivery, FileLoad, FileRecord, FileState } from "../inbox/file-records.ts";
import type { Correction, FileResult } from "../inbox/file-state.ts";
import { REASONS } from "../inbox/file-state.ts";
import type { LedgerEntry } from "../inbox/ledger.ts";
import type { JobOutcome } from "../jobs/end-job.ts";
import type { BatchRequest } from "../jobs/requests.ts";
import type { LandedObject } from "../landing/landing-bucket.ts";
import { type Inline, inlined, readDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";

/** By the id of a file, the earlier versions of its key whose rows it takes out. */
export type Replacements = Readonly<Record<string, readonly string[]>>;

/** In a correction's fold, a file has the names of the readings that it is read under. */
export type BatchFile = FileRecord & Partial<Pick<FileLoad, "readings" | "setAside">> & Pick<LedgerEntry, "passed">;

/** A sealed batch. Its files are in the order of the ledger, and have their ranks. */
export type Manifest = {
  readonly files: readonly BatchFile[];
  /** Its files load together or not at all. Those that had loaded before are in it again, where it replaces them. */
  readonly delivery?: Delivery;
} & (
  | {
      readonly kind: "load";
      readonly replaces?: Replacements;
      /**
       * Present if it comes after newer files, so that stored rows win its ties. That is right for a file which is
       * `overtaken` by a newer version of its key. One that is only `late` goes through folds if it has a tie.
       */
      readonly lateness?: "overtaken" | "late";
    }
  /** Its files reach their place in the ledger through folds. */
  | { readonly kind: "correction"; readonly replaces?: Replacements }
  /** Its files are not read. */
  | { readonly kind: "refusal"; readonly outcome: Pick<FileOutcome, "state" | "reason"> }
  | { readonly kind: "job"; readonly job: string; readonly request: BatchRequest }
  /** It makes the records follow these restores of the table. */
  | { readonly kind: "restore"; readonly restores: readonly Restore[] }
  /** Some files of one step of a fold, from `offset` on. */
  | {
      readonly kind: "fold";
      readonly step: number;
      readonly offset: number;
      readonly isLast: boolean;
      readonly needed: readonly string[];
    }
);

/** `landed` is present for a file that may have no record yet. */
export type RecordChange = Pick<FileRecord, "id" | "key"> & Correction & { readonly landed?: LandedObject };

export interface Ended {
  readonly kind: "ended";
  readonly outcomes: readonly FileOutcome[];
  /** To the records of files that are not the batch's own. */
  readonly changes?: readonly RecordChange[];
  /** The cursor's `newestLoaded`, if the batch has gone through the whole ledger. */
  readonly newestLoaded?: string;
  readonly ending?: JobOutcome;
  /** Whether settling it deletes the table. */
  readonly drops?: boolean;
  /** The table that this attempt would create, for a fence that has to create it instead. */
  readonly definition?: StoredDefinition;
}

/** What one attempt made of a batch. */
export type Verdict =
  | Ended
  /** It kept killing its workers, or it is too large as a whole. Its deferred files go on in halves. */
  | { readonly kind: "fenced"; readonly outcomes: readonly FileOutcome[]; readonly ending?: JobOutcome }
  /** Its one file goes on in the lane for large appends. */
  | { readonly kind: "moved" }
  /** The table's rows do not fit the settings. Its files stay pending. */
  | { readonly kind: "held"; readonly problem: Problem }
  /** The table has changed under it, so it is sealed again. */
  | { readonly kind: "postponed" };

/** What a batch's commit carries in `commitInfo.alluvium`: the keys of its documents. */
export interface BatchPointer {
  readonly manifest: string;
  readonly verdict: string;
}

export function manifestOf({ work }: Service, { open }: OpenCursor): Promise<Manifest> {
  return readDocument(work, open.manifest, open.inline);
}

/** Undefined if it is too large for a cursor, or may quote a file. */
export function inlineVerdict(verdict: Verdict): Inline | undefined {
  const isPlain =
    verdict.kind === "ended" &&
    !verdict.ending &&
    !verdict.changes?.length &&
    verdict.outcomes.every(({ reason, notes }) => !reason && !notes?.length);
  return isPlain ? inlined(verdict) : undefined;
}

export const batchFolder = (lane: Lane): string => `batches/${laneName(lane)}/`;

export function newBatchKey(
  lane: Lane,
  batch: number,
  kind: "manifest" | "verdict" | "plan" | "fold" | "rewrite",
): string {
  return `${batchFolder(lane)}${String(batch).padStart(12, "0")}.${kind}.${randomUUID()}.json`;
}

export function sameOutcomes(files: readonly FileRecord[], outcome: Omit<FileOutcome, "id" | "rows">): FileOutcome[] {
  return files.map(({ id }) => ({ id, rows: NO_ROWS, ...outcome }));
}

/** Where a fault cannot be laid on one file, several go on in halves, and one that stands alone is rejected. */
export function fenced(
  { files, delivery }: Manifest,
  { reason, cause, notes }: Pick<FileResult, "reason" | "cause" | "notes">,
): Extract<Verdict, { kind: "fenced" }> {
  const state = files.length > 1 && !delivery ? "deferred" : "rejected";
  return { kind: "fenced", outcomes: sameOutcomes(files, { state, reason, notes, ...cause }) };
}

/** The changes to the earlier versions that a batch's files have replaced. */
export function replacedBy(manifest: Manifest, outcomes: readonly FileOutcome[]): RecordChange[] {
  const replaces = "replaces" in manifest ? manifest.replaces : undefined;
  const taken = new Set(outcomes.flatMap(({ id, state }) => (state === "loaded" || state === "empty" ? id : [])));
  return manifest.files.flatMap(({ id, key }) =>
    taken.has(id) ? (replaces?.[id] ?? []).map((old) => takenOut({ id: old, key }, "replaced")) : [],
  );
}

export function takenOut(
  { id, key }: Pick<FileRecord, "id" | "key">,
  state: "replaced" | "unloaded" | "duplicate",
): RecordChange {
  return { id, key, type: "corrected", result: { state, reason: REASONS[state] } };
}

const MAX_REASON_LENGTH = 4000;

/** A file with no rows is in the ledger only if it `mayCount`, and its batch has changed the table. */
export function resultOf(
  outcome: FileOutcome,
  rank: number | undefined,
  delivery: Delivery | undefined,
  mayCount: boolean,
): FileResult {
  const { rows, reason, code, line, column, check, notes, digest, detected, isRepeat, reading, hasLineage } = outcome;
  const state = outcome.state as FileState;
  const counts = state === "loaded" || (state === "empty" && mayCount && reading !== undefined);
  const loads = counts
    ? [
        {
          rank,
          readings: reading ? [reading] : [],
          setAside: outcome.setAside && [outcome.setAside],
          hasLineage,
          delivery,
        },
      ]
    : undefined;
  const said = { reason: reason?.slice(0, MAX_REASON_LENGTH), notes: notes?.length ? notes : undefined };
  return {
    state,
    rows,
    rank,
    loads,
    digest,
    detected,
    isRepeat,
    cause: code && { code, line, column, check },
    ...said,
  };
}
