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

function outage(message: string, cause: unknown): AlluviumError {
  return new AlluviumError("STORAGE_FAILED", message, { retryable: true, cause });
}

/** If the disk filled while cached files were on it, this removes them, and returns the outage that asks for another try. */
export function blameCache(error: unknown, { cache }: Resources): AlluviumError | undefined {
  if (!NO_SPACE.test(messageOf(error)) || !cache?.giveWay()) return undefined;
  return outage(`The disk was full. The work goes on without cached files. ${messageOf(error)}`, error);
}

/** Turns a failure of this computer into an outage. Only a disk that the work had to itself can be too small for a file. */
export async function asOutage(error: unknown, resources: Resources): Promise<unknown> {
  const { scratchFolder, diskBudget, sharesDisk } = resources;
  if (!NO_SPACE.test(messageOf(error))) return isSystemError(error) ? outage(messageOf(error), error) : error;
  const ofCache = blameCache(error, resources);
  if (ofCache) return ofCache;
  const { bavail, bsize } = await statfs(scratchFolder).catch(() => ({ bavail: 0, bsize: 0 }));
  if (!sharesDisk && bavail * bsize >= diskBudget) return error;
  return outage(`The disk is full or too low. Free some space, and the work goes on. ${messageOf(error)}`, error);
}
