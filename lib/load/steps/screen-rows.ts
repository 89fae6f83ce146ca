/**
 * Leaves out the landed rows that must not load: erased ones, and those that an earlier reading has dealt with.
 *
 * An erased row still replaces what it would have. All that is left of it is its key or its partition, which a merge
 * takes as a delete, and an overwrite empties.
 */

import { Relation } from "../../delta/engine/relation.ts";
import { text } from "../../delta/engine/sql-text.ts";
import { and, column, literal, not } from "../../delta/expression/ast.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { erasedAt } from "../../delta/protocol/erasure.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { type ErasedRows, NESTED, withTest } from "../engine/erased-rows.ts";
import { joinCopies } from "../engine/listed-rows.ts";
import { soundRows } from "../engine/row-faults.ts";
import { deleteColumn, sourceColumns, sourceSql } from "../engine/source-columns.ts";
import type { Target } from "../modes/mode.ts";
import { fieldFor, nameKey } from "../schema/names.ts";
import { hasQuarantiningCheck } from "../settings/checks.ts";
import type { Settings } from "../settings/settings.ts";
import { readErased } from "../side-tables/erased.ts";
import { quarantinedLines } from "../side-tables/quarantine.ts";
import { rowsOfTable } from "../table/lookup.ts";
import { castToTableSchema } from "../table/validate.ts";
import type { LandedFile } from "./open-file.ts";
import type { ShapedFile } from "./shape-rows.ts";

export interface Screen {
  readonly erased?: ErasedRows;
  /** Whether its files may have been there when an erase of format 1 ran. */
  readonly readsAgain?: boolean;
  /** Whether a check may have to name some of the rows. */
  readonly namesRows?: boolean;
  /** The table that has the lists of the rows which checks have set aside. */
  readonly listsIn?: DeltaLog;
  /** Keeps only the rows in some lines. */
  readonly narrow?: (rows: Relation, file: LandedFile) => Promise<Relation>;
  /** The distinct values that the table has in some columns. */
  readonly stored?: (columns: readonly string[]) => Promise<Relation[]>;
}

/** Undefined if nothing has been erased. A fold goes by its table's erases, and a new table by a dropped one's. */
export async function erasedFrom(target: Target, snapshot: Snapshot | undefined): Promise<ErasedRows | undefined> {
  const { work, settings, original } = target;
  const mayHaveErased = snapshot ? erasedAt(snapshot.definition) !== undefined : settings.storesSettings;
  if (!original && !mayHaveErased) return undefined;
  const erased = await readErased(work.engine, original ?? target, { renamed: settings.renamed });
  return erased.groups.length > 0 ? erased : undefined;
}

export async function screenOf(target: Target, snapshot: Snapshot | undefined): Promise<Screen> {
  const { work, log, settings, sideTables, original } = target;
  const screen: Screen = {
    erased: await erasedFrom(target, snapshot),
    readsAgain: original !== undefined || settings.replays,
    namesRows: hasQuarantiningCheck(settings),
    listsIn: (original ?? target).log,
    async stored(columns) {
      if (!snapshot || !columns.every((name) => fieldFor(snapshot.definition.schema, name)?.name === name)) return [];
      return [await rowsOfTable(work.engine, log, snapshot, columns, (rows) => rows.distinct())];
    },
  };
  return settings.replays ? byLines("semi", ({ id }) => quarantinedLines(work.engine, sideTables, id), screen) : screen;
}

/** Keeps, or leaves out, the rows in some lines. Rows are matched by line, and by text where they share one. */
export function byLines(
  kind: "semi" | "anti",
  linesOf: (file: LandedFile) => Relation | Promise<Relation>,
  screen: Screen | undefined,
): Screen {
  return {
    ...screen,
    async narrow(all, file) {
      const { line, text } = sourceColumns(all.engine);
      const stored = await all.store();
      const sharesLines = await stored.hasRepeats([line]);
      const listed = await linesOf(file);
      return sharesLines ? joinCopies(stored, listed, [line, text], kind) : stored.joinUsing(listed, [line], kind);
    },
  };
}

/** Whether some of a file's rows are known by their lines and text. */
export function needsText(
  { erased, narrow, readsAgain, namesRows }: Screen = {},
  { id, setAside }: LandedFile,
): boolean {
  const hasFormerText = readsAgain && erased?.ofKind("former text").length;
  return Boolean(narrow || namesRows || setAside?.[0]?.length || hasFormerText || erased?.hasRowsOf(id));
}

/** Whether the rows that its erased ones replaced can only be found in the table, so that no file may come before it in a batch. */
export function replacesByDigest({ erased }: Screen = {}, { id, redacted }: LandedFile): boolean {
  return redacted !== undefined && (erased?.ofKind("replaces").some(({ files }) => files.has(id)) ?? false);
}

/** The columns that say what a row replaces, where that is less than the whole table. */
export function replacingColumns({ schema, metadata }: TableDefinition, { semantics }: Settings): string[] {
  const { keys, sequence } = semantics.identity;
  if (semantics.replaces === "partitions") return [...metadata.partitionColumns];
  const names = semantics.replaces === "keys" ? [...keys, ...(sequence ? [sequence] : [])] : [];
  return [...new Set(names.map((name) => fieldFor(schema, name)?.name ?? name))];
}

const marksOf = ({ engine }: Relation): [isErased: string, replaces: string] => [
  engine.hidden("isErased"),
  engine.hidden("stillReplaces"),
];

/** Takes a file's rows while they have all of their columns, and adds two for `withoutErased`. */
export function markErased(rows: Relation, file: ShapedFile, id: string, settings: Settings, screen: Screen): Relation {
  const { erased, readsAgain } = screen;
  if (!erased) return rows;
  const [isErased, replaces] = marksOf(rows);
  const isListed = erased.hasRowsOf(id) ? erased.isListedSql(rows, text(id)) : "false";
  const fromKey = file.folders.map(({ field }) => field.name);
  const marked = withTest(
    rows,
    isErased,
    erased.matchesSql(rows),
    erased.mentionsSql(sourceColumns(rows.engine).stray),
    isListed,
    readsAgain ? erased.hasFormerTextSql(rows, fromKey) : "false",
  );
  if (settings.semantics.order !== "sequence") return withTest(marked, replaces, "true");
  // Such a merge remembers its deletes. So none may hold an erased value, and a row that the erase saw has its `end`.
  const remembered = replacingColumns(file.definition, settings).map(nameKey);
  const isRemembered = (path: string): boolean => remembered.includes(nameKey(path.split(NESTED)[0] as string));
  const telling = erased.groups.filter(
    ({ kind, rule }) => kind === "former values" || (kind === "values" && rule.every(isRemembered)),
  );
  const isLater = `${erased.matchesSql(rows, erased.ofKind("values"))} AND NOT ${isListed}`;
  return withTest(marked, replaces, `${isLater} AND NOT ${erased.matchesSql(rows, telling)}`);
}

export interface Screened {
  readonly rows: Relation;
  /** How many rows an erase keeps out. They are not among `rows`. */
  readonly erased: number;
  /** What those still replace, as deletes. */
  readonly replacing?: Relation;
}

/** Takes rows that have their faults. */
export async function withoutErased(
  faulted: Relation,
  { definition, index }: ShapedFile,
  landed: LandedFile,
  settings: Settings,
  screen: Screen,
): Promise<Screened> {
  const [isErased, replaces] = marksOf(faulted);
  if (!screen.erased) return { rows: faulted, erased: 0 };
  const marked = faulted.names.includes(isErased) ? await faulted.store() : undefined;
  const rows = marked?.where(not(column(isErased))).without(isErased, replaces) ?? faulted;
  const erased = (await marked?.where(column(isErased)).count()) ?? 0;
  const columns = replacingColumns(definition, settings);
  if (columns.length === 0) return { rows, erased };

  const { engine } = rows;
  const { file, line, ordinal } = sourceColumns(engine);
  const typed = (some: Relation, more: readonly string[] = []): Relation =>
    castToTableSchema(some.pick([...columns.filter((name) => some.names.includes(name)), ...more]), definition);
  const parts: Relation[] = [];
  if (marked && erased > 0)
    parts.push(typed(soundRows(marked).where(and(column(isErased), column(replaces))), [file, line, ordinal]));
  if (replacesByDigest(screen, landed) && landed.piece?.isLast !== false) {
    const known = Relation.union([
      typed(soundRows(rows)),
      ...((await screen.stored?.(columns)) ?? []).map((each) => typed(each)),
    ]);
    // An entry is kept only for a row that was the last of its key in the file.
    const last = String(Number.MAX_SAFE_INTEGER);
    const place = sourceSql(engine, { file: String(index), line: last, ordinal: last });
    parts.push(screen.erased.replacedAmong(known.pick(columns).distinct(), landed.id).withSql(place));
  }
  if (parts.length === 0) return { rows, erased };
  const replacing = Relation.union(parts).with([{ name: deleteColumn(engine), expression: literal(true) }]);
  return { rows, erased, replacing: await replacing.store() };
}
