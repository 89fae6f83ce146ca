import { createHash } from "node:crypto";
import { localPathsOf, workspace } from "../../delta/data/workspace.ts";
import { Engine, type EngineRequest } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { type Commit, readCommits } from "../../delta/log/commit.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { constraintKey } from "../../delta/operations/alter/alter.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import { findField, sameType } from "../../delta/protocol/types.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { OverlayStore } from "../../storage/overlay.ts";
import type { Warning } from "../checks/index.ts";
import { foldersOf, type Target } from "../modes/mode.ts";
import { isEngineRefusal, resultOrError } from "../report/rejection.ts";
import { nameKey } from "../schema/names.ts";
import { mergeColumns } from "../schema/untyped.ts";
import { hasChecks, hasQuarantiningCheck } from "../settings/checks.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { finishLastLoad } from "../side-tables/pending.ts";
import { countQuarantined } from "../side-tables/quarantine.ts";
import type { Plan } from "../steps/commit-load.ts";
import { checkedChange, commitLoad } from "../steps/commit-load.ts";
import { FROM_FILES, RECIPE, takeOffFormer } from "../steps/former-settings.ts";
import { resolveSettings } from "../steps/resolve-settings.ts";
import type { OwnKind } from "../table/commit-kind.ts";
import { commitKindOf, takesBack } from "../table/commit-kind.ts";
import { configurationUnder, definitionUnder } from "../table/definition.ts";
import type { SideTables } from "../table/locations.ts";
import { isUnder, readingInForce } from "../table/readings.ts";
import { needsRetype } from "../table/retype.ts";
import { namingStoredRows, refusalOfStoredRows, setsRowsAside } from "./bad-rows.ts";
import { type Lookups, lookupsOf } from "./check-rows.ts";
import {
  continuesHistory,
  followerAppId,
  historyProperties,
  isKeptHistory,
  progressTo,
  repartition,
  retractedStates,
  rewindHistory,
  withoutStates,
} from "./kept-history.ts";
import { allRows, newRows, type Source } from "./source-rows.ts";
import { checkedLoad, type Stored, storeRows, typesFor } from "./store-rows.ts";

const RECIPE_SETTINGS = [
  "from",
  "select",
  "where",
  "query",
  "mode",
  "keys",
  "sequenceBy",
  "deleteWhen",
  "exclude",
  "history",
  "columns",
] as const;

/** The names of all the settings whose change can have the table computed again. */
export function recipeSettingsOf(settings: LoadSettings): string[] {
  const rules = setsRowsAside(settings) ? ["constraints"] : [];
  return [...RECIPE_SETTINGS, "partitionBy", "keepsOrder", "timeZone", "checks", "badRows", ...rules];
}

export interface RefreshRequest extends EngineRequest {
  readonly log: DeltaLog;
  readonly sideTables: SideTables;
  readonly settings: LoadSettings;
  /** The tables that `from` or `query` names. */
  readonly sources: ReadonlyMap<string, DeltaLog>;
  readonly lake?: Target["lake"];
  /** The other tables that its checks read. */
  readonly checkedAgainst?: ReadonlyMap<string, DeltaLog>;
  /** Is told of each refresh that has committed under checks, or under none, which of them warn. */
  onRefreshed?(warnings: readonly Warning[]): Promise<void>;
  /** Reads all of the sources' rows, whether or not they are new. A history adds them to its states, unless it is `afresh`. */
  readonly again?: "all rows" | "afresh";
  /** Is called before the table is computed under another recipe, or again, and may refuse. */
  checkRecompute?(recompute: Recompute): Promise<void>;
}

/** What computing a table again would do to the rows that it has. */
export interface Recompute {
  /** A history keeps its past states, unless what identifies them has changed. */
  readonly states?: "kept" | "lost";
  /** False if its rows came from somewhere else. */
  readonly wasComputed: boolean;
}

/** Brings a `from` or `query` table up to its sources' newest versions. False if it needs no commit. */
export async function refreshComputedTable(request: RefreshRequest): Promise<boolean> {
  const { log, sideTables, settings: given } = request;
  await finishLastLoad(request);
  for (let hasCommitted = false; ; ) {
    const seen = await log.latestForWriting();
    const sources = await sourcesOf(request, seen);
    if (!sources) return hasCommitted;
    const recipe = recipeOf(given, sources);
    const isSame = !request.again && seen !== undefined && (await isComputedAlike(request, seen, sources));
    const isCurrent = isSame && sources.every((each) => each.reflected === each.snapshot.version);
    const lookups = await lookupsOf(request, seen);
    if (isCurrent && hasSettings(seen, given) && !lookups.mayFreeRows) return hasCommitted;
    if (seen && !isSame && !hasCommitted) await request.checkRecompute?.(recomputeOf(seen, given, sources));

    await using engine = await Engine.open(request, localPathsIn(request));
    const properties = { ...given.properties, [RECIPE]: recipe, ...historyProperties(given, sources) };
    const settings = { ...(await resolveSettings({ ...given, properties }, { storesSettings: true })), given };
    const target = { work: workspace(engine, log.store), settings, log, sideTables, lake: request.lake };
    if (seen && (await takeOffFormer(target, seen)).version !== seen.version) continue;
    const isHistory = request.again !== "afresh" && seen !== undefined && continuesHistory(seen, given, sources);
    let step: Step | undefined;
    const plan = async (snapshot: Snapshot | undefined): Promise<Plan> => {
      // The sources were read for that version. After any other commit, they are read again.
      step =
        snapshot?.version === seen?.version
          ? await nextStep(target, snapshot, sources, { isSame, isHistory, lookups })
          : { next: "stop" };
      return step;
    };
    const { committed } = await commitLoad({ ...target, signal: request.signal, approve: async () => ({}) }, plan);
    hasCommitted ||= committed;
    if (step?.next !== "commit" || (step.kind !== "refresh" && step.kind !== "recompute")) continue;
    if (step.warnings) await request.onRefreshed?.(step.warnings);
    return hasCommitted;
  }
}

type Step = Plan & Pick<Stored, "warnings">;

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

/** Those that are no part of its recipe, such as its constraints. A table that has stored none is known by its properties. */
function hasSettings({ definition }: Snapshot, settings: LoadSettings): boolean {
  const name = readingInForce(definition);
  const configuration = configurationUnder(definition, settings);
  return (!name || isUnder(name, settings)) && redefine(definition, { configuration }) === definition;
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
  await using engine = await Engine.open(request, localPathsIn(request));
  const tried = await resultOrError(async () => {
    const settings = await resolveSettings(request.settings);
    const work = workspace(engine, new OverlayStore(log.store, engine.newPath()));
    await trial({ work, settings, log, sideTables, lake: request.lake }, table, sources);
  }, isEngineRefusal);
  return tried ?? undefined;
}

async function checkAllRows(target: Target, table: Snapshot | undefined, sources: readonly Source[]): Promise<void> {
  const rows = await allRows(target, table, sources);
  await (hasChecks(target.settings) ? storeRows : checkedLoad)(target, table, rows, true);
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

function localPathsIn({ log, sources, lake }: RefreshRequest): string[] {
  return [...foldersOf({ log, lake }), ...[...sources.values()].flatMap(({ store }) => localPathsOf(store))];
}

function recipeOf(settings: LoadSettings, sources: readonly Source[]): string {
  const ingredients = [
    ...RECIPE_SETTINGS.map((name) => settings[name]),
    sources.map((each) => each.snapshot.metadata.id),
    ...(settings.keepsOrder && !settings.query ? ["keepsOrder"] : []),
    ...(settings.query && settings.timeZone ? [settings.timeZone] : []),
    // Every row must meet a new check.
    ...(hasChecks(settings) ? [settings.checks] : []),
    // Where bad rows are set aside, the constraints decide which rows the table has.
    ...(setsRowsAside(settings) && settings.constraints ? [settings.constraints] : []),
  ];
  return createHash("sha256").update(JSON.stringify(ingredients)).digest("hex");
}

/** A step that reshapes or corrects a history changes only what it has already, and the new rows follow in another. */
async function nextStep(
  target: Target,
  snapshot: Snapshot | undefined,
  sources: readonly Source[],
  { isSame, isHistory, lookups }: { readonly isSame: boolean; readonly isHistory: boolean; readonly lookups: Lookups },
): Promise<Step> {
  const { settings, log, sideTables } = target;
  const commit = (kind: OwnKind, change: Change | undefined): Plan => ({ next: "commit", kind, outcomes: [], change });
  const history = isHistory ? snapshot : undefined;
  const canFollow = history || (isSame && sources.every(({ reflected }) => reflected !== undefined));
  const rewound = history && (await rewindHistory(log, history, sources[0] as Source, RECIPE));
  if (rewound) return commit("reshape", rewound);
  const retracted = history && (await retractedStates(target, history, sources[0] as Source));
  const retraction = history && retracted && (await withoutStates(target, history, retracted));
  if (retraction) return commit("correction", retraction);
  // Which of a key's rows a check sets aside may depend on any other row, so only a merge of them all can tell.
  const mayRefuseAnyRow = hasQuarantiningCheck(settings) && settings.keys !== undefined && !history;
  const needsAllRows = lookups.mayFreeRows || (mayRefuseAnyRow && (await countQuarantined(sideTables)) > 0);
  const news = canFollow && !needsAllRows ? await newsOf(target, snapshot, sources) : undefined;
  let rows = news === "none" ? undefined : news;
  if (retracted) rows = rows?.joinUsing(retracted, retracted.names, "anti");
  if (history && (!isSame || !news || retracted))
    rows = Relation.union([...(rows ? [rows] : []), await allRows(target, snapshot, sources)]);
  const wanted = snapshot && rows && typesFor(snapshot, rows, settings);
  const isRetyped = snapshot && wanted && needsRetype(snapshot, wanted);
  if (history && isRetyped) return { next: "retype", wanted };
  if (history && !hasPartitions(history, settings)) return commit("reshape", await repartition(target, history));

  const isAfresh = rows ? isRetyped === true || mirrorsUnderNewRule(snapshot, settings) : news !== "none";
  let applied: Stored = { change: { operation: "WRITE", parameters: { mode: "Append" }, metrics: {}, actions: [] } };
  if (rows && !isAfresh) applied = await storeRows(target, snapshot, rows, false, retracted);
  if (isAfresh || (mayRefuseAnyRow && applied.hasRefused))
    applied = await storeRows(target, snapshot, await allRows(target, snapshot, sources), true);
  else if (!rows && snapshot && !hasSettings(snapshot, settings.given)) {
    const definition = definitionUnder(snapshot.definition, settings);
    const checked = checkedChange(target, snapshot, { ...applied.change, definition });
    applied = { change: await checked.catch((error) => namingStoredRows(error, target, snapshot, definition)) };
  }
  const progress = sources.map(({ name, snapshot }) => progressTo(name, snapshot.version));
  const change = { ...applied.change, actions: [...progress, ...lookups.progress, ...applied.change.actions] };
  // After a recompute, the tables which follow this one are computed afresh with it.
  return {
    next: "commit",
    kind: news || history ? "refresh" : "recompute",
    outcomes: [],
    change,
    sideWrites: applied.sideWrites,
    warnings: hasChecks(settings) ? applied.warnings : [],
  };
}

/** The new rows of a table that mirrors by key may replace the very ones that break the rule, so only the result can tell. */
function mirrorsUnderNewRule(table: Snapshot | undefined, settings: LoadSettings): boolean {
  const { keys, sequenceBy, deleteWhen, constraints = {} } = settings;
  const isNew = ([name, rule]: [string, string]): boolean =>
    table?.metadata.configuration[constraintKey(name)] !== rule;
  return keys !== undefined && !sequenceBy && !deleteWhen && Object.entries(constraints).some(isNew);
}

/** Undefined until they all exist. */
async function sourcesOf(request: RefreshRequest, table: Snapshot | undefined): Promise<Source[] | undefined> {
  const sources: Source[] = [];
  for (const [name, log] of request.sources) {
    const snapshot = await log.latest();
    if (!snapshot) return undefined;
    const reflected = table?.transactionVersion(followerAppId(name));
    sources.push({ name, log, snapshot, reflected: reflected === undefined ? undefined : Number(reflected) });
  }
  return sources;
}

/** Partitions are no part of the recipe's digest, since adding them there would compute every stored table afresh. */
function hasPartitions({ metadata }: Snapshot, { partitionBy = metadata.partitionColumns }: LoadSettings): boolean {
  return partitionBy.map(nameKey).join() === metadata.partitionColumns.map(nameKey).join();
}

/** The rows that the sources' new commits bring. Undefined where only all of their rows will do. */
async function newsOf(
  target: Target,
  snapshot: Snapshot | undefined,
  sources: readonly Source[],
): Promise<Relation | "none" | undefined> {
  try {
    const commits: Commit[] = [];
    for (const { log, snapshot, reflected } of sources)
      commits.push(...(await readCommits(log.store, (reflected as number) + 1, snapshot.version)));
    const actions = commits.flatMap((commit) => commit.actions());
    if (!actions.some(({ add, remove, metaData }) => metaData ?? (add ?? remove)?.dataChange)) return "none";
    // A follower of events ignores deletes, so it would keep what its source has taken back.
    const { query, sequenceBy, deleteWhen, history } = target.settings;
    const source = sources[0] as Source;
    const isTakenBack = commits.map(commitKindOf).some((kind) => kind === "restore" || takesBack(kind));
    if (query || (isTakenBack && (sequenceBy || deleteWhen) && !history)) return undefined;
    if (!history && actions.some(({ metaData }) => metaData) && (await hasChangedColumns(source))) return undefined;
    return await newRows(target, snapshot, source);
  } catch (error) {
    // The commits to follow have been cleaned away, or they replaced the source's schema.
    if (hasCode(error, "VERSION_UNREADABLE", "VERSION_NOT_FOUND", "CHANGE_FEED_UNAVAILABLE")) return undefined;
    throw error;
  }
}

/** Whether a column that the table has followed is gone from the source, or has another type. */
async function hasChangedColumns({ log, snapshot, reflected }: Source): Promise<boolean> {
  const { fields } = (await log.snapshot(reflected)).definition.schema;
  return fields.some(({ name, type }) => {
    const now = findField(snapshot.definition.schema, name)?.type;
    return (
      now === undefined ||
      (typeof type === "string" ? type !== now : typeof now === "string" || !sameType(mergeColumns(now, type), now))
    );
  });
}
