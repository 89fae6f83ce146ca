/** A rebuild loads every file again by the usual path, through a view of the service that has its own table and inbox. */

import { REBUILDS_FOLDER } from "../../load/terms.ts";
import type { RecordChange } from "../inbox/current-state.ts";
import { cursorAddress } from "../inbox/cursor.ts";
import type { FileRecord } from "../inbox/file-records.ts";
import { readDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import type { TableSettings } from "../settings/index.ts";

export interface RebuildPlan {
  readonly id: string;
  /** As they were when it began. */
  readonly settings: TableSettings;
  /** The key of the document with its files. */
  readonly files: string;
  readonly fileCount: number;
  /** When its records expire, in epoch seconds. */
  readonly expiresAt: number;
  /** The table that it was planned on. */
  readonly table?: { readonly id: string; readonly version: number; readonly erasedAt?: number };
}

export interface RebuildFiles {
  /** In landing order, as they stood. */
  readonly files: readonly FileRecord[];
  /** The ids of those whose rows are in the table. */
  readonly needed: readonly string[];
  /** For the files that are left out. */
  readonly leaving: readonly RecordChange[];
}

export async function rebuildView(service: Service, table: string, plan: string): Promise<Service> {
  const { id, settings, expiresAt } = await readDocument<RebuildPlan>(service.work, plan);
  return {
    ...service,
    settings: { tables: { [table]: settings } },
    lake: service.lake.rebuilding(table, id),
    records: service.records.scoped({ name: `rebuild#${id}`, expiresAt }),
    catalog: undefined,
    bus: undefined,
    rebuild: { plan, of: service },
    // Its files have been counted once already.
    observe: (event) => (event.kind === "settled" ? undefined : service.observe(event)),
  };
}

/** Deletes what rebuilds have loaded, unless one is running. One that starts later has written nothing that was listed. */
export async function deleteRebuilt({ lake, records }: Service, table: string): Promise<void> {
  const { store } = lake.log(table);
  const keys: string[] = [];
  for await (const { key } of store.list(REBUILDS_FOLDER)) keys.push(key);
  if (keys.length > 0 && !(await records.get(cursorAddress(table)))?.open?.rebuild) await store.delete(keys);
}
