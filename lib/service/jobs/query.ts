/** A SELECT over the lake's tables. As a job it answers as an export does, and a small one can answer in the request. */

import { randomUUID } from "node:crypto";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { mapConcurrently } from "../../concurrently.ts";
import type { Snapshot } from "../../delta/log/index.ts";
import { typeName } from "../../delta/protocol/index.ts";
import {
  namesInQuery,
  PlannedRows,
  query,
  type RowPlan,
  readFirstRows,
  scan,
  schemaOfQuery,
} from "../../delta/tasks.ts";
import { AlluviumError } from "../../errors.ts";
import { type Resources, withScratch } from "../scratch.ts";
import type { QueryLimits, Service } from "../service.ts";
import { isTableName } from "../settings/table-name.ts";
import { tableNames } from "../tables.ts";
import { EXPORTS_FOLDER, type Job, type JobResult, submitJob, WHOLE_LAKE } from "./job.ts";
import { pinnedSnapshot, snapshotAt } from "./pinned-snapshot.ts";
import type { PinnedQuery, QueryRequest, SelectRequest } from "./requests.ts";

export const QUERY_LIMITS: QueryLimits = {
  seconds: 300,
  memoryBytes: 2 * 2 ** 30,
  scratchBytes: 4 * 2 ** 30,
  resultBytes: 2 ** 30,
};
/** API Gateway waits 30 seconds, and the API's function has 512 MB of disk. */
const [SECONDS_IN_REQUEST, SCRATCH_BYTES_IN_REQUEST] = [20, 256 * 2 ** 20];
const MAX_TABLES = 32;
/** With the rest, they must fit the job's record. */
const MAX_COLUMNS_LISTED = 1000;
const WATCH_MS = 250;

/** Pins the tables that it names and checks it against them. With `only`, it may name no other table. */
export async function submitQuery(
  service: Service,
  request: QueryRequest,
  signal: AbortSignal,
  only?: string,
): Promise<Job> {
  const pinned = await withScratch(resourcesFor(service), async (engine): Promise<PinnedQuery> => {
    const tables = [...(await tablesOf(service, request, { engine, signal }, only))];
    const schemas = new Map(tables.map(([name, { definition }]) => [name, definition.schema]));
    const { fields } = await schemaOfQuery(request.sql, schemas, request.params, { engine, signal });
    return {
      ...request,
      type: "query",
      versions: undefined,
      tables: tables.map(([name, { version, metadata }]) => ({ name, version, tableId: metadata.id })),
      columns: fields
        .slice(0, MAX_COLUMNS_LISTED)
        .map(({ name, type }) => ({ name, type: typeName(type).slice(0, 100) })),
    };
  });
  return submitJob(service, only ?? WHOLE_LAKE, pinned);
}

/** The first rows of a query that is quick enough to answer in the request. */
export function firstRowsOfQuery(
  service: Service,
  request: SelectRequest & Parameters<typeof readFirstRows>[1],
  signal: AbortSignal,
  only?: string,
): Promise<Awaited<ReturnType<typeof readFirstRows>> & { versions: Record<string, number> }> {
  const { seconds, scratchBytes } = service.queryLimits ?? QUERY_LIMITS;
  const limits = {
    seconds: Math.min(seconds, SECONDS_IN_REQUEST),
    scratchBytes: Math.min(scratchBytes, SCRATCH_BYTES_IN_REQUEST),
    remedy: "Run it as a job, by leaving /inline out of the path.",
  };
  return withScratch(resourcesFor(service), (engine) =>
    withinLimits(limits, engine.scratchFolder, async (exceeded) => {
      const running = { engine, signal: AbortSignal.any([signal, exceeded]) };
      const tables = [...(await tablesOf(service, request, running, only))];
      const scans = new Map(tables.map(([name, snapshot]) => [name, scan(service.lake.log(name), snapshot, {})]));
      const plan = query(request.sql, scans, { params: request.params, limit: request.limit + 1 });
      const versions = Object.fromEntries(tables.map(([name, { version }]) => [name, version]));
      return { ...(await readFirstRows(plan, request, running)), versions };
    }),
  );
}

async function tablesOf(
  service: Service,
  { sql, params, versions = {} }: SelectRequest,
  running: Parameters<typeof namesInQuery>[2],
  only: string | undefined,
): Promise<Map<string, Snapshot>> {
  const named = await namesInQuery(sql, params, running);
  if (named.length > MAX_TABLES)
    throw new AlluviumError("LIMIT_EXCEEDED", `The query names more than ${MAX_TABLES} tables. Split it.`);
  const known = only === undefined ? await tableNames(service) : [only];
  const spelt = named.map((name) => spellingOf(name, known) ?? name);
  // An earlier answer may name more tables than this query does. A name that is no table's must be a mistake.
  const pins = new Map(Object.entries(versions).map(([name, version]) => [name.toLowerCase(), version]));
  const unknown = [...pins.keys()].find((name) => !known.some((each) => each.toLowerCase() === name));
  if (unknown !== undefined)
    throw new AlluviumError("INVALID_ARGUMENT", `versions names ${unknown}, which is no table to query. Take it out.`);
  const allowed = spelt.filter((name) => (only === undefined ? isTableName(name) : name === only));
  const found = await mapConcurrently(allowed, 4, async (name) => {
    const log = service.lake.log(name);
    const latest = await log.latest();
    return latest
      ? [[name, await snapshotAt(log, pins.get(name.toLowerCase()) ?? latest.version, latest)] as const]
      : [];
  });
  const tables = new Map(found.flat());
  const missing = spelt.find((name) => !tables.has(name));
  if (missing === undefined) return tables;
  const reachable = known.slice(0, 100).join(", ") || "none";
  throw new AlluviumError("INVALID_SQL", `There is no table ${missing} to query. The tables are: ${reachable}.`);
}

function resourcesFor({ resources, queryLimits = QUERY_LIMITS }: Service): Resources {
  return { ...resources, memoryLimit: Math.min(resources.memoryLimit, queryLimits.memoryBytes) };
}

/** SQL ignores case, and folders do not. */
function spellingOf(lowerCase: string, known: readonly string[]): string | undefined {
  const [name, other] = known.filter((each) => each.toLowerCase() === lowerCase);
  if (other === undefined) return name;
  throw new AlluviumError("INVALID_SQL", `SQL cannot tell ${name} from ${other}. Use POST /tables/${name}/queries.`);
}

export async function runQuery(
  service: Service,
  owner: string,
  request: PinnedQuery,
  stop: AbortSignal,
): Promise<JobResult> {
  const { sql, params, limit, format, guardFormulas, tables, columns } = request;
  const limits = service.queryLimits ?? QUERY_LIMITS;
  const scans = await mapConcurrently(tables, 4, async ({ name, ...pin }): Promise<[string, RowPlan]> => {
    const snapshot = await pinnedSnapshot({ service, table: name, signal: stop }, pin);
    return [name, scan(service.lake.log(name), snapshot, {})];
  });
  const plan = query(sql, new Map(scans), { params, limit });
  return withScratch(resourcesFor(service), async (engine) => {
    const file = join(engine.scratchFolder, `query.${format}`);
    const { rows, bytes, guardedCells } = await withinLimits(limits, engine.scratchFolder, (exceeded) =>
      new PlannedRows(plan, { engine, signal: AbortSignal.any([stop, exceeded]) }).toFile(file, {
        format,
        guardFormulas,
      }),
    );
    if (bytes > limits.resultBytes) throw tooMuch(`has a result of more than ${limits.resultBytes} bytes`);
    const key = `${EXPORTS_FOLDER}${owner}/${randomUUID()}/query.${format}`;
    await service.work.upload(file, key);
    const versions = Object.fromEntries(tables.map(({ name, version }) => [name, version]));
    return { rows, files: [{ key, bytes }], metrics: { guardedCells, versions, columns } };
  });
}

/** Stops `work` when it has run too long, or has put too much in `folder`. */
async function withinLimits<Result>(
  { seconds, scratchBytes, remedy }: Pick<QueryLimits, "seconds" | "scratchBytes"> & { remedy?: string },
  folder: string,
  work: (exceeded: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const exceeded = new AbortController();
  const endsAt = Date.now() + seconds * 1000;
  const watch = setInterval(async () => {
    if (Date.now() > endsAt) exceeded.abort(tooMuch(`ran for more than ${seconds} seconds`, remedy));
    if ((await bytesUnder(folder)) > scratchBytes)
      exceeded.abort(tooMuch(`needs more than ${scratchBytes} bytes of disk`, remedy));
  }, WATCH_MS);
  try {
    return await work(exceeded.signal);
  } catch (error) {
    throw exceeded.signal.reason ?? error;
  } finally {
    clearInterval(watch);
  }
}

/** Files come and go meanwhile. */
async function bytesUnder(folder: string): Promise<number> {
  const names = await readdir(folder, { recursive: true }).catch(() => []);
  const found = await Promise.all(names.map((name) => stat(join(folder, name)).catch(() => undefined)));
  return found.reduce((sum, stats) => sum + (stats?.size ?? 0), 0);
}

function tooMuch(what: string, remedy = "Make it smaller, export the tables, or use Athena."): AlluviumError {
  return new AlluviumError("LIMIT_EXCEEDED", `The query ${what}. ${remedy}`);
}
