/** A table that is too large for one function is computed by a job: a plan, a task for each range, and one commit. */

import { joinStaged, readStaged, type StagedRows, stageRows } from "../../delta/data/staged.ts";
import { newHiddenSuffix } from "../../delta/engine/engine.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { checkFilesExist } from "../../delta/log/readability.ts";
import { commitsBack } from "../../delta/log/restores.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import { planAdding } from "../../delta/operations/write.ts";
import { type AddFile, membersOf } from "../../delta/protocol/actions.ts";
import { erasedAt } from "../../delta/protocol/erasure.ts";
import { decodePath } from "../../delta/protocol/paths.ts";
import { restoreDefinition, type StoredDefinition, storedDefinition } from "../../delta/protocol/stored-definition.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { modeOf } from "../modes/index.ts";
import type { Load, Target } from "../modes/mode.ts";
import { hasChecks } from "../settings/checks.ts";
import type { StagedWrite } from "../side-tables/side-table.ts";
import { withCheckedColumns } from "../steps/check-load.ts";
import { commitLoad, type Plan } from "../steps/commit-load.ts";
import { replacingAllRows } from "../table/rewrite-table.ts";
import { inAgreement } from "./agreement.ts";
import { bytesOfSources, readersOf } from "./all-rows.ts";
import { checkCanSetAside, settingAside } from "./bad-rows.ts";
import { checkComputed, lookupsOf } from "./check-rows.ts";
import { computationOf } from "./computation.ts";
import type { Source } from "./progress.ts";
import { type Range, rangesOf, rowsInRange, type Split, splitOf } from "./ranges.ts";
import { openEngine, type RefreshRequest, recipeOf, sourcesOf, targetOf } from "./request.ts";
import { allRows } from "./source-rows.ts";
import { refreshStep } from "./step.ts";
import { checkedLoad, type Stored } from "./store-rows.ts";

export interface ComputeRequest extends RefreshRequest {
  readonly taskBytes: number;
  /** Where tasks leave rows for the commit. */
  readonly staging: { readonly store: ObjectStore; readonly folder: string };
}

/** What all tasks share, as plain data. */
export interface ComputePlan {
  readonly versions: Readonly<Record<string, number>>;
  /** The job is of no use once this changes. */
  readonly standing: string;
  readonly split: Split;
  readonly definition: StoredDefinition;
  readonly suffix: string;
}

export interface Computed {
  readonly added: readonly AddFile[];
  readonly rows: number;
  readonly bytesRead: number;
  readonly bad: StagedRows;
  /** The columns that checks read. */
  readonly incoming?: StagedRows;
  readonly sideWrites: readonly StagedWrite[];
}

/** The recipe, what the table has taken in, and the erases that its rows must not undo. Takes the newest sources. */
function standingOf({ settings }: RefreshRequest, table: Snapshot | undefined, sources: readonly Source[]): string {
  const ofSources = sources.map(({ reflected, snapshot }) => [reflected, erasedAt(snapshot.definition)]);
  return JSON.stringify([recipeOf(settings, sources), table?.metadata.id, erasedAt(table?.definition), ofSources]);
}

/** Undefined if the table can no longer be split, or its sources do not agree. The next refresh then decides. */
export async function planCompute(
  request: ComputeRequest,
): Promise<{ plan: ComputePlan; ranges: Range[] } | undefined> {
  const table = await request.log.latestForWriting();
  const newest = await sourcesOf(request, table);
  const sources = newest && request.pipeline && !request.again ? await inAgreement(request.pipeline, newest) : newest;
  if (!newest || !sources) return undefined;
  const suffix = newHiddenSuffix();
  await using engine = await openEngine(request, suffix);
  const target = await targetOf(request, engine, sources);
  const computation = await computationOf(engine, target.settings, sources);
  const readers = await readersOf(target, computation, sources);
  const split = await splitOf(target, computation, readers, request.taskBytes);
  if (typeof split === "string") return undefined;
  const bytes = bytesOfSources(readers);
  const ranges = await rangesOf(split, readers, Math.ceil(bytes / request.taskBytes));
  // Column mapping draws a new column's name at random, and all tasks must agree on it.
  const { load } = await checkedLoad(target, table, await allRows(target, table, sources, { isEmpty: true }), true);
  const versions = Object.fromEntries(sources.map(({ name, snapshot }) => [name, snapshot.version]));
  const standing = standingOf(request, table, newest);
  return { plan: { versions, standing, split, definition: storedDefinition(load.definition), suffix }, ranges };
}

/** Undefined if the job is of no use any more. */
export async function computeRange(
  request: ComputeRequest,
  plan: ComputePlan,
  range: Range,
): Promise<Computed | undefined> {
  const table = await request.log.latest();
  const sources = await pinnedSources(request, table, plan);
  if (!sources) return undefined;
  await using engine = await openEngine(request, plan.suffix);
  const own = await targetOf(request, engine, sources);
  // The share of bad rows is judged for the whole table.
  const target = { ...own, settings: { ...own.settings, maxBadRowShare: 1 } };
  const computation = await computationOf(engine, target.settings, sources);
  const readers = await readersOf(target, computation, sources);
  const computed = await rowsInRange(target, table, [computation, readers, sources], plan.split, range);
  const { load, rows, bad } = await checkedLoad(target, table, computed, true);
  const definition = restoreDefinition(plan.definition);
  const { change, sideWrites = [] } = await (await modeOf(load.settings)).apply({ ...load, definition });
  const stage = (some: Relation): Promise<StagedRows> => stageRows(some, request.staging.store, request.staging.folder);
  const staged: StagedWrite[] = [];
  for (const write of sideWrites) staged.push({ ...write, rows: await stage(write.rows) });
  return {
    added: membersOf(change.actions, "add"),
    rows: await rows.count(),
    bytesRead: engine.bytesRead,
    bad: await stage(bad),
    incoming: hasChecks(load.settings)
      ? await stage(withCheckedColumns(load.groups[0] as Relation, load.settings))
      : undefined,
    sideWrites: staged,
  };
}

async function pinnedSources(
  request: RefreshRequest,
  table: Snapshot | undefined,
  plan: ComputePlan,
): Promise<Source[] | undefined> {
  const newest = await sourcesOf(request, table);
  return newest && standingOf(request, table, newest) === plan.standing
    ? sourcesOf(request, table, plan.versions)
    : undefined;
}

/** Replaces all of the table's rows, unless the job has been overtaken. `results` lacks those of tasks that saw so. */
export async function commitComputed(
  request: ComputeRequest,
  plan: ComputePlan,
  results: readonly (Computed | undefined)[],
  reason: string,
): Promise<void> {
  const done = results.filter((result) => result !== undefined);
  const paths = new Set(done.flatMap(({ added }) => added.map(({ path }) => path)));
  const pinned = await pinnedSources(request, await request.log.latestForWriting(), plan);
  await using engine = await openEngine(request, plan.suffix);
  const target = pinned && done.length === results.length ? await targetOf(request, engine, pinned) : undefined;
  let warnings: Stored["warnings"];
  const step = async (table: Snapshot | undefined): Promise<Plan> => {
    const sources = await pinnedSources(request, table, plan);
    // A job whose sources had not moved is not overtaken by its own commit.
    if (!sources || !target || (await holdsAny(table, paths))) return { next: "stop" };
    const stored = await collected(request, target, table, plan, done);
    engine.bytesRead = done.reduce((sum, { bytesRead }) => sum + bytesRead, 0);
    warnings = stored.warnings ?? [];
    return refreshStep({ target, table, sources }, { method: "full", reason, stored }, await lookupsOf(request, table));
  };
  const result = target && (await commitLoad({ ...target, signal: request.signal, approve: async () => ({}) }, step));
  if (result?.committed) await request.onRefreshed?.(warnings ?? []);
  else await deleteUnused(request, paths);
  // A task that ran during an erase may have staged rows after that had swept the folder.
  const staged = done.flatMap(({ bad, incoming, sideWrites }) => [
    bad,
    incoming,
    ...sideWrites.map(({ rows }) => rows),
  ]);
  await request.staging.store.delete(staged.flatMap((rows) => rows?.files.map(({ key }) => key) ?? []));
}

async function holdsAny(table: Snapshot | undefined, paths: ReadonlySet<string>): Promise<boolean> {
  return [...((await table?.files()) ?? [])].some(({ path }) => paths.has(path));
}

/** They may hold rows that have since been erased. An earlier attempt at this step may have committed them, though. */
async function deleteUnused({ log }: RefreshRequest, paths: ReadonlySet<string>): Promise<void> {
  const table = await log.latestForWriting();
  if (await holdsAny(table, paths)) return;
  if (table)
    for await (const commit of commitsBack(log, table))
      if (commit.actions().some(({ add }) => add && paths.has(add.path))) return;
  await log.store.delete([...paths].map(decodePath));
}

async function collected(
  { staging }: ComputeRequest,
  target: Target,
  table: Snapshot | undefined,
  plan: ComputePlan,
  done: readonly Computed[],
): Promise<Stored> {
  const { work, settings, log } = target;
  const read = (parts: readonly (StagedRows | undefined)[]): Promise<Relation> =>
    readStaged(work.engine, staging.store, joinStaged(parts) as StagedRows);
  const bad = await (await read(done.map((each) => each.bad))).store();
  if ((await bad.count()) > 0)
    await checkCanSetAside(
      target,
      undefined,
      bad,
      done.reduce((sum, { rows }) => sum + rows, 0),
    );
  const definition = restoreDefinition(plan.definition, table?.definition);
  const added = done.flatMap((each) => each.added);
  if (table) await checkFilesExist(log, table.version, added);
  const change = await replacingAllRows(
    table,
    await planAdding(work, undefined, definition, added, { mode: "append" }),
  );

  const writes = done.flatMap((each) => each.sideWrites);
  const sideWrites = await settingAside(target, { rows: bad, bad, afresh: true });
  for (const write of new Map(writes.map((each) => [each.table, each])).values())
    sideWrites.push({
      ...write,
      rows: await read(writes.filter((each) => each.table === write.table).map(({ rows }) => rows)),
    });
  if (!hasChecks(settings)) return { change, sideWrites };
  const groups = [await read(done.map(({ incoming }) => incoming))];
  const load: Load = { ...target, snapshot: undefined, definition, groups, fileCount: 1 };
  return { change, sideWrites, ...(await checkComputed(target, table, { load, change, refusals: [] })) };
}
