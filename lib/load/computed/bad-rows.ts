/** What becomes of the rows that a computed table refuses: they stop its refresh, or go to its quarantine. */

import { randomUUID } from "node:crypto";
import { Relation } from "../../delta/engine/relation.ts";
import { column, isNull, literal, not } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { totalRows } from "../../delta/protocol/index.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { digestColumn, withDigest } from "../engine/row-counts.ts";
import { countBadRows } from "../engine/row-faults.ts";
import { withRowText } from "../engine/row-text.ts";
import { ownColumns, sourceColumns, sourceSql } from "../engine/source-columns.ts";
import type { Target } from "../modes/mode.ts";
import { excerpt } from "../report/rejection.ts";
import { badRowShareOf, type LoadSettings, type Settings } from "../settings/settings.ts";
import { countQuarantined, inQuarantineForm, replacingInQuarantine } from "../side-tables/quarantine.ts";
import type { SideWrite } from "../side-tables/side-table.ts";
import { withDeleteMark } from "../steps/shape-rows.ts";
import { isAddedColumn } from "../table/definition.ts";
import { eventColumns, rowsOfTable } from "../table/lookup.ts";
import { withTableFaults } from "../table/validate.ts";

const SHOWN_ROWS = 3;

export function setsRowsAside({ badRows }: LoadSettings): boolean {
  return badRows === "quarantine";
}

/** Takes rows that have their faults. The bad ones keep their columns, and gain their text. */
export function badRowsWithText(rows: Relation, settings: Settings): Relation {
  const { fault, text } = sourceColumns(rows.engine);
  const own = ownColumns(rows).schema.fields.filter(({ name }) => !isAddedColumn(name, settings));
  return withRowText(rows.where(not(isNull(column(fault)))), text, own);
}

async function examplesOf(bad: Relation): Promise<string> {
  const { fault, text } = sourceColumns(bad.engine);
  const found = await bad.pick([text, fault]).orderBy([text]).texts(SHOWN_ROWS);
  return found.map(([row, reason]) => `In ${excerpt(row ?? "")}, ${reason}`).join(" ");
}

/** Throws unless the bad rows can be set aside. `table` is the one that they add to. */
export async function checkCanSetAside(
  { settings, sideTables }: Target,
  table: Snapshot | undefined,
  bad: Relation,
  read: number,
): Promise<void> {
  const count = await bad.count();
  const refusal = async (counted: string, remedy: string): Promise<AlluviumError> =>
    new AlluviumError("BAD_VALUE", `${counted}. ${await examplesOf(bad)} ${remedy}`);
  if (!setsRowsAside(settings)) {
    const lead = settings.history
      ? "A history takes every state that its source has had, so a correction there is not enough: leave"
      : "Or leave";
    const remedy = `${lead} them out with ${settings.query ? "a WHERE in the query" : "where"}, or set badRows to quarantine.`;
    throw await refusal(`${count} of ${read} computed rows are bad`, remedy);
  }
  const share = badRowShareOf(settings);
  if (count <= read * share) return;
  // How many commits one refresh covers is chance, so a few new rows are judged with those that came before.
  const earlier = table ? await countQuarantined(sideTables) : 0;
  const stored = (table && totalRows([...(await table.files())])) ?? 0;
  const [allBad, all] = [earlier + count, earlier + stored + read];
  if (allBad > all * share)
    throw await refusal(
      `${allBad} of ${all} computed rows are bad, past the maxBadRowShare of ${share}`,
      "Or raise maxBadRowShare.",
    );
}

/** Names the stored rows that break the rules of `definition`. Undefined if none does. */
export async function refusalOfStoredRows(
  { work, log, settings }: Target,
  table: Snapshot,
  definition: TableDefinition,
): Promise<AlluviumError | undefined> {
  const stored = (await rowsOfTable(work.engine, log, table)).withSql(sourceSql(work.engine, {}));
  const rows = withTableFaults(withDeleteMark(stored, { ...settings, deleteWhen: undefined }), definition, settings);
  const { count } = await countBadRows(rows);
  if (count === 0) return undefined;
  const remedy = settings.history
    ? "A history cannot compute its past states again: loosen the rule, or delete those states by hand."
    : "Or loosen the rule, or set badRows to quarantine.";
  const examples = await examplesOf(badRowsWithText(rows, settings));
  const counted = count === 1 ? "A stored row breaks" : `${count} stored rows break`;
  return new AlluviumError("CONSTRAINT_VIOLATED", `${counted} a new rule. ${examples} ${remedy}`);
}

/** Throws `error`, or if stored rows have caused it, one that names several of them. */
export async function namingStoredRows(
  error: unknown,
  target: Target,
  table: Snapshot | undefined,
  definition: TableDefinition,
): Promise<never> {
  const isOfRule = table !== undefined && hasCode(error, "CONSTRAINT_VIOLATED");
  throw (isOfRule && (await refusalOfStoredRows(target, table, definition))) || error;
}

/** In place of a file's id, a row that has keys is known by them and its sequence. */
function withIds(rows: Relation, settings: Settings): Relation {
  return withDigest(rows, eventColumns(rows, settings).identity);
}

/** A merge may be given a row more than once, and then counts it once. An append counts every copy. */
function entriesOf(bad: Relation, settings: Settings): Relation {
  const { line, text, fault } = sourceColumns(bad.engine);
  const id = digestColumn(bad.engine);
  const key = literal(settings.from ?? "query");
  if (!settings.keys) return inQuarantineForm(bad.numbered(line), key, literal(randomUUID()));
  const once = withIds(bad, settings).pick([id, text, fault]).distinct();
  return inQuarantineForm(once.with([{ name: line, type: "long", expression: literal(1) }]), key, column(id));
}

/** The ids under which the quarantine has any of these states. */
async function idsSetAside({ work, settings, sideTables }: Target, states: readonly Relation[]): Promise<string[]> {
  const log = sideTables("rejects");
  const id = digestColumn(work.engine);
  const stored = await rowsOfTable(work.engine, log, await log.snapshot(), ["file_id"]);
  const given = Relation.union(states.map((rows) => withIds(rows, settings).pick([id])));
  const ids = stored.rename(() => id).joinUsing(given, [id], "semi");
  return (await ids.distinct().texts(Number.MAX_SAFE_INTEGER)).flat() as string[];
}

export interface SettingAside {
  /** All the rows that were judged, and the bad ones among them. */
  readonly rows: Relation;
  readonly bad: Relation;
  /** Whether they stand for all of the table, so that nothing that was set aside before stays. */
  readonly afresh: boolean;
  /** The states that a history's source has taken back. */
  readonly retracted?: Relation;
}

/** Empty if the quarantine stays as it is. */
export async function settingAside(
  target: Target,
  { rows, bad, afresh, retracted }: SettingAside,
): Promise<SideWrite[]> {
  const { settings, sideTables } = target;
  const hasEarlier = (afresh || settings.history === true) && (await countQuarantined(sideTables)) > 0;
  const replaces = hasEarlier && afresh;
  // A history is never made afresh, so a state leaves its quarantine when it is judged again, or taken back.
  const withdrawn = hasEarlier && !afresh ? await idsSetAside(target, retracted ? [rows, retracted] : [rows]) : [];
  if (!replaces && withdrawn.length === 0 && (await bad.count()) === 0) return [];
  return [{ ...replacingInQuarantine(entriesOf(bad, settings), withdrawn), replaces }];
}
