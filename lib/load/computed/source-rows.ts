/** The rows that a computed table takes from its sources, in the form that a landed file's rows have. */

import { gather, readFiles } from "../../delta/data/read-files.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import { workspace } from "../../delta/data/workspace.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import { positionColumns } from "../../delta/engine/parquet/scan-files.ts";
import { commonRows, netRows } from "../../delta/engine/ranking.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column, compare, type Expression, inList, literal } from "../../delta/expression/ast.ts";
import { parseExpression } from "../../delta/expression/parse.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { changes } from "../../delta/operations/changes.ts";
import { query } from "../../delta/operations/query.ts";
import { scan } from "../../delta/operations/scan.ts";
import { CHANGE_COLUMNS } from "../../delta/protocol/redefine.ts";
import { findField, type StructField, sameType } from "../../delta/protocol/types.ts";
import { deleteColumn, ownColumns, sourceColumns, sourceSql } from "../engine/source-columns.ts";
import type { Target } from "../modes/mode.ts";
import { cleanName } from "../schema/names.ts";
import { expandItems, parseSelect } from "../schema/selection.ts";
import type { Settings } from "../settings/settings.ts";
import { withDeleteMark } from "../steps/shape-rows.ts";
import { eventColumns, rowsForKeys } from "../table/lookup.ts";

export interface Source {
  readonly name: string;
  readonly log: DeltaLog;
  readonly snapshot: Snapshot;
  /** The version that the computed table has taken in. */
  readonly reflected?: number;
}

/** Applies `where` and `select`. `carried` are further columns to compute. */
function selected(
  rows: Relation,
  { snapshot }: Source,
  { select, where }: Settings,
  carried: Readonly<Record<string, Expression>> = {},
): Relation {
  const items = expandItems(parseSelect(select), snapshot.definition.schema);
  const kept = Object.entries(carried).map(([name, expression]) => ({ name, expression }));
  return rows.where(where === undefined ? undefined : parseExpression(where)).select([...items, ...kept]);
}

/** The hidden columns that say when a row came: its commit or its data file, and its place there. */
function arrivalColumns(engine: Engine): [file: string, line: string] {
  return [engine.hidden("arrivedIn"), engine.hidden("arrivedAt")];
}

/** Rows that came later stand where those of a later file or line would. */
function asLanded(rows: Relation, settings: Settings): Relation {
  const { file, line } = sourceColumns(rows.engine);
  const arrival = arrivalColumns(rows.engine);
  const placed = rows.rename(cleanName).withSql(sourceSql(rows.engine, {}));
  if (!rows.names.includes(arrival[0])) return withDeleteMark(placed, settings);
  const ordered = placed.with([
    { name: file, expression: column(arrival[0]), type: "integer" },
    { name: line, expression: column(arrival[1]) },
  ]);
  return withDeleteMark(ordered.without(...arrival), settings);
}

/** The source's rows, which `narrow` may filter. A row of a newer data file counts as the later. */
async function currentRows(
  engine: Engine,
  source: Source,
  settings: Settings,
  narrow = (rows: Relation): Relation => rows,
): Promise<Relation> {
  const { log, snapshot } = source;
  const files = (await selectFiles(snapshot)).files.toSorted((a, b) => a.modificationTime - b.modificationTime);
  const position = positionColumns(engine);
  const carried = Object.fromEntries(arrivalColumns(engine).map((name, at) => [name, column(position[at] as string)]));
  return gather(readFiles(workspace(engine, log.store), snapshot.definition, files), (part) =>
    narrow(asLanded(selected(part, source, settings, carried), settings)),
  );
}

export async function allRows(engine: Engine, sources: readonly Source[], settings: Settings): Promise<Relation> {
  if (!settings.query) return currentRows(engine, sources[0] as Source, settings);
  const scans = new Map(sources.map(({ name, log, snapshot }) => [name, scan(log, snapshot, {})]));
  return gather((await query(settings.query, scans).open(engine)).parts(), (part) => asLanded(part, settings));
}

/** What the source's new commits mean for the table. Undefined when only computing it afresh will do. */
export async function newRows(
  target: Target,
  table: Snapshot | undefined,
  source: Source,
): Promise<Relation | undefined> {
  const { settings, work } = target;
  const { engine } = work;
  if (settings.mode !== "append" && settings.mode !== "merge") return undefined;
  const [weight, [version, line]] = [engine.hidden("weight"), arrivalColumns(engine)];
  const adds = inList(column(CHANGE_COLUMNS.type), [literal("insert"), literal("update_postimage")]);
  const carried = {
    [weight]: { kind: "case", branches: [{ when: adds, result: literal(1n) }], otherwise: literal(-1n) },
    [version]: column(CHANGE_COLUMNS.version),
  } as const;
  const range = { from: (source.reflected as number) + 1, to: source.snapshot.version };
  const feed = await changes(source.log, range, false).open(engine);
  const read = await gather(feed.parts(), (part) => selected(part, source, settings, carried));
  const all = await read.numbered(line).store();
  const weighing = (rows: Relation, operator: "<" | ">"): Relation =>
    asLanded(rows.where(compare(operator, column(weight), literal(0))).without(weight), settings);

  if ((await weighing(all, "<").count()) === 0) return weighing(all, ">");
  if (settings.mode === "append") return undefined;
  // A row that was only copied to another file cancels out within its commit.
  // Where the source is a log of events, each that it ever had counts, and pruning it deletes nothing here.
  if (settings.sequenceBy || settings.deleteWhen) return weighing(netRows(all, weight, [line]), ">").store();
  const net = await netRows(netRows(all, weight, [line]), weight, [version, line]).store();
  const arrived = weighing(net, ">");
  const left = weighing(net, "<").joinUsing(arrived, eventColumns(arrived, settings).keys, "anti");
  return Relation.union([arrived, await afterLeaving(target, table, source, left)]);
}

/** A key that has lost a row is deleted only if the source has no other for it. The table's own row stays if it can. */
async function afterLeaving(
  { work, settings }: Target,
  table: Snapshot | undefined,
  source: Source,
  left: Relation,
): Promise<Relation> {
  const { keys } = eventColumns(left, settings);
  if ((await left.count()) === 0) return left;
  const remaining = await currentRows(work.engine, source, settings, (rows) => rows.joinUsing(left, keys, "semi"));
  const gone = left
    .joinUsing(remaining, keys, "anti")
    .with([{ name: deleteColumn(work.engine), expression: literal(true) }]);

  const values = ownColumns(remaining);
  const isSameType = ({ name, type }: StructField): boolean =>
    sameType(type, findField(table?.definition.schema ?? values.schema, name)?.type ?? "void");
  const others = values.schema.fields.filter(isSameType).map(({ name }) => name);
  if (!keys.every((key) => others.includes(key))) return Relation.union([gone, remaining]);
  const stored = await rowsForKeys(work, table, values, { by: keys, others });
  return Relation.union([
    gone,
    remaining.joinUsing(commonRows(stored.pick(others), values.pick(others)), keys, "anti"),
  ]);
}
