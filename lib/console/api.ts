import { parse } from "lossless-json";
import { apiClient, finishedJob } from "../service/api/client.ts";
import type { ResponseOf } from "../service/api/routes.ts";

export type Table = ResponseOf<"GET /tables/{table}">;
export type Job = ResponseOf<"GET /jobs/{id}">;
export type LandedFile = ResponseOf<"GET /tables/{table}/files">["files"][number];
export type Commit = ResponseOf<"GET /tables/{table}/history">["commits"][number];
export type RowSet = Pick<ResponseOf<"GET /tables/{table}/rows">, "columns" | "rows">;

export const api = apiClient(location.origin);

/** For routes that give rows. Every number in its replies is a `LosslessNumber`. */
export const exactApi = apiClient(location.origin, undefined, parse);

export async function jobOf(started: Promise<{ id: string }>): Promise<Job> {
  return finishedJob(api, (await started).id);
}

export function operate(table: string, body: object): Promise<Job> {
  return jobOf(api("POST /tables/{table}/operations", { table, body }));
}

/** The gateway serves every link, whichever of its names the page was opened under. */
export function pathOf(url: string): string {
  return new URL(url).pathname;
}

export async function allTables(): Promise<Table[]> {
  const tables: Table[] = [];
  let next: string | undefined;
  do {
    const page = await api("GET /tables", { query: { next } });
    tables.push(...page.tables);
    next = page.next;
  } while (next);
  return tables;
}
