import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { FileRecord } from "./file-records.ts";
import { recordAddress } from "./file-records.ts";
import { afterRestores, awaitsRetry } from "./file-state.ts";
import { unfollowedRestores } from "./log-notes.ts";
import { enqueue, recordsBehind, reopening } from "./queue.ts";
import { findFiles } from "./reports.ts";

const RETRIED_PER_CALL = 500;

/** Makes rejected files pending again: those under `key`, or all of a table's that are not dismissed, a page at a time. */
export async function retryRejected(
  service: Service,
  table: string,
  which: { readonly key?: string; readonly next?: string; readonly waive?: readonly string[] },
): Promise<{ files: FileRecord[]; next?: string }> {
  const { records, queues } = service;
  const checks = Object.keys(settingsOf(service.settings, table).checks ?? {});
  const unknown = which.waive?.find((name) => !checks.includes(name));
  if (unknown !== undefined)
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `${table} has no check ${unknown}. Its checks are: ${checks.join(", ") || "none"}.`,
    );
  const restores = await unfollowedRestores(service, table);
  const page = await findFiles(records, table, { ...which, state: "rejected", limit: RETRIED_PER_CALL }, restores);
  // An older version of a key would undo the correction that replaced it.
  const current = await mapConcurrently(page.files, PARALLEL_CALLS, async (file) => {
    const { files } = await findFiles(records, table, { key: file.key, limit: 1 }, restores);
    return files.filter(
      (last) => last.id === file.id && (which.key === undefined ? awaitsRetry(last) : last.state === "rejected"),
    );
  });
  const files: FileRecord[] = [];
  for (const file of current.flat().toReversed()) {
    if (restores.length > 0)
      await records.update(recordAddress(file), (record) => record && afterRestores(record, restores));
    // The entry goes first: should this die, the next seal finds it and finishes the retry.
    const entry = reopening(file, undefined, which.waive);
    await enqueue(records, entry);
    files.push((await recordsBehind(records, [entry]))[0] ?? file);
  }
  await queues.wake(table);
  return { files, next: page.next };
}
