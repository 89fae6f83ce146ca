import type { Workspace } from "../../delta/data/workspace.ts";
import { highestPerKey } from "../../delta/engine/ranking.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column, compare, isNull, literal } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { planMerge } from "../../delta/operations/merge/merge.ts";
import { sqlOf } from "../../delta/operations/update.ts";
import { planWrite } from "../../delta/operations/write.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { landedColumns } from "../engine/source-columns.ts";
import type { Policy } from "../settings/settings.ts";
import { type Companion, rememberDeletes } from "../side-tables/side-table.ts";
import { ownColumns } from "../steps/shape-rows.ts";
import { rowsForKeys } from "../table/lookup.ts";
import { mergeOfEvents } from "./merge.ts";

/** Sound rows, and the table that they go into. */
export interface Load {
  readonly work: Workspace;
  readonly snapshot: Snapshot | undefined;
  readonly definition: TableDefinition;
  readonly policy: Policy;
  readonly companion: Companion;
  /** Each has the `landedColumns` and the `deleteColumn`. A merge has just one. */
  readonly groups: readonly Relation[];
  /** The Parquet file that all the rows are from. */
  readonly file?: string;
}

export interface Applied {
  readonly change: Change;
  /** The rows that took effect, where some may not have. */
  readonly effective?: readonly Relation[];
  /** Must succeed before the change is committed. */
  readonly beforeCommit?: () => Promise<void>;
}

export function apply(load: Load): Promise<Applied> {
  return load.policy.mode === "merge" ? mergeRows(load) : writeRows(load);
}

/** Overwrites end as they would have one file at a time: the last file to touch the table, or a partition, has it. */
async function writeRows({ work, snapshot, definition, policy, groups, file: parquet }: Load): Promise<Applied> {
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
    {
      parts: () => effective.map((rows) => ownColumns(rows)),
      file: policy.lineage || policy.exclude?.length ? undefined : parquet,
    },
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

async function mergeRows(load: Load): Promise<Applied> {
  const { work, snapshot, definition, policy, companion, groups } = load;
  const events = await mergeOfEvents(load, groups[0] as Relation, (...asked) => rowsForKeys(work, snapshot, ...asked));
  const { request, effective, deletes } = events;
  return {
    change: { ...(await planMerge(work, snapshot, definition, events, request)), ...mergeChange(request.on.text) },
    effective: [effective],
    beforeCommit: deletes && (() => rememberDeletes(work, companion, deletes, policy)),
  };
}

/** It leaves out the clauses, which name hidden columns that would mean nothing in the table's history. */
export function mergeChange(predicate: string): Pick<Change, "operation" | "parameters"> {
  return { operation: "MERGE", parameters: { predicate: [predicate] } };
}
