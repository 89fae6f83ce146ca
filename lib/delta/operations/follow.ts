import { setTimeout as sleep } from "node:timers/promises";
import { AlluviumError } from "../../errors.ts";
import { parseDuration } from "../../units.ts";
import { PlannedRows, type Row, type Rows } from "../data/rows.ts";
import type { EngineRequest } from "../engine/engine.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { type HistoryEntry, history } from "../log/history.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { changes, changesSchema } from "./changes.ts";
import { projectionOf, type ScanOptions } from "./scan.ts";

const COMMITS_PER_PAGE = 100;

export interface FollowOptions extends Omit<ScanOptions, "limit"> {
  /** The first version. To resume, give the last one handled plus 1. @default the one after the version that reads see */
  readonly from?: number;
  /** How long it waits before it looks again, as in `5s`. @default "1s" */
  readonly pollInterval?: string;
  /** Ends the loop, with no error. */
  readonly signal?: AbortSignal;
}

export interface FollowedCommit<Shape extends object = Row> extends HistoryEntry {
  /** As `changes` gives them. Without the change data feed, each row of a rewritten file is a delete and an insert. */
  readonly changes: Rows<Shape>;
}

/** Each commit once, in order, for as long as the caller listens. */
export async function* follow<Shape extends object>(
  log: DeltaLog,
  start: Snapshot,
  { from = start.version + 1, pollInterval = "1s", signal, ...scan }: FollowOptions,
  request: EngineRequest,
): AsyncGenerator<FollowedCommit<Shape>> {
  const waitMs = parseDuration(pollInterval);
  projectionOf(changesSchema(start.definition.schema), scan);
  for (let next = from; !signal?.aborted; ) {
    const latest = await log.snapshot();
    if (latest.metadata.id !== start.metadata.id)
      throw new AlluviumError("METADATA_CHANGED", "The table was deleted and made again. Open it, and follow from 0.");
    if (!Number.isSafeInteger(next) || next < 0 || next > latest.version + 1)
      throw new AlluviumError("VERSION_NOT_FOUND", `There is no version ${next}. The newest is ${latest.version}.`);
    const limit = Math.min(latest.version + 1 - next, COMMITS_PER_PAGE);
    if (limit === 0) {
      await sleep(waitMs, undefined, { signal }).catch(() => {});
      continue;
    }
    const commits = (await history(log, { limit, before: next + limit })).reverse();
    if (commits[0]?.version !== next) {
      const message = `Version ${next} has been cleaned from the log. Scan the table, and follow from the version after.`;
      throw new AlluviumError("VERSION_NOT_FOUND", message);
    }
    for (const commit of commits) {
      if (signal?.aborted) return;
      const plan = changes(log, { ...scan, from: commit.version, to: commit.version }, false);
      yield { ...commit, changes: new PlannedRows(plan, request) };
    }
    next += limit;
  }
}
