/** What the modes that merge by key have in common. */

import { lastPerKey } from "../../delta/engine/ranking.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { and, column, compare, type Expression, not, or } from "../../delta/expression/ast.ts";
import { planMerge } from "../../delta/operations/merge/merge.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { StructType } from "../../delta/protocol/types.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { AlluviumError } from "../../errors.ts";
import { deleteColumn, sourceColumns } from "../engine/source-columns.ts";
import { fieldFor } from "../schema/names.ts";
import type { Settings } from "../settings/settings.ts";
import { rememberDeletes } from "../side-tables/remembered-deletes.ts";
import { isAddedColumn } from "../table/definition.ts";
import { type EventColumns, eventColumns, rowsForKeys } from "../table/lookup.ts";
import type { MergeOf, Mode } from "./mode.ts";

export function keyedMode(mergeOf: MergeOf): Mode {
  return {
    mergeOf,
    checkFile: checkOneRowPerKey,
    canShareCommit,
    async apply(load) {
      const { work, snapshot, definition, settings, sideTables, groups } = load;
      const events = await mergeOf(load, groups[0] as Relation, (...asked) => rowsForKeys(work, snapshot, ...asked));
      const { request, effective, deletes } = events;
      return {
        change: { ...(await planMerge(work, snapshot, definition, events, request)), ...mergeChange(request.on.text) },
        effective: [effective],
        beforeCommit: deletes && (() => rememberDeletes(work, sideTables, deletes, settings)),
      };
    },
  };
}

/** It leaves out the clauses, which name hidden columns that would mean nothing in the table's history. */
export function mergeChange(predicate: string): Pick<Change, "operation" | "parameters"> {
  return { operation: "MERGE", parameters: { predicate: [predicate] } };
}

/** One merge sets one list of columns. And a key deleted and then inserted must lose those that the files lack. */
function canShareCommit(earlier: StructType, later: StructType, table: TableDefinition, settings: Settings): boolean {
  const stored = ({ fields }: StructType): string =>
    fields
      .map(({ name }) => name)
      .filter((name) => !settings.isExcluded(name))
      .sort()
      .join("\0");
  const isPartial = table.schema.fields.some(({ name }) => !isAddedColumn(name, settings) && !fieldFor(later, name));
  return stored(earlier) === stored(later) && !(isPartial && settings.deleteWhen);
}

/** Refuses a file in which nothing says which of two differing rows is the later. A preset's files are in order. */
async function checkOneRowPerKey(rows: Relation, settings: Settings, unit: string): Promise<void> {
  if (settings.preset) return;
  const { file, line, ordinal, text, fault } = sourceColumns(rows.engine);
  const { identity, sequence } = eventColumns(rows, settings);
  // With a sequence, a delete outranks a row that ties with it.
  const rivals = sequence ? rows.where(not(column(deleteColumn(rows.engine)))) : rows;
  const clashing = rivals
    .repeated([file, ...identity])
    .without(line, ordinal, text, fault)
    .distinct()
    .repeated([file, ...identity]);
  const [found] = await rivals
    .joinUsing(clashing, [file, ...identity], "semi")
    .pick([line, ...identity])
    .texts(1);
  if (!found) return;
  const key = identity.map((name, at) => `${name} = ${found[at + 1]}`).join(", ");
  const remedy = sequence
    ? "Keep one, or set sequenceBy to a column that tells them apart."
    : "Set sequenceBy to the column that says which is the latest.";
  throw new AlluviumError(
    "AMBIGUOUS_MERGE",
    `Rows that differ have ${key}${found[0] ? `, one in ${unit} ${found[0]}` : ""}. ${remedy}`,
  );
}

/** The event that stands for each value of `identity`: the highest sequence, and then the last landed. */
export function lastEvents(rows: Relation, settings: Settings, identity: readonly string[]): Relation {
  const { file, line, ordinal } = sourceColumns(rows.engine);
  const { sequence } = eventColumns(rows, settings);
  const first = sequence ? [sequence, ...(settings.preset ? [] : [deleteColumn(rows.engine)])] : [];
  return lastPerKey(rows, identity, [...first, file, line, ordinal]);
}

/** The events that no row of `known` outranks. `tieLoses` says for which events an equal sequence is too late. */
export function notOutranked(
  events: Relation,
  known: Relation,
  { keys, sequence }: EventColumns,
  tieLoses: Expression,
): Relation {
  const theirs = (name: string): string => events.engine.hidden(`known${known.names.indexOf(name)}`);
  const [stored, own] = [column(theirs(sequence as string)), column(sequence as string)];
  const later = or(compare(">", stored, own), and(tieLoses, compare("=", stored, own)));
  return events.join(
    known.rename(theirs),
    and(...keys.map((key) => compare("=", column(key), column(theirs(key)))), later),
    "anti",
  );
}
