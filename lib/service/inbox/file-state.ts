/**
 * A file has one state, which is stored in its record. `nextRecord` gives the record after each thing that can happen.
 *
 *     waiting -> pending -> loaded | empty | duplicate | rejected        a batch has settled it
 *                   ^------ rejected; for a delivery also empty, duplicate and undone        reopened
 *     rejected -> rejected, and not counted as missing until it has another state        dismissed
 *     any settled state -> loaded | empty | rejected | duplicate | replaced | unloaded | waiting        corrected
 *     any settled state -> one that it has had, or undone        restored
 *     any state -> unloaded, with no past for a restore to go back to        dropped
 *
 * Every event may come twice, or late from a worker that has been overtaken, and then changes nothing.
 */

import type { Restore } from "../../delta/log/index.ts";
import { isInEffect } from "../../delta/log/index.ts";
import type { Delivery, FileLoad, FileRecord, FileState, Turn } from "./file-records.ts";

/** A part that never changes is in every delivery of its folder, and a record must fit its item. */
const KEPT_TURNS = 100;

export const REASONS = {
  replaced: "A newer version of its key took its rows out.",
  unloaded: "Its rows were taken out. Land it again to load it.",
  dropped: "Its table was dropped. Land it again to load it.",
  undone: "A restore took its rows out. Land it again to load it.",
  rejected: "It was rejected, and a restore has undone what became of it after that. Retry it.",
  redacted: "An erase deleted it before it had loaded, and kept a copy of its other rows. Retry it to load those.",
  discarded: "An erase deleted this version, which had never been taken in.",
  duplicate: "The same bytes were the last to be loaded under this key.",
} as const;

/** What has become of a file. */
export type FileResult = Pick<Turn, "state" | "rows" | "loads" | "isUnrouted"> &
  Pick<FileRecord, "reason" | "cause" | "notes" | "rank" | "digest" | "detected" | "isRepeat">;

/** What a batch does to the record of a file that is not its own. */
export type Correction =
  | { readonly type: "corrected"; readonly result: FileResult }
  | { readonly type: "noted"; readonly reason: string }
  | { readonly type: "dropped" }
  /** `undone` are the versions of its turns that are not in effect after the table's first `count` restores. */
  | { readonly type: "restored"; readonly count: number; readonly undone: readonly number[] };

/** The batch that is being settled, and the version that it has committed. */
interface Settling {
  readonly batch: number;
  readonly version?: number;
}

export type FileEvent =
  | {
      readonly type: "reopened";
      readonly generation: number;
      readonly delivery?: Delivery;
      readonly waives?: readonly string[];
    }
  | { readonly type: "dismissed"; readonly generation: number }
  | { readonly type: "moved"; readonly generation: number; readonly batch: number; readonly rank?: number }
  | ({
      readonly type: "settled";
      readonly generation: number;
      readonly result: FileResult;
      readonly delivery?: Delivery;
    } & Settling)
  | (Correction & Settling)
  | Extract<Correction, { type: "restored" }>;

/** Undefined if the event leaves the record as it is. */
export function nextRecord(record: FileRecord, event: FileEvent): FileRecord | undefined {
  const { state, generation, changedBy = 0 } = record;
  switch (event.type) {
    case "reopened": {
      const states = ["rejected", "waiting", ...(event.delivery ? ["duplicate", "empty", "undone"] : [])];
      if (generation >= event.generation || !states.includes(state)) return undefined;
      const cleared = {
        rows: undefined,
        reason: undefined,
        cause: undefined,
        notes: undefined,
        isDismissed: undefined,
      };
      const waived = event.waives && { waived: [...new Set([...(record.waived ?? []), ...event.waives])] };
      return {
        ...inDelivery(record, event.delivery),
        ...cleared,
        ...waived,
        generation: event.generation,
        state: "pending",
      };
    }
    case "dismissed":
      if (state !== "rejected" || generation !== event.generation || record.isDismissed) return undefined;
      return { ...record, isDismissed: true };
    case "moved":
      if (state !== "pending" || generation !== event.generation) return undefined;
      return { ...record, lane: "large", movedIn: event.batch, rank: event.rank, generation: generation + 1 };
    case "settled": {
      const { result, delivery, batch, version } = event;
      if (generation !== event.generation) return undefined;
      const since = result.loads && version;
      if (state === "pending") return withTurn(inDelivery(record, delivery), result, since, delivery !== undefined);
      // A file that had loaded before its delivery came again stays loaded, whatever has become of that.
      if (
        state !== "loaded" ||
        !delivery ||
        changedBy >= batch ||
        record.turns?.some((turn) => since !== undefined && turn.since === since)
      )
        return undefined;
      if (result.state === "rejected") return { ...record, reason: result.reason, changedBy: batch };
      const again = result.loads ? withTurn(record, result, since, true) : record;
      return { ...inDelivery(again, delivery), changedBy: batch };
    }
    case "corrected": {
      // A file that has been retried meanwhile gets its own batch, unless its rows are concerned.
      const isLeftAlone = state === "pending" && !event.result.loads && loadsOf(record).length === 0;
      if (changedBy >= event.batch || isLeftAlone) return undefined;
      return { ...withTurn(record, event.result, event.version, false), changedBy: event.batch };
    }
    case "noted":
      return changedBy >= event.batch ? undefined : { ...record, reason: event.reason, changedBy: event.batch };
    case "dropped": {
      if (changedBy >= event.batch) return undefined;
      const result = { state: "unloaded", reason: REASONS.dropped } as const;
      const afresh = { ...record, turns: [], restoresFollowed: undefined, changedBy: event.batch };
      return withTurn(afresh, result, undefined, false);
    }
    case "restored":
      return (record.restoresFollowed ?? 0) >= event.count ? undefined : restored(record, event.count, event.undone);
  }
}

function withTurn(record: FileRecord, result: FileResult, since: number | undefined, addsLoads: boolean): FileRecord {
  const { state, rows = record.rows, loads, isUnrouted, reason, cause, notes, isRepeat } = result;
  const { rank = record.rank, digest = record.digest, detected = record.detected } = result;
  const turn: Turn = { state, since, rows, loads, isUnrouted, ...(addsLoads && loads && { addsLoads }) };
  // Of the turns that took no commit, only the last can matter.
  const earlier = (record.turns ?? []).filter((each) => since !== undefined || each.since !== undefined);
  const turns = [...earlier, turn].slice(-KEPT_TURNS);
  return {
    ...record,
    state,
    rows,
    reason,
    cause,
    isDismissed: state === "rejected" ? record.isDismissed : undefined,
    notes,
    isRepeat,
    rank,
    digest,
    detected,
    turns,
    version: versionOf(turns),
  };
}

function restored(record: FileRecord, count: number, undone: readonly number[]): FileRecord {
  const turns = (record.turns ?? []).map((turn) => ({
    ...turn,
    isUndone: undone.includes(turn.since ?? -1) || undefined,
  }));
  const followed = { ...record, turns, restoresFollowed: count };
  const turn = standingTurn(turns);
  if (!turn?.loads && (record.state === "pending" || turns.length === 0)) return followed;
  const { state = "undone", rows = record.rows } = turn ?? {};
  const reason = state === record.state ? record.reason : (REASONS as Partial<Record<FileState, string>>)[state];
  const { cause, isDismissed }: Partial<FileRecord> = state === record.state ? record : {};
  // A retry that has been undone no longer gives the file its place.
  const rank = state === "rejected" && record.state !== state ? undefined : record.rank;
  return { ...followed, state, rows, reason, cause, isDismissed, rank, version: versionOf(turns) };
}

/** A turn that took no commit took no rows out, so it gives way to one whose rows a restore has brought back. */
export function standingTurn(turns: readonly Turn[] = []): Turn | undefined {
  const inEffect = turns.filter(({ isUndone }) => !isUndone);
  const committed = inEffect.findLast(({ since }) => since !== undefined);
  return committed?.loads ? committed : inEffect.at(-1);
}

const committedTurns = (turns: readonly Turn[] = []): Turn[] =>
  turns.filter(({ since, isUndone }) => since !== undefined && !isUndone);

/** The version from which it has been loaded without a break. */
function versionOf(turns: readonly Turn[]): number | undefined {
  const committed = committedTurns(turns);
  return committed[committed.findLastIndex(({ state }) => state !== "loaded") + 1]?.since;
}

/** Whether it was rejected, and is still wanted. */
export function awaitsRetry({ state, isDismissed }: FileRecord): boolean {
  return state === "rejected" && !isDismissed;
}

/** The file's entries in the ledger. It has none if it does not count. */
export function loadsOf({ turns }: FileRecord): readonly FileLoad[] {
  const committed = committedTurns(turns);
  const first = Math.max(
    0,
    committed.findLastIndex(({ addsLoads }) => !addsLoads),
  );
  return committed.slice(first).flatMap(({ loads = [] }) => loads);
}

/** The event by which a record follows its table's restores. Undefined if they change nothing in it. */
export function restoring(
  { turns = [] }: FileRecord,
  restores: readonly Restore[],
): Extract<Correction, { type: "restored" }> | undefined {
  const undone = turns.flatMap(({ since }) => (since === undefined || isInEffect(since, restores) ? [] : since));
  const isSame = turns.every(({ since = -1, isUndone = false }) => undone.includes(since) === isUndone);
  return isSame ? undefined : { type: "restored", count: restores.length, undone };
}

/** The record as it will be once it has followed them. */
export function afterRestores(record: FileRecord, restores: readonly Restore[]): FileRecord {
  const event = restoring(record, restores);
  return (event && nextRecord(record, event)) ?? record;
}

function inDelivery(record: FileRecord, delivery: Delivery | undefined): FileRecord {
  if (!delivery) return record;
  const others = (record.deliveries ?? []).filter(({ id }) => id !== delivery.id);
  return { ...record, deliveries: [...others, delivery].slice(-KEPT_TURNS) };
}
