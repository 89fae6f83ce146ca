import { statfs } from "node:fs/promises";
import { AlluviumError, type ErrorCode, isSystemError, messageOf } from "../errors.ts";
import type { Resources } from "./scratch.ts";

const FILE_FAULTS: readonly ErrorCode[] = [
  "ENGINE_FAILED",
  "LIMIT_EXCEEDED",
  "UNREADABLE_FILE",
  "BAD_VALUE",
  "SCHEMA_MISMATCH",
  "CONSTRAINT_VIOLATED",
  "CHECK_FAILED",
  "AMBIGUOUS_MERGE",
];

/** The last is how DuckDB says that it has no room to spill. */
const NO_SPACE = /no space left|disk quota exceeded|failed to offload/i;

/** An outage, a lost race or a broken table says nothing about the files, and must never get one rejected. */
export function mayBeCausedByFile(error: unknown): boolean {
  return !(error instanceof AlluviumError) || FILE_FAULTS.includes(error.code);
}

/** Turns a failure of this computer into an outage. Only a disk that the work had to itself can be too small for a file. */
export async function asOutage(error: unknown, { scratchFolder, diskBudget, sharesDisk }: Resources): Promise<unknown> {
  const outage = (message: string): AlluviumError =>
    new AlluviumError("STORAGE_FAILED", message, { retryable: true, cause: error });
  if (!NO_SPACE.test(messageOf(error))) return isSystemError(error) ? outage(messageOf(error)) : error;
  const { bavail, bsize } = await statfs(scratchFolder).catch(() => ({ bavail: 0, bsize: 0 }));
  if (!sharesDisk && bavail * bsize >= diskBudget) return error;
  return outage(`The disk is full or too low. Free some space, and the work goes on. ${messageOf(error)}`);
}
