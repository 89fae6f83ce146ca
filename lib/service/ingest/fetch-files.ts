import { createHash } from "node:crypto";
import { rename, rm } from "node:fs/promises";
import { allFinished, mapConcurrently } from "../../concurrently.ts";
import { hasCode } from "../../errors.ts";
import { type LandedFile, unpackAhead } from "../../load/load-files.ts";
import type { LoadSettings } from "../../load/terms.ts";
import { type FileOutcome, NO_ROWS } from "../../load/terms.ts";
import { GrowingFile } from "../../storage/growing-file.ts";
import type { Cursor } from "../inbox/cursor.ts";
import { downloadFile } from "../inbox/file-content.ts";
import type { FileRecord } from "../inbox/file-records.ts";
import { REASONS } from "../inbox/file-state.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { Manifest } from "./batch-documents.ts";
import { originOf } from "./file-origin.ts";
import { loadLimitsOf } from "./limits.ts";
import { lastAppended, refusalOfResent } from "./resent-files.ts";

const PARALLEL_FETCHES = 8;
const FOLLOWED_FROM_BYTES = 8 * 2 ** 20;

export interface Fetched {
  /** The files that must be parsed, and their size together. */
  readonly fetched: readonly LandedFile[];
  readonly bytes: number;
  /** Completes their outcomes, and adds those of the other files after them. */
  withUnread(outcomes: readonly FileOutcome[]): FileOutcome[];
}

/** Downloads a batch's files. */
export async function fetchFiles(
  service: Service,
  cursor: Cursor,
  manifest: Manifest,
  source: LoadSettings["source"],
  pathOf: (index: number) => string,
  signal: AbortSignal,
): Promise<Fetched> {
  const { files } = manifest;
  const [last, results] = await allFinished([
    // In a mode that replaces rows the same bytes may change the table again, so only an append skips them unread.
    lastAppended(service, cursor, manifest),
    mapConcurrently(files, PARALLEL_FETCHES, (file, index) => {
      signal.throwIfAborted();
      return fetchFile(service, file, pathOf(index), files.length === 1 ? signal : undefined);
    }),
  ]);
  for (const [at, result] of results.entries()) {
    if (!("path" in result)) continue;
    const repeat = repeatOf(last[at]?.digest, result.file, result.digest);
    if (repeat) await rm(result.path);
    results[at] = repeat ?? (await refusalOfResent(service, manifest, { ...result, last: last[at] }, signal)) ?? result;
  }
  const fetched = results.filter((result) => "path" in result);
  // A record keeps the digest of the bytes that landed, by which their repeat is known.
  const isCopy = ({ discarded }: FileRecord): boolean => discarded !== undefined && manifest.kind === "fold";
  const digests = new Map(fetched.map(({ file, digest }) => [file.id, isCopy(file) ? undefined : digest]));
  return {
    fetched: fetched.map(({ file, path }) => ({ ...originOf(source, file, manifest), path })),
    bytes: fetched.reduce((sum, { file }) => sum + file.size, 0),
    withUnread: (outcomes) => [
      ...outcomes.map((outcome) => ({ ...outcome, digest: digests.get(outcome.id) })),
      ...results.filter((result) => "state" in result),
    ],
  };
}

/**
 * Copies a file's pinned version to `path`, or says why it need not be parsed. A large one is digested as it arrives.
 * With `unpacking` it is decompressed then too, in which case the copy stands in for it.
 */
async function fetchFile(
  service: Service,
  file: FileRecord,
  path: string,
  unpacking: AbortSignal | undefined,
): Promise<{ file: FileRecord; path: string; digest: string } | FileOutcome> {
  const rejected = (reason: string): FileOutcome => ({ id: file.id, state: "rejected", rows: NO_ROWS, reason });
  const refusal = refusalOf(service, file);
  if (refusal) return rejected(refusal);
  const growing = new GrowingFile(path);
  const isLarge = file.size >= FOLLOWED_FROM_BYTES;
  const downloading = downloadFile(service, file, path, isLarge ? { onArrived: (bytes) => growing.grewTo(bytes) } : {});
  const chunks = (): AsyncIterable<Buffer> => growing.chunks(downloading);
  const copy = `${path}-unpacked`;
  const limits = { diskBudget: diskLeftBy(service, file.size), signal: unpacking };
  try {
    const [, digest, isUnpacked] = await allFinished([
      downloading,
      (file.discarded && file.digest) || digestOf(chunks()),
      isLarge && unpacking !== undefined && unpackAhead(chunks, copy, limits),
    ]);
    if (isUnpacked) await rename(copy, path);
    return { file, path, digest };
  } catch (error) {
    if (!hasCode(error, "NOT_FOUND")) throw error;
    return { ...rejected(unfetchable(error)), code: error.code };
  }
}

/** The scratch space of a load that has fetched this much. */
export function diskLeftBy({ resources }: Service, bytes: number): number {
  return Math.max(resources.diskBudget / 2, resources.diskBudget - bytes);
}

export async function digestOf(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest("hex");
}

export function unfetchable({ message }: Error): string {
  return `The file could not be fetched. ${message} Land it again, or fix that and retry it.`;
}

/** For a batch of one file, whose digest a job has worked out: its outcome, if it repeats the last version of its key. */
export async function duplicateOf(
  service: Service,
  cursor: Cursor,
  manifest: Manifest,
  digest: string,
  signal: AbortSignal,
): Promise<FileOutcome | undefined> {
  const file = manifest.files[0] as FileRecord;
  const [last] = await lastAppended(service, cursor, manifest);
  return repeatOf(last?.digest, file, digest) ?? refusalOfResent(service, manifest, { file, last }, signal);
}

export const REPEAT = { state: "duplicate", reason: REASONS.duplicate, isRepeat: true } as const;

function repeatOf(loaded: string | undefined, { id }: FileRecord, digest: string): FileOutcome | undefined {
  return loaded === digest ? { id, rows: NO_ROWS, ...REPEAT } : undefined;
}

function refusalOf(service: Service, { table, size }: FileRecord): string | undefined {
  const { from, query } = settingsOf(service.settings, table);
  if (from || query) return `${table} is computed from other tables and takes no files. Land it in one of those.`;
  const { wholeFileBytes } = loadLimitsOf(service);
  if (size <= wholeFileBytes) return undefined;
  const uncut = service.workflow
    ? ", or land it in a form that can be cut: Parquet, or CSV or JSON Lines in UTF-8, and in no delivery of several files"
    : "";
  return `The file has ${size} bytes and the limit is ${wholeFileBytes}. Split it into smaller files${uncut}.`;
}
