/** Runs a table's checks on landed files, and says what must become of those. Every route of a load comes here. */

import { withDerivedColumns } from "../../delta/data/new-rows.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { column, not } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { AlluviumError } from "../../errors.ts";
import { counted } from "../../units.ts";
import {
  asChecked,
  checkIncoming,
  checkTable,
  type Incoming,
  joinVerdicts,
  MAX_TIMES_SET_ASIDE,
  type Part,
  type Trial,
  type Verdict,
} from "../checks/index.ts";
import { asSetAsideList, countByCheck, withTextDigest } from "../engine/listed-rows.ts";
import { soundRows } from "../engine/row-faults.ts";
import { deleteColumn, ownColumns, sourceColumns } from "../engine/source-columns.ts";
import type { Target } from "../modes/mode.ts";
import { type FileOutcome, rejectedOutcome, withNotes } from "../report/outcome.ts";
import { resultOrError } from "../report/rejection.ts";
import { fieldFor, includesName } from "../schema/names.ts";
import { checksOf, checksReadRows } from "../settings/checks.ts";
import type { Settings } from "../settings/settings.ts";
import { readLists, storeLists } from "../side-tables/set-aside.ts";
import { castToTableSchema } from "../table/validate.ts";
import { findBadRows } from "./check-rows.ts";
import type { LandedFile } from "./open-file.ts";
import { acceptedOf, type Batch } from "./read-batch.ts";
import { inspectFile, type Rejected } from "./read-file.ts";
import { resolveSettings } from "./resolve-settings.ts";

type Checked = Pick<LandedFile, "id" | "key" | "setAside" | "waived" | "passed" | "redacted">;

export type IncomingRows = Pick<Incoming, "rows" | "setAside">;

/** Why a load cannot commit as it is. Both maps are by the id of a file. */
export type Setback =
  | { readonly next: "reject"; readonly rejected: ReadonlyMap<string, Rejected> }
  /** It is to be planned again, with all of these lists. */
  | { readonly next: "set aside"; readonly lists: ReadonlyMap<string, readonly string[]> };

export function withLists<File extends Checked>(
  files: readonly File[],
  lists: ReadonlyMap<string, readonly string[]>,
): File[] {
  return files.map((file) => (lists.has(file.id) ? { ...file, setAside: [lists.get(file.id) as string[]] } : file));
}

export function withRejections(
  outcomes: readonly FileOutcome[],
  rejected: ReadonlyMap<string, Rejected>,
): FileOutcome[] {
  return outcomes.map((outcome) => {
    const result = rejected.get(outcome.id);
    return result ? rejectedOutcome(outcome.id, result.error, result.read) : outcome;
  });
}

/** A batch's rows as its checks see them. It has none if they need none. */
export function incomingRowsOf({ definition, groups, results }: Batch, settings: Settings): IncomingRows {
  if (!definition || !checksReadRows(settings)) return {};
  const joined = (parts: readonly Relation[]): Relation | undefined => {
    // In a merge, a column that the file lacks may have a value in the table.
    const whole =
      settings.semantics.replaces === "keys" ? parts : parts.map((rows) => withDerivedColumns(rows, definition));
    const rows = whole.length > 0 ? Relation.union(whole) : undefined;
    return rows && withTextDigest(rows.where(not(column(deleteColumn(rows.engine)))));
  };
  const setAside = acceptedOf(results).flatMap((each) =>
    each.setAside ? castToTableSchema(each.setAside, definition) : [],
  );
  return { rows: joined(groups), setAside: joined(setAside) };
}

/** Leaves out the columns that no check can need. A query may need any, and so may a column that is computed. */
export function withCheckedColumns(rows: Relation, settings: Settings): Relation {
  const checks = checksOf(settings);
  const named = checks.flatMap(({ unique = [], references = {} }) => [...unique, ...Object.keys(references)]);
  if (checks.some(({ query }) => query) || !named.every((name) => fieldFor(rows.schema, name))) return rows;
  const needed = [...named, ...(settings.keys ?? [])];
  return rows.without(...ownColumns(rows).names.filter((name) => !includesName(needed, name)));
}

export interface CheckedFiles extends IncomingRows, Pick<Incoming, "takesBack"> {
  readonly files: readonly Checked[];
  /** In the order in which the rows' file column counts files. */
  readonly outcomes: readonly FileOutcome[];
}

export class LoadChecks {
  readonly #trial: Trial;
  readonly #outcomes: readonly FileOutcome[];
  readonly #files: ReadonlyMap<string, Checked>;
  readonly #mayQuarantine: boolean;
  #passed: Extract<Verdict, { kind: "passed" }> = { kind: "passed", notes: new Map() };

  /** `definition` is the table afterwards. */
  constructor(
    target: Target,
    snapshot: Snapshot | undefined,
    definition: TableDefinition | undefined,
    { files, outcomes, ...rows }: CheckedFiles,
  ) {
    this.#outcomes = outcomes;
    this.#files = new Map(files.map((file) => [file.id, file]));
    this.#mayQuarantine = files.every(({ setAside }) => (setAside?.[0]?.length ?? 0) < MAX_TIMES_SET_ASIDE);
    const parts = outcomes.flatMap((outcome, index) => this.#partOf(target.settings, outcome, index));
    const readMarker = target.lake?.fetchMarker && ((): Promise<Relation> => markerRows(target));
    this.#trial = { target, snapshot, definition, incoming: { ...rows, parts }, readMarker };
  }

  #partOf(
    { replays, isPartOfDelivery }: Settings,
    { id, state, rows, lacks, hasErasedRows }: FileOutcome,
    index: number,
  ): Part[] {
    if (state !== "loaded" && state !== "empty") return [];
    const { key, waived, passed, redacted } = this.#files.get(id) ?? {};
    const rowCount = replays || isPartOfDelivery ? undefined : rows.read + (redacted?.rows ?? 0);
    const isRedacted = redacted !== undefined || hasErasedRows;
    const counts = { rowCount, badRowCount: rows.rejected };
    return [{ index, key, ...counts, lacks: replays ? undefined : lacks, waived, passed, isRedacted }];
  }

  /** The checks that need no data file to have been written. */
  async beforeApply(): Promise<Setback | undefined> {
    return this.#follow(await checkIncoming(this.#trial, this.#mayQuarantine));
  }

  async afterApply(change: Change): Promise<Setback | undefined> {
    const definition = change.definition ?? this.#trial.definition;
    return this.#follow(await checkTable({ ...this.#trial, definition, change }, this.#mayQuarantine));
  }

  async #follow(verdict: Verdict): Promise<Setback | undefined> {
    const joined = joinVerdicts(this.#passed, verdict);
    const idAt = (index: number): string => (this.#outcomes[index] as FileOutcome).id;
    if (joined.kind === "passed") {
      this.#passed = joined;
      return undefined;
    }
    if (joined.kind === "rejected") {
      const rejected = [...joined.errors].map(([index, error]): [string, Rejected] => [
        idAt(index),
        { state: "rejected", error, read: this.#outcomes[index]?.rows.read },
      ]);
      return { next: "reject", rejected: new Map(rejected) };
    }
    const { target, incoming } = this.#trial;
    const { file, line } = sourceColumns(target.work.engine);
    const all = Relation.union([incoming.rows, incoming.setAside].filter((rows) => rows !== undefined));
    const entries = asSetAsideList(joined.rows, await all.hasRepeats([file, line]), joined.check, joined.problem);
    const lists = new Map([...this.#files.values()].map(({ id, setAside }) => [id, setAside?.[0] ?? []]));
    for (const [index, more] of await storeLists((target.original ?? target).log, entries))
      lists.set(idAt(index), [...(lists.get(idAt(index)) ?? []), ...more]);
    return { next: "set aside", lists: new Map([...lists].filter(([, keys]) => keys.length > 0)) };
  }

  /** For a load that has passed. */
  changeToCommit(change: Change): Promise<Change> {
    return asChecked(this.#trial, change);
  }

  /** Its outcomes, with the checks' notes and lists. */
  async noted(outcomes: readonly FileOutcome[]): Promise<FileOutcome[]> {
    const { work, log, original, settings } = this.#trial.target;
    const noted: FileOutcome[] = [];
    for (const [index, outcome] of outcomes.entries()) {
      const lists =
        outcome.state === "loaded" && !settings.rereadings ? this.#files.get(outcome.id)?.setAside?.[0] : undefined;
      const counts = lists?.length ? await countByCheck(await readLists(work.engine, original?.log ?? log, lists)) : [];
      const notes = counts.map(
        ([check, count]) => `The check ${check} set ${counted(count, "row")} aside, in the quarantine.`,
      );
      noted.push(
        withNotes({ ...outcome, ...(lists?.length && { setAside: lists }) }, [
          ...(this.#passed.notes.get(index) ?? []).map(({ message }) => message),
          ...notes,
        ]),
      );
    }
    return noted;
  }
}

/** It is read as a new table's first file, whose values are spelt as the table's are. */
async function markerRows({ work: { engine }, lake, settings }: Target): Promise<Relation> {
  const path = engine.newPath();
  const { encoding, decimalSeparator, thousandsSeparator, currency, dateFormat, timestampFormat } = settings.csv ?? {};
  const csv = { encoding, decimalSeparator, thousandsSeparator, currency, dateFormat, timestampFormat };
  const key = (await lake?.fetchMarker?.(path)) as string;
  const rows = await resultOrError(async () => {
    const plain = await resolveSettings({ csv, timeZone: settings.timeZone });
    const typed = (await inspectFile(engine, { id: "", key, path }, undefined, plain))?.file?.typed;
    if (!typed)
      throw new AlluviumError("UNREADABLE_FILE", "It has no rows. Give it a JSON object, or a header and a row.");
    const read = await (await typed.rows([typed.path])).store();
    const bad = await findBadRows(read, typed.unit);
    if (bad) throw new AlluviumError("BAD_VALUE", bad.first);
    return ownColumns(soundRows(read));
  });
  if (!(rows instanceof AlluviumError)) return rows;
  throw new AlluviumError(rows.code, `The marker ${key} cannot be read. ${rows.message}`, { cause: rows });
}
