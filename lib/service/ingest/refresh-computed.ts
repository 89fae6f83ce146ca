import { AlluviumError } from "../../errors.ts";
import type { Recompute, RefreshRequest } from "../../load/computed/refresh.ts";
import { checksOf, isComputed, type LoadSettings } from "../../load/terms.ts";
import { blameCache } from "../failure-cause.ts";
import { type Cursor, cursorAddress, ensureCursor } from "../inbox/cursor.ts";
import { loadSettingsOf } from "../inbox/load-settings.ts";
import { followLog, stillInEffect } from "../inbox/log-notes.ts";
import { taskBytesOf } from "../jobs/split-job.ts";
import type { Service } from "../service.ts";
import { originOf, sourcesOf, tablesChecked, unknownSourcesOf } from "../settings/dependencies.ts";
import { settingsOf } from "../settings/index.ts";
import { tableNames } from "../tables.ts";
import { lakeViewOf } from "./lake-view.ts";
import { isAboutToLoad, pipelineOf } from "./pipeline.ts";

export interface Refreshing extends Pick<RefreshRequest, "again"> {
  /** Goes on even if that loses rows which the sources cannot give again. */
  readonly force?: boolean;
  /** Whether the caller starts a job, if it is told with `ComputeJobNeeded` to. */
  readonly mayBeJob?: boolean;
  /** Whether it may wait for a source that is about to load. */
  readonly mayWait?: boolean;
}

/** Brings a `from` or `query` table up to its sources' newest versions. Returns whether that took a commit. */
export async function refreshComputed(
  service: Service,
  table: string,
  signal: AbortSignal,
  { again, force, mayBeJob, mayWait }: Refreshing = {},
): Promise<boolean> {
  if (!isComputed(settingsOf(service.settings, table))) return false;
  const checkRecompute = async (recompute: Recompute): Promise<void> => {
    const losses = force ? [] : await lossesOf(service, table, recompute, again !== undefined);
    if (losses.length === 0) return;
    throw new AlluviumError(
      "REBUILD_NEEDED",
      `Computing ${table} under its new settings would lose ${losses.join(", and ")}. It stays as it is. ` +
        `Put the settings back, or run "alluvium apply ${table} --force" to accept that.`,
    );
  };
  const request = await refreshRequestOf(service, table, signal);
  // As for a source that has no rows yet, it waits. Whoever has asked for the refresh gets the query's own error.
  if (!again && unknownSourcesOf(settingsOf(service.settings, table), [...request.sources.keys()]).length > 0)
    return false;
  const { refreshComputedTable } = await import("../../load/computed/refresh.ts");
  return refreshComputedTable({
    ...request,
    again,
    checkRecompute,
    taskBytes: mayBeJob && service.workflow ? taskBytesOf(service) : undefined,
    isAboutToChange: mayWait ? (sources) => isAboutToLoad(service, sources) : undefined,
  }).catch((error: unknown) => Promise.reject(blameCache(error, service.resources) ?? error));
}

/** A refresh has no report to add a note to, so the table's health shows it. */
async function noteWarnings(
  { records }: Service,
  table: string,
  warnings: NonNullable<Cursor["warnings"]>,
): Promise<void> {
  if (warnings.length > 0) await ensureCursor(records, table);
  await records.update(cursorAddress(table), (cursor) =>
    cursor && (cursor.warnings || warnings.length > 0)
      ? { ...cursor, warnings: warnings.length > 0 ? warnings : undefined }
      : undefined,
  );
}

/** What the table has, and its sources cannot give again. Whoever asks for a refresh wants the sources as they are. */
export async function lossesOf(
  service: Service,
  table: string,
  { states, wasComputed }: Recompute,
  isAskedFor = false,
): Promise<string[]> {
  if (!wasComputed) return ["the rows that it has, which were not computed"];
  if (states) return states === "lost" ? ["the past states that it has kept"] : [];
  const { from, sequenceBy, deleteWhen } = settingsOf(service.settings, table);
  if (isAskedFor || !from || !(sequenceBy || deleteWhen)) return [];
  const byHand = stillInEffect(await followLog(service, from), "byHand");
  return byHand.length > 0 ? [`any rows whose events have since been deleted from ${from} by hand`] : [];
}

/** The settings that a table stores, whether it is computed or takes files. */
export function settingsToStore(service: Service, table: string): LoadSettings {
  const own = loadSettingsOf(service, table);
  return isComputed(own) ? { ...own, sourcePreset: originOf(service.settings, table).preset } : own;
}

export async function refreshRequestOf(service: Service, table: string, signal: AbortSignal): Promise<RefreshRequest> {
  const { lake, resources } = service;
  const settings = settingsOf(service.settings, table);
  const checked = tablesChecked(checksOf(settings));
  const all = settings.from && checked.length === 0 ? [] : await tableNames(service);
  const logsOf = (names: readonly string[]): RefreshRequest["sources"] =>
    new Map(names.map((name) => [name, lake.log(name)]));
  return {
    ...lake.owner(table),
    settings: settingsToStore(service, table),
    sources: logsOf(sourcesOf(settings, all)),
    checkedAgainst: logsOf(all.filter((name) => name !== table && checked.includes(name.toLowerCase()))),
    pipeline: pipelineOf(service, table, [
      ...new Set([...all, ...Object.keys(service.settings.tables), settings.from ?? table]),
    ]),
    lake: lakeViewOf(service, table),
    onRefreshed: (warnings) => noteWarnings(service, table, warnings),
    engine: resources,
    signal,
  };
}
