/** An update or a delete whose files are shared among tasks, and which still makes one commit. */

import { isOnPartitions, selectFiles } from "../data/select-files.ts";
import type { Workspace } from "../data/workspace.ts";
import { atTime } from "../expression/ast.ts";
import type { Sql } from "../expression/statement.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import type { Snapshot } from "../log/snapshot.ts";
import type { AddFile } from "../protocol/actions.ts";
import { carryForward } from "../transaction/carry-forward.ts";
import { type Change, sumMetrics } from "../transaction/change.ts";
import { conditionOf, parseAssignments, type SetClause } from "./condition.ts";
import { planDelete } from "./delete.ts";
import { planUpdate } from "./update.ts";

export interface RowChange {
  /** Absent for a delete. */
  readonly set?: SetClause;
  readonly where?: string;
  /** What the clock reads in every task, in epoch milliseconds. */
  readonly time: number;
}

/** One task's part of the commit, as plain data. */
export type PartialChange = Pick<Change, "operation" | "parameters" | "metrics" | "actions">;

function frozen<Text extends Sql>(sql: Text, { time }: RowChange): Text {
  return { ...sql, expression: atTime(sql.expression, time) };
}

function whereOf(change: RowChange): Sql | undefined {
  const where = conditionOf(change);
  return where && frozen(where, change);
}

/** The files whose rows it must read. A delete of whole partitions needs none. */
export async function filesToChange(snapshot: Snapshot, change: RowChange): Promise<readonly AddFile[]> {
  const where = whereOf(change)?.expression;
  if (!change.set && (!where || isOnPartitions(snapshot.definition, where))) return [];
  return (await selectFiles(snapshot, where)).files;
}

/** Without `files`, it is the whole change. */
export function changeFiles(
  work: Workspace,
  snapshot: Snapshot,
  change: RowChange,
  files?: readonly AddFile[],
): Promise<Change> {
  const where = whereOf(change);
  if (!change.set) return planDelete(work, snapshot, where, files);
  const assignments = parseAssignments(change.set).map((each) => ({ ...each, value: frozen(each.value, change) }));
  return planUpdate(work, snapshot, { assignments, where }, files);
}

/** The parts as one change that follows `latest`. It fails on a conflict with a commit since `planned`. */
export async function joinChanges(
  log: DeltaLog,
  change: RowChange,
  parts: readonly PartialChange[],
  [planned, latest]: readonly [Snapshot, Snapshot | undefined],
): Promise<Change> {
  const whole = {
    ...(parts[0] as PartialChange),
    actions: parts.flatMap(({ actions }) => actions),
    metrics: sumMetrics(parts.map(({ metrics }) => metrics)),
    read: await selectFiles(planned, whereOf(change)?.expression),
  };
  return carryForward(log, whole, planned, latest);
}
