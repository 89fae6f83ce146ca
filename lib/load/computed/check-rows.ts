/** A computed table's checks. A refresh stands as one file, and its rows are known by numbers, which they carry as their text. */

import { Relation } from "../../delta/engine/relation.ts";
import { column, literal, not } from "../../delta/expression/ast.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { Action, SetTransaction } from "../../delta/protocol/actions.ts";
import { totalRows } from "../../delta/protocol/statistics.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { asChecked, checkLoad, MAX_TIMES_SET_ASIDE, type Warning } from "../checks/index.ts";
import { filesAfter } from "../checks/trial.ts";
import { asOneFile, withNumbersAsText } from "../engine/failing-rows.ts";
import { checkFault } from "../engine/listed-rows.ts";
import { deleteColumn, ownColumns, sourceColumns } from "../engine/source-columns.ts";
import type { Load, Target } from "../modes/mode.ts";
import { hasQuarantiningCheck } from "../settings/checks.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { countQuarantined } from "../side-tables/quarantine.ts";
import { lackingIn } from "../steps/shape-rows.ts";
import type { SideTables } from "../table/locations.ts";

/** What checks have set aside so far: the rows' numbers, with their faults. One for each time. */
export type Refusals = readonly Relation[];

export function numberRows(rows: Relation): Promise<Relation> {
  return withNumbersAsText(rows, ownColumns(rows).names).store();
}

/** Splits sound, numbered rows. Those that are set aside have their faults. */
export function splitByRefusals(rows: Relation, refusals: Refusals): { kept: Relation; refused?: Relation } {
  if (refusals.length === 0) return { kept: rows };
  const { text, fault } = sourceColumns(rows.engine);
  const all = Relation.union(refusals);
  return {
    kept: rows.joinUsing(all, [text], "anti"),
    refused: rows.without(fault).joinUsing(all, [text]).pick(rows.names),
  };
}

export interface Computing {
  readonly load: Load;
  readonly change: Change;
  readonly refusals: Refusals;
  readonly refused?: Relation;
}

/** Throws if a check fails. Otherwise gives the change to commit, or more rows to set aside. */
export async function checkComputed(
  target: Target,
  snapshot: Snapshot | undefined,
  { load, change, refusals, refused }: Computing,
): Promise<{ change: Change; warnings: Warning[] } | { refusal: Relation }> {
  const { engine } = target.work;
  const rows = load.groups[0] as Relation;
  const asIncoming = (some: Relation): Relation => asOneFile(some.where(not(column(deleteColumn(engine)))));
  const applied = { snapshot, definition: change.definition ?? load.definition, change };
  const part = {
    index: 0,
    rowCount: totalRows(await filesAfter(applied)),
    lacks: lackingIn(rows.schema, target.settings),
  };
  const trial = {
    ...applied,
    target,
    incoming: { parts: [part], rows: asIncoming(rows), setAside: refused && asIncoming(refused) },
  };
  const verdict = await checkLoad(trial, refusals.length < MAX_TIMES_SET_ASIDE);
  if (verdict.kind === "rejected") throw verdict.errors.get(0);
  if (verdict.kind === "passed")
    return { change: await asChecked(trial, change), warnings: [...(verdict.notes.get(0) ?? [])] };
  const { text, fault } = sourceColumns(engine);
  const reason = literal(`${checkFault(verdict.check, verdict.problem)}. Correct its source.`);
  return {
    refusal: await verdict.rows
      .pick([text])
      .with([{ name: fault, expression: reason }])
      .store(),
  };
}

/** The versions of the tables that quarantining checks read. */
export interface Lookups {
  /** Records them. */
  readonly progress: readonly Action[];
  /** Whether one has changed since rows were set aside, so that those must be judged again. */
  readonly mayFreeRows: boolean;
}

export async function lookupsOf(
  {
    settings,
    checkedAgainst,
    sideTables,
  }: {
    readonly settings: LoadSettings;
    readonly checkedAgainst?: ReadonlyMap<string, DeltaLog>;
    readonly sideTables: SideTables;
  },
  table: Snapshot | undefined,
): Promise<Lookups> {
  const txns: SetTransaction[] = [];
  for (const [name, log] of (hasQuarantiningCheck(settings) && checkedAgainst) || [])
    txns.push({ appId: `alluvium-checked-against-${name}`, version: BigInt((await log.latest())?.version ?? -1) });
  const hasChanged = txns.some(({ appId, version }) => table?.transactionVersion(appId) !== version);
  return {
    progress: txns.map((txn) => ({ txn })),
    mayFreeRows: hasChanged && (await countQuarantined(sideTables)) > 0,
  };
}
