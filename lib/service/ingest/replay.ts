import { join } from "node:path";
import { loadFiles } from "../../load/load-files.ts";
import { type FileOutcome, NO_ROWS } from "../../load/terms.ts";
import type { RecordChange } from "../inbox/current-state.ts";
import type { OpenCursor } from "../inbox/cursor.ts";
import { type FileRecord, inLandingOrder, placeOf, recordAddress } from "../inbox/file-records.ts";
import { keysNamed } from "../landing/routing.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import type { Verdict } from "./batch-documents.ts";
import { claimCommit, endWithoutRows, transactionOf } from "./commit-decision.ts";
import { fetchFiles } from "./fetch-files.ts";
import { loadLimitsOf, MAX_BATCH_FILES } from "./limits.ts";
import { loadSettingsOf } from "./load-settings.ts";
import { oneBatchOf } from "./open-batch.ts";

const MAX_REASONS = 20;

/** Reads one batch of the files that have quarantined rows, from after the place `next`, and loads only those rows. */
export async function replayRows(
  service: Service,
  cursor: OpenCursor,
  quarantined: readonly Pick<FileRecord, "id" | "key">[],
  next: string,
  signal: AbortSignal,
): Promise<void> {
  const { table } = cursor;
  const records = await service.records.getEach(
    quarantined.flatMap(({ id, key: name }) => keysNamed(table, name).map((key) => recordAddress({ id, key, table }))),
  );
  const waiting = inLandingOrder(records.filter((record) => record !== undefined)).filter(
    (file) => placeOf(file) > next,
  );
  const files = oneBatchOf(waiting.slice(0, MAX_BATCH_FILES), loadLimitsOf(service).batchBytes);
  await withScratch(service.resources, async (engine) => {
    const pathOf = (index: number): string => join(engine.scratchFolder, `landed-${index}`);
    const { fetched, withUnread } = await fetchFiles(service, cursor, { files }, pathOf, signal, false);
    if (fetched.length === 0) return endWithoutRows(service, cursor, verdictOf(waiting, withUnread([])));
    await loadFiles({
      log: service.lake.log(table),
      sideTables: service.lake.sideTables(table),
      settings: {
        ...loadSettingsOf(service, table),
        replays: true,
        losesTies: true,
        badRows: "quarantine",
        maxBadRowShare: 1,
      },
      files: fetched,
      transaction: transactionOf(cursor),
      engine,
      signal,
      approve: ({ outcomes, changesTable }) =>
        claimCommit(service, cursor, {
          ...verdictOf(waiting, withUnread(outcomes)),
          changesTable: changesTable || outcomes.some(({ state }) => state === "loaded"),
        }),
    });
  });
}

/** Every file stays loaded. One that cannot be read again keeps its rows in the quarantine. */
function verdictOf(waiting: readonly FileRecord[], outcomes: readonly FileOutcome[]): Verdict {
  const byId = new Map(outcomes.map((outcome) => [outcome.id, outcome]));
  const firstLeft = waiting.findIndex(({ id }) => (byId.get(id)?.state ?? "deferred") === "deferred");
  const changes: RecordChange[] = [];
  const unread: string[] = [];
  let [rowsLoaded, rowsLeft] = [0, 0];
  for (const { id, key, rows: before = NO_ROWS } of waiting) {
    const { state = "deferred", rows = NO_ROWS, reason } = byId.get(id) ?? {};
    if (state === "rejected") unread.push(`${key}: ${reason}`);
    if (state !== "loaded") continue;
    // From the total, since a restore may have undone an earlier replay that the record has counted.
    const sound = before.read - rows.rejected;
    const filtered = Math.min((before.filtered ?? 0) + (rows.filtered ?? 0), sound - rows.applied);
    const superseded = Math.min(before.superseded + rows.superseded, sound - filtered - rows.applied);
    const counts = { applied: sound - filtered - superseded, superseded, rejected: rows.rejected };
    changes.push({ id, key, rows: { ...before, ...counts, ...(filtered > 0 && { filtered }) } });
    [rowsLoaded, rowsLeft] = [rowsLoaded + rows.applied + rows.superseded, rowsLeft + rows.rejected];
  }
  const next = firstLeft > 0 ? placeOf(waiting[firstLeft - 1] as FileRecord) : undefined;
  const metrics = { rowsLoaded, rowsLeft, unread: unread.slice(0, MAX_REASONS), next };
  return { outcomes: [], changes, ending: { state: "succeeded", rows: rowsLoaded, metrics } };
}
