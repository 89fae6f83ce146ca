/** Requests to a store or a catalog that has a plain HTTP API. */

import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";

const MAX_SENDS = 4;
const IDLE_MS = 300_000;

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function httpStatusOf(error: unknown): number | undefined {
  return error instanceof HttpError ? error.status : undefined;
}

/** The URL with each value that is given as a query parameter. A space is `%20`, which every server reads as one. */
export function withQuery(url: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `${url}?${given.map(([name, value]) => `${name}=${encodeURIComponent(value as string)}`).join("&")}`;
}

/** Throws an `HttpError` for a status of 400 or more. A GET is sent again after a passing failure, and nothing else is. */
export async function request(url: string, init: RequestInit = {}): Promise<Response> {
  for (let send = 1; ; send++) {
    try {
      const response = await fetch(url, init);
      if (response.status < 400) return response;
      throw failureOf(response.status, await response.text());
    } catch (error) {
      const status = httpStatusOf(error) ?? 500;
      if (init.method || send === MAX_SENDS || (status < 500 && status !== 429))
        throw error instanceof TypeError
          ? new Error(`${new URL(url).origin} did not answer (${error.cause ?? error}).`)
          : error;
      await sleep(Math.random() * 100 * 2 ** send);
    }
  }
}

/** For a server that answers `100 Continue` unasked, as HDFS's data nodes do, which `fetch` takes for an error. */
export async function putBytes(url: string, body: Blob): Promise<void> {
  const headers = { "content-type": "application/octet-stream", "content-length": body.size };
  const call = (url.startsWith("https:") ? https : http).request(url, { method: "PUT", headers, timeout: IDLE_MS });
  call.on("timeout", () => call.destroy(new Error(`${new URL(url).origin} did not answer.`)));
  const [[response]] = await Promise.all([once(call, "response"), pipeline(body.stream() as never, call)]);
  const reply = await text(response);
  if (response.statusCode >= 300) throw failureOf(response.statusCode, reply);
}

function failureOf(status: number, reply: string): HttpError {
  return new HttpError(status, `${status} ${reply.replace(/\s+/g, " ").slice(0, 500)}`);
}

/** Undefined where the reply is 404. */
export function unlessAbsent<Result>(reply: Promise<Result>): Promise<Result | undefined> {
  return reply.catch((error: unknown) => (httpStatusOf(error) === 404 ? undefined : Promise.reject(error)));
}
