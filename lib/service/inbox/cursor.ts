import type { Restore } from "../../delta/log/index.ts";
import { AlluviumError, type ErrorCode, messageOf } from "../../errors.ts";
import type { Inline } from "../records/documents.ts";
import type { Address, RecordTable } from "../records/record-table.ts";
import type { TableSettings } from "../settings/index.ts";

/** Settles between racing workers whether a batch ends in a commit. The first to write it binds the rest. */
export interface Decision {
  readonly commits: boolean;
  /** The decider's verdict. It is final without a commit; with one, the winning commit names the final verdict. */
  readonly verdict: string;
  readonly inline?: Inline;
}

export interface OpenBatch {
  /** Names the batch. It is a key in the work store, unless the manifest is `inline`. */
  readonly manifest: string;
  readonly inline?: Inline;
  /** Counted before the work starts, because a worker that dies cannot count. */
  readonly attempts: number;
  readonly decision?: Decision;
  /** The id of the job that is making the latest attempt. */
  readonly job?: string;
  /** Present once it has been found to need folds: the key of their plan in the work store. */
  readonly folds?: string;
  /** By the id of a file that those read afresh, the lists of its rows that checks have set aside. */
  readonly setAside?: Readonly<Record<string, readonly string[]>>;
}

/** What others have done to the table, as far as its log has been read. The log itself is cleaned in time. */
export interface LogNotes {
  readonly tableId: string;
  readonly checked: number;
  readonly restores: readonly Restore[];
  /** The latest versions that changed rows or columns with no landed file behind them. */
  readonly byHand: readonly number[];
  /** Those of them that may have changed a row, and not only inserted or deleted some. */
  readonly edits: readonly number[];
  /** The newest of the versions that were cleaned before they were read. */
  readonly unknown?: number;
  readonly rebuilds: readonly number[];
}

export interface Problem {
  readonly code: ErrorCode;
  readonly message: string;
  readonly at: number;
  /** Whether a file may be to blame, in which case loading goes on by itself once that file is found. */
  readonly isolating?: boolean;
  /** Present if the settings hold its files back: those settings and the table's version, as a digest. */
  readonly heldUnder?: string;
}

/** Why a computed table's last refresh failed. Unlike a lane's problem, it outlasts the table's batches. */
export interface Stall extends Pick<Problem, "code" | "message" | "at"> {
  readonly check?: string;
  /** The first failure since it was last up to date. */
  readonly since: number;
  /** Present if the same inputs would fail again: their digest. */
  readonly inputs?: string;
  readonly isOutage?: boolean;
  /** The cause that was last announced. */
  readonly announced?: string;
}

/** One line of a table's files, with its own batches. Large appends have the lane `large`, so that they hold up no others. */
export interface Lane {
  readonly table: string;
  readonly lane?: "large";
}

export const lanesOf = (table: string): [main: Lane, large: Lane] => [{ table }, { table, lane: "large" }];

/** No table's name has a tilde. */
export const laneName = ({ table, lane }: Lane): string => (lane ? `${table}~${lane}` : table);

/** How far one lane has got. */
export interface Cursor extends Lane {
  /** The newest sealed batch. */
  readonly batch: number;
  readonly open?: OpenBatch;
  /** The newest closed batch that made a commit, which is what the table's `txn` should say. */
  readonly committed: number;
  readonly tableId?: string;
  /** Batches of the main lane up to this one went to an earlier table of the same name. */
  readonly resumedAfter: number;
  /** While looking for a file that kills workers: the batch size, and how many files are still under suspicion. */
  readonly search?: { readonly batchSize: number; readonly suspects: number };
  /** Why the last attempt failed. */
  readonly problem?: Problem;
  readonly stall?: Stall;
  /** The job that computes the table, until a refresh has seen its end. */
  readonly computeJob?: string;
  /** Of a computed table: the checks that only warn, and that its last refresh failed. */
  readonly warnings?: readonly { readonly check: string; readonly message: string }[];
  /** The last commit of rows: when it was, and how long its oldest file had waited. */
  readonly lastLoad?: { readonly at: number; readonly lagMs?: number };
  /** Where `freshness` counts from until there is a load. */
  readonly watchedSince?: number;
  /** The place in landing order of the newest file that has loaded. */
  readonly newestLoaded?: string;
  /** The highest place in the ledger that a batch has given. */
  readonly lastRank?: number;
  /** How many of the table's restores its records have followed. */
  readonly restoresFollowed?: number;
  /** What registering needs of the settings that last loaded, for when the table has no entry. */
  readonly routing?: TableSettings & { readonly hasEntry?: boolean };
  /** The name of the reading of its last load. */
  readonly reading?: string;
  /** The digest of the settings for which an automatic apply was last queued. */
  readonly offered?: string;
  /** Whether the table has been dropped, and nothing has come for it since. */
  readonly isDropped?: boolean;
  /** In a fold, where its next batch starts. It is `stopped` once a file that is needed has been rejected. */
  readonly position?: { readonly step: number; readonly offset: number } | "stopped";
  /** The last file that has loaded, where it replaces those before it. */
  readonly lastFile?: { readonly key: string; readonly landedAt: number };
  /** Whether a file has ever waited for a marker. */
  readonly takesDeliveries?: boolean;
  readonly log?: LogNotes;
}

const CURSORS = "cursors";

export const cursorAddress = (table: string, lane?: Lane["lane"]): Address<Cursor> => ({
  pk: CURSORS,
  sk: laneName({ table, lane }),
});

export function allCursors(records: RecordTable): Promise<Cursor[]> {
  return records.partition(CURSORS);
}

export async function cursorsOf(records: RecordTable, table: string): Promise<Cursor[]> {
  const cursors = await records.getEach(lanesOf(table).map(({ lane }) => cursorAddress(table, lane)));
  return cursors.filter((cursor) => cursor !== undefined);
}

export async function ensureCursor(records: RecordTable, table: string, start: Partial<Cursor> = {}): Promise<void> {
  await records.update(cursorAddress(table, start.lane), (cursor) =>
    cursor ? undefined : { table, batch: 0, committed: 0, resumedAfter: 0, ...start },
  );
}

export type OpenCursor = Cursor & { readonly open: OpenBatch };

/** The same batch with its decision, which never changes once it is made. Undefined if it has closed. */
export async function withDecision(records: RecordTable, seen: OpenCursor): Promise<OpenCursor | undefined> {
  const known = [seen, records.lastSeen(cursorAddress(seen.table, seen.lane))].find(
    (cursor): cursor is OpenCursor =>
      cursor?.open?.manifest === seen.open.manifest && cursor.open.decision !== undefined,
  );
  return known ?? updateOpenBatch(records, seen, () => undefined);
}

/** Changes the cursor only while `seen`'s batch is still open. Returns it if the batch is open afterwards. */
export async function updateOpenBatch(
  records: RecordTable,
  seen: OpenCursor,
  change: (current: OpenCursor) => Cursor | undefined,
): Promise<OpenCursor | undefined> {
  const isSame = (cursor?: Cursor): cursor is OpenCursor => cursor?.open?.manifest === seen.open.manifest;
  const after = await records.update(cursorAddress(seen.table, seen.lane), (cursor) =>
    isSame(cursor) ? change(cursor) : undefined,
  );
  return isSame(after) ? after : undefined;
}

/** The same for every deployment, so that one which has lost its inbox halts rather than loads everything again. */
export const appIdOf = ({ lane }: Lane): string => (lane ? `alluvium-ingest-${lane}` : "alluvium-ingest");

export function problemOf(error: unknown, at: number): Problem {
  return {
    code: error instanceof AlluviumError ? error.code : "INTERNAL",
    message: messageOf(error).slice(0, 2000),
    at,
  };
}

/** A problem that loading works round by itself is nobody else's. */
export function problemIn(cursors: readonly Cursor[]): Problem | undefined {
  return cursors.map(({ problem }) => problem).find((problem) => problem && !problem.isolating);
}

export function isHeld({ problem }: Cursor): boolean {
  return problem?.heldUnder !== undefined;
}

/** As far as its notes tell. */
export function hasRestoreToFollow({ lane, log, restoresFollowed = 0 }: Cursor): boolean {
  return !lane && (log?.restores.length ?? 0) > restoresFollowed;
}
