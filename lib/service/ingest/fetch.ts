import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { rm } from "node:fs/promises";
import { hasCode } from "../../errors.ts";
import type { Cursor } from "../inbox/cursor.ts";
import { type FileRecord, lastLoadAddress } from "../inbox/files.ts";
import { NO_ROWS } from "../inbox/reports.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { Outcome } from "./batch.ts";

export interface FetchedFile {
  readonly file: FileRecord;
  readonly path: string;
  readonly digest: string;
}

/** Copies a file's pinned version to `path`, or says why it need not be parsed. */
export async function fetchFile(
  service: Service,
  { resumedAfter }: Cursor,
  file: FileRecord,
  path: string,
): Promise<FetchedFile | Outcome> {
  const ended = (state: Outcome["state"], reason?: string): Outcome => ({ id: file.id, state, rows: NO_ROWS, reason });
  const refusal = refusalOf(service, file);
  if (refusal) return ended("rejected", refusal);
  try {
    await service.landing.download(file, path);
  } catch (error) {
    if (!hasCode(error, "NOT_FOUND", "STORAGE_FAILED") || error.retryable) throw error;
    return ended(
      "rejected",
      `The file could not be fetched. ${error.message} Land it again, or fix that and retry it.`,
    );
  }
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  const digest = hash.digest("hex");
  const last = await service.records.get(lastLoadAddress(file.key));
  if (last?.digest !== digest || last.batch <= resumedAfter) return { file, path, digest };
  await rm(path);
  return ended("duplicate", "The same bytes were the last to be loaded under this key.");
}

function refusalOf({ settings, resources }: Service, { table, size }: FileRecord): string | undefined {
  const { from, query } = settingsOf(settings, table);
  if (from || query) return `${table} is computed from other tables and takes no files. Land it in one of those.`;
  // The rest of the disk is for the engine's spill and for the data files that it writes.
  const limit = Math.floor(resources.diskBudget / 3);
  return size > limit
    ? `The file has ${size} bytes and the limit is ${limit}. Split it into smaller files.`
    : undefined;
}
