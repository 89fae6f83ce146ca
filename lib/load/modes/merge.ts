import type { Workspace } from "../../delta/data/workspace.ts";
import { withNext } from "../../delta/engine/ranking.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column, literal, not } from "../../delta/expression/ast.ts";
import type { Clause, MergeRequest } from "../../delta/operations/merge/bind.ts";
import { parseAssignments, sqlOf } from "../../delta/operations/update.ts";
import type { Policy } from "../settings/settings.ts";
import { type Companion, rememberedDeletes } from "../side-tables/side-table.ts";
import { deleteColumn, ownColumns } from "../steps/shape-rows.ts";
import { VALIDITY } from "../table/definition.ts";
import { ALIASES, equalOn, quoted } from "../table/lookup.ts";
import { eventColumns, lastEvents, notOutranked } from "./change-events.ts";

interface Merging {
  readonly work: Workspace;
  readonly policy: Policy;
  readonly companion: Companion;
}

/** What the table holds for the keys in `rows`: the key columns and `others`. */
type LookUp = (rows: Relation, keys: readonly string[], others: readonly string[]) => Promise<Relation>;

/** The merge that puts landed rows into effect. */
export interface EventMerge {
  readonly rows: Relation;
  readonly request: MergeRequest;
  /** The landed rows that take effect. */
  readonly effective: Relation;
  /** The key and sequence of each delete that must be remembered before the merge is committed. */
  readonly deletes?: Relation;
}

export function mergeOfEvents(merging: Merging, rows: Relation, lookUp: LookUp): Promise<EventMerge> {
  return (merging.policy.history ? mergeHistory : mergeLatest)(merging, rows, lookUp);
}

/** Keeps each key's latest state. A delete is remembered, so that an older update cannot revive its key. */
async function mergeLatest({ work, policy, companion }: Merging, rows: Relation, lookUp: LookUp): Promise<EventMerge> {
  const columns = eventColumns(rows, policy);
  const mark = deleteColumn(work.engine);
  // Each step that stores the events holds them all again, so a step that would drop none is left out.
  let events =
    (await rows.repeated(columns.keys).count()) > 0 ? await lastEvents(rows, policy, columns.keys).store() : rows;
  const remembers = columns.identity.length > columns.keys.length && policy.deleteWhen !== undefined;
  if (columns.identity.length > columns.keys.length) {
    const stored = await lookUp(events, columns.keys, [columns.sequence as string]);
    let current = notOutranked(events, stored, columns, literal(false));
    if (remembers) {
      // A delete is never too late for its own memory, which is written first and may have outlived a failed commit.
      const upserts = notOutranked(
        current.where(not(column(mark))),
        await rememberedDeletes(work, companion, events, columns),
        columns,
        literal(!policy.preset),
      );
      current = Relation.union([upserts, current.where(column(mark))]);
    }
    if ((await current.count()) < (await events.count())) events = await current.store();
  }
  const isDelete = sqlOf(`source.${quoted(mark)}`);
  const all = { assignments: "all", except: [mark] } as const;
  const clauses: Clause[] = [
    ...(policy.deleteWhen || policy.from ? [{ when: "matched", action: "delete", condition: isDelete } as const] : []),
    { when: "matched", action: "update", ...all },
    { when: "notMatched", action: "insert", ...all, condition: sqlOf(`NOT ${isDelete.text}`) },
  ];
  const request = { ...ALIASES, on: sqlOf(equalOn(columns.keys)), clauses };
  const deletes = remembers ? events.where(column(mark)).pick(columns.identity) : undefined;
  return { rows: ownColumns(events, mark), request, effective: events, deletes };
}

/** Keeps every state of each key, valid from its own sequence up to the key's next event. */
async function mergeHistory({ work, policy, companion }: Merging, rows: Relation, lookUp: LookUp): Promise<EventMerge> {
  const columns = eventColumns(rows, policy);
  const { keys, identity } = columns;
  const sequence = columns.sequence as string;
  const [mark, landed] = [deleteColumn(work.engine), work.engine.hidden("isNew")];
  const marked = (each: Relation, deletes: boolean): Relation =>
    each.with([{ name: mark, expression: literal(deletes) }]);

  const events = await lastEvents(rows, policy, [...identity, mark]).store();
  const known = [
    marked(await lookUp(events, keys, [sequence]), false),
    marked(await rememberedDeletes(work, companion, events, columns), true),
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
