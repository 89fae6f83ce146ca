/** Accepts the jobs that take loads back. */

import { randomUUID } from "node:crypto";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import { isComputed } from "../../load/terms.ts";
import { cursorAddress } from "../inbox/cursor.ts";
import { inLandingOrder, versionsOfKey } from "../inbox/file-records.ts";
import { withLastRouting } from "../inbox/load-settings.ts";
import { routeOf } from "../landing/routing.ts";
import { writeDocument } from "../records/documents.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { ERASES_FOLDER, type Job, submitBatchJob, submitJob } from "./job.ts";
import type { CorrectionRequest, EraseRequest } from "./requests.ts";

function checkTakesFiles({ settings }: Service, table: string): void {
  const { from, query } = settingsOf(settings, table);
  if (from || query)
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `${table} is computed from other tables, and follows what is done to them. Name one of those.`,
    );
}

export async function submitCorrection(service: Service, table: string, request: CorrectionRequest): Promise<Job> {
  if (request.type === "replay" && isComputed(settingsOf(service.settings, table)))
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `${table} is computed, and has no files to replay. Its quarantined rows are judged again when its constraints change. To do that now, run "alluvium refresh ${table}".`,
    );
  checkTakesFiles(service, table);
  if (!(await service.records.get(cursorAddress(table))))
    throw new AlluviumError("TABLE_NOT_FOUND", `No file has landed for ${table}. Check the name.`);
  return submitBatchJob(service, table, request);
}

export async function submitErase(service: Service, table: string, request: EraseRequest): Promise<Job> {
  checkTakesFiles(service, table);
  await service.lake.log(table).snapshot();
  const document = `${ERASES_FOLDER}${table}/${randomUUID()}.json`;
  await writeDocument(service.work, document, request);
  return submitJob(service, table, { type: "erase", document });
}

/** Takes keys that may have been deleted, and unloads those whose tables ask for that. */
export async function unloadDeleted(given: Service, keys: readonly string[]): Promise<void> {
  const service = await withLastRouting(given, keys);
  const fed = keys.flatMap((key) => routeOf(service.settings, key).tables.map((table) => ({ table, key })));
  await mapConcurrently(fed, PARALLEL_CALLS, async ({ table, key }) => {
    if (settingsOf(service.settings, table).onDelete !== "unload") return;
    const versions = await versionsOfKey(service.records, { table, key });
    // A restore that the records have yet to follow may have brought back any version that has loaded.
    const counts = versions.some(
      ({ state, turns }) => ["pending", "rejected", "empty"].includes(state) || turns?.some(({ loads }) => loads),
    );
    // It was an erase that deleted the newest version, and the rest of its rows stay.
    const wasErased = inLandingOrder(versions).at(-1)?.discarded;
    if (counts && !wasErased && !(await service.landing.has(key)))
      await submitCorrection(service, table, { type: "unload", key, ifDeleted: true });
  });
}
