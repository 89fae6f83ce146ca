import { randomUUID } from "node:crypto";
import { localPathsOf, workspace } from "../../delta/data/workspace.ts";
import { Engine, newHiddenSuffix } from "../../delta/engine/engine.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { checkWritable } from "../../delta/protocol/features.ts";
import { restoreDefinition } from "../../delta/protocol/stored-definition.ts";
import { transact } from "../../delta/transaction/transact.ts";
import { commitLoad } from "../../load/distributed/commit.ts";
import { convert } from "../../load/distributed/convert.ts";
import { beginCutting, cut } from "../../load/distributed/cut.ts";
import { decide } from "../../load/distributed/match.ts";
import { survey } from "../../load/distributed/profile.ts";
import { rewrite } from "../../load/distributed/rewrite.ts";
import type { LargeLoad, Notes, Round, RoundName, Sequel } from "../../load/distributed/round.ts";
import { shuffle } from "../../load/distributed/shuffle.ts";
import { policyOf } from "../../load/settings/settings.ts";
import { isRejection } from "../../load/steps/read-batch.ts";
import { needsRetype, planRetype } from "../../load/table/retype.ts";
import { cursorAddress, type OpenCursor } from "../inbox/cursor.ts";
import { NO_ROWS } from "../inbox/reports.ts";
import { type JobResult, TASKS_FOLDER } from "../jobs/job.ts";
import { pinnedSnapshot } from "../jobs/pinned.ts";
import type { Done, JobContext, Pin, Plan, SplitJob } from "../jobs/split.ts";
import { readDocument } from "../records/documents.ts";
import { withScratch } from "../scratch.ts";
import { settingsOf } from "../settings/index.ts";
import type { Manifest, Outcome } from "./batch.ts";
import { concludeWithoutRows } from "./commit-decision.ts";
import { isLargeFile } from "./limits.ts";

const ROUNDS: Record<RoundName, Round<object, object>> = { cut, survey, convert, shuffle, decide, rewrite };

/** A task's result, or why it rejects the batch. */
type Result = { readonly result?: object; readonly refusal?: string };

/** Loads one open batch in rounds of tasks. It does nothing more once that batch has closed, or has another job. */
export function loadJob(context: JobContext, jobId: string, manifest: string): SplitJob<object, Result> {
  const { service, table, signal } = context;
  const log = service.lake.log(table);

  const openCursor = async (): Promise<OpenCursor | undefined> => {
    const cursor = await service.records.get(cursorAddress(table));
    if (cursor?.open?.manifest !== manifest || (cursor.open.job ?? jobId) !== jobId) return undefined;
    return { ...cursor, open: cursor.open };
  };

  const withLoad = <T>(
    cursor: OpenCursor,
    notes: Notes,
    snapshot: Snapshot | undefined,
    use: (load: LargeLoad) => Promise<T>,
  ): Promise<T> =>
    withScratch(service.resources, async (resources) => {
      const policy = policyOf(notes.settings);
      await using engine = await Engine.open(
        { engine: resources, signal },
        localPathsOf(log.store),
        notes.hiddenSuffix,
      );
      return await use({
        ...context,
        cursor,
        notes,
        policy,
        snapshot,
        definition: notes.definition && restoreDefinition(notes.definition, snapshot?.definition),
        work: workspace(engine, log.store, { targetFileSize: policy.maintenance?.targetFileSize }),
        companion: (name) => service.lake.companion(table, name),
      });
    });

  /** The fault of one file among several is found by loading them in halves. */
  const refuse = async (cursor: OpenCursor, { files }: Notes, reason: string): Promise<JobResult> => {
    const fenced = files.length > 1;
    const state = fenced ? "deferred" : "rejected";
    const outcomes = files.map(({ id }): Outcome => ({ id, state, reason, rows: NO_ROWS }));
    await concludeWithoutRows(service, cursor, { outcomes, fenced });
    return {};
  };

  const proceed = (
    cursor: OpenCursor,
    before: Notes,
    pinned: Snapshot | undefined,
    step: (load: LargeLoad) => Promise<Sequel>,
  ): Promise<JobResult | Plan<object>> =>
    withLoad(cursor, before, pinned, async (load) => {
      const sequel = await step(load);
      const notes = { ...before, ...sequel.notes };
      if ("tasks" in sequel)
        return { version: pinned?.version ?? -1, tableId: pinned?.metadata.id ?? "", tasks: sequel.tasks, notes };
      if (sequel.change) return commitLoad({ ...load, notes }, sequel.change);
      await concludeWithoutRows(service, cursor, { outcomes: sequel.notes.outcomes });
      return {};
    }).catch((error: unknown) => {
      if (isRejection(error)) return refuse(cursor, before, error.message);
      throw error;
    });

  const snapshotOf = async (pin: Pin): Promise<Snapshot | undefined> =>
    pin.version < 0 ? undefined : pinnedSnapshot(context, pin);
  const roundOf = (pin: Pin): Round<object, object> => ROUNDS[(pin.notes as Notes).round];

  return {
    async plan() {
      const cursor = await openCursor();
      if (!cursor) return {};
      const { files } = await readDocument<Manifest>(service.work, manifest);
      const notes: Notes = {
        round: "convert",
        settings: settingsOf(service.settings, table),
        files,
        folder: `${TASKS_FOLDER}${table}/${randomUUID()}/`,
        hiddenSuffix: newHiddenSuffix(),
        loadedAt: new Date().toISOString(),
      };
      const found = await log.latestForWriting();
      if (found) checkWritable(found.protocol);
      try {
        await withLoad(cursor, notes, found, async ({ work, policy: { declared } }) => {
          if (found && needsRetype(found, declared))
            await transact(log, { signal }, async (newest) => newest && planRetype(work, newest, declared));
        });
      } catch (error) {
        if (isRejection(error)) return refuse(cursor, notes, error.message);
        throw error;
      }
      return proceed(cursor, notes, await log.latest(), async (load) => {
        const pieces = isLargeFile(service, files) ? await beginCutting(load) : undefined;
        return pieces ?? { notes: { round: "convert" }, tasks: [{}] };
      });
    },

    async run(pin, task) {
      const cursor = await openCursor();
      if (!cursor) return {};
      try {
        return {
          result: await withLoad(cursor, pin.notes as Notes, await snapshotOf(pin), (load) =>
            roundOf(pin).run(load, task),
          ),
        };
      } catch (error) {
        if (isRejection(error)) return { refusal: error.message };
        throw error;
      }
    },

    async commit(pin, finished) {
      const cursor = await openCursor();
      if (!cursor) return {};
      const done: Done<object, object>[] = [];
      for await (const { task, result } of finished) {
        if (result.refusal) return refuse(cursor, pin.notes as Notes, result.refusal);
        // The task ran while the batch had another job. The batch gets a new one when this has ended.
        if (!result.result) return {};
        done.push({ task, result: result.result });
      }
      return proceed(cursor, pin.notes as Notes, await snapshotOf(pin), (load) => roundOf(pin).after(load, done));
    },
  };
}
