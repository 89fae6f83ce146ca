import { totalSize } from "../../delta/protocol/index.ts";
import type { BatchOptions, LoadSettings } from "../../load/terms.ts";
import { checksEachFileAlone, semanticsOf } from "../../load/terms.ts";
import type { FileRecord } from "../inbox/file-records.ts";
import { taskBytesOf } from "../jobs/split-job.ts";
import type { Service } from "../service.ts";

/** A Lambda has 1,024 file descriptors. */
export const MAX_BATCH_FILES = 500;
const MAX_BATCH_BYTES = 2 ** 30;
/** A piece must hold a file's title and header. */
const MIN_TASK_BYTES = 2 ** 16;

export interface LoadLimits {
  /** What one task of a large load reads. */
  readonly taskBytes: number;
  /** Only a lone file makes a batch larger, and it is then a job. */
  readonly batchBytes: number;
  /** A merge whose keys may be in more of the table than this is a job. */
  readonly mergeBytes: number;
  /** The most that one function takes. The rest of its disk is for spilling, and for the files that it writes. */
  readonly wholeFileBytes: number;
}

export function loadLimitsOf(service: Service): LoadLimits {
  const { diskBudget, sharesDisk } = service.resources;
  const taskBytes = Math.max(MIN_TASK_BYTES, taskBytesOf(service));
  return {
    taskBytes,
    batchBytes: Math.min(MAX_BATCH_BYTES, diskBudget / 8, 2 * taskBytes),
    mergeBytes: service.workflow ? 8 * taskBytes : Infinity,
    wholeFileBytes: sharesDisk ? Infinity : Math.floor(diskBudget / 3),
  };
}

export function isLargeFile(service: Service, [file, other]: readonly FileRecord[]): boolean {
  return service.workflow !== undefined && !other && (file?.size ?? 0) > loadLimitsOf(service).batchBytes;
}

/** Only a delivery can be, since other batches stop at the limits. */
export function isLargeBatch(service: Service, files: readonly FileRecord[]): boolean {
  const isPastLimits = files.length > MAX_BATCH_FILES || totalSize(files) > loadLimitsOf(service).batchBytes;
  return service.workflow !== undefined && files.length > 1 && isPastLimits;
}

export function takeWhile<Item>(items: readonly Item[], isTaken: (item: Item, at: number) => boolean): Item[] {
  const end = items.findIndex((item, at) => !isTaken(item, at));
  return items.slice(0, end < 0 ? undefined : end);
}

/** The first of some files, as many as fit one batch. */
export function oneBatchOf<File extends FileRecord>(
  service: Service,
  files: readonly File[],
  most = MAX_BATCH_FILES,
): File[] {
  const { batchBytes } = loadLimitsOf(service);
  let bytes = 0;
  return takeWhile(files.slice(0, most), ({ size }, at) => {
    bytes += size;
    return at === 0 || bytes <= batchBytes;
  });
}

/** Whether each file is compared with the whole table, or is checked alone, so that no two can share a commit. */
export function loadsAlone(settings: LoadSettings, table: string): boolean {
  const { replaces, hasKeys } = semanticsOf(settings);
  return (replaces === "table" && hasKeys) || checksEachFileAlone(settings, replaces === "nothing", table);
}

/** For a load in the ingest function. A job's own steps, and a fold's, rewrite their table where they are. */
export function rewritingOf(service: Service): Pick<BatchOptions, "rewriteTaskBytes"> {
  return service.workflow && !service.fold ? { rewriteTaskBytes: taskBytesOf(service) } : {};
}

/** How many of the files that a replay could not read its result names. */
export const MAX_REASONS = 20;
