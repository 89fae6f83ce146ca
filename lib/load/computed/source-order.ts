/**
 * Which of a key's rows in a source is the last. A source that is followed in this way stores each row's place in
 * landing order, so that no rewrite can lose it. For other rows the log tells, as long as their data file is the one
 * that first had them. A row's place goes into its `line` and `ordinal`, by which a merge orders landed rows.
 */

import type { Engine } from "../../delta/engine/engine.ts";
import { positionColumns } from "../../delta/engine/parquet/scan-files.ts";
import { lastPerKey } from "../../delta/engine/ranking.ts";
import { Relation } from "../../delta/engine/relation.ts";
import type { Expression } from "../../delta/expression/ast.ts";
import { call, column, isNull, literal, not, or } from "../../delta/expression/ast.ts";
import { commitsBack } from "../../delta/log/restores.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { AddFile } from "../../delta/protocol/actions.ts";
import { membersOf } from "../../delta/protocol/actions.ts";
import type { StructField } from "../../delta/protocol/types.ts";
import { field, findField, sameType, struct } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { ROWS_PER_ENTRY } from "../engine/archive-entries.ts";
import { digestColumn, withDigest } from "../engine/row-counts.ts";
import { ownColumns, sourceColumns } from "../engine/source-columns.ts";
import type { Target } from "../modes/mode.ts";
import { commitKindOf } from "../table/commit-kind.ts";
import { eventColumns, rowsForKeys } from "../table/lookup.ts";
import type { Source } from "./progress.ts";

/** After any place in landing order, which is a time in microseconds. */
const AFTER_ALL = 2n ** 62n;

/** The hidden columns that hold a source row's place in landing order, or null. */
export function orderColumns(engine: Engine): [file: string, row: string] {
  return [engine.hidden("fileOrder"), engine.hidden("rowOrder")];
}

/** `file` and `row` stand in for a place that a row lacks. */
function placed(rows: Relation, file: Expression, row: Expression): Relation {
  const { line, ordinal } = sourceColumns(rows.engine);
  const order = orderColumns(rows.engine);
  const rowOrder = call("coalesce", column(order[1]), row);
  return rows
    .with([
      { name: line, type: "long", expression: call("coalesce", column(order[0]), file) },
      // An archive's entry would outrank the line.
      { name: ordinal, type: "long", expression: withinFirstEntry(rowOrder) },
    ])
    .without(...order);
}

/** Keeps the order of an archive's rows, for up to 2^16 entries of 2^24 rows, in the range of one entry. */
function withinFirstEntry(ordinal: Expression): Expression {
  const by = (operator: "div" | "%" | "*" | "+", left: Expression, right: Expression): Expression => ({
    kind: "arithmetic",
    operator,
    left,
    right,
  });
  const perEntry = literal(BigInt(ROWS_PER_ENTRY));
  return by("+", by("*", by("div", ordinal, perEntry), literal(2n ** 24n)), by("%", ordinal, perEntry));
}

/** Takes rows of new commits. One that has no place of its own comes after all that the table has seen. */
export function asArrived(rows: Relation, version: string, line: string): Relation {
  const arrival: Expression = { kind: "arithmetic", operator: "+", left: literal(AFTER_ALL), right: column(version) };
  return placed(rows, arrival, column(line)).without(version, line);
}

/** Takes rows that have their positions in `files`. It refuses where a key's last row cannot be told. */
export async function inSourceOrder(
  target: Target,
  table: Snapshot | undefined,
  source: Source,
  files: readonly AddFile[],
  rows: Relation,
): Promise<Relation> {
  const { engine } = rows;
  const { keys, identity } = eventColumns(rows, target.settings);
  const [[id, row], [fileOrder]] = [positionColumns(engine), orderColumns(engine)];
  const rivals = keys.length > 0 ? rows.repeated(identity) : undefined;
  const unplaced = rivals && [...(await rivals.where(isNull(column(fileOrder))).countBy(id)).keys()];
  if (!unplaced?.length) return placed(rows, literal(0), column(row)).without(id, row);

  const [rank, isSure] = [engine.hidden("fileRank"), engine.hidden("isSure")];
  const inLog = await placesInLog(
    source,
    unplaced.map((at) => files[at] as AddFile),
  );
  const places = Relation.values(
    engine,
    [field(id, "integer"), field(rank, "long"), field(isSure, "boolean")],
    unplaced.map((at, index) => [
      literal(at),
      literal(BigInt(inLog[index]?.rank ?? 0)),
      literal(inLog[index]?.isSure ?? false),
    ]),
  );
  const known = rows.joinUsing(places, [id], "left");
  // Rows that have no place, in a file that has been written again, are older than those that have one.
  const hasPlace = known.where(not(isNull(column(fileOrder))));
  const isKept = or(not(isNull(column(fileOrder))), call("coalesce", column(isSure), literal(true)));
  const candidates = Relation.union([
    known.joinUsing(hasPlace, identity, "anti"),
    known.joinUsing(hasPlace, identity, "semi").where(isKept),
  ]);
  const ordered = await placed(candidates, call("coalesce", column(rank), literal(0)), column(row))
    .without(id, row, rank)
    .store();

  const { line, ordinal } = sourceColumns(engine);
  const doubtful = lastPerKey(ordered, identity, [line, ordinal]).where(not(column(isSure)));
  const all = ordered.without(isSure);
  const resolved = await ownRowsAmong(target, table, source, all.joinUsing(doubtful, identity, "semi"));
  return Relation.union([all.joinUsing(doubtful, identity, "anti"), resolved]);
}

/** Where the source no longer tells, the table's own row says which was the last. Without one, any row of a sequence will do. */
async function ownRowsAmong(
  { work, settings }: Target,
  table: Snapshot | undefined,
  source: Source,
  rows: Relation,
): Promise<Relation> {
  const { keys, identity, sequence } = eventColumns(rows, settings);
  const isStored = ({ name, type }: StructField): boolean =>
    sameType(type, findField(table?.definition.schema ?? struct([]), name)?.type ?? "void");
  const shared = ownColumns(rows)
    .schema.fields.filter(isStored)
    .map(({ name }) => name);
  const digest = digestColumn(work.engine);
  const distinct = withDigest(rows, ownColumns(rows).names)
    .pick([...identity, digest])
    .distinct();
  const differing = await rows.joinUsing(distinct.repeated(identity), identity, "semi").store();
  const hasKeys = keys.every((key) => shared.includes(key));
  const stored = await rowsForKeys(work, hasKeys ? table : undefined, differing, { by: keys, others: shared });
  const own = withDigest(differing, shared).joinUsing(withDigest(stored, shared), [digest], "semi").without(digest);
  const [unknown] = sequence ? [] : await differing.joinUsing(own, keys, "anti").pick(keys).texts(1);
  if (!unknown) return Relation.union([rows.joinUsing(own, identity, "anti"), own]);
  const key = keys.map((name, at) => `${name} = ${unknown[at]}`).join(", ");
  throw new AlluviumError(
    "AMBIGUOUS_MERGE",
    `${source.name} has rows that differ for ${key}, and no longer tells which came last. Set sequenceBy, or if it is loaded from files, run "alluvium rebuild ${source.name}", which stores their order.`,
  );
}

/** Each file ranks by the commit that added it. That is sure to be when its rows came only if the commit removed nothing. */
async function placesInLog(
  { log, snapshot }: Source,
  files: readonly AddFile[],
): Promise<({ rank: number; isSure: boolean } | undefined)[]> {
  const wanted = new Set(files.map(({ path }) => path));
  const found = new Map<string, { rank: number; isSure: boolean }>();
  let next = Infinity;
  for await (const commit of commitsBack(log, snapshot)) {
    const actions = commit.actions();
    const removed = new Set(membersOf(actions, "remove").map(({ path }) => path));
    // A restore, or a new deletion vector, adds a file again.
    const adds =
      commitKindOf(commit) === "restore" ? [] : membersOf(actions, "add").filter(({ path }) => !removed.has(path));
    next = Math.min(next - adds.length, (commit.info?.timestamp ?? 0) * 1000);
    for (const [at, { path }] of adds.entries())
      if (wanted.has(path)) found.set(path, { rank: next + at, isSure: removed.size === 0 });
    if (found.size === wanted.size) break;
  }
  return files.map(({ path }) => found.get(path));
}
