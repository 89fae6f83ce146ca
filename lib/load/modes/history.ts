import { withNext } from "../../delta/engine/ranking.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column, literal, not } from "../../delta/expression/ast.ts";
import type { Clause } from "../../delta/operations/merge/bind.ts";
import { parseAssignments, sqlOf } from "../../delta/operations/update.ts";
import { deleteColumn, ownColumns } from "../engine/source-columns.ts";
import { rememberedDeletes } from "../side-tables/remembered-deletes.ts";
import { VALIDITY } from "../table/definition.ts";
import { ALIASES, equalOn, eventColumns, quoted } from "../table/lookup.ts";
import { keyedMode, lastEvents } from "./change-events.ts";
import type { EventMerge, LookUp, Mode, Target } from "./mode.ts";

export const history: Mode = keyedMode(mergeHistory);

/** Keeps every state of each key, valid from its own sequence up to the key's next event. */
async function mergeHistory(
  { work, settings, sideTables }: Target,
  rows: Relation,
  lookUp: LookUp,
): Promise<EventMerge> {
  const columns = eventColumns(rows, settings);
  const { keys, identity } = columns;
  const sequence = columns.sequence as string;
  const [mark, landed] = [deleteColumn(work.engine), work.engine.hidden("isNew")];
  const marked = (each: Relation, deletes: boolean): Relation =>
    each.with([{ name: mark, expression: literal(deletes) }]);

  const events = await lastEvents(rows, settings, [...identity, mark]).store();
  const known = [
    marked(await lookUp(events, keys, [sequence]), false),
    marked(await rememberedDeletes(work, sideTables, events, columns), true),
  ];
  const timeline = withNext(
    Relation.union([events.pick([...identity, mark]), ...known]).distinct(),
    VALIDITY.to,
    keys,
    [sequence, mark],
  );
  const states = ownColumns(events.where(not(column(mark))))
    .without(...Object.values(VALIDITY))
    .with([{ name: landed, expression: literal(true) }]);
  const source = timeline
    .where(not(column(mark)))
    .without(mark)
    .joinUsing(states, identity, "left")
    .with([{ name: VALIDITY.from, expression: column(sequence) }]);

  const all = { assignments: "all", except: [landed] } as const;
  const end = VALIDITY.to;
  const clauses: Clause[] = [
    { when: "matched", action: "update", ...all, condition: sqlOf(`source.${quoted(landed)}`) },
    {
      when: "matched",
      action: "update",
      assignments: parseAssignments({ [end]: `source.${end}` }),
      condition: sqlOf(`NOT (target.${end} <=> source.${end})`),
    },
    { when: "notMatched", action: "insert", ...all },
  ];
  const request = { ...ALIASES, on: sqlOf(equalOn(identity)), clauses };
  return { rows: source, request, effective: events, deletes: events.where(column(mark)).pick(identity) };
}
