import type { Relation } from "../../delta/engine/relation.ts";
import { and, column, literal, not, or } from "../../delta/expression/ast.ts";
import { sqlOf } from "../../delta/operations/condition.ts";
import type { Clause } from "../../delta/operations/merge/bind.ts";
import { countByFile, deleteColumn, ownColumns } from "../engine/source-columns.ts";
import { countEvents, timelineColumns } from "../engine/timeline.ts";
import { ALIASES, equalOn, eventColumns, quoted } from "../table/lookup.ts";
import { keyedMode, setting } from "./change-events.ts";
import type { EventMerge, EventTarget, Mode } from "./mode.ts";
import { hasKey, isFrom, timelineOf } from "./timeline.ts";

export const merge: Mode = keyedMode(mergeLatest);

/** Keeps each key's latest state. */
async function mergeLatest(target: EventTarget, rows: Relation): Promise<EventMerge> {
  const { settings, work } = target;
  const { keys, sequence } = eventColumns(rows, settings);
  const [mark, { stands, isLast, isRefilled }] = [deleteColumn(work.engine), timelineColumns(work.engine)];
  const isDelete = sqlOf(`source.${quoted(mark)}`);
  const all = { assignments: "all", except: [mark, isRefilled] } as const;
  const requestWith = (...first: Clause[]): EventMerge["request"] => ({
    ...ALIASES,
    on: sqlOf(equalOn(keys)),
    clauses: [
      ...(settings.deleteWhen || settings.from
        ? [{ when: "matched", action: "delete", condition: isDelete } as const]
        : []),
      ...first,
      { when: "matched", action: "update", ...all },
      { when: "notMatched", action: "insert", ...all, condition: sqlOf(`NOT ${isDelete.text}`) },
    ],
  });

  // A timeline holds all the rows again, so it is left out where every row takes effect.
  if (!sequence && !(await rows.hasRepeats(keys))) {
    const counts = [...(await countByFile([rows]))].map(([file, applied]) => [file, { applied }]);
    return { rows: ownColumns(rows, mark), request: requestWith(), counts: Object.fromEntries(counts), remembered: {} };
  }

  const { entries, filled, remembered } = await timelineOf(target, rows);
  const upserts = and(isFrom(entries, "file"), column(stands), not(column(mark)));
  // A delete takes effect even as a repeat, since someone may have put its row back.
  const deletes = and(or(isFrom(entries, "file"), isFrom(entries, "truncated")), column(isLast), column(mark));
  const refills =
    filled.length > 0 ? and(isFrom(entries, "stored"), column(stands), column(isRefilled)) : literal(false);
  const source = entries
    .where(and(hasKey(keys), or(upserts, deletes, refills)))
    .with([{ name: isRefilled, expression: refills }])
    .pick([...new Set([...ownColumns(rows, mark).names, ...filled, isRefilled])]);
  const refill = filled.length > 0 ? [setting(filled, `source.${quoted(isRefilled)}`)] : [];
  return { rows: source, request: requestWith(...refill), counts: await countEvents(entries), remembered };
}
