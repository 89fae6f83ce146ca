import { mapConcurrently } from "../../concurrently.ts";
import { type Cursor, cursorAddress, type Lane, lanesOf, type Problem } from "../inbox/cursor.ts";
import type { FileRecord } from "../inbox/file-records.ts";
import { isStale, lastLoadOf } from "../inbox/load-timing.ts";
import { oldestEntries } from "../inbox/queue.ts";
import { type FileReport, findFiles, hasNewerVersion, reportOf } from "../inbox/reports.ts";
import { incompleteDeliveries } from "../inbox/waiting-deliveries.ts";
import { PARALLEL_CALLS } from "../records/record-table.ts";
import type { Service } from "../service.ts";
import type { ResponseOf } from "./routes.ts";

type Backlog = ResponseOf<"GET /tables/{table}">["backlog"];

const BACKLOG_COUNTED = 1000;
const DELIVERIES_SHOWN = 20;
const REJECTED_COUNTED = 20;

const iso = (time: number): string => new Date(time).toISOString();

export async function cursorsOf({ records }: Service, table: string): Promise<Cursor[]> {
  const cursors = await records.getEach(lanesOf(table).map(({ lane }) => cursorAddress(table, lane)));
  return cursors.filter((cursor) => cursor !== undefined);
}

/** A problem that loading works round by itself is none of the caller's. */
function problemIn(cursors: readonly Cursor[]): Problem | undefined {
  return cursors.map(({ problem }) => problem).find((problem) => problem && !problem.isolating);
}

async function waitForSettings({ settingsProblem, lake, now }: Service, table: string): Promise<Problem | undefined> {
  if (!settingsProblem || (await lake.log(table).latest())) return undefined;
  return {
    code: "INVALID_SETTINGS",
    message: `A new table waits until the settings are valid. ${settingsProblem}`,
    at: now(),
  };
}

export async function backlogOf(service: Service, table: string, cursors: readonly Cursor[]): Promise<Backlog> {
  const entries = await Promise.all(cursors.map((cursor) => oldestEntries(service.records, cursor, BACKLOG_COUNTED)));
  const oldest = Math.min(...entries.map(([first]) => first?.landedAt ?? Infinity));
  const [problem, lastLoad] = [problemIn(cursors) ?? (await waitForSettings(service, table)), lastLoadOf(cursors)];
  const { files: rejected } = await findFiles(service.records, table, { state: "rejected", limit: REJECTED_COUNTED });
  const replaced = await mapConcurrently(rejected, PARALLEL_CALLS, (file) => hasNewerVersion(service.records, file));
  const deliveries = cursors.some((cursor) => cursor.takesDeliveries) ? await incompleteDeliveries(service, table) : [];
  const lagMs = oldest < Infinity ? Math.max(0, service.now() - oldest) : lastLoad?.lagMs;
  return {
    files: Math.min(BACKLOG_COUNTED, entries.flat().length),
    rejected: replaced.filter((isReplaced) => !isReplaced).length,
    oldest: oldest < Infinity ? iso(oldest) : null,
    problem: problem ? { code: problem.code, message: problem.message, at: iso(problem.at) } : null,
    lastLoadedAt: lastLoad ? iso(lastLoad.at) : null,
    lagSeconds: lagMs === undefined ? null : Math.round(lagMs / 1000),
    isStale: isStale(service, table, cursors),
    deliveries: deliveries.slice(0, DELIVERIES_SHOWN).map(({ since, ...rest }) => ({ ...rest, since: iso(since) })),
  };
}

/** A pending file's report says what holds up its lane. */
export async function reportsWithProblems(
  service: Service,
  table: string,
  files: readonly FileRecord[],
): Promise<FileReport[]> {
  const cursors = files.some(({ state }) => state === "pending") ? await cursorsOf(service, table) : [];
  const problemOf = ({ lane }: Lane): Problem | undefined =>
    problemIn(cursors.filter((cursor) => cursor.lane === lane));
  return mapConcurrently(files, PARALLEL_CALLS, async (file) => {
    if (file.state === "rejected")
      return { ...reportOf(file), hasNewerVersion: await hasNewerVersion(service.records, file) };
    return reportOf(file.state === "pending" ? { ...file, reason: problemOf(file)?.message } : file);
  });
}
