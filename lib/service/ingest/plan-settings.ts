/** What today's settings would change in each table, what that reads, and what it loses. Nothing here changes a table. */

import type { Snapshot } from "../../delta/log/index.ts";
import { totalSize } from "../../delta/protocol/index.ts";
import { AlluviumError } from "../../errors.ts";
import {
  ACTIONS,
  type Difference,
  inspectSettings,
  readsAlike,
  textToReread,
  withCheckEffects,
} from "../../load/apply/index.ts";
import type { Following } from "../../load/computed/refresh.ts";
import { hasChecks, isComputed, loadReading } from "../../load/terms.ts";
import type { Deadline } from "../deadline.ts";
import { cursorAddress } from "../inbox/cursor.ts";
import { loadsOf } from "../inbox/file-state.ts";
import { withLastSettings } from "../inbox/load-settings.ts";
import type { JobResult } from "../jobs/job.ts";
import type { PlanRequest } from "../jobs/requests.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { downstreamOf, obstacleInText } from "../settings/dependencies.ts";
import { parseSettings } from "../settings/index.ts";
import { tableNames } from "../tables.ts";
import { lakeViewOf } from "./lake-view.ts";
import { type Confinement, type RebuildSurvey, surveyRebuild } from "./rebuild.ts";
import { lossesOf, refreshRequestOf, settingsToStore } from "./refresh-computed.ts";

/** A job's record holds its result, and a DynamoDB item holds 400 KB. */
const CHARACTERS_PER_PAGE = 50_000;

const IF_FILES_LOAD = "It stops, and changes nothing, if a file that has loaded is now rejected.";
const IF_READ_ALIKE = "Some files were read under other settings, so it stops if other values would change too.";
const BY_FORCE = "With --force, no file is read, and the stored values are taken as they print.";

export interface TablePlan {
  readonly table: string;
  /** The most that any of its changes takes. */
  readonly action: Difference["action"];
  readonly changes: readonly Difference[];
  /** The data that it reads: landed files for a rebuild, and else data files. */
  readonly files: number;
  readonly bytes: number;
  readonly losses: readonly string[];
  /** Why the table cannot take the settings as it stands. */
  readonly refusal?: string;
  /** What the outcome depends on, which only doing it can tell. */
  readonly condition?: string;
  /** The tables that are computed from it, however indirectly. */
  readonly followers: readonly string[];
}

/** The plan, with what applying it needs. */
export interface Planned {
  readonly plan: TablePlan;
  readonly mixesIdentities: boolean;
  /** Present if the landed files are read again. */
  readonly survey?: RebuildSurvey & Confinement;
}

export async function runPlan(given: Service, request: PlanRequest, deadline: Deadline): Promise<JobResult> {
  const service = request.settings
    ? { ...given, settings: parseSettings(request.settings, "The plan's settings") }
    : given;
  const names = (await tableNames(service)).filter(
    (name) => name >= (request.next ?? "") && name === (request.table ?? name),
  );
  const tables: TablePlan[] = [];
  const toCompute: string[] = [];
  const computed: ComputedPlan[] = [];
  for (const [at, name] of names.entries()) {
    if (at > 0 && (JSON.stringify([tables, computed]).length > CHARACTERS_PER_PAGE || !deadline.allowsMore()))
      return { metrics: { tables, toCompute, computed, next: name } };
    try {
      const snapshot = await service.lake.log(name).latest();
      const own = await withLastSettings(service, name);
      const planned = snapshot && (await planTable(own, name, snapshot, deadline.signal));
      if (planned) tables.push(await withChecksTried(own, snapshot, planned.plan, deadline.signal));
      else if (
        isComputed(settingsToStore(service, name)) &&
        (!snapshot || (await service.records.get(cursorAddress(name)))?.stall)
      )
        toCompute.push(name);
      if (isComputed(settingsToStore(service, name)))
        computed.push(await computedPlanOf(service, name, deadline.signal));
    } catch (error) {
      tables.push({ ...NOTHING, table: name, refusal: refusalOf(error) });
    }
  }
  return { metrics: { tables, toCompute, computed } };
}

/** How a computed table follows its sources. */
export interface ComputedPlan {
  readonly table: string;
  /** Absent until they exist with the columns that it names. Only its query's text can then tell of an `obstacle`. */
  readonly sources?: readonly Following[];
  readonly obstacle?: string;
}

async function computedPlanOf(service: Service, table: string, signal: AbortSignal): Promise<ComputedPlan> {
  const { followingOfSources } = await import("../../load/computed/refresh.ts");
  const request = await refreshRequestOf(service, table, signal);
  const sources = await withScratch(service.resources, (engine) => followingOfSources({ ...request, engine })).catch(
    (error: unknown) => void refusalOf(error),
  );
  return sources ? { table, sources } : { table, obstacle: obstacleInText(request.settings) };
}

/** A computed table's are tried with its recompute. */
async function withChecksTried(
  service: Service,
  snapshot: Snapshot,
  plan: TablePlan,
  signal: AbortSignal,
): Promise<TablePlan> {
  const settings = settingsToStore(service, plan.table);
  if (!hasChecks(settings) || isComputed(settings)) return plan;
  const table = { ...service.lake.owner(plan.table), lake: lakeViewOf(service, plan.table), settings, signal };
  const changes = await withScratch(service.resources, (engine) =>
    withCheckEffects({ ...table, engine }, snapshot, plan.changes),
  );
  return { ...plan, changes };
}

const NOTHING = { action: "metadata", changes: [], files: 0, bytes: 0, losses: [], followers: [] } as const;

function refusalOf(error: unknown): string {
  if (error instanceof AlluviumError && !error.retryable && error.code !== "CANCELLED") return error.message;
  throw error;
}

/** Undefined if the table is as its settings say. */
export async function planTable(
  service: Service,
  table: string,
  snapshot: Snapshot,
  signal: AbortSignal,
): Promise<Planned | undefined> {
  const settings = settingsToStore(service, table);
  const recomputed = isComputed(settings) ? await recomputing(service, table, signal) : undefined;
  const { differences, refusal, mixesIdentities, reread } = await withScratch(service.resources, (engine) =>
    inspectSettings({ ...service.lake.owner(table), settings, engine, signal }, snapshot, recomputed?.settings),
  );
  if (differences.length === 0 && !refusal) return undefined;
  const action = ACTIONS.findLast((each) => differences.some(({ action }) => action === each)) ?? "metadata";
  const followers = downstreamOf(service.settings, table);
  const plan: TablePlan = { ...NOTHING, table, action, changes: differences, refusal, followers };
  const reading = (files: readonly { readonly size: number }[]): Pick<TablePlan, "files" | "bytes"> => ({
    files: files.length,
    bytes: totalSize(files),
  });
  if (recomputed) {
    const { files, losses } = recomputed;
    const hasRules = settings.constraints !== undefined || settings.columns !== undefined || hasChecks(settings);
    const refusal = hasRules ? await recomputed.refusal() : undefined;
    return { plan: { ...plan, ...reading(files), losses, refusal }, mixesIdentities };
  }

  const text = isComputed(settings) ? [] : await textToReread(service.lake.log(table), settings);
  if (action !== "rebuild" && text.length === 0)
    return { plan: { ...plan, ...(action === "rewrite" && reading([...(await snapshot.files())])) }, mixesIdentities };
  try {
    const survey = await surveyRebuild(service, table, snapshot, action !== "rebuild");
    const read = { ...plan, ...reading([...new Set(survey.entries.map(({ file }) => file))]), losses: survey.losses };
    if (action === "rebuild") return { plan: { ...read, condition: IF_FILES_LOAD }, mixesIdentities, survey };
    const { start, remade = [] } = reread ?? {};
    const losses = [...survey.losses, ...(remade.length > 0 ? [`the present values of ${remade.join(", ")}`] : [])];
    const keepsOtherColumns = !(await wereReadAlike(service, table, survey, text));
    const condition = losses.length > 0 ? BY_FORCE : keepsOtherColumns ? `${IF_READ_ALIKE} ${BY_FORCE}` : IF_FILES_LOAD;
    return { plan: { ...read, losses, condition }, mixesIdentities, survey: { ...survey, start, keepsOtherColumns } };
  } catch (error) {
    return { plan: { ...plan, refusal: refusalOf(error) }, mixesIdentities };
  }
}

interface Recomputing {
  /** The names of the settings that can cause it. */
  readonly settings: readonly string[];
  readonly files: readonly { readonly size: number }[];
  readonly losses: readonly string[];
  /** It computes the rows to tell. */
  refusal(): Promise<string | undefined>;
}

/** Undefined unless the table's next refresh computes it again. */
async function recomputing(service: Service, table: string, signal: AbortSignal): Promise<Recomputing | undefined> {
  const { nextRecompute, recipeSettingsOf, refusalOfRecompute } = await import("../../load/computed/refresh.ts");
  const request = await refreshRequestOf(service, table, signal);
  const recompute = await nextRecompute(request);
  if (!recompute) return undefined;
  const files = await Promise.all(
    [...request.sources.values()].map(async (log) => [...(await (await log.snapshot()).files())]),
  );
  return {
    settings: recipeSettingsOf(request.settings),
    files: files.flat(),
    losses: await lossesOf(service, table, recompute),
    refusal: () => withScratch(service.resources, (engine) => refusalOfRecompute({ ...request, engine })),
  };
}

/** Whether every file that counts is known to have been read as today's settings would, but for some columns' types. */
async function wereReadAlike(
  service: Service,
  table: string,
  { needed }: RebuildSurvey,
  retyped: readonly string[],
): Promise<boolean> {
  const loads = [...needed].flatMap(({ file }) => loadsOf(file));
  if (loads.some(({ readings }) => readings.length === 0)) return false;
  for (const name of new Set(loads.flatMap(({ readings }) => readings))) {
    const reading = await loadReading(service.lake.log(table), name);
    if (!reading || !readsAlike(reading.settings, settingsToStore(service, table), retyped)) return false;
  }
  return true;
}
