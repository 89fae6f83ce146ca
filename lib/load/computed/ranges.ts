/** Splits the computing of a whole table into ranges of one column, each of which a task can compute alone. */

import { isIdentity } from "../../delta/data/new-rows.ts";
import { gather, readFiles } from "../../delta/data/read-files.ts";
import { Relation } from "../../delta/engine/relation.ts";
import {
  and,
  column,
  compare,
  type Expression,
  isNull,
  literal,
  not,
  or,
  typedLiteral,
} from "../../delta/expression/ast.ts";
import { isDatetime } from "../../delta/expression/datetime-text.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { type DataType, findField, isInteger, type StructField } from "../../delta/protocol/types.ts";
import { quantilesOf, sampleOf } from "../engine/quantiles.ts";
import type { Target } from "../modes/mode.ts";
import { fieldFor, includesName } from "../schema/names.ts";
import { copiedColumn, expandItems, parseSelect } from "../schema/selection.ts";
import { hasQuarantiningCheck } from "../settings/checks.ts";
import type { Computation } from "./computation.ts";
import { obstacleOf } from "./explain.ts";
import { bestOf, dayAfter, daysIn, type Key, keyCutsOf, keysGivenBy, keysOf, narrows } from "./keys.ts";
import { type KeyCut, neededRows, type Readers } from "./needed-rows.ts";
import type { Source } from "./progress.ts";
import { asLanded, currentRows } from "./source-rows.ts";
import { type TableReader, whereTrue } from "./table-reader.ts";

/** A column of a source, whose values bound the ranges. */
export interface Split {
  readonly table: string;
  readonly column: string;
  /** For a query, the column of its result that comes from it. */
  readonly key?: string;
}

/** From `low` up to, and not including, `high`, as text. The range that has no `low` has the nulls too. */
export interface Range {
  readonly low?: string;
  readonly high?: string;
}

const SAMPLED_FILES_PER_RANGE = 4;
const SAMPLED_ROWS = 20_000;

/** Or else why there is none, as a clause. */
export async function splitOf(
  { settings }: Target,
  computation: Computation,
  readers: Readers,
  taskBytes: number,
): Promise<Split | string> {
  if (hasQuarantiningCheck(settings)) return "a check sets its rows aside, and must see them all";
  if (settings.declared.fields.some(isIdentity)) return "it has an identity column";
  const isOwnKey = (name: string): boolean => !settings.keys || includesName(settings.keys, name);
  if (!settings.query) {
    const [[table, reader]] = [...readers] as [[string, TableReader]];
    const copied = expandItems(parseSelect(settings.select), reader.schema).flatMap((item) =>
      isOwnKey(item.name) ? (copiedColumn(item) ?? []) : [],
    );
    const fields = (
      settings.keys ? copied.flatMap((name) => findField(reader.schema, name) ?? []) : reader.schema.fields
    ).filter(({ type }) => type === "string" || isInteger(type) || isDatetime(type));
    const overlaps = await Promise.all(fields.map(({ name }) => reader.overlapOf(name)));
    const best = fields[overlaps.indexOf(Math.min(...overlaps))];
    return best
      ? { table, column: best.name }
      : "none of its keys is a copy of a source column of numbers, dates or text";
  }
  const obstacle = obstacleOf(computation);
  if (obstacle) return obstacle;
  const large = [...readers].flatMap(([table, { bytes }]) => (bytes > taskBytes ? table : []));
  const keys = keysOf(computation).filter(
    (key) => key.field.type !== "boolean" && isOwnKey(key.field.name) && large.every((table) => narrows(key, table)),
  );
  const key = await bestOf(keys, readers);
  if (!key) return `no column of its result tells which rows of ${large.join(" and ") || "its sources"} it depends on`;
  const [{ table }, cut] = mainCutOf(key, readers);
  return { table, column: cut.column, key: key.field.name };
}

function mainCutOf({ needs }: Key, readers: Readers): ReturnType<typeof keyCutsOf>[number] {
  const bytesOf = ([{ table }]: ReturnType<typeof keyCutsOf>[number]): number => readers.get(table)?.bytes ?? 0;
  return keyCutsOf(needs).reduce((best, each) => (bytesOf(each) > bytesOf(best) ? each : best));
}

/** Ranges that hold about as many rows each, by a sample of the column. One value is never split. */
export async function rangesOf({ table, column: name }: Split, readers: Readers, count: number): Promise<Range[]> {
  const { work, definition, files } = readers.get(table) as TableReader;
  const step = Math.ceil(files.length / (count * SAMPLED_FILES_PER_RANGE));
  const ids = files.flatMap((_, id) => (id % step === 0 ? id : []));
  const sample = await gather(readFiles(work, definition, files, { ids, columns: [name] }), (part) =>
    sampleOf(part.pick([name]).where(not(isNull(column(name)))), SAMPLED_ROWS),
  );
  const bounds = await quantilesOf(sample, count);
  return [...bounds, undefined].map((high, at) => ({ low: bounds[at - 1], high }));
}

function within(name: string, low: Expression | undefined, high: Expression | undefined): Expression {
  const below = high ? compare("<", column(name), high) : literal(true);
  return low ? and(compare(">=", column(name), low), below) : or(isNull(column(name)), below);
}

/** The table's rows that come from one range, in the form that a landed file's have. */
export async function rowsInRange(
  target: Target,
  table: Snapshot | undefined,
  [computation, readers, sources]: readonly [Computation, Readers, readonly Source[]],
  split: Split,
  { low, high }: Range,
): Promise<Relation> {
  const { settings, work } = target;
  const { type } = fieldFor(readers.get(split.table)?.schema, split.column) as StructField;
  const literals = (of: DataType, texts: readonly (string | null | undefined)[]): (Expression | undefined)[] =>
    texts.map((text) => (typeof text === "string" ? typedLiteral(of, text) : undefined));
  const bounds = literals(type, [low, high]);
  const key = keysOf(computation).find(({ field }) => field.name === split.key);
  if (!key)
    return currentRows(target, table, sources[0] as Source, { where: within(split.column, bounds[0], bounds[1]) });

  const [, cut] = mainCutOf(key, readers);
  const keys: (string | null | undefined)[] = [];
  const days: (string | null | undefined)[] = [];
  for (const bound of bounds) {
    const values = bound && Relation.values(work.engine, [{ ...key.field, type }], [[bound]]);
    keys.push(values && (await (await keysGivenBy(key, [{ cut, values }], settings.timeZone)).texts(1))[0]?.[0]);
    days.push(values && key.days ? (await daysIn([values]))[0] : undefined);
  }
  const [from, to] = literals(key.field.type, keys);
  const reach = key.days ?? 0;
  const [first, last] = days.map((day, at) => (day ? dayAfter(day, at === 0 ? -reach : reach + 1) : undefined));
  const filterOf = ({ column: name }: KeyCut): ReturnType<typeof whereTrue> =>
    whereTrue(key.days ? within(name, first, last) : within(name, from, to));
  const result = await computation.run(await neededRows(key.needs, readers, { filterOf }));
  return asLanded(
    await result
      .where(within(key.field.name, from, to))
      .orderBy([key.field.name])
      .store(),
    settings,
  );
}
