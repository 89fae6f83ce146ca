import { AlluviumError } from "../../errors.ts";
import { CheckError, causeOf, type RejectionCause, type TableVersions } from "./rejection.ts";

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

/** What a file's text showed, where the settings left it open. It holds when the file is read again. */
export interface Detected {
  readonly delimiter?: string;
  readonly decimalSeparator?: "." | ",";
  readonly dateOrder?: "day" | "month";
  /** Of change events, each as a column and its encoding: `created_at:micros`. */
  readonly encodings?: readonly `${string}:${string}`[];
}

/** What a load made of one file. It has a cause if an error rejected it. */
export interface FileOutcome extends Partial<RejectionCause> {
  readonly id: string;
  /** A deferred file stays pending, for the next batch. */
  readonly state: "loaded" | "rejected" | "empty" | "duplicate" | "deferred";
  readonly rows: RowCounts;
  readonly reason?: string;
  /** Sentences about what loaded, but may surprise. */
  readonly notes?: readonly string[];
  /** The SHA-256 of a loaded file. */
  readonly digest?: string;
  /** Whether it is a duplicate because the table has had the same bytes under its key. */
  readonly isRepeat?: boolean;
  /** The name of the reading that it had, and what that left to be detected. */
  readonly reading?: string;
  readonly detected?: Detected;
  /** Whether its rows name it. */
  readonly hasLineage?: boolean;
  /** With `losesTies`, how many of its events did. */
  readonly lostTies?: number;
  /** Whether it was rejected only because one function's disk cannot hold it unpacked. */
  readonly outgrewDisk?: boolean;
  /** Whether an erase has kept some of its rows out. */
  readonly hasErasedRows?: boolean;
  /** Of the columns that checks require, those that it does not have. */
  readonly lacks?: readonly string[];
  /** The lists of its rows that checks have set aside. */
  readonly setAside?: readonly string[];
  /** The other tables that the check which rejected it read. */
  readonly awaits?: TableVersions;
}

export class OutgrewDiskError extends AlluviumError {}

export function rejectedOutcome(id: string, error: AlluviumError, read = 0): FileOutcome {
  const rows = { ...NO_ROWS, read, rejected: read };
  const disk = error instanceof OutgrewDiskError && { outgrewDisk: true };
  const awaits = error instanceof CheckError && error.awaits && { awaits: error.awaits };
  return { id, state: "rejected", ...causeOf(error), reason: error.message, rows, ...disk, ...awaits };
}

export function withNotes(outcome: FileOutcome, notes: readonly string[]): FileOutcome {
  return notes.length > 0 ? { ...outcome, notes: [...notes.slice(0, 20), ...(outcome.notes ?? [])] } : outcome;
}
