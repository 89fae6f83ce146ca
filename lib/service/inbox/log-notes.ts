/** Anyone may write to a table or restore it, and no event tells of that. The service finds it in the log. */

import { type Commit, commitsBack, isInEffect, type Restore, restoreIn, type Snapshot } from "../../delta/log/index.ts";
import type { Action } from "../../delta/protocol/index.ts";
import { AlluviumError } from "../../errors.ts";
import type { CommitKind } from "../../load/terms.ts";
import { commitKindOf } from "../../load/terms.ts";
import type { Service } from "../service.ts";
import type { Cursor } from "./cursor.ts";
import { appIdOf, cursorAddress, type LogNotes } from "./cursor.ts";

const KEPT_VERSIONS = 100;
/** Fewer commits than this are read again rather than noted. */
const COMMITS_PER_NOTE = 20;

const EDIT = ["byHand", "edits"] as const;
/** The lists in which a commit of each kind is noted. A restore that names no version that the log has is an edit. */
const NOTED: Partial<Record<CommitKind, readonly ("byHand" | "edits" | "rebuilds")[]>> = {
  rebuild: ["rebuilds"],
  "insert or delete": ["byHand"],
  "direct load": EDIT,
  edit: EDIT,
  restore: EDIT,
};

export interface Following {
  /** Stores the notes however little they add, because the commits are about to go. */
  readonly isLastChance?: boolean;
  /** The table's cursor, if it has just been read. */
  readonly cursor?: Cursor;
  /** The same for the table. */
  readonly snapshot?: Snapshot;
  /** With more new commits than this, it gives the stored notes. */
  readonly mostCommits?: number;
}

/** Undefined when there is no table. */
export async function followLog(
  { records, lake }: Service,
  table: string,
  how: Following = {},
): Promise<LogNotes | undefined> {
  const { log: stored, resumedAfter = 0 } = how.cursor ?? (await records.get(cursorAddress(table))) ?? {};
  const log = lake.log(table);
  const snapshot = how.snapshot ?? (await log.latest());
  if (!snapshot) return undefined;
  const known = stored?.tableId === snapshot.metadata.id ? stored : noNotes(snapshot);
  const unread = snapshot.version - known.checked;
  if (unread <= 0 || unread > (how.mostCommits ?? Infinity)) return known;

  const restores: Restore[] = [];
  const found = { byHand: [] as number[], edits: [] as number[], rebuilds: [] as number[] };
  let oldest = snapshot.version + 1;
  for await (const commit of commitsBack(log, snapshot, known.checked)) {
    oldest = commit.version;
    const restore = await restoreIn(log, commit);
    if (restore) restores.unshift(restore);
    else
      for (const list of isOfEarlierInbox(commit, table, resumedAfter) ? EDIT : (NOTED[commitKindOf(commit)] ?? []))
        if (found[list].length < KEPT_VERSIONS) found[list].unshift(commit.version);
  }
  const notes: LogNotes = {
    tableId: known.tableId,
    checked: snapshot.version,
    restores: [...known.restores, ...restores],
    byHand: [...known.byHand, ...found.byHand].slice(-KEPT_VERSIONS),
    edits: [...known.edits, ...found.edits].slice(-KEPT_VERSIONS),
    rebuilds: [...known.rebuilds, ...found.rebuilds].slice(-KEPT_VERSIONS),
    unknown: oldest > known.checked + 1 ? oldest - 1 : known.unknown,
  };
  if (how.isLastChance || unread >= COMMITS_PER_NOTE || restores.length > 0)
    await records.update(cursorAddress(table), (cursor) =>
      cursor && (cursor.log?.tableId !== notes.tableId || cursor.log.checked < notes.checked)
        ? { ...cursor, log: notes }
        : undefined,
    );
  return notes;
}

function noNotes({ metadata }: Snapshot): LogNotes {
  return { tableId: metadata.id, checked: -1, restores: [], byHand: [], edits: [], rebuilds: [] };
}

/** The records of its files may have been lost. */
function isOfEarlierInbox(commit: Commit, table: string, resumedAfter: number): boolean {
  const isOld = ({ txn }: Action): boolean => txn?.appId === appIdOf({ table }) && txn.version <= resumedAfter;
  return resumedAfter > 0 && commit.actions({ skipFiles: true }).some(isOld);
}

/** Those of some noted versions that came after `after`, and that no rebuild or restore has undone. */
export function stillInEffect(notes: LogNotes | undefined, list: "byHand" | "edits", after = -1): number[] {
  const { rebuilds = [], restores = [], unknown = -1 } = notes ?? {};
  const since = Math.max(after, ...rebuilds.filter((version) => isInEffect(version, restores)));
  const versions = (notes?.[list] ?? []).filter((version) => version > since && isInEffect(version, restores));
  return unknown > since ? [unknown, ...versions] : versions;
}

/** Whether rows have been deleted by hand, or erased, and none has been changed. */
export function hasOnlyLostRows(notes: LogNotes | undefined, hasErased = false): boolean {
  return (hasErased || stillInEffect(notes, "byHand").length > 0) && stillInEffect(notes, "edits").length === 0;
}

/** For a refusal, which names what would be lost. */
export function changesByHand(notes: LogNotes | undefined, after = -1): string[] {
  const all = stillInEffect(notes, "byHand", after);
  const known = all.filter((version) => version !== notes?.unknown);
  return [
    ...(known.length > 0 ? [`the changes made by hand in version ${known.slice(-10).join(", ")}`] : []),
    ...(known.length < all.length
      ? [`any change made by hand up to version ${notes?.unknown}, of which the log no longer tells`]
      : []),
  ];
}

/** None if the table cannot be read. Reports are most needed then, and a load will say what is wrong. */
export async function restoresOf(service: Service, table: string, how?: Following): Promise<readonly Restore[]> {
  try {
    return (await followLog(service, table, how))?.restores ?? [];
  } catch (error) {
    if (error instanceof AlluviumError && !error.retryable) return [];
    throw error;
  }
}

/** The API's time is short. Past this many, a restore shows once a load or maintenance has read the log. */
const COMMITS_READ_AT_ONCE = 500;

/** For those who cannot wait for a batch: all of the table's restores if its records have yet to follow one, or else none. */
export async function unfollowedRestores(service: Service, table: string): Promise<readonly Restore[]> {
  const cursor = await service.records.get(cursorAddress(table));
  const restores = await restoresOf(service, table, { cursor, mostCommits: COMMITS_READ_AT_ONCE }).catch(
    (error: unknown) => (error instanceof AlluviumError ? [] : Promise.reject(error)),
  );
  return restores.length > (cursor?.restoresFollowed ?? 0) ? restores : [];
}
