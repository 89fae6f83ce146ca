import { DEFAULT_VALUE, generationOf } from "../../delta/data/constraints.ts";
import { isIdentity } from "../../delta/data/new-rows.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { and, column, literal, not, or } from "../../delta/expression/ast.ts";
import { parseAssignments, sqlOf } from "../../delta/operations/condition.ts";
import type { Clause } from "../../delta/operations/merge/bind.ts";
import type { StructField } from "../../delta/protocol/types.ts";
import { countByFile, deleteColumn, ownColumns } from "../engine/source-columns.ts";
import { countEvents, timelineColumns, withFollowsDelete } from "../engine/timeline.ts";
import { ALIASES, equalOn, eventColumns, quoted } from "../table/lookup.ts";
import { keyedMode, setting } from "./change-events.ts";
import type { EventMerge, EventTarget, Mode } from "./mode.ts";
import { hasKey, isFrom, timelineOf } from "./timeline.ts";

export const merge: Mode = keyedMode(mergeLatest);

/** Keeps each key's latest state. */
async function mergeLatest(target: EventTarget, rows: Relation): Promise<EventMerge> {
  const { settings, work, definition } = target;
  const { keys, sequence } = eventColumns(rows, settings);
  const [mark, { stands, isLast, isRefilled, followsDelete }] = [
    deleteColumn(work.engine),
    timelineColumns(work.engine),
  ];
  const isDelete = sqlOf(`source.${quoted(mark)}`);
  const all = { assignments: "all", except: [mark, isRefilled, followsDelete] } as const;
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

  const { entries, ranking, filled, remembered } = await timelineOf(target, rows);
  const upserts = and(isFrom(entries, "file"), column(stands), not(column(mark)));
  // A delete takes effect even as a repeat, since someone may have put its row back.
  const deletes = and(or(isFrom(entries, "file"), isFrom(entries, "truncated")), column(isLast), column(mark));
  const refills =
    filled.length > 0 ? and(isFrom(entries, "stored"), column(stands), column(isRefilled)) : literal(false);
  // A key that is deleted and then inserted again must lose the values that the files lack.
  const has = new Set([...rows.names, ...filled]);
  const lacking = definition.schema.fields.filter(
    (each) => !has.has(each.name) && !isIdentity(each) && !generationOf(each),
  );
  const isRenewed = lacking.length > 0 && settings.deleteWhen !== undefined;
  const source = (isRenewed ? withFollowsDelete(entries, ranking) : entries)
    .where(and(hasKey(keys), or(upserts, deletes, refills)))
    .with([{ name: isRefilled, expression: refills }])
    .pick([
      ...new Set([...ownColumns(rows, mark).names, ...filled, isRefilled, ...(isRenewed ? [followsDelete] : [])]),
    ]);
  const refill = filled.length > 0 ? [setting(filled, `source.${quoted(isRefilled)}`)] : [];
  const renew = isRenewed ? [renewing([...ownColumns(rows).names, ...filled], lacking, followsDelete)] : [];
  return { rows: source, request: requestWith(...refill, ...renew), counts: await countEvents(entries), remembered };
}

/** Makes a matched row what an insert would have made. */
function renewing(given: readonly string[], lacking: readonly StructField[], condition: string): Clause {
  const assignments = parseAssignments(
    Object.fromEntries([
      ...given.map((name) => [quoted(name), `source.${quoted(name)}`]),
      ...lacking.map(({ name, metadata }) => [quoted(name), metadata[DEFAULT_VALUE] ?? "NULL"]),
    ]),
  );
  return { when: "matched", action: "update", assignments, condition: sqlOf(`source.${quoted(condition)}`) };
}
