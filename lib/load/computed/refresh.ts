import { createHash } from "node:crypto";
import { localPathsOf, workspace } from "../../delta/data/workspace.ts";
import { Engine, type EngineRequest } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { type Commit, readCommits } from "../../delta/log/commit.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { transact } from "../../delta/transaction/transact.ts";
import { hasCode } from "../../errors.ts";
import type { Applied, Target } from "../modes/mode.ts";
import { nameKey } from "../schema/names.ts";
import { type LoadSettings, resolveSettings } from "../settings/settings.ts";
import type { SideTables } from "../side-tables/locations.ts";
import { finishLastLoad, settleSideTables, withSideWrites } from "../side-tables/pending.ts";
import { TAKING_BACK } from "../table/lineage.ts";
import { needsRetype, retype } from "../table/retype.ts";
import {
  continuesHistory,
  historyProperties,
  repartition,
  retractedStates,
  rewindHistory,
  withoutStates,
} from "./kept-history.ts";
import { followerAppId, progressTo } from "./progress.ts";
import { allRows, newRows, type Source } from "./source-rows.ts";
import { storeRows, typesFor } from "./store-rows.ts";

/** A digest of what the table is computed from. When it changes, the table is computed afresh. */
const RECIPE = "alluvium.derivedFrom";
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

export interface RefreshRequest extends EngineRequest {
  readonly log: DeltaLog;
  readonly sideTables: SideTables;
  readonly settings: LoadSettings;
  /** The tables that `from` or `query` names. */
  readonly sources: ReadonlyMap<string, DeltaLog>;
  /** Computes it afresh, even if it is a history. */
  readonly afresh?: boolean;
}

/** Brings a `from` or `query` table up to its sources' newest versions. False if it needs no commit. */
export async function refreshComputedTable(request: RefreshRequest): Promise<boolean> {
  const { log, signal } = request;
  await finishLastLoad(request);
  let hasCommitted = false;
  for (let isDone = false; !isDone; ) {
    const { committed } = await transact(log, { signal }, async (snapshot) => {
      const step = await nextStep(request, snapshot);
      isDone = !step.reshapes;
      return step.change;
    });
    hasCommitted ||= committed;
  }
  if (hasCommitted) await finishLastLoad(request);
  return hasCommitted;
}

/** A step that `reshapes` a history changes only what it has already, and the new rows follow in another. */
async function nextStep(
  request: RefreshRequest,
  snapshot: Snapshot | undefined,
): Promise<{ change?: Change; reshapes?: boolean }> {
  const { log, sideTables, settings: given } = request;
  const sources = await sourcesOf(request, snapshot);
  if (!sources) return {};
  const ingredients = [...RECIPE_SETTINGS.map((name) => given[name]), sources.map((each) => each.snapshot.metadata.id)];
  const recipe = createHash("sha256").update(JSON.stringify(ingredients)).digest("hex");
  const isSame =
    !request.afresh && snapshot?.metadata.configuration[RECIPE] === recipe && hasPartitions(snapshot, given);
  if (isSame && sources.every((each) => each.reflected === each.snapshot.version)) return {};

  const paths = [log, ...request.sources.values()].flatMap(({ store }) => localPathsOf(store));
  await using engine = await Engine.open(request, paths);
  const properties = { ...given.properties, [RECIPE]: recipe, ...historyProperties(given, sources) };
  const settings = await resolveSettings({ ...given, properties });
  const target = { work: workspace(engine, log.store), settings, sideTables };
  await settleSideTables(request, snapshot, (use) => use(engine));

  const isHistory = !request.afresh && snapshot !== undefined && continuesHistory(snapshot, given, sources);
  const canFollow = isHistory || (isSame && sources.every(({ reflected }) => reflected !== undefined));
  const rewound = isHistory && (await rewindHistory(log, snapshot, sources[0] as Source, RECIPE));
  if (rewound) return { change: rewound, reshapes: true };
  const retracted = isHistory ? await retractedStates(target, snapshot, sources[0] as Source) : undefined;
  const retraction = retracted && (await withoutStates(target, snapshot as Snapshot, retracted));
  if (retraction) return { change: retraction, reshapes: true };
  const news = canFollow ? await newsOf(target, snapshot, sources) : undefined;
  let rows = news === "none" ? undefined : news;
  if (retracted) rows = rows?.joinUsing(retracted, retracted.names, "anti");
  if (isHistory && (!isSame || !news || retracted))
    rows = Relation.union([...(rows ? [rows] : []), await allRows(engine, sources, settings)]);
  const wanted = snapshot && rows && typesFor(snapshot, rows, settings);
  const isRetyped = wanted !== undefined && needsRetype(snapshot as Snapshot, wanted);
  if (isHistory && isRetyped) {
    await retype(target.work, log, wanted, settings.reading);
    return { reshapes: true };
  }
  if (isHistory && !hasPartitions(snapshot, given))
    return { change: await repartition(target, snapshot), reshapes: true };

  let applied: Applied = { change: { operation: "WRITE", parameters: { mode: "Append" }, metrics: {}, actions: [] } };
  if (rows && !isRetyped) applied = await storeRows(target, snapshot, rows, false);
  else if (news !== "none") applied = await storeRows(target, snapshot, await allRows(engine, sources, settings), true);
  const progress = sources.map(({ name, snapshot }) => progressTo(name, snapshot.version));
  // So that the tables which follow this one are computed afresh with it.
  const commitInfo = news || isHistory ? {} : TAKING_BACK;
  const change = { ...applied.change, commitInfo, actions: [...progress, ...applied.change.actions] };
  return { change: await withSideWrites(engine, request, snapshot, change, applied.sideWrites) };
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
    const { query, sequenceBy, deleteWhen } = target.settings;
    const takesBack = commits.some(({ info }) => info?.operation === "RESTORE" || info?.alluviumTakesBack);
    return query || (takesBack && (sequenceBy || deleteWhen) && !target.settings.history)
      ? undefined
      : await newRows(target, snapshot, sources[0] as Source);
  } catch (error) {
    // The commits to follow have been cleaned away, or they replaced the source's schema.
    if (hasCode(error, "VERSION_UNREADABLE", "VERSION_NOT_FOUND", "CHANGE_FEED_UNAVAILABLE")) return undefined;
    throw error;
  }
}
