/** What the log does not say of a data file, and its footer does. */

import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError, messageOf } from "../../errors.ts";
import type { Outline } from "../../parquet/file.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import type { AddFile } from "../protocol/actions.ts";
import { PARALLEL_READS } from "./commit.ts";
import { objectAt } from "./readability.ts";

export async function footerOf(table: ObjectStore, { path, size }: AddFile): Promise<Outline> {
  const { outlineOf } = await import("../../parquet/file.ts");
  const { store, key } = objectAt(table, path);
  const read = async (start: number, end: number): Promise<Uint8Array> =>
    (await store.get(key, { range: { start, end } })) ?? new Uint8Array();
  return outlineOf({ name: path, size, read }).catch((cause: unknown) => {
    if (cause instanceof AlluviumError) throw cause;
    const message = `Could not read the footer of ${path} (${messageOf(cause)}). Restore it from a backup, or repair the table.`;
    throw new AlluviumError("CORRUPT_TABLE", message, { cause });
  });
}

export async function filterByFooter(
  table: ObjectStore,
  files: readonly AddFile[],
  isWanted: (footer: Outline, file: AddFile) => boolean,
): Promise<AddFile[]> {
  const wanted = await mapConcurrently(files, PARALLEL_READS, async (file) =>
    isWanted(await footerOf(table, file), file),
  );
  return files.filter((_, at) => wanted[at]);
}
