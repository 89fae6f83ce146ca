/**
 * A side table's rows count only once their load has committed. They wait in the folder `pending` under a number, the
 * load's commit carries that number as a `txn`, and whoever then finds it there moves the rows into the side tables.
 */

import { localPathsOf } from "../../delta/data/workspace.ts";
import { Engine, type EngineRequest } from "../../delta/engine/engine.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { AlluviumError } from "../../errors.ts";
import { SIDE_WRITES_APP_ID as APP_ID, type Owner, SIDE_TABLES_FOLDER } from "../table/locations.ts";
import { rewindSideTables, unfollowedRestores } from "./restores.ts";
import type { SideWrite, StagedWrite } from "./side-table.ts";

export const PENDING_FOLDER = `${SIDE_TABLES_FOLDER}/pending/`;
const FORMAT = 1;
/** A number is a time with random last digits, so that racing workers choose different ones. */
const NUMBERS_PER_MILLISECOND = 1_000_000;

type WithEngine = (use: (engine: Engine) => Promise<void>) => Promise<void>;

/** Leaves rows for the side tables, and returns the change that makes them count. They must be settled up to `snapshot`. */
export async function withSideWrites(
  owner: Owner,
  snapshot: Snapshot | undefined,
  change: Change,
  writes: readonly SideWrite[] = [],
): Promise<Change> {
  if (writes.length === 0) return change;
  const { store } = owner.log;
  const [last, now] = [
    snapshot?.transactionVersion(APP_ID) ?? 0n,
    BigInt(Date.now()) * BigInt(NUMBERS_PER_MILLISECOND),
  ];
  const number = (now > last ? now : last) + BigInt(1 + Math.floor(Math.random() * NUMBERS_PER_MILLISECOND));
  const { stageWrite } = await import("./side-table.ts");
  const staged: StagedWrite[] = [];
  for (const write of writes) staged.push(...(await stageWrite(write, owner, `${PENDING_FOLDER}${number}-`)));
  if (staged.length === 0) return change;
  await store.put(`${PENDING_FOLDER}${number}.json`, Buffer.from(JSON.stringify({ format: FORMAT, writes: staged })));
  // With no `lastUpdated`, it never expires.
  return { ...change, actions: [{ txn: { appId: APP_ID, version: number } }, ...change.actions] };
}

/** Brings the side tables up to the snapshot, unless that is done. Any number may run at once. */
export function settleSideTables(engine: Engine, owner: Owner, snapshot: Snapshot | undefined): Promise<void> {
  return settle(owner, snapshot, (use) => use(engine));
}

async function settle(owner: Owner, snapshot: Snapshot | undefined, withEngine: WithEngine): Promise<void> {
  for (const restore of snapshot ? await unfollowedRestores(owner, snapshot) : []) {
    await moveRowsIn(owner, restore.at, withEngine);
    await withEngine((engine) => rewindSideTables(engine, owner, restore));
  }
  await moveRowsIn(owner, snapshot, withEngine);
}

async function moveRowsIn(owner: Owner, snapshot: Snapshot | undefined, withEngine: WithEngine): Promise<void> {
  const { store } = owner.log;
  const number = snapshot?.transactionVersion(APP_ID);
  const key = `${PENDING_FOLDER}${number}.json`;
  const bytes = number === undefined ? undefined : await store.get(key);
  if (number === undefined || !bytes) return;
  const { format, writes } = JSON.parse(new TextDecoder().decode(bytes)) as { format: number; writes: StagedWrite[] };
  if (format !== FORMAT)
    throw new AlluviumError("UNSUPPORTED", `${store.location}/${key} is of a later release. Upgrade Alluvium.`);

  const { applyWrite } = await import("./side-table.ts");
  await withEngine(async (engine) => {
    for (const write of writes) await applyWrite(engine, owner, write, { appId: APP_ID, version: number });
  }).catch(async (error: unknown) => {
    // Another worker may have finished first, and deleted the rows.
    if (await store.head(key)) throw error;
  });
  await store.delete([key]);
  // Lower numbers belong to attempts that can no longer commit.
  const spent: string[] = [];
  for await (const each of store.list(PENDING_FOLDER))
    if (BigInt(/^\d*/.exec(each.key.slice(PENDING_FOLDER.length))?.[0] ?? 0) <= number) spent.push(each.key);
  await store.delete(spent);
}

/** The same with an engine that is opened only if there is work, and by default for the newest version. */
export async function finishLastLoad(request: Owner & EngineRequest, snapshot?: Snapshot): Promise<void> {
  await settle(request, snapshot ?? (await request.log.latest()), async (use) => {
    await using engine = await Engine.open(request, localPathsOf(request.log.store));
    await use(engine);
  });
}
