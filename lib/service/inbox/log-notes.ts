/** Anyone may write to a table or restore it, and no event tells of that. The service finds it in the log. */

import { type Commit, commitsBack, type Restore, restoreIn, type Snapshot } from "../../delta/log/index.ts";
import { type Action, ERASE_OPERATION } from "../../delta/protocol/index.ts";
import type { Service } from "../service.ts";
import { appIdOf, cursorAddress, type LogNotes } from "./cursor.ts";

const KEPT_VERSIONS = 100;
/** Fewer commits than this are read again rather than noted. */
const COMMITS_PER_NOTE = 20;

export interface Following {
  /** Stores the notes however little they add, because the commits are about to go. */
  readonly isLastChance?: boolean;
  /** With more new commits than this, it gives the stored notes. */
  readonly mostCommits?: number;
}

/** Undefined when there is no table. */
export async function followLog(
  { records, lake }: Service,
  table: string,
  how: Following = {},
): Promise<LogNotes | undefined> {
  const { log: stored, resumedAfter = 0 } = (await records.get(cursorAddress(table))) ?? {};
  const log = lake.log(table);
  const snapshot = await log.latest();
  if (!snapshot) return undefined;
  const known = stored?.tableId === snapshot.metadata.id ? stored : noNotes(snapshot);
  const unread = snapshot.version - known.checked;
  if (unread <= 0 || unread > (how.mostCommits ?? Infinity)) return known;

  const [restores, byHand, rebuilds]: [Restore[], number[], number[]] = [[], [], []];
  let oldest = snapshot.version + 1;
  for await (const commit of commitsBack(log, snapshot, known.checked)) {
    oldest = commit.version;
    const restore = await restoreIn(log, commit);
    if (restore) restores.unshift(restore);
    else if (isOfEarlierInbox(commit, table, resumedAfter)) byHand.unshift(commit.version);
    else if (isRebuild(commit)) rebuilds.unshift(commit.version);
    else if (byHand.length < KEPT_VERSIONS && isByHand(commit)) byHand.unshift(commit.version);
  }
  const notes: LogNotes = {
    tableId: known.tableId,
    checked: snapshot.version,
    restores: [...known.restores, ...restores],
    byHand: [...known.byHand, ...byHand].slice(-KEPT_VERSIONS),
    rebuilds: [...known.rebuilds, ...rebuilds].slice(-KEPT_VERSIONS),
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
  return { tableId: metadata.id, checked: -1, restores: [], byHand: [], rebuilds: [] };
}

function isBatch({ info }: Commit): boolean {
  return (info?.alluvium as { manifest?: string } | undefined)?.manifest !== undefined;
}

/** The records of its files may have been lost. */
function isOfEarlierInbox(commit: Commit, table: string, resumedAfter: number): boolean {
  const isOld = ({ txn }: Action): boolean => txn?.appId === appIdOf({ table }) && txn.version <= resumedAfter;
  return resumedAfter > 0 && commit.actions({ skipFiles: true }).some(isOld);
}

function isRebuild(commit: Commit): boolean {
  const { alluviumTakesBack, operationParameters } = commit.info ?? {};
  return isBatch(commit) && alluviumTakesBack === true && operationParameters?.predicate === undefined;
}

function isByHand(commit: Commit): boolean {
  const { operation = "", alluviumReshapes } = commit.info ?? {};
  if (isBatch(commit) || alluviumReshapes || operation === ERASE_OPERATION) return false;
  return (
    /COLUMN|CREATE|REPLACE/.test(operation) || commit.actions().some(({ add, remove }) => (add ?? remove)?.dataChange)
  );
}
