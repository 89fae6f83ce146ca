/**
 * Reads a file as it was read before: under its own settings, into the columns and constraints that the table had then.
 * That gives the very rows that it gave. They then take the table's present names and types, as stored rows have done.
 */

import { mapConcurrently } from "../../concurrently.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column } from "../../delta/expression/ast.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { restoreDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { StructField, StructType } from "../../delta/protocol/types.ts";
import { field, struct } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { withCurrentNames } from "../engine/renamed-columns.ts";
import { badRows, soundRows } from "../engine/row-faults.ts";
import { deleteColumn, ownColumns } from "../engine/source-columns.ts";
import type { Mode, Target } from "../modes/mode.ts";
import { resultOrError } from "../report/rejection.ts";
import { growColumns } from "../schema/inferred.ts";
import { withMarks, withVoids } from "../schema/untyped.ts";
import type { BatchOptions, Rereading, Settings } from "../settings/settings.ts";
import { quarantinedLines } from "../side-tables/quarantine.ts";
import { conventionsOf, withConventions } from "../table/conventions.ts";
import { eventColumns, rowsForKeys } from "../table/lookup.ts";
import { withTypesIn } from "../table/present-types.ts";
import { checkWholeFile } from "./check-rows.ts";
import type { LandedFile } from "./open-file.ts";
import type { Accepted, FileRead, FileResult } from "./read-file.ts";
import { readFile } from "./read-file.ts";
import { resolveSettings } from "./resolve-settings.ts";
import { byLines } from "./screen-rows.ts";

type Part = Accepted & { readonly rows: Relation };

export function rereadingsOf(
  { readings = [] }: Pick<LandedFile, "readings">,
  { rereadings }: BatchOptions,
): Rereading[] {
  return readings.map((name) => rereadings?.[name] as Rereading);
}

/** `scope` has the only rows that are wanted, by some of their columns. */
export async function rereadFile(read: FileRead, target: Target, mode: Mode, scope?: Relation): Promise<FileResult> {
  const rereadings = rereadingsOf(read.landed, read.settings);
  const attempt = async (some: readonly Rereading[]): Promise<FileResult> => {
    const result = await resultOrError(() => readUnder(some, read, target, mode, scope));
    return result instanceof AlluviumError ? { state: "rejected", error: result } : result;
  };
  const result = await attempt(rereadings);
  const isReplay = rereadings.length > 1 && rereadings.at(-1)?.kind === "new";
  if (result.state !== "rejected" || !isReplay || read.landed.piece) return result;
  // A replay that cannot read a file leaves it as it is.
  const before = await attempt(rereadings.slice(0, -1));
  return before.state === "accepted" ? { ...before, unread: result.error.message } : before;
}

async function readUnder(
  rereadings: readonly Rereading[],
  read: FileRead,
  target: Target,
  mode: Mode,
  scope: Relation | undefined,
): Promise<FileResult> {
  const parts: Part[] = [];
  for (const [at, rereading] of rereadings.entries()) {
    const last = parts.at(-1);
    if (last && !last.badRows) break;
    const own = await asRead(rereading, { ...read, landed: asOfReading(read.landed, at) }, target, last);
    const result = await readFile(own, {});
    if (result.state !== "accepted") return result;
    parts.push(result as Part);
  }
  const [first, last] = [parts[0], parts.at(-1)] as [Part, Part];
  const table = read.table as TableDefinition;
  const grown = rereadings[parts.length - 1]?.kind === "new" && last.file.definition;
  const definition = grown ? withColumnsFor(table, grown) : table;
  const converted: Relation[] = [];
  for (const [at, { rows }] of parts.entries()) {
    // A merge keeps the stored values of a column that a file lacks, so a replay that mends no row must bring no column.
    if (at > 0 && !read.landed.piece && (await soundRows(rows).count()) === 0) continue;
    converted.push(await inPresentForm(soundRows(rows), rereadings[at] as Rereading, definition.schema, read.settings));
  }
  const inherits = mode.mergeOf && !mode.isWholeTable && converted.some((part) => lackedBy(part, converted).length > 0);
  const sound = Relation.union(inherits ? await withInheritedValues(converted, target) : converted);
  const { unit } = first.file.typed;
  await checkWholeFile(sound, definition, read.settings, mode, unit);
  const wanted = scope?.names.every((name) => sound.names.includes(name));
  const inScope = scope && wanted ? sound.joinUsing(scope, scope.names, "semi") : sound;
  const rows = last.badRows ? Relation.union([inScope, badRows(last.rows)]) : inScope;
  const sum = (count: "erased" | "filtered"): number => parts.reduce((all, part) => all + (part[count] ?? 0), 0);
  const typed = { ...first.file.typed, rowCount: undefined, isParquet: false };
  const file = { ...first.file, typed, schema: ownColumns(sound).schema, definition };
  const replaced: Relation[] = [];
  for (const [at, { replacing }] of parts.entries())
    if (replacing)
      replaced.push(await inPresentForm(replacing, rereadings[at] as Rereading, definition.schema, read.settings));
  const replacing = replaced.length > 0 ? Relation.union(replaced) : undefined;
  return {
    ...first,
    file,
    rows,
    replacing,
    badRows: last.badRows,
    inherits,
    setAside: undefined,
    erased: sum("erased"),
    filtered: sum("filtered"),
  };
}

function lackedBy(part: Relation, parts: readonly Relation[]): StructField[] {
  return ownColumns(Relation.union(parts)).schema.fields.filter(({ name }) => !part.names.includes(name));
}

/** One merge sets one list of columns. So where only another reading gave a column, a row repeats its stored value. */
async function withInheritedValues(parts: readonly Relation[], { work, log, settings }: Target): Promise<Relation[]> {
  const snapshot = await log.latest();
  const all = Relation.union(parts);
  const { keys, identity } = eventColumns(all, settings);
  const by = settings.history ? identity : keys;
  const deletes = all.where(column(deleteColumn(work.engine)));
  return mapConcurrently(parts, 1, async (part) => {
    const others = lackedBy(part, parts).map(({ name }) => name);
    if (others.length === 0 || others.some((name) => by.includes(name))) return part;
    const stored = await rowsForKeys(work, snapshot, all, { by, others });
    return part.joinUsing(stored.joinUsing(deletes, by, "anti"), by, "left");
  });
}

/** The file with the lists of just one of its readings. */
export function asOfReading<File extends Pick<LandedFile, "setAside">>(file: File, at: number): File {
  return { ...file, setAside: file.setAside?.slice(at, at + 1) };
}

/** `last` is what the reading before made of the file. */
async function asRead(rereading: Rereading, read: FileRead, target: Target, last: Part | undefined): Promise<FileRead> {
  const { kind, settings } = rereading;
  const { engine, screen } = read;
  // A file that has loaded must not be refused now because an erase has taken some of its good rows.
  const lenience = {
    ...(last && { badRows: "quarantine" as const }),
    ...((last || kind !== "new") && { maxBadRowShare: 1 }),
  };
  const quarantined = ({ id }: LandedFile): Promise<Relation> =>
    quarantinedLines(engine, (target.original ?? target).sideTables, id);
  return {
    ...read,
    // What was detected holds only for the settings that it was detected under.
    landed: last ? { ...read.landed, detected: undefined } : read.landed,
    table: restoreDefinition(rereading.table),
    settings: await resolveSettings({ ...settings, ...lenience, checks: undefined }),
    previous: undefined,
    stored: undefined,
    conventions: kind === "new" ? read.conventions : undefined,
    screen: last
      ? byLines("semi", () => badRows(last.rows), screen)
      : kind === "assumed"
        ? byLines("anti", quarantined, screen)
        : screen,
  };
}

/** A fold has no constraints, so it takes a new column as a plain one. */
export function withColumnsFor(table: TableDefinition, wanted: TableDefinition): TableDefinition {
  const plain = withVoids(wanted.schema).fields.map(({ name, type }) => field(name, type));
  const schema = withMarks(growColumns(withVoids(table.schema), struct(plain)));
  return withConventions(redefine(table, { schema }), conventionsOf(wanted));
}

export function inPresentForm(
  rows: Relation,
  { names }: Rereading,
  table: StructType,
  { reading }: Settings,
): Promise<Relation> {
  const present = (name: string): string | null => (Object.hasOwn(names, name) ? (names[name] ?? null) : name);
  const kept = rows.without(...rows.names.filter((name) => present(name) === null));
  const renamed: Record<string, string[]> = Object.create(null);
  for (const name of kept.names.filter((each) => present(each) !== each)) {
    const now = present(name) as string;
    renamed[now] = [...(renamed[now] ?? []), name];
  }
  return withTypesIn(withCurrentNames(kept, renamed), table, reading);
}
