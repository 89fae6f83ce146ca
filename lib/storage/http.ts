/** Requests to a store or a catalog that has a plain HTTP API. */

import { setTimeout as sleep } from "node:timers/promises";

const MAX_SENDS = 4;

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
export function withQuery(url: string, query: Readonly<Record<string, string | number | boolean | undefined>>): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `${url}?${given.map(([name, value]) => `${name}=${encodeURIComponent(value as string)}`).join("&")}`;
}

/** Throws an `HttpError` for a status of 400 or more. A GET is sent again after a passing failure, and nothing else is. */
export async function request(url: string, init: RequestInit = {}): Promise<Response> {
  for (let send = 1; ; send++) {
    try {
      const response = await fetch(url, init);
      if (response.status < 400) return response;
      throw new HttpError(
        response.status,
        `${response.status} ${(await response.text()).replace(/\s+/g, " ").slice(0, 500)}`,
      );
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

/** Undefined where the reply is 404. */
export function unlessAbsent<Result>(reply: Promise<Result>): Promise<Result | undefined> {
  return reply.catch((error: unknown) => (httpStatusOf(error) === 404 ? undefined : Promise.reject(error)));
}
