import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { rm } from "node:fs/promises";
import { mapConcurrently } from "../../concurrently.ts";
import { hasCode } from "../../errors.ts";
import type { LandedFile } from "../../load/load-files.ts";
import { type FileOutcome, NO_ROWS } from "../../load/terms.ts";
import type { Cursor } from "../inbox/cursor.ts";
import { downloadFile } from "../inbox/file-content.ts";
import type { Delivery, FileRecord } from "../inbox/file-records.ts";
import { nameOf, partsOf } from "../landing/routing.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { Manifest } from "./batch-documents.ts";
import { isReadWhole } from "./delivery.ts";
import { digestsInTable } from "./last-loads.ts";
import { loadLimitsOf } from "./limits.ts";

const PARALLEL_FETCHES = 8;
export const SAME_BYTES = "The same bytes were the last to be loaded under this key.";

export interface Fetched {
  /** The files that must be parsed, and their size together. */
  readonly fetched: readonly LandedFile[];
  readonly bytes: number;
  /** Completes their outcomes, and adds those of the other files after them. */
  withUnread(outcomes: readonly FileOutcome[]): FileOutcome[];
}

export async function fetchFiles(
  service: Service,
  cursor: Cursor,
  { files, delivery }: Pick<Manifest, "files" | "delivery">,
  pathOf: (index: number) => string,
  signal: AbortSignal,
  skipsRepeats = mayRepeat(service, cursor, delivery),
): Promise<Fetched> {
  const loaded = skipsRepeats ? await digestsInTable(service, cursor, files) : [];
  const results = await mapConcurrently(files, PARALLEL_FETCHES, (file, index) => {
    signal.throwIfAborted();
    return fetchFile(service, file, pathOf(index), (digest) => repeatOf(loaded[index], file, digest));
  });
  const fetched = results.filter((result) => "path" in result);
  const digests = new Map(fetched.map(({ file, digest }) => [file.id, digest]));
  return {
    fetched: fetched.map(({ file, path }) => ({ ...originOf(service, file, delivery), path })),
    bytes: fetched.reduce((sum, { file }) => sum + file.size, 0),
    withUnread: (outcomes) => [
      ...outcomes.map((outcome) => ({ ...outcome, digest: digests.get(outcome.id) })),
      ...results.filter((result) => "state" in result),
    ],
  };
}

/** What the loader is told of a file besides its bytes. */
export function originOf({ settings }: Service, file: FileRecord, delivery?: Delivery): Omit<LandedFile, "path"> {
  const parts = partsOf(settingsOf(settings, file.table), file.key);
  return { id: file.id, key: nameOf(file), parts, takenAt: (delivery ?? file).landedAt };
}

/** A part that has not changed is no repeat, if its delivery replaces the one that it came with before. */
function mayRepeat(service: Service, { table }: Cursor, delivery: Delivery | undefined): boolean {
  return !(delivery && isReadWhole(service, table));
}

/** Copies a file's pinned version to `path`, or says why it need not be parsed. */
async function fetchFile(
  service: Service,
  file: FileRecord,
  path: string,
  asDuplicate: (digest: string) => FileOutcome | undefined,
): Promise<{ file: FileRecord; path: string; digest: string } | FileOutcome> {
  const rejected = (reason: string): FileOutcome => ({ id: file.id, state: "rejected", rows: NO_ROWS, reason });
  const refusal = refusalOf(service, file);
  if (refusal) return rejected(refusal);
  try {
    await downloadFile(service, file, path);
  } catch (error) {
    if (!hasCode(error, "NOT_FOUND")) throw error;
    return rejected(unfetchable(error));
  }
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  const digest = hash.digest("hex");
  const duplicate = asDuplicate(digest);
  if (duplicate) await rm(path);
  return duplicate ?? { file, path, digest };
}

export function unfetchable({ message }: Error): string {
  return `The file could not be fetched. ${message} Land it again, or fix that and retry it.`;
}

export async function duplicateOf(
  service: Service,
  cursor: Cursor,
  { files, delivery }: Manifest,
  digest: string,
): Promise<FileOutcome | undefined> {
  const file = files[0] as FileRecord;
  if (!mayRepeat(service, cursor, delivery)) return undefined;
  return repeatOf((await digestsInTable(service, cursor, [file]))[0], file, digest);
}

function repeatOf(loaded: string | undefined, { id }: FileRecord, digest: string): FileOutcome | undefined {
  if (loaded !== digest) return undefined;
  return { id, state: "duplicate", rows: NO_ROWS, reason: SAME_BYTES };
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
