import type { Workspace } from "../../../delta/data/workspace.ts";
import { landedColumns } from "../../../delta/engine/landed/columns.ts";
import { highestPerKey, withNext } from "../../../delta/engine/ranking.ts";
import { Relation } from "../../../delta/engine/relation.ts";
import { column, compare, isNull, literal, not } from "../../../delta/expression/ast.ts";
import type { Snapshot } from "../../../delta/log/snapshot.ts";
import type { Clause } from "../../../delta/operations/merge/bind.ts";
import { planMerge } from "../../../delta/operations/merge/merge.ts";
import { parseAssignments, sqlOf } from "../../../delta/operations/update.ts";
import { planWrite } from "../../../delta/operations/write.ts";
import type { TableDefinition } from "../../../delta/protocol/table-definition.ts";
import type { Change } from "../../../delta/transaction/change.ts";
import { type Companion, rememberDeletes, rememberedDeletes } from "./companions.ts";
import { VALIDITY } from "./definition.ts";
import { eventColumns, lastEvents, notOutranked } from "./events.ts";
import { ALIASES, equalOn, quoted, rowsForKeys } from "./lookup.ts";
import { deleteColumn } from "./prepare.ts";
import type { Policy } from "./settings.ts";

/** Sound rows, and the table that they go into. */
export interface Load {
  readonly work: Workspace;
  readonly snapshot: Snapshot | undefined;
  readonly definition: TableDefinition;
  readonly policy: Policy;
  readonly companion: Companion;
  /** Each has the `landedColumns` and the `deleteColumn`. A merge has just one. */
  readonly groups: readonly Relation[];
}

export interface Applied {
  readonly change: Change;
  /** The rows that took effect, where some may not have. */
  readonly effective?: readonly Relation[];
  /** Must succeed before the change is committed. */
  readonly beforeCommit?: () => Promise<void>;
}

export function apply(load: Load): Promise<Applied> {
  if (load.policy.mode !== "merge") return writeRows(load);
  return load.policy.history ? mergeHistory(load) : mergeLatest(load);
}

/** Without the hidden columns of a load. */
export function ownColumns(rows: Relation, ...keep: readonly string[]): Relation {
  const hidden = [...Object.values(landedColumns(rows.engine)), deleteColumn(rows.engine)];
  return rows.without(...hidden.filter((name) => !keep.includes(name)));
}

/** Overwrites end as they would have one file at a time: the last file to touch the table, or a partition, has it. */
async function writeRows({ work, snapshot, definition, policy, groups }: Load): Promise<Applied> {
  const { file } = landedColumns(work.engine);
  const mode = policy.mode as Exclude<Policy["mode"], "merge">;
  const rivals = mode !== "append" && !policy.together;
  let effective = groups;
  if (rivals) {
    const partitions = mode === "overwrite" ? [] : definition.metadata.partitionColumns;
    const all = Relation.union(groups);
    const keys = partitions.filter((name) => all.names.includes(name));
    const winners = await (keys.length > 0
      ? highestPerKey(all.pick([...keys, file]).distinct(), keys, file)
      : lastFile(all)
    ).store();
    const theirs = (name: string): string => work.engine.hidden(`winner${winners.names.indexOf(name)}`);
    effective = groups.map((rows) => {
      const same = winners.names.map((name) =>
        rows.names.includes(name) ? compare("<=>", column(name), column(theirs(name))) : isNull(column(theirs(name))),
      );
      return rows.join(winners.rename(theirs), { kind: "and", operands: [...same, literal(true)] }, "semi");
    });
  }
  const replace = policy.replaceWhere === undefined ? undefined : sqlOf(policy.replaceWhere);
  const change = await planWrite(
    work,
    snapshot,
    definition,
    { parts: () => effective.map((rows) => ownColumns(rows)) },
    { mode, replace },
  );
  return { change, effective: rivals ? effective : undefined };
}

function lastFile(rows: Relation): Relation {
  const { file } = landedColumns(rows.engine);
  const everything = rows.engine.hidden("all");
  return highestPerKey(
    rows
      .pick([file])
      .distinct()
      .with([{ name: everything, expression: literal(true) }]),
    [everything],
    file,
  ).pick([file]);
}

/** Keeps each key's latest state. A delete is remembered, so that an older update cannot revive its key. */
async function mergeLatest({ work, snapshot, definition, policy, companion, groups }: Load): Promise<Applied> {
  const [rows] = groups as [Relation];
  const columns = eventColumns(rows, policy);
  const mark = deleteColumn(work.engine);
  // Each step that stores the events holds them all again, so a step that would drop none is left out.
  let events =
    (await rows.repeated(columns.keys).count()) > 0 ? await lastEvents(rows, policy, columns.keys).store() : rows;
  const remembers = columns.identity.length > columns.keys.length && policy.deleteWhen !== undefined;
  if (columns.identity.length > columns.keys.length) {
    const stored = await rowsForKeys(work, snapshot, events, columns.keys, [columns.sequence as string]);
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
  return {
    change: described(
      await planMerge(work, snapshot, definition, { rows: ownColumns(events, mark) }, request),
      request.on.text,
    ),
    effective: [events],
    beforeCommit: remembers
      ? () => rememberDeletes(work, companion, events.where(column(mark)), columns, policy)
      : undefined,
  };
}

/** Keeps every state of each key, valid from its own sequence up to the key's next event. */
async function mergeHistory({ work, snapshot, definition, policy, companion, groups }: Load): Promise<Applied> {
  const [rows] = groups as [Relation];
  const columns = eventColumns(rows, policy);
  const { keys, identity } = columns;
  const sequence = columns.sequence as string;
  const [mark, landed] = [deleteColumn(work.engine), work.engine.hidden("isNew")];
  const marked = (each: Relation, deletes: boolean): Relation =>
    each.with([{ name: mark, expression: literal(deletes) }]);

  const events = await lastEvents(rows, policy, [...identity, mark]).store();
  const known = [
    marked(await rowsForKeys(work, snapshot, events, keys, [sequence]), false),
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
  return {
    change: described(await planMerge(work, snapshot, definition, { rows: source }, request), request.on.text),
    effective: [events],
    beforeCommit: () => rememberDeletes(work, companion, events.where(column(mark)), columns, policy),
  };
}

/** The clauses name hidden columns, which would mean nothing in the table's history. */
function described(change: Change, predicate: string): Change {
  return { ...change, parameters: { predicate: [predicate] } };
}
