import type { Engine } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { AlluviumError } from "../../errors.ts";
import { badRows, soundRows } from "../engine/row-faults.ts";
import type { Mode } from "../modes/mode.ts";
import { hasChangeEvents } from "../presets/index.ts";
import type { FileReader, TypedFile } from "../reading/format.ts";
import { isEngineRefusal, resultOrError } from "../report/rejection.ts";
import type { Settings } from "../settings/settings.ts";
import { tableColumns } from "../table/definition.ts";
import { castToTableSchema, withTableFaults } from "../table/validate.ts";
import { type BadRowReport, checkRowCount, checkWholeFile, findBadRows, refusalOfBadRows } from "./check-rows.ts";
import { type LandedFile, openFile } from "./open-file.ts";
import type { Screen } from "./screen-rows.ts";
import { notesOnFiltered, splitByWhere } from "./select-rows.ts";
import { placedRows, rowsOf, type ShapedFile, shapeOf, withDeleteMark } from "./shape-rows.ts";

/**
 * When a fast reader's rows are checked. `together` reads like files in one query, or lets the write check them, and
 * cannot say which file failed. `each` checks one file before the next is read, and so can.
 */
export type Checking = "together" | "each";

export interface Accepted {
  readonly state: "accepted";
  readonly file: ShapedFile;
  /** With their faults. Absent until the engine has read the file. */
  readonly rows?: Relation;
  readonly badRows?: BadRowReport;
  /** How many of its rows an erase keeps out. They are not among `rows`. */
  readonly erased?: number;
  /** Nor are those that `where` leaves out. */
  readonly filtered?: number;
  readonly notes?: readonly string[];
}

export type FileResult =
  | Accepted
  | { readonly state: "empty"; readonly typed: TypedFile }
  | { readonly state: "rejected"; readonly error: AlluviumError; readonly read?: number };

export interface Batch {
  /** In the files' order. Those past its end wait for a later batch. */
  readonly results: readonly FileResult[];
  /** Absent when no file was accepted. */
  readonly definition?: TableDefinition;
  /** The sound rows, in groups that have the same columns. */
  readonly groups: readonly Relation[];
  /** Rows to set aside. */
  readonly bad?: Relation;
}

export const acceptedOf = (results: readonly FileResult[]): Accepted[] =>
  results.filter((each) => each.state === "accepted");

/** Reads a batch's files in order, each against the table as those before it leave it. */
export class BatchReader {
  /** It may change between reads, and makes each check its files one by one. */
  screen?: Screen;
  readonly #readers = new Map<number, Promise<FileReader>>();

  constructor(
    private readonly engine: Engine,
    private readonly files: readonly LandedFile[],
    private readonly settings: Settings,
    private readonly mode: Mode,
    private readonly loadedAt = new Date().toISOString(),
  ) {}

  /** Takes at most `limit` files with rows. */
  async read(table: TableDefinition | undefined, checking: Checking, limit = Infinity): Promise<Batch> {
    const { mode, settings } = this;
    const results: FileResult[] = [];
    let [last, taken]: [ShapedFile | undefined, number] = [undefined, 0];
    while (results.length < this.files.length && taken < limit) {
      const result = await this.#readFile(results.length, last?.definition ?? table, checking, last);
      if (result.state === "accepted") {
        const { schema, definition } = result.file;
        if (last && mode.canShareCommit?.(last.schema, schema, definition, settings) === false) break;
        [last, taken] = [result.file, taken + 1];
      }
      results.push(result);
    }
    if (!last) return { results, groups: [] };
    const accepted = acceptedOf(results);
    const bad = accepted.flatMap((each) => (each.badRows && each.rows ? badRows(each.rows) : []));
    const groups = await this.#group(accepted, last.definition);
    return { results, definition: last.definition, groups, bad: bad.length > 0 ? Relation.union(bad) : undefined };
  }

  /** The fast reader may accept a file. Only the exact reader rejects one. */
  async #readFile(
    index: number,
    table: TableDefinition | undefined,
    checking: Checking,
    previous?: ShapedFile,
  ): Promise<FileResult> {
    const { engine, settings } = this;
    const landed = this.files[index] as LandedFile;
    const opening = this.#readers.get(index) ?? openFile(engine, landed, settings.reading);
    this.#readers.set(index, opening);
    const readBy = async (reader: TypedFile["reader"]): Promise<FileResult | undefined> => {
      const typed = await (await opening)[reader](tableColumns(table, settings));
      if (!typed || typed.isEmpty) return typed && { state: "empty", typed };
      const file = { index, landed, typed, ...shapeOf(landed, typed, table, settings, previous) };
      return reader === "fast" && checking === "together" && !this.screen && !settings.selection
        ? { state: "accepted", file }
        : this.#check(file);
    };
    // A preset's events with equal sequences apply in the order of their lines, which only the exact reader numbers.
    // A replay and a rebuild also know some rows by their text.
    const needsLines = hasChangeEvents(settings) || (this.screen && (settings.replays || settings.hasErasures));
    const fast = needsLines ? undefined : await resultOrError(() => readBy("fast"), isEngineRefusal);
    if (fast && !(fast instanceof AlluviumError) && fast.state !== "rejected") return fast;
    const exact = await resultOrError(() => readBy("exact"));
    return exact instanceof AlluviumError ? { state: "rejected", error: exact } : (exact as FileResult);
  }

  async #check(file: ShapedFile): Promise<FileResult> {
    const { settings, mode } = this;
    const { reader, unit } = file.typed;
    const placed = await placedRows([file], settings, this.loadedAt);
    const { rows: passed = placed, erased = 0 } =
      (await this.screen?.(placed, this.files[file.index] as LandedFile)) ?? {};
    const split = splitByWhere(withDeleteMark(passed, settings));
    const filtered = (settings.where && (await split.filtered?.count())) || 0;
    const faulted = withTableFaults(split.kept, file.definition, settings);
    // Storing a fast reader's rows is what parses all of their values.
    const rows = reader === "exact" && this.#readsRowsOnce(this.files.length) ? faulted : await faulted.store();
    const found = await findBadRows(rows, unit, filtered);
    const mayPass =
      reader === "exact" && (this.files[file.index]?.piece || (found && !refusalOfBadRows(settings, found)));
    if (found && !mayPass) {
      await rows.drop();
      return {
        state: "rejected",
        error: refusalOfBadRows(settings, found) ?? new AlluviumError("BAD_VALUE", found.first),
        read: found.read,
      };
    }
    if (reader === "fast") await checkRowCount(file.typed, (await rows.count()) + erased + filtered);
    const doubts = filtered > 0 && file.selected ? notesOnFiltered(file.selected, settings) : [];
    if (doubts.length > 0 && mode.replacesAllRows?.(settings) && (await rows.count()) === 0)
      throw new AlluviumError("BAD_VALUE", `${doubts[0]} That would empty the table. Add the column, or change where.`);
    await checkWholeFile(rows, file.definition, settings, mode, unit);
    return { state: "accepted", file, rows, badRows: found, erased, filtered, notes: doubts };
  }

  /** Whether rows can go from their file to the table without being stored. */
  #readsRowsOnce(fileCount: number): boolean {
    return fileCount === 1 && !this.mode.mergeOf;
  }

  async #group(accepted: readonly Accepted[], definition: TableDefinition): Promise<Relation[]> {
    const { settings, mode } = this;
    const relations = accepted.flatMap(({ rows, badRows }) => (rows && badRows ? soundRows(rows) : (rows ?? [])));
    const unread = accepted.filter(({ rows }) => !rows).map(({ file }) => file);
    for (const files of groupBy(
      unread,
      ({ typed, folders }) => typed.scanKey + JSON.stringify(folders.map(({ field }) => field)),
    )) {
      let rows = await rowsOf(files, settings, this.loadedAt);
      if (!this.#readsRowsOnce(accepted.length)) {
        rows = await rows.store();
        // The write checks only the rows that take effect, and a file must not pass because a later one replaces them.
        const faulted = withTableFaults(rows, definition, settings);
        const found = faulted === rows ? undefined : await findBadRows(faulted, "line");
        if (found) throw new AlluviumError("BAD_VALUE", found.first);
      }
      await checkWholeFile(rows, definition, settings, mode, "line");
      relations.push(rows);
    }
    const cast = relations.map((rows) => castToTableSchema(rows, definition));
    if (mode.mergeOf) return [Relation.union(cast)];
    return settings.keepsFileOrder ? cast : groupBy(cast, ({ names }) => names.sort().join("\0")).map(Relation.union);
  }
}

function groupBy<Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return [...groups.values()];
}
