import { isDeepStrictEqual } from "node:util";
import { withDerivedColumns } from "../../delta/data/new-rows.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { call, column, literal } from "../../delta/expression/ast.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { asStored } from "../../delta/protocol/schema-evolution.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { type StructType, struct } from "../../delta/protocol/types.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { AlluviumError } from "../../errors.ts";
import type { Warning } from "../checks/index.ts";
import { netChanges } from "../engine/net-changes.ts";
import { intersectAll, withDigest } from "../engine/row-counts.ts";
import { countBadRows, soundRows } from "../engine/row-faults.ts";
import { ownColumns } from "../engine/source-columns.ts";
import { modeOf } from "../modes/index.ts";
import type { Applied, Load, Target } from "../modes/mode.ts";
import { isEngineRefusal, resultOrError } from "../report/rejection.ts";
import { fieldFor } from "../schema/names.ts";
import { hasChecks, hasQuarantiningCheck } from "../settings/checks.ts";
import type { Settings } from "../settings/settings.ts";
import { checkedChange } from "../steps/commit-load.ts";
import { declaredTypes, definitionFor, repeatableColumns, tableColumns, withColumnsOf } from "../table/definition.ts";
import { rowsOfTable } from "../table/lookup.ts";
import { replacingAllRows } from "../table/rewrite-table.ts";
import { exchangeRows, findCopies } from "../table/rows-by-value.ts";
import { castToTableSchema, withTableFaults } from "../table/validate.ts";
import { badRowsWithText, checkCanSetAside, namingStoredRows, settingAside } from "./bad-rows.ts";
import { checkComputed, numberRows, type Refusals, splitByRefusals } from "./check-rows.ts";

/** The types that a table's columns need for these rows. */
export function typesFor({ definition }: Snapshot, rows: Relation, settings: Settings): StructType {
  const computed = asStored(ownColumns(rows).schema).fields.filter(({ name }) => !fieldFor(settings.declared, name));
  return declaredTypes(definition, { ...settings, declared: struct([...settings.declared.fields, ...computed]) });
}

export interface CheckedLoad {
  /** Of the sound rows. */
  readonly load: Load;
  /** Sound or bad. */
  readonly rows: Relation;
  readonly bad: Relation;
  /** Those of the bad ones that checks have set aside. */
  readonly refused?: Relation;
}

/** The load that puts rows into a computed table, unless it would refuse them. With `afresh` they replace all that it holds. */
export async function checkedLoad(
  target: Target,
  snapshot: Snapshot | undefined,
  computed: Relation,
  afresh: boolean,
  refusals: Refusals = [],
): Promise<CheckedLoad> {
  const settings = { ...target.settings, mode: target.settings.keys ? target.settings.mode : "append" };
  const table = afresh ? undefined : snapshot;
  const { known } = tableColumns(table?.definition, settings);
  const named = computed.rename((name) => fieldFor(known, name)?.name ?? name);
  const wanted = definitionFor(table?.definition, asStored(ownColumns(named).schema), settings);
  const definition = afresh && snapshot ? withColumnsOf(snapshot.definition, wanted, settings) : wanted;
  const rows = castToTableSchema(named, definition);

  const faulted = withTableFaults(rows, definition, settings);
  const { count, read } = await countBadRows(faulted);
  const bad = await badRowsWithText(count > 0 ? faulted : rows.limit(0), settings).store();
  const sound = count > 0 ? soundRows(faulted) : rows;
  if (count > 0) await checkCanSetAside(target, table, bad, read);

  await (await modeOf(settings)).checkFile?.(sound, settings, "row");
  const { kept, refused } = splitByRefusals(sound, refusals);
  const load = { ...target, settings, definition, snapshot: table, groups: [kept], fileCount: 1 };
  return { load, rows, refused, bad: refused ? Relation.union([bad, badRowsWithText(refused, settings)]) : bad };
}

/** Whether the table would take every one of these rows as it stands. */
export async function areAllSound(target: Target, snapshot: Snapshot | undefined, rows: Relation): Promise<boolean> {
  const checked = await resultOrError(() => checkedLoad(target, snapshot, rows, false), isEngineRefusal);
  return !(checked instanceof AlluviumError) && (await checked.bad.count()) === 0;
}

export interface Stored extends Applied {
  /** Absent unless the table's checks have run. */
  readonly warnings?: readonly Warning[];
  /** Whether they have set rows aside. */
  readonly hasRefused?: boolean;
}

export interface Storing {
  /** Whether the rows stand for all of the table. */
  readonly afresh?: boolean;
  /** With `afresh`: stored rows that are among them stay where they are, if the table's columns do. */
  readonly keepsEqualRows?: boolean;
  /** Stored rows that go, unless they are among the new ones. */
  readonly replaced?: Relation;
  /** The states that a history's source has taken back. */
  readonly retracted?: Relation;
}

/** Says that some of the `replaced` rows are not in the table. */
export class RowsNotFound extends Error {}

export async function storeRows(
  target: Target,
  snapshot: Snapshot | undefined,
  given: Relation,
  how: Storing,
): Promise<Stored> {
  const { afresh = false, retracted } = how;
  const computed = hasQuarantiningCheck(target.settings) ? await numberRows(given) : given;
  for (const refusals: Relation[] = []; ; ) {
    const { load, rows, bad, refused } = await checkedLoad(target, snapshot, computed, afresh, refusals);
    const explain = (error: unknown): Promise<never> => namingStoredRows(error, target, load.snapshot, load.definition);
    const applied = await apply(load, snapshot, how).catch(explain);
    const change = afresh ? applied.change : await checkedChange(target, snapshot, applied.change).catch(explain);
    const checked = hasChecks(target.settings)
      ? await checkComputed(target, snapshot, { load, change, refusals, refused })
      : { change };
    if ("refusal" in checked) {
      refusals.push(checked.refusal);
      continue;
    }
    const setAside = await settingAside(target, { rows, bad, afresh, retracted });
    return {
      ...applied,
      ...checked,
      hasRefused: refused !== undefined,
      sideWrites: [...(applied.sideWrites ?? []), ...setAside],
    };
  }
}

async function apply(load: Load, snapshot: Snapshot | undefined, how: Storing): Promise<Applied> {
  const keepsRows = how.keepsEqualRows && snapshot && hasSameColumns(snapshot.definition, load.definition);
  const replaced = keepsRows ? await rowsOfTable(load.work.engine, load.log, snapshot) : how.replaced;
  if (snapshot && replaced) return { change: await writeDifference(load, snapshot, replaced) };
  const applied = await (await modeOf(load.settings)).apply(load);
  return how.afresh && snapshot ? { ...applied, change: await replacingAllRows(snapshot, applied.change) } : applied;
}

function hasSameColumns({ metadata: one }: TableDefinition, { metadata: other }: TableDefinition): boolean {
  return isDeepStrictEqual([one.schemaString, one.partitionColumns], [other.schemaString, other.partitionColumns]);
}

/** Rows are compared as they would be stored, in every column that they decide. */
async function writeDifference(
  { work, definition, groups, settings }: Load,
  snapshot: Snapshot,
  replaced: Relation,
): Promise<Change> {
  const given = ownColumns(groups[0] as Relation);
  const decided = new Set([...given.names, ...repeatableColumns(definition)]);
  const columns = definition.schema.fields.flatMap(({ name }) => (decided.has(name) ? name : []));
  const emptyAsNull = definition.partitionFields
    .filter(({ name, type }) => type === "string" && decided.has(name))
    .map(({ name }) => ({ name, expression: call("nullif", column(name), literal("")) }));
  const inStoredForm = (rows: Relation): Relation => {
    const named = rows.rename((name) => fieldFor(definition.schema, name)?.name ?? name);
    return withDerivedColumns(castToTableSchema(named, definition), definition).pick(columns).with(emptyAsNull);
  };
  // A merge takes equal rows as one.
  const wanted = settings.keys ? inStoredForm(given).distinct() : inStoredForm(given);
  const { added, removed } = await netChanges({ added: wanted, removed: inStoredForm(replaced) });
  const gone = await withDigest(removed, columns).store();
  const { stored, read } = await findCopies(work, snapshot, definition, gone, columns);
  const deleted = await intersectAll(stored, gone).store();
  if ((await deleted.count()) < (await gone.count())) throw new RowsNotFound();
  return exchangeRows(work, definition, read, deleted, added);
}
