import { type Workspace, workspace } from "../../delta/data/workspace.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column, typedLiteral } from "../../delta/expression/ast.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Clause } from "../../delta/operations/merge/bind.ts";
import { planMerge } from "../../delta/operations/merge/merge.ts";
import { sqlOf } from "../../delta/operations/update.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { asStored, mergeSchemas } from "../../delta/protocol/schema-evolution.ts";
import { field } from "../../delta/protocol/types.ts";
import { transact } from "../../delta/transaction/transact.ts";
import { parseDuration } from "../../units.ts";
import { withPerFile } from "../engine/row-faults.ts";
import { landedColumns } from "../engine/source-columns.ts";
import { type EventColumns, eventColumns } from "../modes/change-events.ts";
import type { Policy } from "../settings/settings.ts";
import type { LandedFile } from "../steps/read-batch.ts";
import { ALIASES, equalOn, quoted, rowsForKeys } from "../table/lookup.ts";
import { planRetype } from "../table/retype.ts";

/**
 * The hidden tables beside a table. Each is written just before the table's own commit, by a merge that changes nothing
 * when repeated, so that neither a crash nor a batch tried again in halves can double a row.
 */

export type Companion = (name: string) => DeltaLog;

export const DELETES = "deletes";
export const REJECTS = "rejects";
const DELETED_AT = "_deleted_at";
const DEFAULT_DELETE_RETENTION = "30d";
const FORMAT = { "alluvium.formatVersion": "1" };

async function mergeInto(
  { engine }: Workspace,
  log: DeltaLog,
  rows: Relation,
  on: readonly string[],
  clauses: readonly Clause[],
): Promise<void> {
  const work = workspace(engine, log.store);
  const options = { signal: engine.signal };
  await transact(log, options, async (snapshot) => snapshot && planRetype(work, snapshot, rows.schema));
  await transact(log, options, (snapshot) => {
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

/** The key and sequence of each remembered delete of a key in `events`. */
export async function rememberedDeletes(
  work: Workspace,
  companion: Companion,
  events: Relation,
  { keys, identity }: EventColumns,
): Promise<Relation> {
  const log = companion(DELETES);
  return rowsForKeys(
    workspace(work.engine, log.store),
    await log.latestForWriting(),
    events,
    keys,
    identity.slice(keys.length),
  );
}

/** A history needs every delete for ever. Otherwise only a key's last is kept, for `deleteRetention`. */
export async function rememberDeletes(
  work: Workspace,
  companion: Companion,
  deletes: Relation,
  policy: Policy,
): Promise<void> {
  if ((await deletes.count()) === 0) return;
  const columns = eventColumns(deletes, policy);
  const timeAt = (time: number): string => new Date(time).toISOString();
  const rows = deletes.with([{ name: DELETED_AT, expression: typedLiteral("timestamp", timeAt(Date.now())) }]);
  const insert: Clause = { when: "notMatched", action: "insert", assignments: "all" };
  if (policy.history) return mergeInto(work, companion(DELETES), rows, columns.identity, [insert]);
  const sequence = quoted(columns.sequence as string);
  const expiry = timeAt(Math.max(0, Date.now() - parseDuration(policy.deleteRetention ?? DEFAULT_DELETE_RETENTION)));
  await mergeInto(work, companion(DELETES), rows, columns.keys, [
    {
      when: "matched",
      action: "update",
      assignments: "all",
      condition: sqlOf(`source.${sequence} > target.${sequence}`),
    },
    insert,
    { when: "notMatchedBySource", action: "delete", condition: sqlOf(`${DELETED_AT} < TIMESTAMP '${expiry}'`) },
  ]);
}

export async function quarantine(
  work: Workspace,
  companion: Companion,
  bad: readonly Relation[],
  files: readonly Pick<LandedFile, "id" | "key">[],
): Promise<void> {
  if (bad.length === 0) return;
  const { file, line, text, fault } = landedColumns(work.engine);
  const named = withPerFile(Relation.union(bad.map((rows) => rows.pick([file, line, text, fault]))), [
    { field: field("key", "string"), values: files.map(({ key }) => key) },
    { field: field("file_id", "string"), values: files.map(({ id }) => id) },
  ]);
  const columns = { key: "key", line, raw: text, reason: fault, file_id: "file_id" };
  const rows = named.select([
    ...Object.entries(columns).map(([name, source]) => ({ name, expression: column(source) })),
    { name: "rejected_at", expression: typedLiteral("timestamp", new Date().toISOString()) },
  ]);
  await mergeInto(
    work,
    companion(REJECTS),
    rows,
    ["file_id", "line"],
    [{ when: "notMatched", action: "insert", assignments: "all" }],
  );
}
