import { join } from "node:path";
import { loadFiles } from "../../load/load-files.ts";
import { type FileOutcome, NO_ROWS, outgrewDisk } from "../../load/terms.ts";
import { REPLACED, type RecordChange } from "../inbox/current-state.ts";
import type { OpenCursor } from "../inbox/cursor.ts";
import type { FileRecord } from "../inbox/file-records.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import type { Manifest } from "./batch-documents.ts";
import { claimCommit, endWithoutRows, transactionOf } from "./commit-decision.ts";
import { outcomesOfDelivery } from "./delivery.ts";
import { fetchFiles } from "./fetch-files.ts";
import { orderMatters, outcomeOfOvertaken } from "./landing-order.ts";
import { isLargeBatch, isLargeFile, loadLimitsOf } from "./limits.ts";
import { loadSettingsOf } from "./load-settings.ts";
import { startLargeLoad } from "./start-large-load.ts";

/** Tries to give the open batch its verdict, by a commit if any file has rows to load. A job gets a large one. */
export async function attemptBatch(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  signal: AbortSignal,
): Promise<void> {
  const settings = loadSettingsOf(service, cursor.table);
  const { files, delivery, refusal: ofDelivery } = manifest;
  if (ofDelivery)
    return endWithoutRows(service, cursor, {
      outcomes: files.map(({ id }) => ({ id, rows: NO_ROWS, ...ofDelivery })),
    });
  const refusal = manifest.isOvertaken && outcomeOfOvertaken(manifest.files[0] as FileRecord, settings);
  if (refusal) return endWithoutRows(service, cursor, { outcomes: [refusal] });
  const isLarge = isLargeFile(service, manifest.files) && !settings.from && !settings.query;
  const replaces = settingsOf(service.settings, cursor.table).onReplace === "replace";
  // The first file gives a table its types, so nothing passes that one.
  if (isLarge && !cursor.lane && cursor.tableId && !orderMatters(settings) && !replaces && !delivery)
    return endWithoutRows(service, cursor, { outcomes: [], moved: true });
  if (isLarge || isLargeBatch(service, files) || (await loadHere(service, cursor, manifest, signal)) === "too large")
    await startLargeLoad(service, cursor);
}

function loadHere(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  signal: AbortSignal,
): Promise<"done" | "too large"> {
  const [{ table }, { files, delivery, replaces }] = [cursor, manifest];
  return withScratch(service.resources, async (resources) => {
    const pathOf = (index: number): string => join(resources.scratchFolder, `landed-${index}`);
    const { fetched, bytes, withUnread } = await fetchFiles(service, cursor, manifest, pathOf, signal);
    const unread = withUnread([]);
    if (fetched.length === 0 || (delivery && unread.some(({ state }) => state === "rejected"))) {
      await endWithoutRows(service, cursor, { outcomes: unread });
      return "done";
    }
    let unpacksTooLarge = false;
    const { isTooLarge } = await loadFiles({
      log: service.lake.log(table),
      sideTables: service.lake.sideTables(table),
      settings: loadSettingsOf(service, table, manifest),
      files: fetched.map((file) => ({ ...file, replaces: replaces?.[file.id] })),
      transaction: transactionOf(cursor),
      engine: { ...resources, diskBudget: Math.max(resources.diskBudget / 2, resources.diskBudget - bytes) },
      maxMergeBytes: loadLimitsOf(service).mergeBytes,
      signal,
      async approve({ outcomes, ...proposal }) {
        unpacksTooLarge = service.workflow !== undefined && outcomes.some(outgrewDisk);
        if (unpacksTooLarge) return undefined;
        const changes = replacedBy(outcomes, manifest);
        return claimCommit(service, cursor, {
          ...proposal,
          outcomes: outcomesOfDelivery(manifest, withUnread(outcomes)),
          changes,
        });
      },
    });
    if (!unpacksTooLarge || delivery || files.length === 1) return isTooLarge || unpacksTooLarge ? "too large" : "done";
    // A job cuts only a lone file, and halving the batch leaves this one alone.
    const outcomes = files.map(({ id }): FileOutcome => ({ id, state: "deferred", rows: NO_ROWS }));
    await endWithoutRows(service, cursor, { outcomes, fenced: true });
    return "done";
  });
}

function replacedBy(outcomes: readonly FileOutcome[], { files, replaces }: Manifest): RecordChange[] {
  const taken = new Set(outcomes.filter(({ state }) => state === "loaded" || state === "empty").map(({ id }) => id));
  return files.flatMap(({ id, key }) =>
    taken.has(id) ? (replaces?.[id] ?? []).map((old) => ({ id: old, key, ...REPLACED })) : [],
  );
}

/** Ends a batch that keeps killing its workers. Its files go on in halves, and one that stands alone is rejected. */
export function giveUpBatch(service: Service, cursor: OpenCursor, { files, delivery }: Manifest): Promise<void> {
  const cause = cursor.problem?.message.replace(/\.?$/, ".") ?? "Its worker died, most likely for lack of memory.";
  const reason = `Loading this file failed ${cursor.open.attempts} times. ${cause} Split the file, or raise memorySize, and retry it.`;
  const outcomes = files.map(
    ({ id }): FileOutcome => ({
      id,
      rows: NO_ROWS,
      ...(files.length > 1 && !delivery ? { state: "deferred" } : { state: "rejected", reason }),
    }),
  );
  const error = { code: "LIMIT_EXCEEDED", message: `${cause} Raise memorySize, and run it again.` } as const;
  return endWithoutRows(service, cursor, { outcomes, fenced: true, ending: { state: "failed", error } });
}
