import { insertedValues, updatedRows } from "../../data/assignments.ts";
import type { NewRows } from "../../data/new-rows.ts";
import { gather } from "../../data/read-files.ts";
import type { Edits } from "../../data/rewrite.ts";
import { positionColumns } from "../../engine/parquet/scan-files.ts";
import { Relation } from "../../engine/relation.ts";
import { column, type Expression, inList, literal, not } from "../../expression/ast.ts";
import type { TableDefinition } from "../../protocol/table-definition.ts";
import type { StructType } from "../../protocol/types.ts";
import { type BoundClause, type BoundMerge, bindMerge, type MergeRequest } from "./bind.ts";
import { changedColumn, clauseFor, findMatches, type MergeSource, type ReadTarget } from "./match.ts";

export interface MergeInput {
  readonly rows: Relation;
  /** The types that columns added by the merge take. @default those of `rows` */
  readonly storedAs?: StructType;
}

export async function prepareMerge(
  table: TableDefinition,
  input: MergeInput,
  request: MergeRequest,
): Promise<{ merge: BoundMerge; source: MergeSource }> {
  const { engine } = input.rows;
  const hiddenNames = new Map(input.rows.names.map((name, at) => [name, engine.hidden(`source${at}`)]));
  const sourceName = (name: string): string => hiddenNames.get(name) as string;
  const merge = bindMerge(table, input.storedAs ?? input.rows.schema, sourceName, request);
  const id = engine.hidden("source");
  const names = new Map([...hiddenNames].map(([name, hidden]) => [hidden, name]));
  return { merge, source: { rows: await input.rows.rename(sourceName).storeNumbered(id), id, names } };
}

/** What a merge deletes, updates and inserts. It writes nothing. */
export async function findEdits(
  merge: BoundMerge,
  source: MergeSource,
  target: ReadTarget,
  fresh: NewRows,
): Promise<Edits> {
  const { engine } = source.rows;
  const clause = engine.hidden("clause");
  const matches = await findMatches(merge, source, target, clause);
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
    by("update").length > 0 ? await updates(merge, target, matches.where(chosen(by("update"))), source) : undefined;
  const rest = source.rows.joinUsing(matches, [source.id], "anti");
  // Storing keeps the engine from evaluating a clause's condition for a row that matched.
  const mayFail = merge.clauses.some(
    ({ action, condition }) => action === "insert" && condition && !rest.cannotFail(condition),
  );
  const unmatched = (mayFail ? await rest.store() : rest).with([
    { name: clause, expression: clauseFor(merge.clauses, "notMatched"), type: "integer" },
  ]);
  const inserts: Relation[] = [];
  for (const at of by("insert")) {
    const { assignments } = merge.clauses[at] as BoundClause;
    inserts.push(await fresh.complete(insertedValues(unmatched.where(chosen([at])), merge.definition, assignments)));
  }
  return { deleted, updated, inserted: inserts.length > 0 ? Relation.union(inserts) : undefined };
}

/** The new rows of every update clause. Only files that hold a match are read whole. */
async function updates(
  merge: BoundMerge,
  target: ReadTarget,
  matches: Relation,
  source: MergeSource,
): Promise<Relation> {
  const { engine } = matches;
  const position = positionColumns(engine);
  const clause = column(engine.hidden("clause"));
  const clauses = [...merge.clauses.entries()].filter(([, { action }]) => action === "update");
  const paired = matches.joinUsing(source.rows, [source.id], "left");
  const [[, only], other] = clauses as [[number, BoundClause], unknown];
  const { definition } = merge;
  const replacesRows =
    !other && only.upserts && only.assignments.length === definition.schema.fields.length && !definition.rowTracking;
  if (replacesRows && (await matches.where(not(column(changedColumn(engine)))).count()) === 0) {
    return updatedRows(paired, definition, only.assignments).store();
  }
  const pairs = await paired.store();
  const ids = (await pairs.countBy(position[0])).keys();
  return gather(target({ ids, rowTracking: true }), async (part) => {
    const joined = clauses.length > 1 ? await part.joinUsing(pairs, position).store() : part.joinUsing(pairs, position);
    return Relation.union(
      clauses.map(([at, { assignments, upserts }]) =>
        updatedRows(joined.where(inList(clause, [literal(at)])), merge.definition, assignments, upserts),
      ),
    );
  });
}
