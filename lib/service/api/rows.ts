/** The routes that answer with rows. */

import { parse } from "lossless-json";
import type { DeltaLog, Snapshot } from "../../delta/log/index.ts";
import { typeName } from "../../delta/protocol/index.ts";
import { changes, type Page, readFirstRows, readPage } from "../../delta/tasks.ts";
import { AlluviumError, messageOf } from "../../errors.ts";
import { snapshotAt } from "../jobs/pinned-snapshot.ts";
import { firstRowsOfQuery } from "../jobs/query.ts";
import type { SelectRequest } from "../jobs/requests.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { JsonText } from "./problem.ts";
import type { ResponseOf, RowsQuery } from "./routes.ts";

type RowsPage = ResponseOf<"GET /tables/{table}/rows">;

/** A Lambda's reply holds 6 MB, in which JSON is escaped once more. API Gateway waits 30 seconds. */
const PAGE_LIMITS = { maxBytes: 2 * 2 ** 20, maxMs: 10_000 };

/** `next` names the version too, so that a commit between two pages repeats and skips no row. */
export async function pageOfRows(
  service: Service,
  log: DeltaLog,
  latest: Snapshot,
  query: RowsQuery,
  signal: AbortSignal,
): Promise<RowsPage> {
  const [pinned = query.version ?? latest.version, file = 0, row = 0] = query.next?.split(".").map(Number) ?? [];
  const snapshot = await snapshotAt(log, pinned, latest);
  const { where, limit } = query;
  const columns = query.columns?.match(/(?:`[^`]*`|[^,`])+/g)?.map((name) => name.trim());
  const request = { ...PAGE_LIMITS, columns, where, params: paramsOf(query.params), limit, from: [file, row] as const };
  const page = await withScratch(service.resources, (engine) => readPage(log, snapshot, request, { engine, signal }));
  return { ...shown(page), version: snapshot.version, next: page.next && [snapshot.version, ...page.next].join(".") };
}

/** A table that has never quarantined a row has no side table for them. */
export async function pageOfQuarantine(
  service: Service,
  table: string,
  query: RowsQuery,
  signal: AbortSignal,
): Promise<RowsPage> {
  const log = service.lake.sideTables(table)("rejects");
  const latest = await log.latest();
  return latest ? pageOfRows(service, log, latest, query, signal) : { version: null, columns: [], rows: [] };
}

export async function firstChanges(
  service: Service,
  table: string,
  { version, limit }: { readonly version: number; readonly limit: number },
  signal: AbortSignal,
): Promise<ResponseOf<"GET /tables/{table}/changes">> {
  const plan = changes(service.lake.log(table), { from: version, to: version }, false);
  const found = await withScratch(service.resources, (engine) =>
    readFirstRows(plan, { ...PAGE_LIMITS, limit }, { engine, signal }),
  );
  return { ...shown(found), isCut: found.isCut };
}

export async function rowsOfQuery(
  service: Service,
  request: SelectRequest & { readonly limit: number },
  signal: AbortSignal,
  only?: string,
): Promise<ResponseOf<"POST /queries/inline">> {
  const { isCut, versions, ...found } = await firstRowsOfQuery(service, { ...PAGE_LIMITS, ...request }, signal, only);
  return { ...shown(found), isCut, versions };
}

function shown({ schema, lines }: Page): Pick<RowsPage, "columns" | "rows"> {
  return {
    columns: schema.fields.map(({ name, type }) => ({ name, type: typeName(type) })),
    rows: new JsonText(`[${lines.join()}]`) as never,
  };
}

function paramsOf(json: string | undefined): Record<string, unknown> | undefined {
  const exactly = (digits: string): unknown => (/^-?\d+$/.test(digits) ? BigInt(digits) : Number(digits));
  try {
    return json === undefined ? undefined : (parse(json, null, exactly) as Record<string, unknown>);
  } catch (cause) {
    throw new AlluviumError("INVALID_ARGUMENT", `params is not JSON (${messageOf(cause)}). Write it like {"id":7}.`);
  }
}
