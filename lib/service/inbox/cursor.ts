import type { ErrorCode } from "../../errors.ts";
import type { Address, RecordTable } from "../records/record-table.ts";

/** Settles between racing workers whether a batch ends in a commit. The first to write it binds the rest. */
export interface Decision {
  readonly commits: boolean;
  /** The decider's verdict. It is final without a commit; with one, the winning commit names the final verdict. */
  readonly verdict: string;
}

export interface OpenBatch {
  /** A key in the work store. */
  readonly manifest: string;
  /** Counted before the work starts, because a worker that dies cannot count. */
  readonly attempts: number;
  readonly decision?: Decision;
  /** The id of the job that is making the latest attempt. */
  readonly job?: string;
}

export interface Problem {
  readonly code: ErrorCode;
  readonly message: string;
  readonly at: number;
  /** Whether a file may be to blame, in which case loading goes on by itself once that file is found. */
  readonly isolating?: boolean;
}

/** How far one table has got. */
export interface Cursor {
  readonly table: string;
  /** The newest sealed batch. */
  readonly batch: number;
  readonly open?: OpenBatch;
  /** The newest closed batch that made a commit, which is what the table's `txn` should say. */
  readonly committed: number;
  readonly tableId?: string;
  /** Batches up to this one went to an earlier table of the same name. */
  readonly resumedAfter: number;
  /** While looking for a file that kills workers: the batch size, and how many files are still under suspicion. */
  readonly search?: { readonly batchSize: number; readonly suspects: number };
  /** Why the last attempt failed. */
  readonly problem?: Problem;
}

const CURSORS = "cursors";

export const cursorAddress = (table: string): Address<Cursor> => ({ pk: CURSORS, sk: table });

export function allCursors(records: RecordTable): Promise<Cursor[]> {
  return records.partition(CURSORS);
}

export async function ensureCursor(records: RecordTable, table: string): Promise<void> {
  await records.update(cursorAddress(table), (cursor) =>
    cursor ? undefined : { table, batch: 0, committed: 0, resumedAfter: 0 },
  );
}

export type OpenCursor = Cursor & { readonly open: OpenBatch };

/** Changes the cursor only while `seen`'s batch is still open. Returns it if the batch is open afterwards. */
export async function updateOpenBatch(
  records: RecordTable,
  seen: OpenCursor,
  change: (current: OpenCursor) => Cursor | undefined,
): Promise<OpenCursor | undefined> {
  const isSame = (cursor?: Cursor): cursor is OpenCursor => cursor?.open?.manifest === seen.open.manifest;
  const after = await records.update(cursorAddress(seen.table), (cursor) =>
    isSame(cursor) ? change(cursor) : undefined,
  );
  return isSame(after) ? after : undefined;
}

/** The same for every deployment, so that one which has lost its inbox halts rather than loads everything again. */
export const INGEST_APP_ID = "alluvium-ingest";
