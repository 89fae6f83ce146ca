import { mapConcurrently } from "../../concurrently.ts";
import type { Facts } from "../health.ts";
import { type Cursor, cursorsOf, type Lane, type Problem, problemIn } from "../inbox/cursor.ts";
import { factsInCursors } from "../inbox/cursor-facts.ts";
import type { FileRecord } from "../inbox/file-records.ts";
import { lastLoadOf } from "../inbox/load-timing.ts";
import { missingFiles } from "../inbox/missing-files.ts";
import { oldestEntries } from "../inbox/queue.ts";
import { type FileReport, hasNewerVersion, reportOf } from "../inbox/reports.ts";
import { incompleteDeliveries } from "../inbox/waiting-deliveries.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";
import type { ResponseOf } from "./routes.ts";

type Backlog = ResponseOf<"GET /tables/{table}">["backlog"];

const BACKLOG_COUNTED = 1000;
const DELIVERIES_SHOWN = 20;

const iso = (time: number): string => new Date(time).toISOString();

async function waitForSettings({ settingsProblem, lake, now }: Service, table: string): Promise<Problem | undefined> {
  if (!settingsProblem || (await lake.log(table).latest())) return undefined;
  return {
    code: "INVALID_SETTINGS",
    message: `A new table waits until the settings are valid. ${settingsProblem}`,
    at: now(),
  };
}

/** The backlog, and what it tells of the table's health. */
export async function backlogOf(
  service: Service,
  table: string,
  cursors: readonly Cursor[],
): Promise<{ backlog: Backlog; facts: Facts }> {
  const entries = await Promise.all(cursors.map((cursor) => oldestEntries(service.records, cursor, BACKLOG_COUNTED)));
  const oldest = Math.min(...entries.map(([first]) => first?.landedAt ?? Infinity));
  const known = factsInCursors(service, table, cursors);
  const problem = known.problem ?? (await waitForSettings(service, table));
  const shown = problem ?? known.stall;
  const lastLoad = lastLoadOf(cursors);
  const rejections = (await missingFiles(service.records, table)).map(({ cause }) => ({ check: cause?.check }));
  const incomplete = cursors.some((cursor) => cursor.takesDeliveries) ? await incompleteDeliveries(service, table) : [];
  const deliveries = incomplete
    .slice(0, DELIVERIES_SHOWN)
    .map(({ since, ...rest }) => ({ ...rest, since: iso(since) }));
  const lagMs = oldest < Infinity ? Math.max(0, service.now() - oldest) : lastLoad?.lagMs;
  const backlog = {
    files: Math.min(BACKLOG_COUNTED, entries.flat().length),
    rejected: rejections.length,
    oldest: oldest < Infinity ? iso(oldest) : null,
    problem: shown ? { code: shown.code, message: shown.message, at: iso(shown.at) } : null,
    lastLoadedAt: lastLoad ? iso(lastLoad.at) : null,
    lagSeconds: lagMs === undefined ? null : Math.round(lagMs / 1000),
    isStale: known.isStale === true,
    deliveries,
  };
  return { backlog, facts: { ...known, problem, rejections, deliveries, pendingFiles: backlog.files } };
}

/** A pending file's report says what holds up its lane. */
export async function reportsWithProblems(
  service: Service,
  table: string,
  files: readonly FileRecord[],
): Promise<FileReport[]> {
  const cursors = files.some(({ state }) => state === "pending") ? await cursorsOf(service.records, table) : [];
  const problemOf = ({ lane }: Lane): Problem | undefined =>
    problemIn(cursors.filter((cursor) => cursor.lane === lane));
  return mapConcurrently(files, PARALLEL_CALLS, async (file) => {
    if (file.state === "rejected")
      return { ...reportOf(file), hasNewerVersion: await hasNewerVersion(service.records, file) };
    return reportOf(file.state === "pending" ? { ...file, reason: problemOf(file)?.message } : file);
  });
}
