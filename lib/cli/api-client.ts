import { AlluviumError, type ErrorCode, messageOf } from "../errors.ts";
import type { ProblemDetails } from "../service/api/problem.ts";
import type { ResponseOf, RouteKey } from "../service/api/routes.ts";

export interface ApiCall {
  readonly table?: string;
  readonly id?: string;
  readonly query?: Readonly<Record<string, string | number | undefined>>;
  readonly body?: object;
}

export type ApiClient = <K extends RouteKey>(route: K, call?: ApiCall) => Promise<ResponseOf<K>>;

/** Calls the HTTP API, and throws its refusals as they were thrown there. */
export function apiClient(baseUrl: string): ApiClient {
  return async (route, { query = {}, body, ...parameters } = {}) => {
    const [method, template = ""] = route.split(" ");
    const path = template.replace(/\{(table|id)\}/, (_, name: "table" | "id") =>
      encodeURIComponent(parameters[name] ?? ""),
    );
    const url = new URL(baseUrl.replace(/\/$/, "") + path);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, String(value));
    const response = await fetch(url, { method, body: body && JSON.stringify(body) }).catch((cause: Error) => {
      const message = `The service at ${baseUrl} did not answer: ${messageOf(cause.cause ?? cause)}. Try again.`;
      throw new AlluviumError("STORAGE_FAILED", message, { retryable: true, cause });
    });
    const reply = await response.json();
    if (response.ok) return reply;
    const { code, detail, retryable } = reply as ProblemDetails;
    throw new AlluviumError(code as ErrorCode, detail, { retryable });
  };
}
