/** A restore changes no record. A file's state is worked out from its record and the table's restores. */

import { isInEffect, type Restore } from "../../delta/log/index.ts";
import type { Service } from "../service.ts";
import { type FileRecord, inLandingOrder, type TableKey, versionsOfKey } from "./file-records.ts";
import { followLog } from "./log-notes.ts";

const KEPT_STATES = 20;
const UNDONE = "A restore took its rows out. Land it again to load it.";

export const REPLACED = { state: "replaced", reason: "A newer version of its key took its rows out." } as const;

/** What a batch changes in the record of a file that an earlier one settled. */
export type RecordChange = Pick<FileRecord, "id" | "key"> &
  Partial<Pick<FileRecord, "state" | "rows" | "reason" | "notes" | "digest" | "hasLineage">>;

/** The record as it stands after some restores. */
export function currentStateOf(record: FileRecord, restores: readonly Restore[]): FileRecord {
  const holds = ({ since }: { since?: number }): boolean => since === undefined || isInEffect(since, restores);
  if (holds({ since: record.changedIn ?? record.version })) return record;
  const { state = "undone", since } = record.earlier?.findLast(holds) ?? {};
  return {
    ...record,
    state,
    version: state === "loaded" ? since : undefined,
    reason: state === "loaded" ? undefined : UNDONE,
  };
}

export async function restoresOf(service: Service, table: string): Promise<readonly Restore[]> {
  return (await followLog(service, table))?.restores ?? [];
}

/** In landing order. */
export async function currentVersions(
  service: Service,
  file: TableKey,
  restores: readonly Restore[],
): Promise<FileRecord[]> {
  return inLandingOrder(await versionsOfKey(service.records, file)).map((record) => currentStateOf(record, restores));
}

/** Undefined if this batch, or a later one, has changed the record already. */
export function changedRecord(
  record: FileRecord,
  change: RecordChange,
  batch: number,
  version?: number,
): FileRecord | undefined {
  if (record.state === "pending" || (record.changedBy ?? 0) >= batch) return undefined;
  const changed = { ...record, ...change, changedBy: batch };
  if (!change.state) return changed;
  const earlier = [...(record.earlier ?? []), { state: record.state, since: record.changedIn ?? record.version }];
  return {
    ...changed,
    reason: change.reason,
    version: change.state === "loaded" ? version : undefined,
    changedIn: version,
    earlier: earlier.slice(-KEPT_STATES),
  };
}
