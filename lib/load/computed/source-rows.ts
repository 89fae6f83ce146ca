import { gather } from "../../delta/data/read-files.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import { netRows } from "../../delta/engine/ranking.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column, compare, type Expression, inList, literal } from "../../delta/expression/ast.ts";
import { parseExpression, parseSelectItem } from "../../delta/expression/parse.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { changes } from "../../delta/operations/changes.ts";
import { query } from "../../delta/operations/query.ts";
import { scan } from "../../delta/operations/scan.ts";
import { CHANGE_COLUMNS } from "../../delta/protocol/redefine.ts";
import { deleteColumn, sourceColumns, sourceSql } from "../engine/source-columns.ts";
import { cleanName } from "../schema/names.ts";
import type { Settings } from "../settings/settings.ts";
import { withDeleteMark } from "../steps/shape-rows.ts";
import { eventColumns } from "../table/lookup.ts";

/** The rows that a computed table takes from its sources, in the form that a landed file's rows have. */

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
  { select = ["*"], where }: Settings,
  carried: Readonly<Record<string, Expression>> = {},
): Relation {
  const items = select.flatMap((text) => {
    if (text.trim() === "*")
      return snapshot.definition.schema.fields.map(({ name }) => ({ name, expression: column(name) }));
    const { expression, alias } = parseSelectItem(text);
    return [{ name: alias ?? (expression.kind === "column" ? (expression.path.at(-1) as string) : text), expression }];
  });
  const kept = Object.entries(carried).map(([name, expression]) => ({ name, expression }));
  return rows.where(where === undefined ? undefined : parseExpression(where)).select([...items, ...kept]);
}

/** Rows of a later commit stand where those of a later file would. */
function asLanded(rows: Relation, settings: Settings, version?: string): Relation {
  const placed = rows.rename(cleanName).withSql(sourceSql(rows.engine, {}));
  const ordered = version
    ? placed
        .with([{ name: sourceColumns(rows.engine).file, expression: column(version), type: "integer" }])
        .without(version)
    : placed;
  return withDeleteMark(ordered, settings);
}

export async function allRows(engine: Engine, sources: readonly Source[], settings: Settings): Promise<Relation> {
  const scans = new Map(sources.map(({ name, log, snapshot }) => [name, scan(log, snapshot, {})]));
  const [source] = sources as [Source];
  const rows = await (settings.query ? query(settings.query, scans) : scan(source.log, source.snapshot, {})).open(
    engine,
  );
  return gather(rows.parts(), (part) => asLanded(settings.query ? part : selected(part, source, settings), settings));
}

/** What the source's new commits mean for the table. Undefined when only computing it afresh will do. */
export async function newRows(engine: Engine, source: Source, settings: Settings): Promise<Relation | undefined> {
  if (settings.mode !== "append" && settings.mode !== "merge") return undefined;
  const [weight, version] = [engine.hidden("weight"), engine.hidden("version")];
  const adds = inList(column(CHANGE_COLUMNS.type), [literal("insert"), literal("update_postimage")]);
  const carried = {
    [weight]: { kind: "case", branches: [{ when: adds, result: literal(1n) }], otherwise: literal(-1n) },
    [version]: column(CHANGE_COLUMNS.version),
  } as const;
  const feed = await changes(
    source.log,
    { from: (source.reflected as number) + 1, to: source.snapshot.version },
    false,
  ).open(engine);
  const all = await gather(feed.parts(), (part) => selected(part, source, settings, carried));
  const weighing = (rows: Relation, operator: "<" | ">"): Relation =>
    rows.where(compare(operator, column(weight), literal(0))).without(weight);

  if ((await weighing(all, "<").count()) === 0) return asLanded(all.without(weight), settings, version);
  if (settings.mode === "append") return undefined;
  // A row that was only copied to another file cancels out.
  const net = await netRows(all, weight, version).store();
  const arrived = asLanded(weighing(net, ">"), settings, version);
  // Where the source is a log of events, pruning it deletes nothing here.
  if (settings.sequenceBy || settings.deleteWhen) return arrived;
  const left = asLanded(weighing(net, "<"), settings, version).joinUsing(
    arrived,
    eventColumns(arrived, settings).keys,
    "anti",
  );
  return Relation.union([arrived, left.with([{ name: deleteColumn(engine), expression: literal(true) }])]);
}
