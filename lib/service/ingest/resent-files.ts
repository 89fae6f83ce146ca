/** Refuses a new version of a key that would double the rows of the last, or would put nothing in their place. */

import { join } from "node:path";
import { hasCode } from "../../errors.ts";
import { BLANK_REFUSAL, isBlank, type Overlap, overlapOf, type Versions } from "../../load/load-files.ts";
import { type FileOutcome, NO_ROWS, semanticsOf } from "../../load/terms.ts";
import type { Cursor } from "../inbox/cursor.ts";
import { downloadFile } from "../inbox/file-content.ts";
import { type FileRecord, placeOf } from "../inbox/file-records.ts";
import { countedVersions, ledgerOf } from "../inbox/ledger.ts";
import { loadSettingsOf } from "../inbox/load-settings.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { Manifest } from "./batch-documents.ts";
import { originOf } from "./file-origin.ts";
import { loadLimitsOf } from "./limits.ts";
import { Rereadings } from "./rereadings.ts";

/** A larger file is not worth fetching to see whether it is blank. */
const MAX_BLANK_BYTES = 2 ** 16;

export interface Resent {
  readonly file: FileRecord;
  /** From `lastAppended`. */
  readonly last?: FileRecord;
  /** Of the file's bytes, if they have been fetched. */
  readonly path?: string;
}

/** For each file that is to be appended, the last version of its key whose rows are in the table. */
export async function lastAppended(
  service: Service,
  cursor: Cursor,
  { kind, files }: Manifest,
): Promise<(FileRecord | undefined)[]> {
  const isAppend = semanticsOf(settingsOf(service.settings, cursor.table)).replaces === "nothing";
  if (!isAppend || (kind !== "load" && kind !== "correction")) return [];
  return (await countedVersions(service, cursor, files)).map((versions) =>
    versions.findLast(({ state }) => state === "loaded"),
  );
}

/** The outcomes of those of a batch's files that are refused, for a batch that has fetched none. */
export async function refusalsOfResent(
  service: Service,
  cursor: Cursor,
  manifest: Manifest,
  signal: AbortSignal,
): Promise<FileOutcome[]> {
  const last = await lastAppended(service, cursor, manifest);
  const refusals: (FileOutcome | undefined)[] = [];
  for (const [at, file] of manifest.files.entries())
    refusals.push(await refusalOfResent(service, manifest, { file, last: last[at] }, signal));
  return refusals.filter((refusal) => refusal !== undefined);
}

/** It may take all of a function's memory, so run one at a time. */
export async function refusalOfResent(
  service: Service,
  manifest: Manifest,
  { file, last, path }: Resent,
  signal: AbortSignal,
): Promise<FileOutcome | undefined> {
  const replaces = ("replaces" in manifest && manifest.replaces?.[file.id]) || [];
  const mayBeBlank = replaces.length > 0 && file.size <= MAX_BLANK_BYTES && !file.discarded;
  const mayRepeat = last !== undefined && settingsOf(service.settings, file.table).onReplace === undefined;
  if (!mayBeBlank && !mayRepeat) return undefined;
  const rejected = (reason: string): FileOutcome => ({
    id: file.id,
    state: "rejected",
    code: "BAD_VALUE",
    rows: NO_ROWS,
    reason,
  });
  const choices = manifest.delivery
    ? "To keep only this version, unload the other and retry. To keep the rows of both, set onReplace: append and retry."
    : "Set onReplace: replace to keep only the newest version's rows, or onReplace: append to keep the rows of both. Then retry it.";
  const tooLarge = rejected(
    `It is too large to compare with the last version of its key, whose rows it may double. ${choices}`,
  );
  if (file.size > loadLimitsOf(service).wholeFileBytes) return tooLarge;

  return withScratch(service.resources, async (engine) => {
    const own = path ?? (await fetched(service, file, join(engine.scratchFolder, "incoming")));
    if (own === undefined) return undefined;
    if (!mayRepeat) return (await isBlank(own)) ? rejected(BLANK_REFUSAL) : undefined;
    const overlap = await compare(service, { file, last, path: own }, { engine, signal });
    if (overlap === "too large") return tooLarge;
    if (!overlap?.repeated) return undefined;
    // Events may come in any order.
    const isOlder = placeOf(file) < placeOf(last);
    const total = isOlder ? overlap.incoming : (overlap.stored ?? last.rows?.applied ?? overlap.incoming);
    if (2 * overlap.repeated < total) return undefined;
    const count = `${Math.min(overlap.repeated, total)} of the ${total} rows`;
    const fault = isOlder
      ? `A newer version of its key has loaded ${count} of this one.`
      : `It repeats ${count} that the last version of its key loaded.`;
    return rejected(`${fault} The table would have them twice. ${choices}`);
  });
}

async function compare(
  service: Service,
  { file, last, path }: Required<Resent>,
  request: { readonly engine: Service["resources"]; readonly signal: AbortSignal },
): Promise<Overlap | "too large" | undefined> {
  const owner = service.lake.owner(file.table);
  const snapshot = await owner.log.latestForWriting();
  if (!snapshot) return undefined;
  const settings = loadSettingsOf(service, file.table);
  const storedVersion = async (): Promise<Versions["stored"]> => {
    const known = await Rereadings.of(service, file.table, snapshot, settings, [last]);
    const entries = known.resolve(ledgerOf([{ ...last, isKept: true }]).slice(-1));
    const readings = entries[0]?.load.readings ?? [];
    const rereadings = known.rereadingsOf(entries);
    const source = rereadings[readings[0] as string]?.settings.source;
    const copy = await fetched(service, last, join(request.engine.scratchFolder, "stored"));
    return copy === undefined
      ? copy
      : {
          file: { ...originOf(source, { ...last, readings, setAside: entries[0]?.load.setAside }), path: copy },
          rereadings,
        };
  };
  // A column that it had may be gone from the table.
  const stored = await storedVersion().catch((error: unknown) =>
    hasCode(error, "SCHEMA_MISMATCH") ? undefined : Promise.reject(error),
  );
  const incoming = { ...originOf(settings.source, file), path };
  return overlapOf({ ...owner, ...request, snapshot, settings, incoming, stored });
}

/** Undefined if it is gone, or too large for one function. */
async function fetched(service: Service, file: FileRecord, path: string): Promise<string | undefined> {
  if (file.size > loadLimitsOf(service).wholeFileBytes) return undefined;
  return downloadFile(service, file, path).then(
    () => path,
    (error: unknown) => (hasCode(error, "NOT_FOUND") ? undefined : Promise.reject(error)),
  );
}
