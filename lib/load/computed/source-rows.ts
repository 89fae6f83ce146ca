/** The rows that a computed table takes from its sources, in the form that a landed file's rows have. */

import { gather, readFiles } from "../../delta/data/read-files.ts";
import { selectFiles } from "../../delta/data/select-files.ts";
import { workspace } from "../../delta/data/workspace.ts";
import { positionColumns } from "../../delta/engine/parquet/scan-files.ts";
import { netRows } from "../../delta/engine/ranking.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column, compare, type Expression, inList, literal, typedLiteral } from "../../delta/expression/ast.ts";
import { parseExpression } from "../../delta/expression/parse.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { changes } from "../../delta/operations/changes.ts";
import { query } from "../../delta/operations/query.ts";
import { scan } from "../../delta/operations/scan.ts";
import { CHANGE_COLUMNS } from "../../delta/protocol/redefine.ts";
import { findField, type StructType, struct } from "../../delta/protocol/types.ts";
import { deleteColumn, sourceColumns, sourceSql } from "../engine/source-columns.ts";
import type { Target } from "../modes/mode.ts";
import { cleanName } from "../schema/names.ts";
import { expandItems, parseSelect } from "../schema/selection.ts";
import type { LoadSettings, Settings } from "../settings/settings.ts";
import { withDeleteMark } from "../steps/shape-rows.ts";
import { LANDING_ORDER } from "../table/definition.ts";
import { eventColumns } from "../table/lookup.ts";
import { setsRowsAside } from "./bad-rows.ts";
import type { Source } from "./progress.ts";
import { asArrived, inSourceOrder, orderColumns } from "./source-order.ts";
import { areAllSound } from "./store-rows.ts";

/** Applies `where` and `select`. `carried` are further columns to compute. The rows keep their place in landing order. */
function selected(
  rows: Relation,
  source: StructType,
  { select, where, keepsOrder }: LoadSettings,
  carried: Readonly<Record<string, Expression>>,
): Relation {
  const order = Object.values(LANDING_ORDER).map(({ name }) => name);
  const own = struct(source.fields.filter(({ name }) => !order.includes(name)));
  const items = expandItems(parseSelect(select), own);
  const storedOrNull = (name: string): Expression =>
    rows.names.includes(name) ? column(name) : typedLiteral("long", null);
  const passed = keepsOrder ? order.filter((name) => !items.some((item) => item.name === name)) : [];
  const kept = [
    ...passed.map((name) => ({ name, expression: storedOrNull(name) })),
    ...orderColumns(rows.engine).map((name, at) => ({ name, expression: storedOrNull(order[at] as string) })),
    ...Object.entries(carried).map(([name, expression]) => ({ name, expression })),
  ];
  return rows.where(where === undefined ? undefined : parseExpression(where)).select([...items, ...kept]);
}

/** What a follower's `where` and `select` make of some of its source's rows. */
export function asFollowed(rows: Relation, settings: LoadSettings): Relation {
  return selected(rows, rows.schema, settings, {}).rename(cleanName);
}

export function asLanded(rows: Relation, settings: Settings): Relation {
  return withDeleteMark(rows.rename(cleanName).withSql(sourceSql(rows.engine, {})), settings);
}

interface Narrowing {
  /** Only the rows of these rows' keys. */
  readonly like?: Relation;
  /** Only those for which this is true in the source. */
  readonly where?: Expression;
}

/** The source's present rows, in their order. */
export async function currentRows(
  target: Target,
  table: Snapshot | undefined,
  source: Source,
  { like, where }: Narrowing = {},
): Promise<Relation> {
  const { settings, work } = target;
  const { log, snapshot } = source;
  const { files } = await selectFiles(snapshot, where);
  const position = positionColumns(work.engine);
  const carried = Object.fromEntries(position.map((name) => [name, column(name)]));
  const rows = await gather(
    readFiles(workspace(work.engine, log.store), snapshot.definition, files, { wanted: where }),
    (part) => {
      const landed = asLanded(selected(part.where(where), snapshot.definition.schema, settings, carried), settings);
      return like ? landed.joinUsing(like, eventColumns(like, settings).keys, "semi") : landed;
    },
  );
  return inSourceOrder(target, table, source, files, rows);
}

/** With `isEmpty` it gives only their columns. */
export async function allRows(
  target: Target,
  table: Snapshot | undefined,
  sources: readonly Source[],
  { isEmpty = false } = {},
): Promise<Relation> {
  const { settings, work } = target;
  if (!settings.query)
    return currentRows(target, table, sources[0] as Source, isEmpty ? { where: literal(false) } : {});
  const scans = new Map(sources.map(({ name, log, snapshot }) => [name, scan(log, snapshot, {})]));
  const result = await query(settings.query, scans, {
    timeZone: settings.timeZone,
    limit: isEmpty ? 0 : undefined,
  }).open(work.engine);
  return gather(result.parts(), (part) => asLanded(part, settings));
}

/** What the source's new commits mean for a table that merges them. Undefined when only computing it afresh will do. */
export async function newRows(
  target: Target,
  table: Snapshot | undefined,
  source: Source,
): Promise<Relation | undefined> {
  const { settings, work } = target;
  const { engine } = work;
  const [weight, version, line] = ["weight", "arrivedIn", "arrivedAt"].map((role) => engine.hidden(role)) as [
    string,
    string,
    string,
  ];
  const adds = inList(column(CHANGE_COLUMNS.type), [literal("insert"), literal("update_postimage")]);
  const carried = {
    [weight]: { kind: "case", branches: [{ when: adds, result: literal(1n) }], otherwise: literal(-1n) },
    [version]: column(CHANGE_COLUMNS.version),
  } as const;
  const range = { from: (source.reflected as number) + 1, to: source.snapshot.version };
  const feed = await changes(source.log, range, false).open(engine);
  const read = await gather(feed.parts(), (part) =>
    selected(part, source.snapshot.definition.schema, settings, carried),
  );
  const all = await read.numbered(line).store();
  const weighing = (rows: Relation, operator: "<" | ">"): Relation =>
    asArrived(
      asLanded(rows.where(compare(operator, column(weight), literal(0))).without(weight), settings),
      version,
      line,
    );

  if ((await weighing(all, "<").count()) === 0) return withRivals(target, table, source, weighing(all, ">"));
  // A row that was only copied to another file cancels out within its commit.
  // Where the source is a log of events, each that it ever had counts, and pruning it deletes nothing here.
  if (settings.sequenceBy || settings.deleteWhen)
    return withRivals(target, table, source, await weighing(netRows(all, weight, [line]), ">").store());
  const net = await netRows(netRows(all, weight, [line]), weight, [version, line]).store();
  const arrived = weighing(net, ">");
  const left = weighing(net, "<").joinUsing(arrived, eventColumns(arrived, settings).keys, "anti");
  const rows = Relation.union([
    await withRivals(target, table, source, arrived),
    await afterLeaving(target, table, source, left),
  ]);
  // A bad row that replaces a sound one must delete it, and one that leaves the source must leave the quarantine.
  const isPlain =
    !setsRowsAside(settings) || (await areAllSound(target, table, Relation.union([rows, weighing(net, "<")])));
  return isPlain ? rows : undefined;
}

/** A row that arrives need not be its key's last: its file may have been retried, or the row updated. */
async function withRivals(
  target: Target,
  table: Snapshot | undefined,
  source: Source,
  arrived: Relation,
): Promise<Relation> {
  const { keys, sequenceBy } = target.settings;
  const { name } = LANDING_ORDER.file;
  if (!keys || sequenceBy || !findField(source.snapshot.definition.schema, name)) return arrived;
  const { line } = sourceColumns(arrived.engine);
  const [[first] = []] = await arrived.pick([line]).orderBy([line]).texts(1);
  if (!first) return arrived;
  const where = compare(">=", column(name), typedLiteral("long", first));
  return Relation.union([arrived, await currentRows(target, table, source, { like: arrived, where })]);
}

/** A key that has lost a row is deleted only if the source has no other for it. */
async function afterLeaving(
  target: Target,
  table: Snapshot | undefined,
  source: Source,
  left: Relation,
): Promise<Relation> {
  if ((await left.count()) === 0) return left;
  const remaining = await currentRows(target, table, source, { like: left });
  const gone = left
    .joinUsing(remaining, eventColumns(left, target.settings).keys, "anti")
    .with([{ name: deleteColumn(left.engine), expression: literal(true) }]);
  return Relation.union([gone, remaining]);
}
