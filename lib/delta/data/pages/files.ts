/** Opens Parquet files for the page layer, and says what its failures mean. */

import { mapAhead } from "../../../concurrently.ts";
import { AlluviumError } from "../../../errors.ts";
import { isUnsupported, ParquetError, unsupported } from "../../../parquet/errors.ts";
import { localSource, ParquetFile } from "../../../parquet/file.ts";
import { objectAt, type StoredObject } from "../../log/readability.ts";
import type { WantedFile } from "../local-copies.ts";
import type { Workspace } from "../workspace.ts";

const FILES_AHEAD = 32;

function open(name: string, size: number, { store, key }: StoredObject): Promise<ParquetFile> {
  if (store.localPath) return openLocalFile(store.localPath(key), size, name);
  const read = async (start: number, end: number): Promise<Uint8Array> => {
    const bytes = await store.get(key, { range: { start, end } });
    // The engine's path has the errors for these.
    return bytes?.length === end - start ? bytes : unsupported("a file that is gone, or is not of its stated size");
  };
  // Writers have many quirks in their footers, so the engine judges one that looks wrong.
  return ParquetFile.open({ name, size, read }).catch((error: unknown) => {
    if (error instanceof ParquetError) unsupported(error.message);
    throw error;
  });
}

export function openLocalFile(path: string, size: number, name = path): Promise<ParquetFile> {
  return ParquetFile.open(localSource(name, path, size));
}

/** Reads the store by ranges, unless the file has been fetched already. */
export async function openDataFile(
  { store, copies, engine }: Workspace,
  { path, size }: WantedFile,
): Promise<ParquetFile> {
  const copy = copies.wholeCopyOf(path);
  const file = await (copy ? openLocalFile(copy, size, path) : open(path, size, objectAt(store, path)));
  // The engine counts a file that is left to it.
  engine.progress.add({ filesRead: 1 });
  return file;
}

/** In order, with the next ones on their way. */
export function openDataFiles(work: Workspace, files: readonly WantedFile[]): AsyncGenerator<ParquetFile> {
  return mapAhead(
    files,
    FILES_AHEAD,
    () => 1,
    (file) => openDataFile(work, file),
  );
}

/** Undefined if the page layer does not know something that it met, so that the engine must do the work. */
export async function unlessUnsupported<Result>(
  work: Workspace,
  attempt: Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await attempt;
  } catch (cause) {
    if (isUnsupported(cause)) return undefined;
    if (!(cause instanceof ParquetError)) throw cause;
    const message = `The data file ${cause.file} of ${work.store.location} is not readable Parquet: ${cause.message}. Restore it from a backup.`;
    throw new AlluviumError("CORRUPT_TABLE", message, { cause });
  }
}
