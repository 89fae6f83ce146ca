/**
 * Brings a computed table up to its sources. docs/architecture.md gives the steps:
 *
 *     choose the sources' versions -> find the rows -> check them -> write what differs -> commit, with those versions
 */

import { workspace } from "../../delta/data/workspace.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { OverlayStore } from "../../storage/overlay.ts";
import type { Target } from "../modes/mode.ts";
import { isEngineRefusal, resultOrError } from "../report/rejection.ts";
import { hasChecks } from "../settings/checks.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { finishLastLoad } from "../side-tables/pending.ts";
import { countQuarantined } from "../side-tables/quarantine.ts";
import { commitLoad, type Plan } from "../steps/commit-load.ts";
import { FROM_FILES, RECIPE, takeOffFormer } from "../steps/former-settings.ts";
import { resolveSettings } from "../steps/resolve-settings.ts";
import { goesBack, inAgreement, isTakenIn, stopOnTheWay } from "./agreement.ts";
import type { Refreshing } from "./all-rows.ts";
import { refusalOfStoredRows, setsRowsAside } from "./bad-rows.ts";
import { type Lookups, lookupsOf } from "./check-rows.ts";
import { computationOf } from "./computation.ts";
import { type Following, followingOfSource } from "./explain.ts";
import { continuesHistory, isKeptHistory } from "./kept-history.ts";
import type { Source } from "./progress.ts";
import { hasPartitions, refreshHistory, refreshKeys } from "./refresh-keys.ts";
import { refreshRows } from "./refresh-rows.ts";
import { openEngine, type Recompute, type RefreshRequest, recipeOf, sourcesOf, targetOf } from "./request.ts";
import { allRows } from "./source-rows.ts";
import { hasSettings, refreshStep, type Step } from "./step.ts";
import { checkedLoad, storeRows } from "./store-rows.ts";

export type { Following } from "./explain.ts";
export * from "./in-tasks.ts";
export type { Range } from "./ranges.ts";
export { type Pipeline, type Recompute, type RefreshRequest, recipeSettingsOf } from "./request.ts";

/** Brings a `from` or `query` table up to the newest versions of its sources that agree. False if it needs no commit. */
export async function refreshComputedTable(request: RefreshRequest): Promise<boolean> {
  const { log, settings: given, pipeline, again } = request;
  await finishLastLoad(request);
  for (let hasCommitted = false; ; ) {
    const seen = await log.latestForWriting();
    const newest = await sourcesOf(request, seen);
    if (!newest) return hasCommitted;
    const isSame = !again && seen !== undefined && (await isComputedAlike(request, seen, newest));
    const lookups = await lookupsOf(request, seen);
    const needsOnlyRows = isSame && hasSettings(seen, given) && !lookups.mayFreeRows;
    if (needsOnlyRows && (isTakenIn(newest) || (await awaitsOthers(request, newest)))) return hasCommitted;
    const agreed = pipeline && !again ? await inAgreement(pipeline, newest) : newest;
    if (!agreed || (isSame && goesBack(agreed)) || (needsOnlyRows && isTakenIn(agreed))) return hasCommitted;
    const stop = pipeline && needsOnlyRows && !hasCommitted ? await stopOnTheWay(pipeline, agreed) : undefined;
    const sources = stop ?? agreed;
    if (seen && !isSame && !hasCommitted) await request.checkRecompute?.(recomputeOf(seen, given, sources));

    await using engine = await openEngine(request);
    const target = await targetOf(request, engine, sources);
    if (seen && (await takeOffFormer(target, seen)).version !== seen.version) continue;
    const reason = reasonToReadAll(request, seen, sources, isSame, lookups);
    const refreshing = {
      target,
      table: seen,
      sources,
      reason,
      keepsNoFile: again === "afresh",
      taskBytes: request.taskBytes,
    };
    let step: Step | undefined;
    const plan = async (snapshot: Snapshot | undefined): Promise<Plan> => {
      // The sources were read for that version. After any other commit, they are read again.
      step = snapshot?.version === seen?.version ? await nextStep(refreshing, lookups) : { next: "stop" };
      return step;
    };
    const { committed } = await commitLoad({ ...target, signal: request.signal, approve: async () => ({}) }, plan);
    hasCommitted ||= committed;
    if (step?.next !== "commit" || (step.kind !== "refresh" && step.kind !== "recompute")) continue;
    if (step.warnings) await request.onRefreshed?.(step.warnings);
    if (!stop) return hasCommitted;
  }
}

/** Each source can put a refresh off only until it has changed itself, so a busy lake cannot do so for ever. */
async function awaitsOthers({ isAboutToChange }: RefreshRequest, sources: readonly Source[]): Promise<boolean> {
  const unchanged = sources.flatMap((source) => (isTakenIn([source]) ? source.name : []));
  return unchanged.length > 0 && (await isAboutToChange?.(unchanged)) === true;
}

function reasonToReadAll(
  { again }: RefreshRequest,
  table: Snapshot | undefined,
  sources: readonly Source[],
  isSame: boolean,
  { mayFreeRows }: Lookups,
): string | undefined {
  if (!table) return "it is new";
  if (again) return again === "afresh" ? "rows were erased" : "that was asked for";
  if (!isSame || sources.some(({ reflected }) => reflected === undefined))
    return "its settings have changed, or a source was made anew";
  return mayFreeRows ? "a table that its checks read has changed, which may free rows in its quarantine" : undefined;
}

async function nextStep(refreshing: Refreshing, lookups: Lookups): Promise<Step> {
  const { target, table, sources, keepsNoFile } = refreshing;
  const { given, keys } = target.settings;
  const isHistory = table && !keepsNoFile && continuesHistory(table, given, sources);
  const refreshed = isHistory
    ? await refreshHistory(refreshing, table, lookups.mayFreeRows)
    : await (keys ? refreshKeys : refreshRows)(refreshing);
  return "next" in refreshed ? refreshed : refreshStep(refreshing, refreshed, lookups);
}

/** How the table follows each source. Undefined until they all exist. It reads no row. */
export async function followingOfSources(request: RefreshRequest): Promise<Following[] | undefined> {
  const table = await request.log.latest();
  const sources = await sourcesOf(request, table);
  if (!sources) return undefined;
  await using engine = await openEngine(request);
  const computation = await computationOf(engine, request.settings, sources);
  const stored = table && hasRecipe(table, request.settings, sources) ? table.definition : undefined;
  return sources.map(({ name }) => followingOfSource(computation, request.settings, stored, name));
}

/** A table that no longer sets rows aside must judge those that it has set aside again. */
async function isComputedAlike(
  { settings, sideTables }: RefreshRequest,
  table: Snapshot,
  sources: readonly Source[],
): Promise<boolean> {
  if (!hasRecipe(table, settings, sources)) return false;
  if (setsRowsAside(settings) || hasSettings(table, settings)) return true;
  return (await countQuarantined(sideTables)) === 0;
}

function hasRecipe(table: Snapshot, settings: LoadSettings, sources: readonly Source[]): boolean {
  return table.metadata.configuration[RECIPE] === recipeOf(settings, sources) && hasPartitions(table, settings);
}

function recomputeOf(table: Snapshot, settings: LoadSettings, sources: readonly Source[]): Recompute {
  const states = continuesHistory(table, settings, sources) ? "kept" : isKeptHistory(table) ? "lost" : undefined;
  const hasFollowed = sources.some(({ reflected }) => reflected !== undefined);
  const recipe = table.metadata.configuration[RECIPE];
  return { states, wasComputed: recipe === undefined ? hasFollowed : recipe !== FROM_FILES };
}

/** Undefined unless the table exists, and its next refresh computes it again. */
export async function nextRecompute(request: RefreshRequest): Promise<Recompute | undefined> {
  const table = await request.log.latest();
  const sources = await sourcesOf(request, table);
  if (!table || !sources || (await isComputedAlike(request, table, sources))) return undefined;
  return recomputeOf(table, request.settings, sources);
}

/** Whether the table's rows were computed by these settings. */
export async function hasPresentRecipe(request: RefreshRequest): Promise<boolean> {
  const table = await request.log.latestForWriting();
  const sources = await sourcesOf(request, table);
  return sources !== undefined && table?.metadata.configuration[RECIPE] === recipeOf(request.settings, sources);
}

/** The error that `trial` fails with, on the sources as they are. Undefined if it passes. It writes nothing. */
async function tryOut(
  request: RefreshRequest,
  trial: (target: Target, table: Snapshot | undefined, sources: readonly Source[]) => Promise<unknown>,
): Promise<AlluviumError | undefined> {
  const { log, sideTables } = request;
  const table = await log.latestForWriting();
  const sources = await sourcesOf(request, table);
  if (!sources) return new AlluviumError("TABLE_NOT_FOUND", "One of its sources does not exist yet.");
  await using engine = await openEngine(request);
  const tried = await resultOrError(async () => {
    const settings = await resolveSettings(request.settings);
    const work = workspace(engine, new OverlayStore(log.store, engine.newPath()));
    await trial({ work, settings, log, sideTables, lake: request.lake }, table, sources);
  }, isEngineRefusal);
  return tried ?? undefined;
}

async function checkAllRows(target: Target, table: Snapshot | undefined, sources: readonly Source[]): Promise<void> {
  const rows = await allRows(target, table, sources);
  await (hasChecks(target.settings)
    ? storeRows(target, table, rows, { afresh: true })
    : checkedLoad(target, table, rows, true));
}

/** Whether computing the table afresh would succeed. */
export async function canRefresh(request: RefreshRequest): Promise<boolean> {
  return (await tryOut(request, checkAllRows)) === undefined;
}

/** Why rows would stop the next recompute. Any other fault may go once the sources have taken their own new settings. */
export async function refusalOfRecompute(request: RefreshRequest): Promise<string | undefined> {
  const error = await tryOut(request, async (target, table, sources) => {
    if (!table || !continuesHistory(table, request.settings, sources)) return checkAllRows(target, table, sources);
    const { load } = await checkedLoad(target, table, await allRows(target, table, sources), false);
    const refusal = await refusalOfStoredRows(target, table, load.definition);
    if (refusal) throw refusal;
  });
  return hasCode(error, "BAD_VALUE", "CONSTRAINT_VIOLATED", "CHECK_FAILED") ? error.message : undefined;
}
