import { AlluviumError } from "../../../errors.ts";
import { declaredTypeOf } from "../../data/length-limits.ts";
import { gather, type ReadOptions } from "../../data/read-files.ts";
import { type Selection, selectFiles } from "../../data/select-files.ts";
import { boundsOf } from "../../engine/bounds.ts";
import type { Engine } from "../../engine/engine.ts";
import { positionColumns } from "../../engine/parquet/scan-files.ts";
import type { Relation } from "../../engine/relation.ts";
import { translate } from "../../engine/spark/translate.ts";
import {
  and,
  column,
  columnsOf,
  compare,
  conjuncts,
  type Expression,
  isDeterministic,
  isNull,
  junction,
  literal,
  not,
  or,
} from "../../expression/ast.ts";
import type { Snapshot } from "../../log/snapshot.ts";
import { type DataType, findField, isFloating, isNumeric } from "../../protocol/types.ts";
import type { BoundClause, BoundMerge } from "./bind.ts";

/** A merge's source, stored, under hidden names and with a number for each row. */
export interface MergeSource {
  readonly rows: Relation;
  readonly id: string;
  /** The user's name for each hidden one. */
  readonly names: ReadonlyMap<string, string>;
}

/** The table's rows that a merge may act on, with their positions. It may give more rows and columns than are asked. */
export type ReadTarget = (options: ReadOptions) => AsyncIterable<Relation> | Iterable<Relation>;

/** The position in `clauses` of the first clause of a kind whose condition holds, or null. */
export function clauseFor(clauses: readonly BoundClause[], when: BoundClause["when"]): Expression {
  const branches = clauses.flatMap((clause, at) =>
    clause.when === when ? [{ when: clause.condition ?? literal(true), result: literal(at) }] : [],
  );
  return branches.length > 0 ? { kind: "case", branches } : literal(null);
}

/** The files that may hold a row that the merge acts on, judged by the join's condition and the source's keys. */
export async function selectTargets(snapshot: Snapshot, merge: BoundMerge, source: MergeSource): Promise<Selection> {
  const sideOf = (expression: Expression): "source" | "target" | "both" => {
    const sides = new Set(
      columnsOf(expression).map(([name]) => (source.names.has(name as string) ? "source" : "target")),
    );
    return sides.size > 1 || !isDeterministic(expression) ? "both" : ([...sides][0] ?? "target");
  };
  const scopes = [{ schema: merge.definition.schema }, { schema: source.rows.schema }];
  const terms: Expression[] = [];
  for (const term of conjuncts(merge.on)) {
    if (sideOf(term) === "target") terms.push(term);
    if (term.kind !== "compare" || term.operator !== "=") continue;
    const [target, value] = sideOf(term.left) === "target" ? [term.left, term.right] : [term.right, term.left];
    const comparable = target.kind === "column" && sideOf(target) === "target" && sideOf(value) === "source";
    if (comparable && orderAlike(translate(target, scopes).type, translate(value, scopes).type)) {
      terms.push(await boundsOf(source.rows, value, target));
    }
  }
  const unmatched = merge.clauses
    .filter(({ when }) => when === "notMatchedBySource")
    .map(({ condition }) => condition ?? literal(true));
  return selectFiles(snapshot, or(junction("and", terms), ...unmatched), merge.definition);
}

/** The hidden column of a match that is true where an upsert is known to change the row. */
export function changedColumn(engine: Engine): string {
  return engine.hidden("changed");
}

/**
 * Compares a column or two that an update nearly always changes, such as its time. Where they differ for every match,
 * an upsert need not read the other columns to learn that the rows change.
 */
function surelyChanged({ clauses, definition, on }: BoundMerge, source: MergeSource): Expression {
  const keys = new Set(columnsOf(on).map(([name]) => name));
  const copies = clauses.find(({ action, upserts }) => action === "update" && upserts)?.assignments ?? [];
  const pairs = copies.flatMap(({ path: [name = ""], value }) => {
    const target = findField(definition.schema, name);
    // Text of a declared length may be padded or trimmed as it is stored.
    const type = target && (declaredTypeOf(target) ?? target.type);
    const alike =
      value.kind === "copy" && !keys.has(name) && type === findField(source.rows.schema, value.column)?.type;
    return alike ? [{ type: type as DataType, differ: not(compare("<=>", column(name), column(value.column))) }] : [];
  });
  const times = pairs.filter(({ type }) => type === "timestamp" || type === "timestamp_ntz");
  const numbers = pairs.filter(({ type }) => isNumeric(type));
  // Text costs the most to read.
  const texts = pairs.filter(({ type }) => type === "string");
  const compared = [times, numbers].find(({ length }) => length > 0) ?? texts;
  return or(...compared.slice(-2).map(({ differ }) => differ));
}

/** Text compared with a number is not ordered as text. */
function orderAlike(left: DataType, right: DataType): boolean {
  return left === right || (isNumeric(left) && isNumeric(right) && !isFloating(left));
}

/** For each target row that matches or that a clause acts on: its position, its source row's id, and its `clause`. */
export async function findMatches(
  merge: BoundMerge,
  source: MergeSource,
  target: ReadTarget,
  clause: string,
): Promise<Relation> {
  const { clauses } = merge;
  const { engine } = source.rows;
  const position = positionColumns(engine);
  const conditions = [
    merge.on,
    ...clauses.flatMap(({ when, condition }) => (condition && when !== "notMatched" ? [condition] : [])),
  ];
  const changed = surelyChanged(merge, source);
  const columns = columnsOf(and(...conditions, changed)).map(([name]) => name as string);
  const unmatched = isNull(column(source.id));
  const expression: Expression = {
    kind: "case",
    branches: [{ when: unmatched, result: clauseFor(clauses, "notMatchedBySource") }],
    otherwise: clauseFor(clauses, "matched"),
  };
  const kind = clauses.some(({ when }) => when === "notMatchedBySource") ? "left" : "inner";
  const matches = await gather(target({ columns }), (part) =>
    part
      .join(source.rows, merge.on, kind)
      .with([
        { name: clause, expression, type: "integer" },
        { name: changedColumn(engine), expression: changed },
      ])
      .where(or(not(unmatched), not(isNull(column(clause)))))
      .pick([...position, source.id, clause, changedColumn(engine)]),
  );
  const matched = clauses.filter(({ when }) => when === "matched");
  // Like Spark, allow a row to be deleted twice over.
  if (matched.length === 0 || (matched.length === 1 && matched[0]?.action === "delete" && !matched[0].condition))
    return matches;
  if (!(await matches.hasRepeats(position))) return matches;
  const keys = columnsOf(merge.on).flatMap(([name]) => (source.names.has(name as string) ? [name as string] : []));
  const [twice = []] = await source.rows.joinUsing(matches.repeated(position), [source.id], "semi").pick(keys).texts(1);
  const key = keys.map((name, at) => `${source.names.get(name)} = ${twice[at]}`).join(", ") || "any key";
  throw new AlluviumError(
    "AMBIGUOUS_MERGE",
    `Several source rows match one target row, for ${key}. Keep one row for each key.`,
  );
}
