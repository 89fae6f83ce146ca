/** Bringing a table up to its settings with no file: what that would take, and doing it. */

import { readFiles } from "../../delta/data/read-files.ts";
import { columnsUsed } from "../../delta/data/select-files.ts";
import { enforce } from "../../delta/engine/rules.ts";
import { cast, literal } from "../../delta/expression/ast.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { rulesAdded } from "../../delta/operations/alter/alter.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { type StoredDefinition, storedDefinition } from "../../delta/protocol/stored-definition.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import { sameType } from "../../delta/protocol/types.ts";
import { checkStaysReadable } from "../../delta/transaction/keep-readable.ts";
import { effectOfCheck } from "../checks/stored-rows.ts";
import { withCurrentNames } from "../engine/renamed-columns.ts";
import { countValues } from "../engine/row-counts.ts";
import type { Target } from "../modes/mode.ts";
import { resultOrError } from "../report/rejection.ts";
import { fieldFor } from "../schema/names.ts";
import { currentName } from "../schema/renamed.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { compareIdentity } from "../steps/check-identity.ts";
import { checkedChange, commitLoad, prepareTable } from "../steps/commit-load.ts";
import { COLUMN_MAPPING } from "../steps/former-settings.ts";
import { resolveSettings } from "../steps/resolve-settings.ts";
import { definitionUnder, LANDING_ORDER, LINEAGE, repeatableColumns, volatileColumns } from "../table/definition.ts";
import { rowsOfTable } from "../table/lookup.ts";
import { withTypesIn } from "../table/present-types.ts";
import { isUnder, readingInForce } from "../table/readings.ts";
import { columnsBecomingText } from "../table/text-columns.ts";
import { type CommitRequest, type FoldRequest, withTarget } from "../undo/folds.ts";
import { type Comparison, compareSettings, type Difference } from "./differences.ts";

export { ACTIONS, compareSettings, type Difference, loadsAlike, readsAlike } from "./differences.ts";

export interface Inspection extends Pick<Comparison, "differences" | "refusal"> {
  /** Whether the stored rows would go on under another mode, keys, sequence or history, which they fit. */
  readonly mixesIdentities: boolean;
  /** For reading its files again into the columns that it has. */
  readonly reread?: {
    /** The empty table that such a fold starts as. */
    readonly start: StoredDefinition;
    /** The columns whose values no file decides, so that they would be made anew. */
    readonly remade: readonly string[];
  };
}

const IDENTITY_SETTINGS = ["mode", "keys", "sequenceBy", "history", "preset"];

/**
 * `compareSettings`, with what only the stored rows can tell. It writes nothing. If the table is to be computed again,
 * `recipe` names the settings that can cause that.
 */
export function inspectSettings(
  request: FoldRequest,
  snapshot: Snapshot,
  recipe?: readonly string[],
): Promise<Inspection> {
  return withTarget({ ...request, batch: { storesSettings: true } }, async (target) => {
    const { differences, steps, refusal } = await compareSettings(request.log, snapshot, request.settings);
    if (recipe) return { differences: withRecompute(differences, recipe, request.settings), mixesIdentities: false };
    const { misfit, mixes } = await compareIdentity(target, snapshot);
    const all = misfit ? withMisfit(differences, misfit, target.settings.mode) : differences;
    // A rebuild makes the table anew, so nothing about the stored rows stands in its way.
    if (all.some(({ action }) => action === "rebuild")) return { differences: all, mixesIdentities: false };
    const fault = steps && (await resultOrError(() => checkStoredRows(target, snapshot, steps)));
    const reread = steps && rereadInto(steps.after, target);
    return { differences, refusal: refusal ?? fault?.message, mixesIdentities: mixes, reread };
  });
}

function rereadInto(table: TableDefinition, { settings }: Target): Inspection["reread"] {
  const kept = [...repeatableColumns(table, volatileColumns(settings)), LINEAGE.time.name, LANDING_ORDER.row.name];
  const start = redefine(undefined, {
    schema: table.schema,
    partitionBy: table.metadata.partitionColumns,
    clusterBy: table.clusteringColumns,
    configuration: Object.fromEntries(Object.entries(table.configuration).filter(([key]) => key === COLUMN_MAPPING)),
  });
  return {
    start: storedDefinition(start),
    remade: table.schema.fields.flatMap(({ name }) => (kept.includes(name) ? [] : name)),
  };
}

function withRecompute(
  differences: readonly Difference[],
  recipe: readonly string[],
  { from }: LoadSettings,
): Difference[] {
  const recompute = { action: "recompute", effect: "The table is computed again from its sources." } as const;
  const isOwn = ({ setting }: Difference): boolean => recipe.includes(setting.split(".")[0] as string);
  if (differences.some(isOwn)) return differences.map((each) => (isOwn(each) ? { ...each, ...recompute } : each));
  const effect =
    "It was computed under other settings, or from an earlier table of the same name, and is computed again.";
  return [{ setting: from ? "from" : "query", from: null, to: from ?? null, ...recompute, effect }, ...differences];
}

function withMisfit(differences: readonly Difference[], misfit: string, mode: string): Difference[] {
  const rebuild = {
    action: "rebuild",
    effect: `The stored rows do not fit: ${misfit}. Until the rebuild, new files wait.`,
  } as const;
  const isOwn = ({ setting }: Difference): boolean => IDENTITY_SETTINGS.includes(setting);
  if (!differences.some(isOwn)) return [{ setting: "mode", from: null, to: mode, ...rebuild }, ...differences];
  return differences.map((each) => (isOwn(each) ? { ...each, ...rebuild } : each));
}

/** Fails if a stored value cannot take its new type, a stored row breaks a new rule, or a new reader cannot read a file. */
async function checkStoredRows(
  { work, settings, sideTables }: Target,
  snapshot: Snapshot,
  { retyped, after }: NonNullable<Comparison["steps"]>,
): Promise<undefined> {
  await checkStaysReadable(work.store, snapshot, { definition: after, actions: [] });
  const old = snapshot.definition;
  const rules = rulesAdded(retyped, after);
  const ruled = rules.flatMap((rule) =>
    rule.kind === "column" ? rule.field.name : columnsUsed(after.schema, rule.holds),
  );
  const columns = old.schema.fields.flatMap(({ name, type }) => {
    const now = fieldFor(after.schema, currentName(settings.renamed, name));
    return now && (ruled.includes(now.name) || !sameType(type, now.type)) ? name : [];
  });
  if (columns.length === 0 && rules.length === 0) return;
  // A load converts the remembered deletes as it reads them.
  const deletes = await sideTables("deletes").latest();
  if (deletes) {
    const rows = await rowsOfTable(work.engine, sideTables("deletes"), deletes);
    const typed = await withTypesIn(withCurrentNames(rows, settings.renamed), after.schema, settings.reading);
    await countValues(typed, typed.names);
  }
  for await (const part of readFiles(work, old, [...(await snapshot.files())], { columns })) {
    const typed = await withTypesIn(withCurrentNames(part, settings.renamed), after.schema, settings.reading);
    const added = after.schema.fields.filter(({ name }) => ruled.includes(name) && !typed.names.includes(name));
    const rows = typed.with(added.map(({ name, type }) => ({ name, expression: cast(literal(null), type) })));
    await countValues(enforce(rows, rules, "A row in the table is in the way"), rows.names);
  }
}

/** The columns whose text the service must first take from the landed files. */
export async function textToReread(log: DeltaLog, settings: LoadSettings): Promise<string[]> {
  const snapshot = await log.latest();
  if (!snapshot || isUnder(readingInForce(snapshot.definition), settings)) return [];
  return columnsBecomingText(snapshot, await resolveSettings(settings));
}

/** Does to a table what its next load would do first, and stores the settings. */
export function applySettings(request: CommitRequest): Promise<unknown> {
  return withTarget({ ...request, batch: { ...request.batch, storesSettings: true } }, async (target) => {
    await prepareTable(target, await request.log.latestForWriting());
    return commitLoad({ ...request, ...target }, async (found) => {
      const snapshot = found ?? request.log.notFound();
      const definition = definitionUnder(snapshot.definition, target.settings);
      const isDone = definition === snapshot.definition && isUnder(readingInForce(definition), request.settings);
      const change = { operation: "SET TBLPROPERTIES", metrics: {}, actions: [], definition };
      return {
        next: "commit",
        kind: "settings",
        outcomes: [],
        change: isDone ? undefined : await checkedChange(target, snapshot, change),
      };
    });
  });
}

/** Says of each check that is new whether the stored rows pass it. It reads them, so only a plan that is shown asks. */
export function withCheckEffects(
  request: FoldRequest,
  snapshot: Snapshot,
  differences: readonly Difference[],
): Promise<Difference[]> {
  return withTarget(request, async (target) => {
    const checks = Object.entries(request.settings.checks ?? {});
    const described: Difference[] = [];
    for (const difference of differences) {
      const check = checks.find(([name]) => difference.setting === `checks.${name}`);
      described.push(check ? { ...difference, effect: await effectOfCheck(target, snapshot, ...check) } : difference);
    }
    return described;
  });
}
