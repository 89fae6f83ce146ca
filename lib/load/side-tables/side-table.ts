import { type Workspace, workspace } from "../../delta/data/workspace.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Clause } from "../../delta/operations/merge/bind.ts";
import { planMerge } from "../../delta/operations/merge/merge.ts";
import { sqlOf } from "../../delta/operations/update.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { asStored, mergeSchemas } from "../../delta/protocol/schema-evolution.ts";
import { transact } from "../../delta/transaction/transact.ts";
import { ALIASES, equalOn } from "../table/lookup.ts";
import { retype } from "../table/retype.ts";

const FORMAT = { "alluvium.formatVersion": "1" };

export const INSERT: Clause = { when: "notMatched", action: "insert", assignments: "all" };

/**
 * A side table is written just before its table's own commit, by a merge that changes nothing when repeated, so that
 * neither a crash nor a batch tried again in halves can double a row.
 */
export async function mergeIntoSideTable(
  { engine }: Workspace,
  log: DeltaLog,
  rows: Relation,
  on: readonly string[],
  clauses: readonly Clause[],
): Promise<void> {
  const work = workspace(engine, log.store);
  await retype(work, log, rows.schema);
  await transact(log, { signal: engine.signal }, (snapshot) => {
    const current = snapshot?.definition;
    const definition = redefine(current, {
      schema: current ? mergeSchemas(current.schema, rows.schema) : asStored(rows.schema),
      // A table with column mapping may have any name for a key.
      configuration: current?.configuration ?? {
        ...FORMAT,
        ...(rows.names.some((name) => /\W/.test(name)) ? { "delta.columnMapping.mode": "name" } : {}),
      },
    });
    return planMerge(work, snapshot, definition, { rows }, { ...ALIASES, on: sqlOf(equalOn(on)), clauses });
  });
}
