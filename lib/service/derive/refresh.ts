import { createHash } from "node:crypto";
import { localPathsOf, type Workspace, workspace } from "../../delta/data/workspace.ts";
import { Engine } from "../../delta/engine/engine.ts";
import { readCommits } from "../../delta/log/commit.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { transact } from "../../delta/transaction/transact.ts";
import { hasCode } from "../../errors.ts";
import { allRows, newRows, type Source } from "../../load/computed/source-rows.ts";
import { storeRows } from "../../load/computed/store-rows.ts";
import { type Policy, policyOf } from "../../load/settings/settings.ts";
import type { Service } from "../service.ts";
import { sourcesOf } from "../settings/dependencies.ts";
import { settingsOf } from "../settings/index.ts";
import { tableNames } from "../tables.ts";

/** A digest of what the table is computed from. When it changes, the table is computed afresh. */
const RECIPE = "alluvium.derivedFrom";
/** Its `txn` version is the source's version that the table reflects. */
const APP_ID_PREFIX = "alluvium-follow/1/";

/** Brings a `from` or `query` table up to its sources' newest versions, in one commit. */
export async function refreshDerived(service: Service, table: string, signal: AbortSignal): Promise<void> {
  const settings = settingsOf(service.settings, table);
  if (!settings.from && !settings.query) return;
  const names = sourcesOf(settings, settings.from ? [] : await tableNames(service));
  const logs = names.map((name) => service.lake.log(name));
  const log = service.lake.log(table);

  await transact(log, { signal }, async (snapshot) => {
    const sources: Source[] = [];
    for (const [at, name] of names.entries()) {
      const source = await logs[at]?.latest();
      if (!source) return undefined;
      const reflected = snapshot?.transactionVersion(APP_ID_PREFIX + name);
      sources.push({
        name,
        log: logs[at] as Source["log"],
        snapshot: source,
        reflected: reflected === undefined ? undefined : Number(reflected),
      });
    }
    const { from, select, where, query, mode, keys, sequenceBy, deleteWhen, exclude, history, columns } = settings;
    const ingredients = [
      from,
      select,
      where,
      query,
      mode,
      keys,
      sequenceBy,
      deleteWhen,
      exclude,
      history,
      columns,
      sources.map((each) => each.snapshot.metadata.id),
    ];
    const recipe = createHash("sha256").update(JSON.stringify(ingredients)).digest("hex");
    const same = snapshot?.metadata.configuration[RECIPE] === recipe;
    if (same && sources.every((each) => each.reflected === each.snapshot.version)) return undefined;

    const paths = [log, ...logs].flatMap(({ store }) => localPathsOf(store));
    await using engine = await Engine.open({ engine: service.resources, signal }, paths);
    const work = workspace(engine, log.store);
    const policy = policyOf({ ...settings, properties: { ...settings.properties, [RECIPE]: recipe } });
    const change = await catchUp(
      { service, table, work, policy },
      snapshot,
      same ? sources : sources.map((each) => ({ ...each, reflected: undefined })),
    );
    const progress = sources.map(({ name, snapshot }) => ({
      txn: { appId: APP_ID_PREFIX + name, version: BigInt(snapshot.version), lastUpdated: Date.now() },
    }));
    return { ...change, actions: [...progress, ...change.actions] };
  });
}

interface Target {
  readonly service: Service;
  readonly table: string;
  readonly work: Workspace;
  readonly policy: Policy;
}

async function catchUp(
  { service, table, work, policy }: Target,
  snapshot: Snapshot | undefined,
  sources: readonly Source[],
): Promise<Change> {
  const target = { work, snapshot, policy, companion: (name: string) => service.lake.companion(table, name) };
  if (sources.every(({ reflected }) => reflected !== undefined)) {
    try {
      if (!(await anyRowChanged(sources)))
        return { operation: "WRITE", parameters: { mode: "Append" }, metrics: {}, actions: [] };
      const rows = policy.query ? undefined : await newRows(work.engine, sources[0] as Source, policy);
      if (rows) return await storeRows(target, rows, false);
    } catch (error) {
      // The commits to follow have been cleaned away, or they replaced the source's schema.
      if (!hasCode(error, "VERSION_UNREADABLE", "VERSION_NOT_FOUND", "CHANGE_FEED_UNAVAILABLE")) throw error;
    }
  }
  return storeRows(target, await allRows(work.engine, sources, policy), true);
}

async function anyRowChanged(sources: readonly Source[]): Promise<boolean> {
  for (const { log, snapshot, reflected } of sources) {
    const commits = await readCommits(log.store, (reflected as number) + 1, snapshot.version);
    if (
      commits.some((commit) =>
        commit.actions().some(({ add, remove, metaData }) => metaData ?? (add ?? remove)?.dataChange),
      )
    )
      return true;
  }
  return false;
}
