import { Relation } from "../../delta/engine/relation.ts";
import { literal } from "../../delta/expression/ast.ts";
import { DeltaLog } from "../../delta/log/delta-log.ts";
import type { PartitionTexts } from "../../delta/operations/write.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { AlluviumError } from "../../errors.ts";
import { countValues } from "../engine/row-counts.ts";
import { badRows, soundRows } from "../engine/row-faults.ts";
import { UNCHANGED } from "../engine/unchanged-values.ts";
import type { Mode, Target } from "../modes/mode.ts";
import type { FileReader } from "../reading/format.ts";
import { fieldFor } from "../schema/names.ts";
import { checksReadRows } from "../settings/checks.ts";
import { conventionsOf } from "../table/conventions.ts";
import { rowsOfTable } from "../table/lookup.ts";
import { castToTableSchema, withTableFaults } from "../table/validate.ts";
import type { Convention } from "../values/options.ts";
import { checkWholeFile, findBadRows } from "./check-rows.ts";
import type { LandedFile } from "./open-file.ts";
import type { Accepted, FileRead, FileResult, Rejected } from "./read-file.ts";
import { openFor, readFile } from "./read-file.ts";
import { rereadFile } from "./reread-file.ts";
import { needsText, replacesByDigest, type Screen } from "./screen-rows.ts";
import type { ShapedFile } from "./shape-rows.ts";
import { rowsOf } from "./shape-rows.ts";

/**
 * When a fast reader's rows are checked. `bulk` reads like files in one query, or lets the write check them, and cannot
 * say which file failed. `each` checks one file before the next is read, and so can.
 */
export type Checking = "bulk" | "each";

export interface Batch {
  /** In the files' order. Those past its end wait for a later batch. */
  readonly results: readonly FileResult[];
  /** Absent when no file was accepted. */
  readonly definition?: TableDefinition;
  /** The sound rows, in groups that have the same columns. */
  readonly groups: readonly Relation[];
  /** Rows to set aside. */
  readonly bad?: Relation;
  /** What erased rows still replace, as deletes. */
  readonly replacing?: Relation;
}

export const acceptedOf = (results: readonly FileResult[]): Accepted[] =>
  results.filter((each) => each.state === "accepted");

/** Reads a batch's files in order, each against the table as those before it leave it. */
export class BatchReader {
  /** It may change between reads. */
  screen?: Screen;
  /** So may the files that checks have rejected, by id. */
  rejected: ReadonlyMap<string, Rejected> = new Map();
  /** What a delivery's parts have shown, once that is more than its table knew. */
  #conventions?: readonly Convention[];
  /** The place of a file that widens a column. It has a commit to itself, as if it had landed alone. */
  #widening?: number;
  readonly #readers = new Map<string, Promise<FileReader>>();

  constructor(
    private readonly target: Target,
    public files: readonly LandedFile[],
    private readonly mode: Mode,
    private readonly loadedAt = new Date().toISOString(),
  ) {}

  /** Takes at most `limit` files with rows. `stored` differs from `table` once other tasks have grown that. */
  async read(table: TableDefinition | undefined, checking: Checking, limit = Infinity, stored = table): Promise<Batch> {
    const { mode, target, screen, loadedAt } = this;
    const { settings, work } = target;
    const scope = await scopeOf(target);
    const results: FileResult[] = [];
    const whole = settings.atomic && { stored, conventions: this.#conventions };
    let previous: ShapedFile | undefined;
    for (let taken = 0; results.length < this.files.length && taken < limit; ) {
      const index = results.length;
      const file = { engine: work.engine, landed: this.files[index] as LandedFile, index, previous };
      if (previous && !settings.atomic && replacesByDigest(screen, file.landed)) break;
      const read = {
        ...file,
        table: previous?.definition ?? table,
        settings,
        loadedAt,
        screen,
        ...whole,
      };
      const result = await (settings.rereadings
        ? rereadFile(read, target, mode, scope)
        : this.#readFile(read, checking));
      if (result.state === "accepted") {
        if (previous && mode.canShareCommit?.(previous.schema, result.file.schema, settings) === false) break;
        if (previous && result.inherits && !settings.atomic) break;
        if (result.file.widening?.length && !settings.atomic) {
          if (previous) break;
          this.#widening = index;
        }
        previous = result.file;
        taken++;
      }
      results.push(result);
      if (index === this.#widening) break;
    }
    if (!previous) return { results, groups: [] };
    const { definition } = previous;
    const accepted = acceptedOf(results);
    // The parts of a delivery have no order, so one with decimal commas makes those before it stricter too.
    const hasCommas = (each: TableDefinition | undefined): boolean => conventionsOf(each).includes("decimalComma");
    if (settings.atomic && !this.#conventions && hasCommas(definition) && !hasCommas(accepted[0]?.file.definition)) {
      this.#conventions = conventionsOf(definition);
      return this.read(table, checking, limit, stored);
    }
    const bad = accepted.flatMap((each) => (each.badRows && each.rows ? badRows(each.rows) : []));
    const groups = await this.#group(accepted, definition);
    const replacing = accepted.flatMap((each) => (each.replacing ? castToTableSchema(each.replacing, definition) : []));
    const joined = (parts: Relation[]): Relation | undefined => (parts.length > 0 ? Relation.union(parts) : undefined);
    return { results, definition, groups, bad: joined(bad), replacing: joined(replacing) };
  }

  #readFile(read: FileRead, checking: Checking): FileResult | Promise<FileResult> {
    const rejected = this.rejected.get(read.landed.id);
    if (rejected) return rejected;
    // An erase may come between two reads.
    const name = `${read.index} ${needsText(read.screen, read.landed)}`;
    const opening = this.#readers.get(name) ?? openFor(read);
    this.#readers.set(name, opening);
    const checks = { mode: this.mode, isBulk: checking === "bulk", isReadOnce: this.#readsRowsOnce(this.files.length) };
    return readFile(read, checks, opening);
  }

  /** Whether rows can go from their file to the table without being stored. */
  #readsRowsOnce(fileCount: number): boolean {
    return fileCount === 1 && !this.mode.mergeOf && !checksReadRows(this.target.settings);
  }

  async #group(accepted: readonly Accepted[], definition: TableDefinition): Promise<Relation[]> {
    const { mode, target } = this;
    const { settings } = target;
    const relations = accepted.flatMap(({ rows, badRows }) => (rows && badRows ? soundRows(rows) : (rows ?? [])));
    const unread = accepted.filter(({ rows }) => !rows).map(({ file }) => file);
    for (const files of groupBy(
      unread,
      ({ typed, folders }) => typed.scanKey + JSON.stringify(folders.map(({ field }) => field)),
    )) {
      let rows = await rowsOf(files, settings, this.loadedAt, this.screen?.erased);
      if (this.#readsRowsOnce(accepted.length)) {
        // Its pages may be copied without being read.
        if (this.screen?.erased && files[0]?.typed.isParquet) await rows.count();
      } else {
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
    return groupBy(cast, ({ names }) => names.sort().join("\0")).map(Relation.union);
  }
}

export function groupBy<Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return [...groups.values()];
}

/** The rows that a fold is narrowed to. A null equals nothing, so a column that has one cannot narrow it. */
async function scopeOf({ work, settings: { scope }, original }: Target): Promise<Relation | undefined> {
  if (!scope || !original) return undefined;
  const log = new DeltaLog(original.log.store.child(scope.folder));
  const snapshot = await log.snapshot();
  // A change event that leaves out a value may take it from another key.
  if (fieldFor(snapshot.definition.schema, UNCHANGED)) return undefined;
  const rows = await rowsOfTable(work.engine, log, snapshot, scope.columns, (part) => part.distinct());
  const [count, counts] = [await rows.count(), await countValues(rows, scope.columns)];
  const filled = scope.columns.filter((_, at) => counts[at] === count);
  return filled.length > 0 ? rows.pick(filled) : undefined;
}

/** For a merge: its one group, and what erased rows still replace. */
export function eventsOf({ groups, replacing }: Batch): Relation | undefined {
  return groups[0] && Relation.union([...(replacing ? [replacing] : []), groups[0]]).pick(groups[0].names);
}

/** For an overwrite: the partitions that erased rows replace, each as the text of its values. */
export async function emptiedPartitions({ definition, replacing }: Batch): Promise<PartitionTexts[] | undefined> {
  const nulls = definition?.partitionFields.filter(({ name }) => !replacing?.names.includes(name)) ?? [];
  return replacing
    ?.with(nulls.map(({ name, type }) => ({ name, type, expression: literal(null) })))
    .pick(definition?.metadata.partitionColumns ?? [])
    .distinct()
    .texts(Number.MAX_SAFE_INTEGER);
}
