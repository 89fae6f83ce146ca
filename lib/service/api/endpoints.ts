import type { z } from "zod";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import { dismissRejected } from "../inbox/dismiss.ts";
import { withLastRouting, withLastSettings } from "../inbox/load-settings.ts";
import { unfollowedRestores } from "../inbox/log-notes.ts";
import { landRows, type PostedRows } from "../inbox/posted-rows.ts";
import { reportOf, searchFiles } from "../inbox/reports.ts";
import { retryRejected } from "../inbox/retry.ts";
import { findUnmatched } from "../inbox/unmatched.ts";
import { resumeTable } from "../ingest/resume.ts";
import { submitCorrection, submitErase } from "../jobs/corrections.ts";
import { exportedFiles, submitExport } from "../jobs/export.ts";
import { findJob, type Job } from "../jobs/job.ts";
import { submitOperation } from "../jobs/operation.ts";
import { submitQuery } from "../jobs/query.ts";
import { submitPlan, submitTableChange } from "../jobs/table-changes.ts";
import { mayBeMarker, routeOf } from "../landing/routing.ts";
import { PARALLEL_CALLS } from "../records/limits.ts";
import type { Service } from "../service.ts";
import { latestSnapshot, tableNames, withTable } from "../tables.ts";
import { reportsWithProblems } from "./backlog.ts";
import { withParamsBound } from "./bind-params.ts";
import { describeTable } from "./describe.ts";
import { openApiDocument } from "./openapi.ts";
import { previewBytes } from "./preview.ts";
import type { ResponseOf, ROUTES, RouteKey } from "./routes.ts";
import { firstChanges, pageOfQuarantine, pageOfRows, rowsOfQuery } from "./rows.ts";

type Contract<K extends RouteKey> = (typeof ROUTES)[K];

/** A request that has passed its route's schemas. */
export interface Call<K extends RouteKey> {
  readonly table: string;
  readonly id: string;
  readonly query: Contract<K> extends { query: infer Query } ? z.infer<Query> : undefined;
  readonly body: Contract<K> extends { body: infer Body }
    ? Body extends "rows"
      ? PostedRows
      : z.infer<Body>
    : undefined;
  readonly signal: AbortSignal;
}

/** A link dies with the role session that signed it, so links are short and each status call signs new ones. */
const LINK_SECONDS = 900;

const idOf = async (job: Promise<Job>): Promise<{ id: string }> => ({ id: (await job).id });

export const ENDPOINTS: { [K in RouteKey]: (service: Service, call: Call<K>) => Promise<ResponseOf<K>> } = {
  "GET /tables": async (service, { query: { limit, next = "" }, signal }) => {
    const names = (await tableNames(service)).filter((name) => name > next);
    const tables = await mapConcurrently(names.slice(0, limit), 4, (name) => describeTable(service, name, signal));
    return { tables, next: names.length > limit ? names[limit - 1] : undefined };
  },

  "GET /tables/{table}": (service, { table, signal }) => describeTable(service, table, signal),

  "GET /tables/{table}/history": async (service, { table, query: { limit, next }, signal }) => {
    const before = next === undefined ? undefined : Number(next);
    const commits = await withTable(service, table, { signal }, (opened) =>
      opened.history({ limit: limit + 1, before }),
    );
    return { commits: commits.slice(0, limit), next: commits[limit] && String(commits[limit - 1]?.version) };
  },

  "GET /tables/{table}/rows": async (service, { table, query, signal }) =>
    pageOfRows(service, service.lake.log(table), await latestSnapshot(service, table), query, signal),

  "GET /quarantine/{table}": (service, { table, query, signal }) => pageOfQuarantine(service, table, query, signal),

  "GET /tables/{table}/changes": (service, { table, query, signal }) => firstChanges(service, table, query, signal),

  "GET /tables/{table}/tags": async (service, { table, signal }) => ({
    tags: await withTable(service, table, { signal }, (opened) => opened.tags()),
  }),

  "GET /tables/{table}/files": async (service, { table, query }) => {
    const { files, next } = await searchFiles(service.records, table, query, await unfollowedRestores(service, table));
    return { files: await reportsWithProblems(service, table, files), next };
  },

  "POST /tables/{table}/files/retry": async (service, { table, body }) => {
    const { files, next } = await retryRejected(service, table, body);
    return { files: files.map(reportOf), next };
  },

  "POST /tables/{table}/files/dismiss": async (service, { table, body }) =>
    reportOf(await dismissRejected(service, table, body.key)),

  "POST /tables/{table}/files/resume": async (service, { table }) => {
    await resumeTable(service, table);
    return {};
  },

  "POST /tables/{table}/rows": async (service, { table, query, body }) =>
    reportOf(await landRows(service, table, { ...body, name: query.name, awaitNotification: query.awaitNotification })),

  "POST /tables/{table}/preview": async (
    service,
    { table, query: { name, limit }, body: { bytes, extension }, signal },
  ) =>
    previewBytes(
      await withLastSettings(service, table),
      table,
      { key: name ?? `posted.${extension}`, bytes, limit },
      signal,
    ),

  "POST /tables/{table}/exports": (service, { table, body }) => submitExport(service, table, withParamsBound(body)),

  "POST /tables/{table}/queries": (service, { table, body, signal }) => idOf(submitQuery(service, body, signal, table)),

  "POST /queries": (service, { body, signal }) => idOf(submitQuery(service, body, signal)),

  "POST /tables/{table}/queries/inline": (service, { table, body, signal }) =>
    rowsOfQuery(service, body, signal, table),

  "POST /queries/inline": (service, { body, signal }) => rowsOfQuery(service, body, signal),

  "POST /tables/{table}/operations": (service, { table, body }) =>
    idOf(submitOperation(service, table, withParamsBound(body))),

  "POST /tables/{table}/files/replay": (service, { table, body }) =>
    idOf(submitCorrection(service, table, { type: "replay", ...body })),

  "POST /tables/{table}/files/unload": (service, { table, body }) =>
    idOf(submitCorrection(service, table, { type: "unload", ...body })),

  "POST /tables/{table}/rebuilds": (service, { table, body }) =>
    idOf(submitCorrection(service, table, { type: "rebuild", ...body })),

  "POST /tables/{table}/erasures": (service, { table, body }) =>
    idOf(submitErase(service, table, withParamsBound(body))),

  "POST /plans": (service, { body }) => idOf(submitPlan(service, { type: "plan", ...body })),

  "POST /tables/{table}/apply": (service, { table, body }) =>
    idOf(submitTableChange(service, table, { type: "apply", ...body })),

  "POST /tables/{table}/refresh": (service, { table }) => idOf(submitTableChange(service, table, { type: "refresh" })),

  "POST /tables/{table}/drop": (service, { table, body }) =>
    idOf(submitTableChange(service, table, { type: "drop", ...body })),

  "GET /landing": async ({ landing, settingsProblem = null }) => ({ location: landing.location, settingsProblem }),

  "GET /landing/route": async (service, { query: { key } }) => {
    const { settings } = await withLastRouting(service, [key]);
    const { tables, reason = null } = routeOf(settings, key);
    return { tables, isMarker: mayBeMarker(settings, key), reason };
  },

  "GET /landing/unmatched": (service, { query }) => findUnmatched(service, query),

  "GET /jobs/{id}": async (service, { id, query }) => {
    const job = await findJob(service, id);
    const { table, request, state, version = null, rows = null, metrics = {}, error = null } = job;
    const files = await exportedFiles(service, job);
    const start = Number(query.next ?? 0);
    const end = start + query.limit;
    const links = await mapConcurrently(files.slice(start, end), PARALLEL_CALLS, async ({ key, bytes }) => {
      const url = await service.work.signedUrl?.(key, LINK_SECONDS);
      if (!url) throw new AlluviumError("UNSUPPORTED", `${service.work.location} cannot hand out links.`);
      return { url, bytes };
    });
    const next = end < files.length ? String(end) : undefined;
    return { id, table, type: request.type, state, version, rows, files: links, next, metrics, error };
  },

  "GET /openapi.json": async () => openApiDocument(),
};
