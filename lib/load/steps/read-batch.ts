import type { Engine } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column, isNull, not } from "../../delta/expression/ast.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { firstBadRow } from "../engine/row-faults.ts";
import { landedColumns } from "../engine/source-columns.ts";
import { openLanded } from "../formats/index.ts";
import { checkOneRowPerKey } from "../modes/change-events.ts";
import { fieldFor, type OpenRaw, type Piece } from "../reading/format.ts";
import type { Policy } from "../settings/settings.ts";
import { knownColumns } from "../table/definition.ts";
import { asInTable, type Prepared, prepare, rowsOf, withTableFaults } from "./shape-rows.ts";

const MAX_PARTITIONS_PER_LOAD = 10_000;
const DEFAULT_BAD_ROW_SHARE = 0.5;

export interface LandedFile {
  readonly id: string;
  /** Relative to the table's landing folder. */
  readonly key: string;
  /** A local file. */
  readonly path: string;
  /** Present when that is only a piece of the landed file. Its bad rows are then reported, for the whole to be judged. */
  readonly piece?: Piece;
}

export interface BadRowReport {
  readonly count: number;
  readonly read: number;
  /** Where the first is, and what is wrong with it. */
  readonly first: string;
}

/** What reading made of one file. A file with no verdict waits for a later batch. */
export type Verdict =
  | { readonly state: "accepted"; readonly meaning: string; readonly badRows?: BadRowReport }
  | { readonly state: "empty" }
  | { readonly state: "rejected"; readonly error: AlluviumError; readonly read: number };

export interface Staged {
  readonly verdicts: ReadonlyMap<number, Verdict>;
  /** Absent when no file was accepted. */
  readonly definition?: TableDefinition;
  /** The sound rows, in groups that have the same columns. */
  readonly groups: readonly Relation[];
  /** The path of the only file with rows, if it is Parquet. */
  readonly parquet?: string;
  /** Rows to set aside. */
  readonly bad: readonly Relation[];
}

/** Whether an error is the file's or the settings' fault, so that trying again would not help. */
export function isRejection(error: unknown): error is AlluviumError {
  return hasCode(
    error,
    "BAD_VALUE",
    "UNREADABLE_FILE",
    "SCHEMA_MISMATCH",
    "CONSTRAINT_VIOLATED",
    "LIMIT_EXCEEDED",
    "INVALID_SCHEMA",
    "INVALID_SQL",
    "INVALID_SETTINGS",
    "INVALID_ARGUMENT",
    "COLUMN_NOT_FOUND",
    "AMBIGUOUS_MERGE",
    "APPEND_ONLY",
    "UNSUPPORTED",
  );
}

/** Whether a closer look at the files could explain an error. */
export function isSuspect(error: unknown): error is AlluviumError {
  return isRejection(error) || (hasCode(error, "ENGINE_FAILED") && !error.retryable);
}

class BadRows extends AlluviumError {
  constructor(
    message: string,
    readonly read: number,
  ) {
    super("BAD_VALUE", message);
  }
}

/** Undefined if the bad rows can be set aside. */
export function refusalOfBadRows(policy: Policy, { count, read, first }: BadRowReport): AlluviumError | undefined {
  if (policy.badRows !== "quarantine")
    return new BadRows(`${first}${count > 1 ? ` ${count} rows are bad in all.` : ""}`, read);
  const share = policy.maxBadRowShare ?? DEFAULT_BAD_ROW_SHARE;
  if (count <= read * share) return undefined;
  return new BadRows(`${first} ${count} of ${read} rows are bad, past the maxBadRowShare of ${share}.`, read);
}

interface Checked {
  readonly file: Prepared;
  /** Absent while the engine has yet to read the file. */
  readonly rows?: Relation;
  readonly bad?: Relation;
  readonly badRows?: BadRowReport;
}

/**
 * Reads a batch's files in order, each against the table as those before it leave it. A hopeful pass judges a file by
 * its start and lets the write fail if the rest differs. A careful pass proves each file sound before it goes on.
 */
export class Stager {
  readonly #opened = new Map<number, Promise<OpenRaw>>();

  constructor(
    private readonly engine: Engine,
    private readonly files: readonly LandedFile[],
    private readonly policy: Policy,
  ) {}

  /** Takes at most `limit` files with rows. */
  async stage(table: TableDefinition | undefined, careful: boolean, limit: number): Promise<Staged> {
    const verdicts = new Map<number, Verdict>();
    const accepted: Checked[] = [];
    for (const index of this.files.keys()) {
      if (accepted.length === limit) break;
      const last = accepted.at(-1)?.file;
      try {
        const checked = await this.#check(index, last?.definition ?? table, careful, last);
        if (checked && last && !this.#mayFollow(checked.file, last)) break;
        if (checked) accepted.push(checked);
        verdicts.set(
          index,
          checked
            ? { state: "accepted", meaning: checked.file.typing.meaning, badRows: checked.badRows }
            : { state: "empty" },
        );
      } catch (error) {
        if (!isSuspect(error)) throw error;
        verdicts.set(index, { state: "rejected", error, read: error instanceof BadRows ? error.read : 0 });
      }
    }
    const definition = accepted.at(-1)?.file.definition;
    const groups = definition ? await this.#group(accepted, definition) : [];
    const only = accepted.length === 1 ? accepted[0]?.file.raw : undefined;
    const parquet = only?.layout === "parquet" ? only.path : undefined;
    return { verdicts, definition, groups, parquet, bad: accepted.flatMap(({ bad }) => bad ?? []) };
  }

  /** Undefined for a file with no rows. */
  async #check(
    index: number,
    table: TableDefinition | undefined,
    careful: boolean,
    last?: Prepared,
  ): Promise<Checked | undefined> {
    const { engine, policy } = this;
    const { key, path, piece } = this.files[index] as LandedFile;
    const opening = this.#opened.get(index) ?? openLanded(engine, key, path, { ...policy.reading, piece });
    this.#opened.set(index, opening);
    const open = await opening;
    const look = async (thorough: boolean): Promise<Checked | undefined> => {
      const raw = await open(knownColumns(table, policy), thorough);
      if (raw.empty) return undefined;
      seenWhole = raw.thorough;
      const file = prepare(index, key, raw, table, policy, last);
      return careful || raw.thorough ? this.#prove(file) : { file };
    };
    // Events with equal sequences apply in the order of their lines, which only a thorough look numbers.
    let seenWhole = policy.preset !== undefined;
    try {
      return await look(seenWhole);
    } catch (error) {
      if (seenWhole || !isSuspect(error)) throw error;
      return look(true);
    }
  }

  async #prove(file: Prepared): Promise<Checked> {
    const { policy } = this;
    const { thorough, unit } = file.raw;
    const all = await withTableFaults(await rowsOf([file], policy, !thorough), file.definition, policy).store();
    const { count, line, fault } = await firstBadRow(all);
    const badRows = count > 0 ? { count, read: await all.count(), first: `In ${unit} ${line}, ${fault}` } : undefined;
    const judged = !this.files[file.index]?.piece;
    // Only a thorough look can say where a bad row is.
    const refusal =
      badRows && (thorough ? judged && refusalOfBadRows(policy, badRows) : new BadRows(badRows.first, badRows.read));
    if (refusal) {
      await all.drop();
      throw refusal;
    }
    const sound = isNull(column(landedColumns(this.engine).fault));
    const rows = all.where(sound);
    await checkPartitionCount(rows, file.definition);
    if (policy.mode === "merge") await checkOneRowPerKey(rows, policy, unit);
    return { file, rows, bad: count > 0 ? all.where(not(sound)) : undefined, badRows };
  }

  /** One merge sets one list of columns. And a key deleted and then inserted must lose those that the files lack. */
  #mayFollow(file: Prepared, last: Prepared): boolean {
    if (this.policy.mode !== "merge") return true;
    const stored = ({ typing }: Prepared): string[] =>
      typing.typed.fields.map(({ name }) => name).filter((name) => !this.policy.isExcluded(name));
    const partial = file.definition.schema.fields.some(
      ({ name }) => !name.startsWith("_") && !fieldFor(file.typing.typed, name),
    );
    return stored(file).sort().join("\0") === stored(last).sort().join("\0") && !(partial && this.policy.deleteWhen);
  }

  async #group(accepted: readonly Checked[], definition: TableDefinition): Promise<Relation[]> {
    const { policy } = this;
    const runs = new Map<string, Prepared[]>();
    const relations = accepted.flatMap(({ rows }) => rows ?? []);
    for (const { file, rows } of accepted) {
      if (!rows && !runs.get(file.typing.signature)?.push(file)) runs.set(file.typing.signature, [file]);
    }
    const streams = accepted.length === 1 && policy.mode !== "merge";
    for (const run of runs.values()) {
      const rows = await rowsOf(run, policy, true);
      relations.push(streams ? rows : await rows.store());
      await checkPartitionCount(relations.at(-1) as Relation, definition);
      if (policy.mode !== "merge") continue;
      const { count, fault } = await firstBadRow(withTableFaults(relations.at(-1) as Relation, definition, policy));
      if (count > 0) throw new BadRows(fault, 0);
      await checkOneRowPerKey(relations.at(-1) as Relation, policy, "line");
    }
    const groups = new Map<string, Relation[]>();
    for (const rows of relations.map((each) => asInTable(each, definition))) {
      const columns = rows.names.sort().join("\0");
      if (!groups.get(columns)?.push(rows)) groups.set(columns, [rows]);
    }
    return [...groups.values()].map(Relation.union);
  }
}

async function checkPartitionCount(rows: Relation, definition: TableDefinition): Promise<void> {
  const names = definition.metadata.partitionColumns.filter((name) => rows.names.includes(name));
  const count = names.length > 0 ? await rows.pick(names).distinct().count() : 1;
  if (count <= MAX_PARTITIONS_PER_LOAD) return;
  const message = `The rows fall in ${count} partitions, and the limit for one load is ${MAX_PARTITIONS_PER_LOAD}. Partition by a coarser column, or use clusterBy.`;
  throw new AlluviumError("LIMIT_EXCEEDED", message);
}
