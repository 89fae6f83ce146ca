/** Any engine may restore a table. Whoever next needs its side tables finds that in the log, and takes them back too. */

import { workspace } from "../../delta/data/workspace.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import { commitsBack, restoreIn } from "../../delta/log/restores.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { Timeline } from "../../delta/log/timeline.ts";
import { sqlOf } from "../../delta/operations/condition.ts";
import { planDelete } from "../../delta/operations/delete.ts";
import { planRestore } from "../../delta/operations/restore.ts";
import { membersOf } from "../../delta/protocol/actions.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { transact } from "../../delta/transaction/transact.ts";
import { hasCode } from "../../errors.ts";
import type { CommitKind } from "../table/commit-kind.ts";
import { commitKindOf } from "../table/commit-kind.ts";
import { LOADED_SIDE_TABLES, type Owner, SIDE_TABLES_FOLDER, SIDE_WRITES_APP_ID } from "../table/locations.ts";

/** Its `txn` version is the last RESTORE commit of the table that a side table has followed. */
const APP_ID = "alluvium-side-restores";
/** A longer search is made only for a table that has side tables. */
const COMMITS_READ_BLINDLY = 4;
const WRITTEN_AT = { deletes: "_deleted_at", moves: "_deleted_at", rejects: "rejected_at" } as const;

export interface Restoration {
  readonly at: Snapshot;
  readonly to: Snapshot;
  /** When `to` was committed. */
  readonly time: number;
}

/** Each shows that the restores up to the version it read have been followed. */
const SETTLING_KINDS: readonly CommitKind[] = ["load", "direct load", "correction", "rebuild", "refresh", "recompute"];

/** Oldest first. */
export async function unfollowedRestores({ log }: Owner, snapshot: Snapshot): Promise<Restoration[]> {
  const found: Restoration[] = [];
  let followed = -1;
  for await (const commit of commitsBack(log, snapshot)) {
    if (snapshot.version - commit.version === COMMITS_READ_BLINDLY && !(await hasSideTables(log))) return [];
    const restore = await restoreIn(log, commit);
    try {
      if (restore) {
        const [at, to] = [await log.snapshot(restore.at), await log.snapshot(restore.to)];
        found.unshift({ at, to, time: (await (await Timeline.of(log)).timeOf(to.version)) ?? 0 });
      }
    } catch (error) {
      if (!hasCode(error, "VERSION_UNREADABLE")) throw error;
    }
    if (SETTLING_KINDS.includes(commitKindOf(commit)))
      followed = Math.max(followed, Number(commit.info?.readVersion ?? -1));
    if (commit.version <= followed + 1) break;
  }
  return found;
}

async function hasSideTables({ store }: DeltaLog): Promise<boolean> {
  for (const folder of [...LOADED_SIDE_TABLES, "pending"])
    for await (const _ of store.list(`${SIDE_TABLES_FOLDER}/${folder}/`)) return true;
  return false;
}

const numberOf = (snapshot: Snapshot): bigint => snapshot.transactionVersion(SIDE_WRITES_APP_ID) ?? 0n;

export async function rewindSideTables(engine: Engine, { sideTables }: Owner, restore: Restoration): Promise<void> {
  const transaction = { appId: APP_ID, version: restore.at.version };
  for (const name of LOADED_SIDE_TABLES) {
    const log = sideTables(name);
    await transact(log, { transaction, signal: engine.signal }, async (snapshot): Promise<Change | undefined> => {
      // A later load has written to it, and had followed the restore first.
      if (!snapshot || numberOf(snapshot) > numberOf(restore.at)) return undefined;
      const version = await versionAt(log, snapshot, restore);
      if (version === snapshot.version) return undefined;
      const deleting = (where?: string): Promise<Change> =>
        planDelete(workspace(engine, log.store), snapshot, where ? sqlOf(where) : undefined);
      if (version < 0) return deleting();
      // A tag keeps no version of a side table. Rows that came later can still go, though none that has left comes back.
      return planRestore(log, snapshot, { version }).catch((error: unknown) =>
        hasCode(error, "VERSION_UNREADABLE")
          ? deleting(`${WRITTEN_AT[name]} > TIMESTAMP '${new Date(restore.time).toISOString()}'`)
          : Promise.reject(error),
      );
    });
  }
}

/** The side table's version that went with the restored one, or -1 if it came later. */
async function versionAt(log: DeltaLog, snapshot: Snapshot, { to, time }: Restoration): Promise<number> {
  let version = snapshot.version;
  for await (const commit of commitsBack(log, snapshot)) {
    const [txn] = membersOf(commit.actions({ skipFiles: true }), "txn");
    // The first release gave no numbers, and wrote just before its table's commit.
    if (!txn && commit.info?.operation !== "MERGE") continue;
    const isLater = txn
      ? txn.version > (txn.appId === APP_ID ? BigInt(to.version) : numberOf(to))
      : (commit.info?.timestamp ?? 0) > time;
    if (!isLater) break;
    version = commit.version - 1;
  }
  return version;
}
