/** What the modes that merge by key have in common. */

import type { Relation } from "../../delta/engine/relation.ts";
import { column, not } from "../../delta/expression/ast.ts";
import { parseAssignments, sqlOf } from "../../delta/operations/condition.ts";
import type { Clause } from "../../delta/operations/merge/bind.ts";
import { planMerge } from "../../delta/operations/merge/merge.ts";
import type { StructType } from "../../delta/protocol/types.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { AlluviumError } from "../../errors.ts";
import { differingRows } from "../engine/differing-rows.ts";
import { deleteColumn } from "../engine/source-columns.ts";
import { UNCHANGED } from "../engine/unchanged-values.ts";
import type { Settings } from "../settings/settings.ts";
import { type Remembered, remember } from "../side-tables/remembered-deletes.ts";
import type { SideWrite } from "../side-tables/side-table.ts";
import { eventColumns, quoted, rowsForKeys } from "../table/lookup.ts";
import { withTruncates } from "../table/truncates.ts";
import type { EventMerge, EventTarget, MergeOf, Mode } from "./mode.ts";

export function keyedMode(mergeOf: MergeOf): Mode {
  return {
    mergeOf,
    checkFile: checkOneRowPerKey,
    canShareCommit,
    async apply(load) {
      const { work, snapshot, settings, groups, truncates = [] } = load;
      const definition = withTruncates(load.definition, truncates, settings);
      const lookUp: EventTarget["lookUp"] = (rows, wanted) => rowsForKeys(work, snapshot, rows, wanted);
      const events = await mergeOf({ ...load, definition, isNew: !snapshot, lookUp }, groups[0] as Relation);
      const { request, counts, remembered } = events;
      const merged = await planMerge(work, snapshot, definition, events, request);
      return {
        change: { ...merged, ...mergeChange(request.on.text), metrics: { ...merged.metrics, ...events.metrics } },
        counts,
        sideWrites: sideWritesOf(remembered, settings, !snapshot),
      };
    },
  };
}

/** It leaves out the clauses, which name hidden columns that would mean nothing in the table's history. */
export function mergeChange(predicate: string): Pick<Change, "operation" | "parameters"> {
  return { operation: "MERGE", parameters: { predicate: [predicate] } };
}

/** One merge sets one list of columns. */
function canShareCommit(earlier: StructType, later: StructType, settings: Settings): boolean {
  // A file that is read again has lost just the columns that its own readings exclude.
  const isExcluded = (name: string): boolean => !settings.rereadings && settings.isExcluded(name);
  const stored = ({ fields }: StructType): string =>
    fields
      .map(({ name }) => name)
      .filter((name) => !isExcluded(name) && !(settings.changeLog && name === UNCHANGED))
      .sort()
      .join("\0");
  return stored(earlier) === stored(later);
}

/** Refuses a file in which nothing says which of two differing rows is the later. A preset's rows are in order, and so are a followed table's. */
async function checkOneRowPerKey(rows: Relation, settings: Settings, unit: string): Promise<void> {
  const { keys, identity, sequence } = eventColumns(rows, settings);
  if (settings.semantics.hasChangeEvents) return settings.changeLog?.checkKeys(rows, keys, unit);
  if (settings.from) return;
  // With a sequence, a delete outranks a row that ties with it.
  const found = await differingRows(sequence ? rows.where(not(column(deleteColumn(rows.engine)))) : rows, identity);
  if (!found) return;
  const key = identity.map((name, at) => `${name} = ${found.values[at]}`).join(", ");
  const remedy =
    settings.semantics.replaces === "table"
      ? "A snapshot has one row for each key. Correct the file, or keys."
      : sequence
        ? "Keep one, or set sequenceBy to a column that tells them apart."
        : "Set sequenceBy to the column that says which is the latest.";
  throw new AlluviumError(
    "AMBIGUOUS_MERGE",
    `Rows that differ have ${key}${found.line ? `, one in ${unit} ${found.line}` : ""}. ${remedy}`,
  );
}

/** Sets some columns of a matched row to the source's. */
export function setting(names: readonly string[], condition: string): Clause {
  const assignments = parseAssignments(
    Object.fromEntries(names.map((name) => [quoted(name), `source.${quoted(name)}`])),
  );
  return { when: "matched", action: "update", assignments, condition: sqlOf(condition) };
}

/** A table that starts empty forgets what was remembered for an earlier one. */
export function sideWritesOf(remembered: EventMerge["remembered"], settings: Settings, isNew: boolean): SideWrite[] {
  return Object.entries(remembered).flatMap(([table, rows]) =>
    rows ? remember(table as Remembered, settings, rows, isNew) : [],
  );
}
