import { mapConcurrently } from "../../concurrently.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import { cursorAddress } from "./cursor.ts";
import { type FileRecord, placeOf, putMarker, recordsBehind } from "./file-records.ts";
import { findFiles } from "./reports.ts";

const RETRIED_PER_CALL = 500;

/** Makes rejected files pending again: those under `key`, or all of a table's, a page at a time. */
export async function retryRejected(
  { records, queues }: Service,
  table: string,
  which: { readonly key?: string; readonly next?: string },
): Promise<{ files: FileRecord[]; next?: string }> {
  const page = await findFiles(records, table, { ...which, state: "rejected", limit: RETRIED_PER_CALL });
  // An older version of a key would undo the correction that replaced it.
  const current = await mapConcurrently(page.files, PARALLEL_CALLS, async (file) => {
    const { files } = await findFiles(records, table, { key: file.key, limit: 1 });
    return files.filter(({ id, state }) => id === file.id && state === "rejected");
  });
  // The first release did not note this, and the next batch needs it to see whether these files come too late.
  const [newest] = (await findFiles(records, table, { state: "loaded", limit: 1 })).files;
  await records.update(cursorAddress(table), (cursor) =>
    cursor && newest && !cursor.newestLoaded ? { ...cursor, newestLoaded: placeOf(newest) } : undefined,
  );
  const files: FileRecord[] = [];
  for (const file of current.flat().toReversed()) {
    // The marker goes first: should this die, the next seal finds it and finishes the retry.
    const marker = { ...file, generation: file.generation + 1 };
    await putMarker(records, marker);
    files.push((await recordsBehind(records, [marker]))[0] ?? file);
  }
  if (files.length > 0) await queues.wake(table);
  return { files, next: page.next };
}
