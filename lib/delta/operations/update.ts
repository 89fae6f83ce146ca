import { type Assignment, updatedRows } from "../data/assignments.ts";
import { gather, readFiles } from "../data/read-files.ts";
import { applyEdits } from "../data/rewrite.ts";
import { selectFiles } from "../data/select-files.ts";
import type { Workspace } from "../data/workspace.ts";
import { positionColumns } from "../engine/parquet/scan-files.ts";
import { resolveColumn, type Scope } from "../engine/spark/translate.ts";
import { column, type Expression, mapColumns } from "../expression/ast.ts";
import type { Sql, Assignment as WrittenAssignment } from "../expression/statement.ts";
import type { Snapshot } from "../log/snapshot.ts";
import type { AddFile } from "../protocol/actions.ts";
import type { Change } from "../transaction/change.ts";
import { findRows, type RewriteMetrics, rewriteMetrics } from "./delete.ts";

export type UpdateMetrics = RewriteMetrics & { readonly numUpdatedRows: number };

/** The same expression without the table's alias. */
export function unqualified(expression: Expression, scope: Scope): Expression {
  return mapColumns(expression, (path) => column(...resolveColumn(path, [scope]).path));
}

export function resolveAssignments(
  written: readonly WrittenAssignment[],
  target: Scope,
  bind: (value: Expression) => Expression,
): Assignment[] {
  return written.map(({ column, value }) => ({
    path: resolveColumn(column, [target]).path,
    value: value.isDefault ? { kind: "default" } : bind(value.expression),
  }));
}

export interface UpdateRequest {
  readonly assignments: readonly WrittenAssignment[];
  readonly where?: Sql;
  readonly alias?: string;
}

/** `only` narrows it to some of the snapshot's files. */
export async function planUpdate(
  work: Workspace,
  snapshot: Snapshot,
  request: UpdateRequest,
  only?: readonly AddFile[],
): Promise<Change<UpdateMetrics>> {
  const { definition } = snapshot;
  const scope = { schema: definition.schema, alias: request.alias };
  const assignments = resolveAssignments(request.assignments, scope, (value) => unqualified(value, scope));
  const predicate = request.where && unqualified(request.where.expression, scope);
  const position = positionColumns(work.engine);

  const read = await selectFiles(snapshot, predicate, definition, only);
  const found = predicate && (await findRows(work, definition, read.files, predicate));
  const ids = (await found?.countBy(position[0]))?.keys();
  const updated = await gather(readFiles(work, definition, read.files, { ids, rowTracking: true }), (part) =>
    updatedRows(found ? part.joinUsing(found, position, "semi") : part, definition, assignments),
  );
  const done = await applyEdits(work, definition, read.files, { updated });
  return {
    operation: "UPDATE",
    parameters: { predicate: request.where ? [request.where.text] : [] },
    metrics: { ...rewriteMetrics(done), numUpdatedRows: done.updatedRows },
    actions: done.actions,
    read,
  };
}
