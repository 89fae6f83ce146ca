/** The one way to read one file: unpack, parse, type, shape and check it. Loads, previews and erases all come here. */

import type { Engine } from "../../delta/engine/engine.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { column, isNull, not } from "../../delta/expression/ast.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { AlluviumError } from "../../errors.ts";
import { checkColumn } from "../engine/listed-rows.ts";
import { countValues } from "../engine/row-counts.ts";
import { ownColumns } from "../engine/source-columns.ts";
import type { Mode } from "../modes/mode.ts";
import type { FileReader, TypedFile } from "../reading/format.ts";
import { isEngineRefusal, resultOrError } from "../report/rejection.ts";
import type { Settings } from "../settings/settings.ts";
import { withSetAside } from "../side-tables/set-aside.ts";
import { tableColumns } from "../table/definition.ts";
import { withTableFaults } from "../table/validate.ts";
import type { Convention } from "../values/options.ts";
import type { BadRowReport } from "./check-rows.ts";
import { checkRowCount, checkWholeFile, findBadRows, refusalOfBadRows } from "./check-rows.ts";
import type { LandedFile } from "./open-file.ts";
import { openFile } from "./open-file.ts";
import { markErased, needsText, type Screen, type Screened, withoutErased } from "./screen-rows.ts";
import { notesOnFiltered, splitByWhere } from "./select-rows.ts";
import type { ShapedFile } from "./shape-rows.ts";
import { lackingInHeader, noRows, placedRows, shapeOf, withDeleteMark } from "./shape-rows.ts";

export interface Accepted {
  readonly state: "accepted";
  readonly file: ShapedFile;
  /** With their faults. Absent until the engine has read the file. */
  readonly rows?: Relation;
  /** Present if any is bad, or is set aside by a check. */
  readonly badRows?: BadRowReport;
  /** The latter, which are among `rows`. */
  readonly setAside?: Relation;
  /** How many of its rows an erase keeps out. They are not among `rows`. */
  readonly erased?: number;
  readonly replacing?: Screened["replacing"];
  /** Nor are those that `where` leaves out. */
  readonly filtered?: number;
  readonly notes?: readonly string[];
  /** Why the last of its rereadings failed, so that the rows are those of the others. */
  readonly unread?: string;
  /** Whether its rows have taken values from the table's, so that the files before it must have been committed. */
  readonly inherits?: boolean;
}

export interface Rejected {
  readonly state: "rejected";
  readonly error: AlluviumError;
  readonly read?: number;
}

export type FileResult =
  Accepted | Rejected | { readonly state: "empty"; readonly typed: TypedFile; readonly lacks?: readonly string[] };

/** One file, and what it is read against. */
export interface FileRead {
  readonly engine: Engine;
  readonly landed: LandedFile;
  /** Its place in the batch. */
  readonly index: number;
  readonly table: TableDefinition | undefined;
  readonly settings: Settings;
  /** The lineage time of its rows. */
  readonly loadedAt: string;
  readonly screen?: Screen;
  /** For a part of a delivery: the table before any of them, so that its notes do not depend on their order. */
  readonly stored?: TableDefinition;
  /** What the other parts of its delivery show. It counts as if earlier files had. */
  readonly conventions?: readonly Convention[];
  /** The file before, whose definition is reused if this one is like it. */
  readonly previous?: ShapedFile;
}

export interface FileChecks {
  /** Refuses the file for how its rows relate to each other. */
  readonly mode?: Mode;
  /** Leaves a fast reader's rows to the caller, who checks many files in one query. */
  readonly isBulk?: boolean;
  /** Whether the rows go straight to the table, so that they need not be stored. */
  readonly isReadOnce?: boolean;
}

/** It keeps each row's text where bad rows are set aside, or a screen may know rows by it. */
export function openFor({ engine, landed, settings, screen }: FileRead): Promise<FileReader> {
  return openFile(
    engine,
    landed,
    needsText(screen, landed) ? { ...settings.reading, keepText: true } : settings.reading,
  );
}

/** Each way of reading costs more than the one before. A file is rejected only by one that knows the line at fault. */
export async function readFile(read: FileRead, checks: FileChecks, opening = openFor(read)): Promise<FileResult> {
  const { settings, screen, table, landed } = read;
  const hasText = needsText(screen, landed);
  const readBy = async (way: "fast" | "located" | "exact"): Promise<FileResult | "needs lines" | undefined> => {
    const columns = tableColumns(table, settings);
    const typed = await (await opening)[way]?.({ ...columns, earlier: read.conventions ?? columns.earlier });
    if (typed?.isEmpty && landed.redacted && table) return withAllRowsErased(read, table, typed);
    if (!typed || typed.isEmpty)
      return typed && { state: "empty", typed, lacks: lackingInHeader(landed, typed.schema, table, settings) };
    // Only some of a narrowed file's rows go on, so the reader's count checks nothing.
    const file = shapeFile(read, screen?.narrow ? { ...typed, rowCount: undefined } : typed);
    const isLeftUnread =
      way === "fast" && checks.isBulk && !typed.hasBadRows && !settings.selection && !settings.keepsOrder;
    return isLeftUnread ? { state: "accepted", file } : check(read, file, checks);
  };
  // A preset's events with equal sequences apply in the order of their lines.
  const needsLines = settings.semantics.hasChangeEvents || hasText || landed.redacted;
  const fast = needsLines ? "needs lines" : await resultOrError(() => readBy("fast"), isEngineRefusal);
  const quick = fast === "needs lines" ? await resultOrError(() => readBy("located"), isEngineRefusal) : fast;
  if (quick && quick !== "needs lines" && !(quick instanceof AlluviumError)) return quick;
  const exact = await resultOrError(() => readBy("exact"));
  return exact instanceof AlluviumError ? { state: "rejected", error: exact } : (exact as FileResult);
}

/** Unlike a file that never had rows, it still replaces what they did. */
async function withAllRowsErased(read: FileRead, definition: TableDefinition, typed: TypedFile): Promise<Accepted> {
  const { engine, index, landed, settings, screen = {} } = read;
  const none = noRows(engine, definition, settings);
  const file = { index, landed, typed, schema: ownColumns(none).schema, folders: [], definition };
  return { state: "accepted", file, ...(await withoutErased(none, file, landed, settings, screen)) };
}

function shapeFile({ index, landed, table, settings, previous, stored }: FileRead, typed: TypedFile): ShapedFile {
  return { index, landed, typed, ...shapeOf(landed, typed, table, settings, previous, stored) };
}

/**
 * For those who look at a file without loading it. The exact reader's rows keep their text. `file` is absent if it has
 * none. Undefined if the fast reader cannot read it.
 */
export async function inspectFile(
  engine: Engine,
  landed: LandedFile,
  table: TableDefinition | undefined,
  settings: Settings,
  reader: TypedFile["reader"] = "exact",
): Promise<{ typed: TypedFile; file?: ShapedFile } | undefined> {
  const opened = await openFile(engine, landed, { ...settings.reading, keepText: reader === "exact" });
  const typed = await opened[reader](tableColumns(table, settings));
  const read = { engine, landed, index: 0, table, settings, loadedAt: "" };
  // A bad row's stray cells come only with its text.
  if (!typed || typed.hasBadRows) return undefined;
  return { typed, file: typed.isEmpty ? undefined : shapeFile(read, typed) };
}

/** A file's rows with their faults, less those that the screen or `where` leaves out. `setAside` are among them. */
export async function rowsWithFaults(
  file: ShapedFile,
  { landed, settings, loadedAt, screen = {} }: Pick<FileRead, "landed" | "settings" | "loadedAt" | "screen">,
): Promise<Screened & { filtered: number; setAside?: Relation }> {
  const placed = await placedRows([file], settings, loadedAt);
  const wanted = (await screen.narrow?.(placed, landed)) ?? placed;
  const split = splitByWhere(withDeleteMark(markErased(wanted, file, landed.id, settings, screen), settings));
  const filtered = (settings.where && (await split.filtered?.count())) || 0;
  const faulted = withTableFaults(split.kept, file.definition, settings);
  const [lists = []] = landed.setAside ?? [];
  if (lists.length === 0) return { ...(await withoutErased(faulted, file, landed, settings, screen)), filtered };
  const marked = await withSetAside(faulted, screen.listsIn as DeltaLog, lists);
  const screened = await withoutErased(marked, file, landed, settings, screen);
  const [rows, check] = [await screened.rows.store(), checkColumn(marked)];
  const setAside = rows.where(not(isNull(column(check)))).without(check);
  return { ...screened, rows: rows.without(check), setAside, filtered };
}

async function check(
  read: FileRead,
  file: ShapedFile,
  { mode, isBulk, isReadOnce }: FileChecks,
): Promise<FileResult | "needs lines"> {
  const { settings, landed } = read;
  const { reader, unit, hasBadRows } = file.typed;
  const { rows: faulted, erased, replacing, filtered, setAside } = await rowsWithFaults(file, read);
  // Storing a fast reader's rows is what parses all of their values. In bulk, the write may do that.
  const isStreamed = isReadOnce && (reader === "exact" || (isBulk && hasBadRows));
  const rows = isStreamed ? faulted : await faulted.store();
  const found = await findBadRows(rows, unit, filtered + erased + (landed.redacted?.rows ?? 0), setAside);
  if (reader === "fast" && found?.line === 0) {
    await rows.drop();
    return "needs lines";
  }
  const refusal = found && !landed.piece && refusalOfBadRows(settings, found);
  if (reader === "fast" && isStreamed && refusal) await countValues(rows, rows.names);
  if (reader === "fast" && !isStreamed) await checkRowCount(file.typed, (await rows.count()) + erased + filtered);
  if (refusal) {
    await rows.drop();
    return { state: "rejected", error: refusal, read: found.read };
  }
  const doubts = filtered > 0 && file.selected ? notesOnFiltered(file.selected, settings) : [];
  if (doubts.length > 0 && mode?.replacesAllRows?.(settings) && (await rows.count()) === 0)
    throw new AlluviumError("BAD_VALUE", `${doubts[0]} That would empty the table. Add the column, or change where.`);
  if (mode) await checkWholeFile(rows, file.definition, settings, mode, unit);
  return { state: "accepted", file, rows, badRows: found, setAside, erased, replacing, filtered, notes: doubts };
}
