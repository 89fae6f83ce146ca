import type { AlluviumError, ErrorCode } from "../../errors.ts";

export interface RowCounts {
  readonly read: number;
  readonly applied: number;
  readonly superseded: number;
  readonly rejected: number;
  /** Those that `where` left out. */
  readonly filtered?: number;
  /** Of the superseded: those that said what was known already, and those that a newer event had come before. */
  readonly repeated?: number;
  readonly late?: number;
}

export const NO_ROWS: RowCounts = { read: 0, applied: 0, superseded: 0, rejected: 0 };

/** What a load made of one file. */
export interface FileOutcome {
  readonly id: string;
  /** A deferred file stays pending, for the next batch. */
  readonly state: "loaded" | "rejected" | "empty" | "duplicate" | "deferred";
  readonly rows: RowCounts;
  readonly reason?: string;
  /** Of the error that rejected it. */
  readonly code?: ErrorCode;
  /** Sentences about what loaded, but may surprise. */
  readonly notes?: readonly string[];
  /** The SHA-256 of a loaded file. */
  readonly digest?: string;
  /** Whether its rows name it. */
  readonly hasLineage?: boolean;
}

export function rejectedOutcome(id: string, { code, message }: AlluviumError, read = 0): FileOutcome {
  return { id, state: "rejected", code, reason: message, rows: { ...NO_ROWS, read, rejected: read } };
}

export function withNotes(outcome: FileOutcome, notes: readonly string[]): FileOutcome {
  return notes.length > 0 ? { ...outcome, notes: [...notes.slice(0, 20), ...(outcome.notes ?? [])] } : outcome;
}
