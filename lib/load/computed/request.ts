/** What a refresh is asked, which versions of its sources it takes, and what its rows are computed by. */

import { createHash } from "node:crypto";
import { allFinished } from "../../concurrently.ts";
import { localPathsOf, workspace } from "../../delta/data/workspace.ts";
import { Engine, type EngineRequest } from "../../delta/engine/engine.ts";
import type { DeltaLog } from "../../delta/log/delta-log.ts";
import type { Snapshot } from "../../delta/log/snapshot.ts";
import type { Warning } from "../checks/index.ts";
import { foldersOf, type Target } from "../modes/mode.ts";
import { hasChecks } from "../settings/checks.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { RECIPE } from "../steps/former-settings.ts";
import { resolveSettings } from "../steps/resolve-settings.ts";
import type { SideTables } from "../table/locations.ts";
import { setsRowsAside } from "./bad-rows.ts";
import { historyProperties } from "./kept-history.ts";
import { reflectedIn, type Source } from "./progress.ts";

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

/** The lake's tables, and what each is computed from. */
export interface Pipeline {
  log(table: string): DeltaLog;
  sourcesOf(table: string): readonly string[];
  /** Tables that some other table must agree with this one on. It takes the versions that they have taken. */
  readonly leaders: readonly string[];
}

export interface RefreshRequest extends EngineRequest {
  readonly log: DeltaLog;
  readonly sideTables: SideTables;
  readonly settings: LoadSettings;
  /** The tables that `from` or `query` names. */
  readonly sources: ReadonlyMap<string, DeltaLog>;
  readonly pipeline?: Pipeline;
  readonly lake?: Target["lake"];
  /** The other tables that its checks read. */
  readonly checkedAgainst?: ReadonlyMap<string, DeltaLog>;
  /** Is told of each refresh that has committed under checks, or under none, which of them warn. */
  onRefreshed?(warnings: readonly Warning[]): Promise<void>;
  /**
   * Reads all of the sources' newest rows, whether or not they are new. A history adds them to its states, unless it is
   * `afresh`, which also leaves none of the table's data files.
   */
  readonly again?: "all rows" | "afresh";
  /** Present if a job can compute the table: how much of its sources one task takes. */
  readonly taskBytes?: number;
  /** Is called before the table is computed under another recipe, or again, and may refuse. */
  checkRecompute?(recompute: Recompute): Promise<void>;
  /** Whether one of these sources is about to change, and will then ask for a refresh itself. */
  isAboutToChange?(sources: readonly string[]): Promise<boolean>;
}

/** What computing a table again would do to the rows that it has. */
export interface Recompute {
  /** A history keeps its past states, unless what identifies them has changed. */
  readonly states?: "kept" | "lost";
  /** False if its rows came from somewhere else. */
  readonly wasComputed: boolean;
}

/** Each at its newest version, unless `versions` has another. Undefined until they all exist. */
export async function sourcesOf(
  request: RefreshRequest,
  table: Snapshot | undefined,
  versions?: Readonly<Record<string, number>>,
): Promise<Source[] | undefined> {
  const sources = await allFinished(
    [...request.sources].map(async ([name, log]) => {
      const snapshot = await (versions?.[name] === undefined ? log.latest() : log.snapshot(versions[name]));
      return snapshot && { name, log, snapshot, reflected: reflectedIn(table, name) };
    }),
  );
  return sources.every((source) => source !== undefined) ? sources : undefined;
}

export function recipeOf(settings: LoadSettings, sources: readonly Source[]): string {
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

export function openEngine(request: RefreshRequest, suffix?: string): Promise<Engine> {
  const ofSources = [...request.sources.values()].flatMap(({ store }) => localPathsOf(store));
  return Engine.open(request, [...foldersOf(request), ...ofSources], suffix);
}

export async function targetOf(request: RefreshRequest, engine: Engine, sources: readonly Source[]): Promise<Target> {
  const { log, sideTables, lake, settings: given } = request;
  const properties = { ...given.properties, [RECIPE]: recipeOf(given, sources), ...historyProperties(given, sources) };
  const settings = { ...(await resolveSettings({ ...given, properties }, { storesSettings: true })), given };
  return { work: workspace(engine, log.store), settings, log, sideTables, lake };
}
