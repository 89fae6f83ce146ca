/** Reads a landed file for an erase, as its table read it, and tells which of its rows are erased. */

import { rm } from "node:fs/promises";
import { splitBySize } from "../../delta/data/read-files.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { and, column, isNull, literal, not, or } from "../../delta/expression/ast.ts";
import { restoreDefinition } from "../../delta/protocol/stored-definition.ts";
import { isInteger, struct } from "../../delta/protocol/types.ts";
import { AlluviumError } from "../../errors.ts";
import { withTest } from "../engine/erased-rows.ts";
import { badRows } from "../engine/row-faults.ts";
import { deleteColumn, sourceColumns } from "../engine/source-columns.ts";
import { withEarlierImage } from "../presets/earlier-image.ts";
import type { TypedFile } from "../reading/format.ts";
import { isEngineRefusal, resultOrError } from "../report/rejection.ts";
import { fieldFor, includesName } from "../schema/names.ts";
import type { Settings } from "../settings/settings.ts";
import { withSetAside } from "../side-tables/set-aside.ts";
import type { Redaction } from "../steps/open-file.ts";
import { groupBy } from "../steps/read-batch.ts";
import { inspectFile } from "../steps/read-file.ts";
import { inPresentForm } from "../steps/reread-file.ts";
import { resolveSettings } from "../steps/resolve-settings.ts";
import { byLines } from "../steps/screen-rows.ts";
import { splitByWhere } from "../steps/select-rows.ts";
import { placedRows, withDeleteMark } from "../steps/shape-rows.ts";
import { withoutConventions } from "../table/conventions.ts";
import { tableColumns } from "../table/definition.ts";
import { castToTableSchema, withTableFaults } from "../table/validate.ts";
import type { Erasing, FileReading, KeptFile } from "./erasing.ts";
import { askable } from "./search.ts";

const FILES_PER_TASK = 200;
/** So that two reads of a file give the same lineage. */
const LOADED_AT = new Date(0).toISOString();

/** The versions of a key stay together, since one may be read in another's place. */
export function sliceFiles({ host }: Erasing, files: readonly KeptFile[]): KeptFile[][] {
  const weightOf = (versions: KeptFile[]): number =>
    versions.reduce((sum, { size }) => sum + Math.max(size, host.taskBytes / FILES_PER_TASK), 0);
  return splitBySize(
    groupBy(files, ({ key }) => key),
    weightOf,
    host.taskBytes,
  ).map((slice) => slice.flat());
}

/** Each file with its local path, or with none if it cannot be fetched. */
export async function* fetched(
  { host, engine }: Erasing,
  files: readonly KeptFile[],
): AsyncGenerator<[KeptFile, string | undefined]> {
  for (const file of files) {
    const path = engine.newPath();
    yield [file, (await host.fetch(file, path)) ? path : undefined];
    await rm(path, { force: true });
  }
}

export interface LandedRows {
  readonly file: KeptFile;
  /** All of them, under the table's present names, with their faults and excluded columns. Absent if it has none. */
  readonly rows?: Relation;
  readonly typed: TypedFile;
  readonly reading: FileReading;
  readonly settings: Settings;
  /** Whether some values that the search does not need are guesses. */
  readonly isGuessed?: boolean;
}

export interface ReadingOptions {
  /** The fast reader gives no lines, and only for a file that has no bad value. */
  readonly reader?: TypedFile["reader"];
  /** Gives each change event's row as it was before. */
  readonly isEarlier?: boolean;
  /** The columns that must have their present types. @default those that the search needs */
  readonly typed?: readonly string[];
  readonly redacted?: Redaction;
  /** Guesses even if the file leaves no doubt, to compare it with one that does. */
  readonly isGuessed?: boolean;
}

/** The hidden column that marks a row which `where` leaves out. */
export const filteredColumn = ({ engine }: Relation): string => engine.hidden("isFiltered");

/** The line and the text, by which a row is the same for every table. */
export const placeColumns = ({ engine }: Relation): string[] => [
  sourceColumns(engine).line,
  sourceColumns(engine).text,
];

/** Those that a table takes, as rows or as deletes. */
export function takenRows(rows: Relation): Relation {
  return rows.where(and(isNull(column(sourceColumns(rows.engine).fault)), not(column(filteredColumn(rows)))));
}

export const withoutDeletes = (rows: Relation): Relation => rows.where(not(column(deleteColumn(rows.engine))));

/** Reads also a file that would be rejected. Undefined if it cannot be parsed at all. */
export async function readLanded(
  erasing: Erasing,
  file: KeptFile,
  path: string,
  options: ReadingOptions = {},
): Promise<LandedRows | undefined> {
  const { stored, today } = await erasing.host.readingsOf(file);
  const search = await erasing.search();
  const typed = options.typed ?? [...search.columns, ...search.keys];
  const attempt = async (readings: readonly FileReading[], isLenient: boolean): Promise<LandedRows | undefined> => {
    const read = await resultOrError(
      () => readUnder(erasing, file, path, readings, { ...options, typed }, isLenient),
      isEngineRefusal,
    );
    return read instanceof AlluviumError ? undefined : read;
  };
  const guess = async (): Promise<LandedRows | undefined> => {
    if (options.reader === "fast" || file.table !== erasing.host.table) return undefined;
    // Another table finds its rows by comparing all their values.
    if ((await erasing.host.sharersOf(file)).length > 0) return undefined;
    const settings = await resultOrError(() => resolveSettings(today.rereading.settings));
    if (settings instanceof AlluviumError) return undefined;
    const read = await attempt([withoutDoubts(today, settings)], true);
    return read && !needsGuess(read, typed, settings)
      ? { ...read, reading: today, settings, isGuessed: true }
      : undefined;
  };
  if (options.isGuessed) return guess();
  const asLoaded = stored.length > 0 ? await attempt(stored, options.isEarlier === true) : undefined;
  if (!asLoaded && stored.length > 0 && options.reader === "fast") return undefined;
  // Settings that left out all of the condition's columns cannot say whether a row matches.
  const rows = file.table === erasing.host.table ? asLoaded?.rows : undefined;
  const isBlind = rows && !search.columns.some((name) => fieldFor(rows.schema, name));
  return asLoaded && !isBlind ? asLoaded : ((await attempt([today], true)) ?? asLoaded ?? (await guess()));
}

/** Takes any encoding, any century and any keys. Every count is a time in nanoseconds, and `precise` takes digits too. */
function withoutDoubts({ origin, rereading }: FileReading, settings: Settings): FileReading {
  const { known } = tableColumns(restoreDefinition(rereading.table), settings);
  const timestampUnits = Object.fromEntries(known.fields.map(({ name }) => [name, "nanos" as const]));
  const ofEvents = settings.changeLog && { keys: [], debezium: { timestampUnits, decimals: "precise" as const } };
  return {
    origin: { ...origin, detected: origin.detected ?? {} },
    rereading: { ...rereading, settings: { ...rereading.settings, ...ofEvents } },
  };
}

/** Whether a guess could change which rows match, or which one is its key's last. Only times and fractions are guessed. */
function needsGuess({ rows }: LandedRows, typed: readonly string[], { selection, sequenceBy = "" }: Settings): boolean {
  const needed = (rows?.schema.fields ?? []).filter(({ name }) => includesName([...typed, sequenceBy], name));
  return Boolean(selection) || needed.some(({ type }) => type !== "string" && type !== "void" && !isInteger(type));
}

/** Each reading after the first gives the rows that were bad until then. */
async function readUnder(
  erasing: Erasing,
  file: KeptFile,
  path: string,
  readings: readonly FileReading[],
  { reader = "exact", isEarlier, typed: needed = [], redacted }: ReadingOptions,
  isLenient: boolean,
): Promise<LandedRows | undefined> {
  if (reader === "fast" && (readings.length > 1 || readings[0]?.origin.setAside)) return undefined;
  const present = (await erasing.find(file.table))?.definition.schema.fields ?? [];
  const schema = struct(present.filter(({ name }) => needed.includes(name)));
  let found: LandedRows | undefined;
  for (const [at, reading] of readings.entries()) {
    const { origin, rereading } = reading;
    const own = await resolveSettings(rereading.settings);
    const settings = {
      ...own,
      ...(isLenient && LENIENT),
      ...(isEarlier && { reading: withEarlierImage(own.reading) }),
    };
    const landed = { ...origin, path, redacted: redacted ?? origin.redacted };
    // A file that was rejected for what earlier ones showed must still be searched.
    const table = withoutConventions(restoreDefinition(rereading.table));
    const inspected = await inspectFile(erasing.engine, landed, table, settings, reader);
    if (!inspected?.file) return found ?? (inspected && { file, typed: inspected.typed, reading, settings: own });

    const earlier = found?.rows;
    const placed = await placedRows([inspected.file], settings, LOADED_AT);
    const wanted = (earlier && (await byLines("semi", () => badRows(earlier), {}).narrow?.(placed, landed))) ?? placed;
    const { kept, filtered } = splitByWhere(withDeleteMark(wanted, { ...settings, isExcluded: () => false }));
    const marked = (rows: Relation, expression = literal(false)): Relation =>
      castToTableSchema(rows.pick(kept.names), inspected.file?.definition ?? table).with([
        { name: filteredColumn(rows), expression },
      ]);
    const faulted = withTableFaults(kept, inspected.file.definition, settings);
    const lists = origin.setAside?.[at] ?? [];
    const all = [
      marked(lists.length > 0 ? await withSetAside(faulted, erasing.host.owner(file.table).log, lists) : faulted),
    ];
    if (filtered && settings.where) all.push(marked(filtered, literal(true)));
    const rows = await inPresentForm(Relation.union(all), rereading, schema, settings);
    const sound = earlier?.where(isNull(column(sourceColumns(rows.engine).fault)));
    const joined = Relation.union([...(sound ? [sound] : []), rows]);
    found = {
      ...(found ?? { file, typed: inspected.typed, reading, settings: own }),
      rows: reader === "fast" ? joined : await joined.store(),
    };
  }
  return found;
}

/** A file is searched whatever would reject it. */
const LENIENT: Partial<Settings> = {
  keys: undefined,
  sequenceBy: undefined,
  history: false,
  partitionBy: undefined,
  constraints: undefined,
  schemaMode: "merge",
};

/** What `use` makes of a file, by the fast reader if that can read it. Undefined if it cannot be parsed. */
export async function withLanded<Result>(
  erasing: Erasing,
  file: KeptFile,
  path: string,
  use: (read: LandedRows) => Promise<Result>,
  options: ReadingOptions = {},
): Promise<Result | undefined> {
  for (const reader of options.reader ? [options.reader] : (["fast", "exact"] as const)) {
    const read = await readLanded(erasing, file, path, { ...options, reader });
    const result = read && (await resultOrError(() => use(read), isEngineRefusal));
    if (result !== undefined && !(result instanceof AlluviumError)) return result;
  }
  return undefined;
}

/** The rows of the named table's file that match the condition, or have a value or a key that is erased. */
export async function matchingRows(erasing: Erasing, rows: Relation): Promise<Relation> {
  const sought = await erasing.sought();
  const [all, predicate] = askable(rows, await erasing.search());
  const isSought = rows.engine.hidden("isSought");
  return withTest(all, isSought, sought.matchesSql(rows), sought.mentionsSql(sourceColumns(rows.engine).stray))
    .where(or(column(isSought), predicate))
    .pick(rows.names);
}

/** A file's rows as they were before its events, if it has such. */
export async function earlierImages(erasing: Erasing, own: LandedRows, path: string): Promise<Relation | undefined> {
  return own.settings.reading.images && (await readLanded(erasing, own.file, path, { isEarlier: true }))?.rows;
}

export interface ErasedLines {
  readonly own: LandedRows & { readonly rows: Relation };
  readonly erased: Relation;
  /** The places of the other events whose earlier image is of an erased row. */
  readonly images: Relation;
  readonly count: number;
  /** The same file, as each other table reads it. Its rows are absent if that table cannot. */
  readonly sharers: readonly (Pick<LandedRows, "file"> & Partial<LandedRows>)[];
  /** The tables that keep a matching row, which the named one has left out. */
  readonly spared: readonly string[];
}

/** Undefined if the file has no rows. */
export async function erasedLinesOf(erasing: Erasing, own: LandedRows, path: string): Promise<ErasedLines | undefined> {
  const { file, rows } = own;
  if (!rows) return undefined;
  const place = placeColumns(rows);
  let erased = await (await matchingRows(erasing, rows)).store();
  const earlier = await earlierImages(erasing, own, path);
  const imaged = earlier ? await matchingRows(erasing, earlier) : rows.limit(0);
  const images = await imaged.pick(place).joinUsing(erased, place, "anti").store();
  const holdsAny = (await erased.count()) + (await images.count()) > 0;

  const sharers: ErasedLines["sharers"][number][] = [];
  const spared: string[] = [];
  for (const other of holdsAny && !file.isIgnored ? await erasing.host.sharersOf(file) : []) {
    const exists = await erasing.find(other.table);
    const theirs = exists && (await readLanded(erasing, other, path, { typed: [] }));
    sharers.push(theirs ?? { file: other });
    // A row that is only another table's was not named.
    const onlyTheirs =
      theirs?.rows && erased.where(column(filteredColumn(rows))).joinUsing(takenRows(theirs.rows), place, "semi");
    if (!onlyTheirs || (await onlyTheirs.count()) === 0) continue;
    spared.push(other.table);
    erased = await erased.joinUsing(onlyTheirs, place, "anti").store();
  }
  const count = (await erased.count()) + (await images.count());
  return { own: { ...own, rows }, erased, images, count, sharers, spared };
}
