import { insertedValues, updatedRows } from "../../data/assignments.ts";
import { NewRows } from "../../data/new-rows.ts";
import { gather, readFiles } from "../../data/read-files.ts";
import { applyEdits } from "../../data/rewrite.ts";
import type { Workspace } from "../../data/workspace.ts";
import { Relation } from "../../engine/relation.ts";
import { positionColumns } from "../../engine/scan-files.ts";
import { column, type Expression, inList, literal, not } from "../../expression/ast.ts";
import type { Snapshot } from "../../log/snapshot.ts";
import { type AddFile, totalSize } from "../../protocol/actions.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import type { StructType } from "../../protocol/types.ts";
import type { Change } from "../../transaction/change.ts";
import { type BoundClause, type BoundMerge, bindMerge, type MergeRequest } from "./bind.ts";
import { changedColumn, clauseFor, findMatches, type MergeSource, selectTargets } from "./match.ts";

export type MergeMetrics = Readonly<
  Record<
    | "numSourceRows"
    | "numTargetRowsInserted"
    | "numTargetRowsUpdated"
    | "numTargetRowsDeleted"
    | "numTargetRowsCopied"
    | "numOutputRows"
    | "numTargetFilesScanned"
    | "numTargetFilesAdded"
    | "numTargetFilesRemoved"
    | "numTargetBytesAdded"
    | "numTargetBytesRemoved"
    | "numTargetChangeFilesAdded"
    | "numTargetDeletionVectorsAdded",
    number
  >
>;

export interface MergeInput {
  readonly rows: Relation;
  /** The types that columns added by the merge take. @default those of `rows` */
  readonly storedAs?: StructType;
}

/** `table` is the snapshot's definition, or one that has grown from it. Without a snapshot every row is unmatched. */
export async function planMerge(
  work: Workspace,
  snapshot: Snapshot | undefined,
  table: TableDefinition,
  input: MergeInput,
  request: MergeRequest,
): Promise<Change<MergeMetrics>> {
  const { engine } = work;
  const hiddenNames = new Map(input.rows.names.map((name, at) => [name, engine.hidden(`source${at}`)]));
  const sourceName = (name: string): string => hiddenNames.get(name) as string;
  const merge = bindMerge(table, input.storedAs ?? input.rows.schema, sourceName, request);
  const [id, clause] = [engine.hidden("source"), engine.hidden("clause")];
  const names = new Map([...hiddenNames].map(([name, hidden]) => [hidden, name]));
  const source: MergeSource = { rows: await input.rows.rename(sourceName).numbered(id).store(), id, names };

  const read = snapshot && (await selectTargets(snapshot, merge, source));
  const files = read?.files ?? [];
  const matches = await findMatches(work, merge, source, files, clause);
  const by = (action: BoundClause["action"]): number[] =>
    merge.clauses.flatMap((each, at) => (each.action === action ? [at] : []));
  const chosen = (positions: readonly number[]): Expression => inList(column(clause), positions.map(literal));

  const deleted =
    by("delete").length > 0
      ? await matches
          .where(chosen(by("delete")))
          .pick(positionColumns(engine))
          .distinct()
          .store()
      : undefined;
  const updated =
    by("update").length > 0
      ? await updates(work, merge, files, matches.where(chosen(by("update"))), source)
      : undefined;
  const fresh = new NewRows(merge.definition);
  // Stored, so that no clause's condition is evaluated for a row that matched.
  const rest = source.rows.joinUsing(matches, [id], "anti");
  const unmatched = (
    merge.clauses.some((each) => each.action === "insert" && each.condition) ? await rest.store() : rest
  ).with([{ name: clause, expression: clauseFor(merge.clauses, "notMatched"), type: "integer" }]);
  const inserts: Relation[] = [];
  for (const at of by("insert")) {
    const { assignments } = merge.clauses[at] as BoundClause;
    inserts.push(await fresh.complete(insertedValues(unmatched.where(chosen([at])), merge.definition, assignments)));
  }
  const inserted = inserts.length > 0 ? Relation.union(inserts) : undefined;
  const done = await applyEdits(work, merge.definition, files, { deleted, updated, inserted });

  const described = (when: BoundClause["when"]): object[] =>
    request.clauses
      .filter((each) => each.when === when)
      .map(({ action, condition }) => ({ predicate: condition?.text, actionType: action }));
  return {
    operation: "MERGE",
    parameters: {
      predicate: [request.on.text],
      matchedPredicates: described("matched"),
      notMatchedPredicates: described("notMatched"),
      notMatchedBySourcePredicates: described("notMatchedBySource"),
    },
    metrics: {
      numSourceRows: await source.rows.count(),
      numTargetRowsInserted: done.insertedRows,
      numTargetRowsUpdated: done.updatedRows,
      numTargetRowsDeleted: done.deletedRows,
      numTargetRowsCopied: done.copiedRows,
      numOutputRows: done.insertedRows + done.updatedRows + done.copiedRows,
      numTargetFilesScanned: files.length,
      numTargetFilesAdded: done.added.length,
      numTargetFilesRemoved: done.removed.length,
      numTargetBytesAdded: totalSize(done.added),
      numTargetBytesRemoved: totalSize(done.removed),
      numTargetChangeFilesAdded: done.changeFiles,
      numTargetDeletionVectorsAdded: done.vectorsAdded,
    },
    actions: done.actions,
    definition: fresh.definition,
    read,
  };
}

/** The new rows of every update clause. Only files that hold a match are read whole. */
async function updates(
  work: Workspace,
  merge: BoundMerge,
  files: readonly AddFile[],
  matches: Relation,
  source: MergeSource,
): Promise<Relation> {
  const position = positionColumns(work.engine);
  const clause = column(work.engine.hidden("clause"));
  const clauses = [...merge.clauses.entries()].filter(([, { action }]) => action === "update");
  const pairs = await matches.joinUsing(source.rows, [source.id], "left").store();
  const [[, only], other] = clauses as [[number, BoundClause], unknown];
  const { definition } = merge;
  const replacesRows =
    !other && only.upserts && only.assignments.length === definition.schema.fields.length && !definition.rowTracking;
  if (replacesRows && (await pairs.where(not(column(changedColumn(work.engine)))).count()) === 0) {
    return updatedRows(pairs, definition, only.assignments).store();
  }
  const ids = (await pairs.countBy(position[0])).keys();
  return gather(readFiles(work, merge.definition, files, { ids, rowTracking: true }), async (part) => {
    const joined = clauses.length > 1 ? await part.joinUsing(pairs, position).store() : part.joinUsing(pairs, position);
    return Relation.union(
      clauses.map(([at, { assignments, upserts }]) =>
        updatedRows(joined.where(inList(clause, [literal(at)])), merge.definition, assignments, upserts),
      ),
    );
  });
}
