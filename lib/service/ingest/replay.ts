import { join } from "node:path";
import { loadFiles } from "../../load/load-files.ts";
import { type FileOutcome, NO_ROWS } from "../../load/terms.ts";
import { quarantinedFiles } from "../../load/undo/index.ts";
import type { OpenCursor } from "../inbox/cursor.ts";
import type { FileLoad } from "../inbox/file-records.ts";
import { type FileRecord, inLandingOrder, placeOf, recordAddress, withReading } from "../inbox/file-records.ts";
import { loadsOf } from "../inbox/file-state.ts";
import { rankOf } from "../inbox/ledger.ts";
import { loadSettingsOf } from "../inbox/load-settings.ts";
import { keysNamed } from "../landing/routing.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { destinationOf } from "./attempt-batch.ts";
import type { Ended, Manifest, RecordChange } from "./batch-documents.ts";
import { claimCommit, endWithoutRows } from "./commit-decision.ts";
import { planCorrection } from "./correction.ts";
import { fetchFiles } from "./fetch-files.ts";
import { hasNewRestore, OutdatedError } from "./folds.ts";
import { canLoadLate } from "./landing-order.ts";
import { MAX_REASONS, oneBatchOf, rewritingOf } from "./limits.ts";

/**
 * Loads the quarantined rows that today's settings accept, from the files after the place `next`. Where those rows can
 * come in any order, it reads one batch of their files and nothing else. Otherwise folds give them their places.
 */
export async function replay(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  next: string,
  signal: AbortSignal,
): Promise<void> {
  const { table } = cursor;
  const settings = loadSettingsOf(service, table);
  const destination = destinationOf(service, cursor);
  const quarantined = await withScratch(service.resources, (engine) =>
    quarantinedFiles({ ...destination, settings, engine, signal }),
  );
  const records = await service.records.getEach(
    quarantined.flatMap(({ id, key: name }) => keysNamed(table, name).map((key) => recordAddress({ id, key, table }))),
  );
  const waiting = inLandingOrder(records.filter((record) => record !== undefined)).filter(
    (file) => placeOf(file) > next && loadsOf(file).length > 0,
  );
  const throughFolds = (): Promise<undefined> =>
    planCorrection(service, cursor, manifest, { replayed: waiting }, signal);
  if (waiting.length > 0 && !(await canLoadLate(service, table, waiting))) return throughFolds();

  const files = oneBatchOf(service, waiting).map((file) => ({
    ...file,
    rank: rankOf(file, loadsOf(file).at(-1) as FileLoad),
  }));
  await withScratch(service.resources, async (engine) => {
    const pathOf = (index: number): string => join(engine.scratchFolder, `landed-${index}`);
    const { fetched, withUnread } = await fetchFiles(
      service,
      cursor,
      { ...manifest, files },
      settings.source,
      pathOf,
      signal,
    );
    if (fetched.length === 0) return endWithoutRows(service, cursor, verdictOf(waiting, withUnread([])));
    await loadFiles({
      ...destination,
      settings,
      batch: { ...rewritingOf(service), storesSettings: true, replays: true, losesTies: true },
      files: fetched,
      engine,
      signal,
      async approve(proposal) {
        if (await hasNewRestore(service, cursor)) throw new OutdatedError();
        if (proposal.outcomes.some(({ lostTies }) => lostTies)) return throughFolds();
        return claimCommit(service, cursor, verdictOf(waiting, withUnread(proposal.outcomes)), proposal);
      },
    });
  });
}

/** Every file stays loaded. One that cannot be read again keeps its rows in the quarantine. */
function verdictOf(waiting: readonly FileRecord[], outcomes: readonly FileOutcome[]): Ended {
  const byId = new Map(outcomes.map((outcome) => [outcome.id, outcome]));
  const firstLeft = waiting.findIndex(({ id }) => (byId.get(id)?.state ?? "deferred") === "deferred");
  const changes: RecordChange[] = [];
  const unread: string[] = [];
  let [rowsLoaded, rowsLeft] = [0, 0];
  for (const file of waiting) {
    const { id, key, notes, rows: before = NO_ROWS } = file;
    const { state = "deferred", rows = NO_ROWS, reason, reading, setAside } = byId.get(id) ?? {};
    if (state === "rejected") unread.push(`${key}: ${reason}`);
    if (state !== "loaded") continue;
    // From the total, since an erase may have taken some of the rows that the record counts as bad.
    const sound = before.read - rows.rejected;
    const filtered = Math.min((before.filtered ?? 0) + (rows.filtered ?? 0), sound - rows.applied);
    const superseded = Math.min(before.superseded + rows.superseded, sound - filtered - rows.applied);
    const counts = { applied: sound - filtered - superseded, superseded, rejected: rows.rejected };
    // A file whose first reading is unknown is still told by the quarantine which of its rows have loaded.
    const loads = loadsOf(file).map((load) =>
      load.readings.length > 0 ? withReading(load, reading as string, setAside) : load,
    );
    const result = { state, notes, loads, rows: { ...before, ...counts, ...(filtered > 0 && { filtered }) } };
    if (rows.read > rows.rejected) changes.push({ id, key, type: "corrected", result });
    [rowsLoaded, rowsLeft] = [rowsLoaded + rows.applied + rows.superseded, rowsLeft + rows.rejected];
  }
  const next = firstLeft > 0 ? placeOf(waiting[firstLeft - 1] as FileRecord) : undefined;
  const metrics = { rowsLoaded, rowsLeft, unread: unread.slice(0, MAX_REASONS), next };
  return { kind: "ended", outcomes: [], changes, ending: { state: "succeeded", rows: rowsLoaded, metrics } };
}
