import { createHash } from "node:crypto";
import { localPathsOf, workspace } from "../../delta/data/workspace.ts";
import { Engine, type EngineRequest } from "../../delta/engine/engine.ts";
import { readCommits } from "../../delta/log/commit.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { transact } from "../../delta/transaction/transact.ts";
import { hasCode } from "../../errors.ts";
import type { Applied, Target } from "../modes/mode.ts";
import { nameKey } from "../schema/names.ts";
import { type LoadSettings, resolveSettings } from "../settings/settings.ts";
import type { SideTables } from "../side-tables/locations.ts";
import { finishLastLoad, settleSideTables, withSideWrites } from "../side-tables/pending.ts";
import { allRows, newRows, type Source } from "./source-rows.ts";
import { storeRows } from "./store-rows.ts";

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

/** Brings a `from` or `query` table up to its sources' newest versions, in one commit. False if it needs none. */
export async function refreshComputedTable(request: RefreshRequest): Promise<boolean> {
  const { log, sideTables, settings: given, signal } = request;
  await finishLastLoad(request);
  const { committed } = await transact(log, { signal }, async (snapshot) => {
    const sources: Source[] = [];
    for (const [name, sourceLog] of request.sources) {
      const source = await sourceLog.latest();
      if (!source) return undefined;
      const reflected = snapshot?.transactionVersion(APP_ID_PREFIX + name);
      sources.push({
        name,
        log: sourceLog,
        snapshot: source,
        reflected: reflected === undefined ? undefined : Number(reflected),
      });
    }
    const ingredients = [
      ...RECIPE_SETTINGS.map((name) => given[name]),
      sources.map((each) => each.snapshot.metadata.id),
    ];
    const recipe = createHash("sha256").update(JSON.stringify(ingredients)).digest("hex");
    const same = snapshot?.metadata.configuration[RECIPE] === recipe && hasPartitions(snapshot, given);
    if (same && sources.every((each) => each.reflected === each.snapshot.version)) return undefined;

    const paths = [log, ...request.sources.values()].flatMap(({ store }) => localPathsOf(store));
    await using engine = await Engine.open(request, paths);
    const settings = await resolveSettings({ ...given, properties: { ...given.properties, [RECIPE]: recipe } });
    await settleSideTables(request, snapshot, (use) => use(engine));
    const { change, sideWrites } = await catchUp(
      { work: workspace(engine, log.store), settings, sideTables },
      snapshot,
      same ? sources : sources.map((each) => ({ ...each, reflected: undefined })),
    );
    const progress = sources.map(({ name, snapshot }) => ({
      txn: { appId: APP_ID_PREFIX + name, version: BigInt(snapshot.version), lastUpdated: Date.now() },
    }));
    return await withSideWrites(
      engine,
      request,
      snapshot,
      { ...change, actions: [...progress, ...change.actions] },
      sideWrites,
    );
  });
  if (committed) await finishLastLoad(request);
  return committed;
}

/** Partitions are no part of the recipe's digest, since adding them there would compute every stored table afresh. */
function hasPartitions({ metadata }: Snapshot, { partitionBy = metadata.partitionColumns }: LoadSettings): boolean {
  return partitionBy.map(nameKey).join() === metadata.partitionColumns.map(nameKey).join();
}

async function catchUp(target: Target, snapshot: Snapshot | undefined, sources: readonly Source[]): Promise<Applied> {
  const { work, settings } = target;
  if (sources.every(({ reflected }) => reflected !== undefined)) {
    try {
      if (!(await anyRowChanged(sources)))
        return { change: { operation: "WRITE", parameters: { mode: "Append" }, metrics: {}, actions: [] } };
      const rows = settings.query ? undefined : await newRows(target, snapshot, sources[0] as Source);
      if (rows) return await storeRows(target, snapshot, rows, false);
    } catch (error) {
      // The commits to follow have been cleaned away, or they replaced the source's schema.
      if (!hasCode(error, "VERSION_UNREADABLE", "VERSION_NOT_FOUND", "CHANGE_FEED_UNAVAILABLE")) throw error;
    }
  }
  return storeRows(target, snapshot, await allRows(work.engine, sources, settings), true);
}

async function anyRowChanged(sources: readonly Source[]): Promise<boolean> {
  for (const { log, snapshot, reflected } of sources) {
    const commits = await readCommits(log.store, (reflected as number) + 1, snapshot.version);
    const actions = commits.flatMap((commit) => commit.actions());
    if (actions.some(({ add, remove, metaData }) => metaData ?? (add ?? remove)?.dataChange)) return true;
  }
  return false;
}
