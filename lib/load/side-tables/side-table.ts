/** The row work of a write to a side table. */

import { readStaged, rowCountOf, type StagedRows, stageRows } from "../../delta/data/staged.ts";
import { workspace } from "../../delta/data/workspace.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { sqlOf } from "../../delta/operations/condition.ts";
import type { Clause } from "../../delta/operations/merge/bind.ts";
import { planMerge } from "../../delta/operations/merge/merge.ts";
import { planWrite } from "../../delta/operations/write.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { asStored, mergeSchemas } from "../../delta/protocol/schema-evolution.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { type AppTransaction, transact } from "../../delta/transaction/transact.ts";
import { type Owner, SIDE_TABLE_FORMAT, type SideTableName } from "../table/locations.ts";
import { ALIASES, equalOn } from "../table/lookup.ts";
import { retype } from "../table/retype.ts";

/** Rows to insert, unless the table has them. */
export interface SideWrite {
  readonly table: SideTableName;
  readonly rows: Relation;
  /** The columns that identify a row. */
  readonly on: readonly string[];
  /** Whether they replace those that it has. */
  readonly updates?: boolean;
  /** A condition for the other rows that are deleted. */
  readonly expired?: string;
  /** Deletes the expired rows even if there are none to insert. */
  readonly prunes?: boolean;
  /** Deletes every existing row first. */
  readonly replaces?: boolean;
}

export type StagedWrite = Omit<SideWrite, "rows"> & { readonly rows: StagedRows };

/** Gives nothing for a write that would change nothing. */
export async function stageWrite(write: SideWrite, { log, sideTables }: Owner, prefix: string): Promise<StagedWrite[]> {
  const rows = await stageRows(write.rows, log.store, prefix);
  const isNeeded =
    rowCountOf(rows) > 0 || ((write.replaces || write.prunes) && (await sideTables(write.table).latest()));
  return isNeeded ? [{ ...write, rows }] : [];
}

export async function applyWrite(
  engine: Engine,
  owner: Owner,
  { table, rows: staged, on, updates, expired, replaces }: StagedWrite,
  transaction: AppTransaction,
): Promise<void> {
  const log = owner.sideTables(table);
  const work = workspace(engine, log.store);
  const rows = await readStaged(engine, owner.log.store, staged);
  if (!replaces) await retype(work, log, rows.schema);
  await transact(log, { transaction, signal: engine.signal }, (snapshot): Promise<Change> => {
    const current = snapshot?.definition;
    const definition = redefine(current, {
      schema: current && !replaces ? mergeSchemas(current.schema, rows.schema) : asStored(rows.schema),
      configuration: {
        ...(current?.configuration ?? SIDE_TABLE_FORMAT),
        // A table with column mapping may have any name for a key.
        ...(rows.names.some((name) => /\W/.test(name)) ? { "delta.columnMapping.mode": "name" } : {}),
      },
    });
    if (replaces) return planWrite(work, snapshot, definition, { parts: () => [rows] }, { mode: "overwrite" });
    const clauses: Clause[] = [
      ...(updates ? [{ when: "matched", action: "update", assignments: "all" } as const] : []),
      { when: "notMatched", action: "insert", assignments: "all" },
      ...(expired ? [{ when: "notMatchedBySource", action: "delete", condition: sqlOf(expired) } as const] : []),
    ];
    return planMerge(work, snapshot, definition, { rows }, { ...ALIASES, on: sqlOf(equalOn(on)), clauses });
  });
}
