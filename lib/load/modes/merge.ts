import { Relation } from "../../delta/engine/relation.ts";
import { column, literal, not } from "../../delta/expression/ast.ts";
import type { Clause } from "../../delta/operations/merge/bind.ts";
import { sqlOf } from "../../delta/operations/update.ts";
import { deleteColumn, ownColumns } from "../engine/source-columns.ts";
import { rememberedDeletes } from "../side-tables/remembered-deletes.ts";
import { ALIASES, equalOn, eventColumns, quoted } from "../table/lookup.ts";
import { keyedMode, lastEvents, notOutranked } from "./change-events.ts";
import type { EventMerge, LookUp, Mode, Target } from "./mode.ts";

export const merge: Mode = keyedMode(mergeLatest);

/** Keeps each key's latest state. A delete is remembered, so that an older update cannot revive its key. */
async function mergeLatest(
  { work, settings, sideTables }: Target,
  rows: Relation,
  lookUp: LookUp,
): Promise<EventMerge> {
  const columns = eventColumns(rows, settings);
  const mark = deleteColumn(work.engine);
  // Each step that stores the events holds them all again, so a step that would drop none is left out.
  let events =
    (await rows.repeated(columns.keys).count()) > 0 ? await lastEvents(rows, settings, columns.keys).store() : rows;
  const remembers = columns.identity.length > columns.keys.length && settings.deleteWhen !== undefined;
  if (columns.identity.length > columns.keys.length) {
    const stored = await lookUp(events, columns.keys, [columns.sequence as string]);
    let current = notOutranked(events, stored, columns, literal(false));
    if (remembers) {
      // A delete is never too late for its own memory, which is written first and may have outlived a failed commit.
      const upserts = notOutranked(
        current.where(not(column(mark))),
        await rememberedDeletes(work, sideTables, events, columns),
        columns,
        literal(!settings.preset),
      );
      current = Relation.union([upserts, current.where(column(mark))]);
    }
    if ((await current.count()) < (await events.count())) events = await current.store();
  }
  const isDelete = sqlOf(`source.${quoted(mark)}`);
  const all = { assignments: "all", except: [mark] } as const;
  const clauses: Clause[] = [
    ...(settings.deleteWhen || settings.from
      ? [{ when: "matched", action: "delete", condition: isDelete } as const]
      : []),
    { when: "matched", action: "update", ...all },
    { when: "notMatched", action: "insert", ...all, condition: sqlOf(`NOT ${isDelete.text}`) },
  ];
  const request = { ...ALIASES, on: sqlOf(equalOn(columns.keys)), clauses };
  const deletes = remembers ? events.where(column(mark)).pick(columns.identity) : undefined;
  return { rows: ownColumns(events, mark), request, effective: events, deletes };
}
