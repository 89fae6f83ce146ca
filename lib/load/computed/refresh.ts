import { createHash } from "node:crypto";
import { localPathsOf, workspace } from "../../delta/data/workspace.ts";
import { Engine, type EngineRequest } from "../../delta/engine/engine.ts";
import { Relation } from "../../delta/engine/relation.ts";
import { readCommits } from "../../delta/log/commit.ts";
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
import { needsRetype, retype } from "../table/retype.ts";
import { continuesHistory, historyProperties, repartition } from "./kept-history.ts";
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
/** Its `txn` version is the source's version that the table reflects. */
const APP_ID_PREFIX = "alluvium-follow/1/";

export interface RefreshRequest extends EngineRequest {
  readonly log: DeltaLog;
  readonly sideTables: SideTables;
  readonly settings: LoadSettings;
  /** The tables that `from` or `query` names. */
  readonly sources: ReadonlyMap<string, DeltaLog>;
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

/** A step that `reshapes` a history changes only its types or partitions, and the new rows follow in another. */
async function nextStep(
  request: RefreshRequest,
  snapshot: Snapshot | undefined,
): Promise<{ change?: Change; reshapes?: boolean }> {
  const { log, sideTables, settings: given } = request;
  const sources = await sourcesOf(request, snapshot);
  if (!sources) return {};
  const ingredients = [...RECIPE_SETTINGS.map((name) => given[name]), sources.map((each) => each.snapshot.metadata.id)];
  const recipe = createHash("sha256").update(JSON.stringify(ingredients)).digest("hex");
  const isSame = snapshot?.metadata.configuration[RECIPE] === recipe && hasPartitions(snapshot, given);
  if (isSame && sources.every((each) => each.reflected === each.snapshot.version)) return {};

  const paths = [log, ...request.sources.values()].flatMap(({ store }) => localPathsOf(store));
  await using engine = await Engine.open(request, paths);
  const properties = { ...given.properties, [RECIPE]: recipe, ...historyProperties(given, sources) };
  const settings = await resolveSettings({ ...given, properties });
  const target = { work: workspace(engine, log.store), settings, sideTables };
  await settleSideTables(request, snapshot, (use) => use(engine));

  const isHistory = snapshot !== undefined && continuesHistory(snapshot, given, sources);
  const canFollow = isHistory || (isSame && sources.every(({ reflected }) => reflected !== undefined));
  const news = canFollow ? await newsOf(target, snapshot, sources) : undefined;
  let rows = news === "none" ? undefined : news;
  if (isHistory && (!isSame || !news))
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
  const progress = sources.map(({ name, snapshot }) => ({
    txn: { appId: APP_ID_PREFIX + name, version: BigInt(snapshot.version), lastUpdated: Date.now() },
  }));
  const change = { ...applied.change, actions: [...progress, ...applied.change.actions] };
  return { change: await withSideWrites(engine, request, snapshot, change, applied.sideWrites) };
}

/** Undefined until they all exist. */
async function sourcesOf(request: RefreshRequest, table: Snapshot | undefined): Promise<Source[] | undefined> {
  const sources: Source[] = [];
  for (const [name, log] of request.sources) {
    const snapshot = await log.latest();
    if (!snapshot) return undefined;
    const reflected = table?.transactionVersion(APP_ID_PREFIX + name);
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
    if (!(await anyRowChanged(sources))) return "none";
    return target.settings.query ? undefined : await newRows(target, snapshot, sources[0] as Source);
  } catch (error) {
    // The commits to follow have been cleaned away, or they replaced the source's schema.
    if (hasCode(error, "VERSION_UNREADABLE", "VERSION_NOT_FOUND", "CHANGE_FEED_UNAVAILABLE")) return undefined;
    throw error;
  }
}

async function anyRowChanged(sources: readonly Source[]): Promise<boolean> {
  for (const { log, snapshot, reflected } of sources) {
    const commits = await readCommits(log.store, (reflected as number) + 1, snapshot.version);
    const actions = commits.flatMap((commit) => commit.actions());
    if (actions.some(({ add, remove, metaData }) => metaData ?? (add ?? remove)?.dataChange)) return true;
  }
  return false;
}
