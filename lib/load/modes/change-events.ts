import { lastPerKey } from "../../delta/engine/ranking.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { and, column, compare, type Expression, not, or } from "../../delta/expression/ast.ts";
import { AlluviumError } from "../../errors.ts";
import { landedColumns } from "../engine/source-columns.ts";
import { fieldFor } from "../reading/format.ts";
import type { Policy } from "../settings/settings.ts";
import { deleteColumn } from "../steps/shape-rows.ts";

/** A merge's key and sequence, as the rows spell them. */
export interface EventColumns {
  readonly keys: readonly string[];
  readonly sequence?: string;
  /** The keys, and the sequence if there is one. */
  readonly identity: readonly string[];
}

export function eventColumns(rows: Relation, { keys = [], sequenceBy }: Policy): EventColumns {
  const spelt = (name: string): string => fieldFor(rows.schema, name)?.name ?? name;
  const sequence = sequenceBy && spelt(sequenceBy);
  return {
    keys: keys.map(spelt),
    sequence,
    identity: [...new Set([...keys.map(spelt), ...(sequence ? [sequence] : [])])],
  };
}

/** Refuses a file in which nothing says which of two differing rows is the later. A preset's files are in order. */
export async function checkOneRowPerKey(rows: Relation, policy: Policy, unit: string): Promise<void> {
  if (policy.preset) return;
  const { file, line, text, fault } = landedColumns(rows.engine);
  const { identity, sequence } = eventColumns(rows, policy);
  // With a sequence, a delete outranks a row that ties with it.
  const rivals = sequence ? rows.where(not(column(deleteColumn(rows.engine)))) : rows;
  const clashing = rivals
    .repeated([file, ...identity])
    .without(line, text, fault)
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
export function lastEvents(rows: Relation, policy: Policy, identity: readonly string[]): Relation {
  const { file, line } = landedColumns(rows.engine);
  const { sequence } = eventColumns(rows, policy);
  const first = sequence ? [sequence, ...(policy.preset ? [] : [deleteColumn(rows.engine)])] : [];
  return lastPerKey(rows, identity, [...first, file, line]);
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
