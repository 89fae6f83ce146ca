/** The steps of a rebuild after its plan. Each may be repeated, by any number of workers. */

import { isDeepStrictEqual } from "node:util";
import type { Snapshot } from "../../delta/log/index.ts";
import { erasedAt } from "../../delta/protocol/index.ts";
import { AlluviumError } from "../../errors.ts";
import { type FileOutcome, NO_ROWS } from "../../load/terms.ts";
import { swapIn } from "../../load/undo/index.ts";
import type { Deadline } from "../deadline.ts";
import type { RecordChange } from "../inbox/current-state.ts";
import { type OpenCursor, updateOpenBatch } from "../inbox/cursor.ts";
import { type FileRecord, newRecord, recordAddress } from "../inbox/file-records.ts";
import { followLog } from "../inbox/log-notes.ts";
import { registerRecords } from "../inbox/register.ts";
import { readDocument } from "../records/documents.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import type { Correction, Manifest, Verdict } from "./batch-documents.ts";
import { claimCommit, endWithoutRows, transactionOf } from "./commit-decision.ts";
import { deliveryMarker } from "./delivery.ts";
import { loadLimitsOf } from "./limits.ts";
import { changesByHand, checkLosses, named } from "./rebuild-plan.ts";
import { type RebuildFiles, type RebuildPlan, rebuildView } from "./rebuild-view.ts";

const FILES_PER_STEP = 500;

/** Puts the plan's files into the view's inbox, in their order. Returns whether all are there. */
export async function registerFiles(
  service: Service,
  view: Service,
  cursor: OpenCursor,
  deadline: Deadline,
): Promise<boolean> {
  const { plan, registered } = cursor.open.rebuild as NonNullable<OpenCursor["open"]["rebuild"]>;
  const { files: key, fileCount } = await readDocument<RebuildPlan>(service.work, plan);
  if (registered >= fileCount) return true;
  const { files } = await readDocument<RebuildFiles>(service.work, key);
  for (let done = registered; done < fileCount; ) {
    if (!deadline.allowsMore()) return false;
    const step = files
      .slice(done, done + FILES_PER_STEP)
      .map((file) => ({ ...file, size: file.discarded?.copySize ?? file.size }));
    const deliveries = new Map(step.flatMap((file) => file.deliveries ?? []).map((each) => [each.id, each]));
    await registerRecords(
      { ...view, queues: { ...view.queues, wake: async () => undefined } },
      step.map((file) => ({ ...newRecord(file, file.table), state: file.deliveries ? "waiting" : "pending" })),
      [...deliveries.values()].map((each) => deliveryMarker(each, cursor.table)),
    );
    done += step.length;
    await updateOpenBatch(service.records, cursor, (current) =>
      (current.open.rebuild?.registered ?? 0) < done
        ? { ...current, open: { ...current.open, rebuild: { plan, registered: done } } }
        : undefined,
    );
  }
  return true;
}

/** For when every file has its outcome in the view. */
export async function swapRebuilt(
  service: Service,
  cursor: OpenCursor,
  manifest: Manifest,
  deadline: Deadline,
): Promise<void> {
  const [{ table }, correction, key] = [cursor, manifest.correction as Correction, cursor.open.rebuild?.plan as string];
  const [plan, view] = [await readDocument<RebuildPlan>(service.work, key), await rebuildView(service, table, key)];
  const listed = await readDocument<RebuildFiles>(service.work, plan.files);
  const now = (await view.records.getEach(listed.files.map(recordAddress))) as FileRecord[];
  const outcomes = now.filter(({ id }) => id === manifest.files[0]?.id).map(outcomeOf);
  // The old version's rows stay.
  if (outcomes[0]?.state === "rejected") return endWithoutRows(service, cursor, { outcomes });
  const needed = new Set(listed.needed);
  const lost = now.filter(({ id, state }) => needed.has(id) && state === "rejected");
  checkLosses(correction, lost.length > 0 ? [`the rows of ${named(lost)}, now rejected (${lost[0]?.reason})`] : []);

  const changes = [...listed.leaving, ...listed.files.flatMap((before, at) => changeOf(before, now[at] as FileRecord))];
  const count = (wanted: FileRecord["state"]): number => now.filter(({ state }) => state === wanted).length;
  const metrics = { filesLoaded: count("loaded"), filesRejected: count("rejected") };
  const verdict = (rows: number): Verdict => ({ outcomes, changes, ending: { state: "succeeded", rows, metrics } });
  if (!plan.table && !(await view.lake.log(table).latest())) return endWithoutRows(service, cursor, verdict(0));
  await withScratch(service.resources, (engine) =>
    swapIn({
      log: service.lake.log(table),
      sideTables: service.lake.sideTables(table),
      rebuilt: { log: view.lake.log(table), sideTables: view.lake.sideTables(table) },
      transaction: transactionOf(cursor),
      engine,
      signal: deadline.signal,
      sliceBytes: loadLimitsOf(service).taskBytes,
      allowsMore: deadline.allowsMore,
      check: (snapshot) => checkUnchanged(service, table, plan, correction, snapshot),
      approve: ({ change, definition }) =>
        claimCommit(service, cursor, {
          ...verdict(change.metrics.numOutputRows ?? 0),
          definition,
          changesTable: true,
        }),
    }),
  );
}

function outcomeOf({ id, state, rows = NO_ROWS, reason, notes, digest, hasLineage }: FileRecord): FileOutcome {
  return { id, state: state as FileOutcome["state"], rows, reason, notes, digest, hasLineage };
}

function changeOf(
  before: FileRecord,
  { id, key, state, rows, reason, notes, digest, hasLineage }: FileRecord,
): RecordChange[] {
  if (before.state === "pending") return [];
  const change = { id, key, rows, notes, digest, hasLineage: hasLineage === true };
  if (state !== before.state) return [{ ...change, state, reason }];
  const isSame =
    before.rows?.rejected === rows?.rejected &&
    isDeepStrictEqual([before.reason, before.hasLineage === true], [reason, change.hasLineage]);
  return isSame ? [] : [{ ...change, reason }];
}

async function checkUnchanged(
  service: Service,
  table: string,
  plan: RebuildPlan,
  correction: Correction,
  snapshot: Snapshot | undefined,
): Promise<void> {
  const { id, version = -1, erasedAt: erased } = plan.table ?? {};
  const notes = await followLog(service, table);
  const wasRestored = notes?.restores.some(({ at }) => at > version);
  if (snapshot?.metadata.id !== id || erasedAt(snapshot?.definition) !== erased || wasRestored)
    throw new AlluviumError(
      "METADATA_CHANGED",
      "The table was restored, replaced or erased from during the rebuild, so nothing was changed. Try again.",
    );
  checkLosses(correction, changesByHand(notes, version));
}
