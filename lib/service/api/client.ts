import { AlluviumError, type ErrorCode, messageOf } from "../../errors.ts";
import type { ProblemDetails } from "./problem.ts";
import type { ResponseOf, RouteKey } from "./routes.ts";

export interface ApiCall {
  readonly table?: string;
  readonly id?: string;
  readonly query?: Readonly<Record<string, string | number | undefined>>;
  /** Bytes are sent as they are, and anything else as JSON. */
  readonly body?: object;
}

export type ApiClient = <K extends RouteKey>(route: K, call?: ApiCall) => Promise<ResponseOf<K>>;

export type Send = (url: URL, request: RequestInit) => Promise<Response>;

const LONGEST_POLL_MS = 2000;

/** Calls the HTTP API, and throws its refusals as they were thrown there. It also runs in the console's page. */
export function apiClient(
  baseUrl: string,
  send: Send = (url, request) => fetch(url, request),
  parse: (text: string) => unknown = JSON.parse,
): ApiClient {
  return async (route, { query = {}, body, ...parameters } = {}) => {
    const [method, template = ""] = route.split(" ");
    const path = template.replace(/\{(table|id)\}/, (_, name: "table" | "id") =>
      encodeURIComponent(parameters[name] ?? ""),
    );
    const url = new URL(baseUrl.replace(/\/$/, "") + path);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, String(value));
    const content =
      body instanceof Uint8Array
        ? { body: body as Uint8Array<ArrayBuffer>, headers: { "content-type": "application/octet-stream" } }
        : body && { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
    const response = await send(url, { method, ...content }).catch((cause: Error) => {
      if (cause instanceof AlluviumError) throw cause;
      const message = `The service at ${baseUrl} did not answer: ${messageOf(cause.cause ?? cause)}. Try again.`;
      throw new AlluviumError("STORAGE_FAILED", message, { retryable: true, cause });
    });
    const reply = (await response
      .text()
      .then(parse)
      .catch(() => undefined)) as (ProblemDetails & { message?: string }) | undefined;
    if (response.ok && reply) return reply as never;
    if (!reply?.code) {
      // API Gateway answers by itself when it refuses a caller.
      const message = `${baseUrl} answered ${response.status} ${reply?.message ?? ""}. Check the address, and that your role has a grant for this.`;
      throw new AlluviumError(response.status === 403 ? "FORBIDDEN" : "STORAGE_FAILED", message);
    }
    const { code, detail, retryable } = reply;
    throw new AlluviumError(code as ErrorCode, detail, { retryable });
  };
}

/** Waits for a job to succeed, and throws its error if it fails. */
export async function finishedJob(
  api: ApiClient,
  id: string,
  signal?: AbortSignal,
): Promise<ResponseOf<"GET /jobs/{id}">> {
  for (let wait = 50; !signal?.aborted; wait = Math.min(wait * 1.5, LONGEST_POLL_MS)) {
    const job = await api("GET /jobs/{id}", { id });
    if (job.state === "succeeded") return job;
    if (job.state === "failed")
      throw new AlluviumError(job.error?.code as ErrorCode, job.error?.message ?? "The job failed.");
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
  throw new AlluviumError("CANCELLED", `Stopped waiting. The job ${id} goes on.`);
}
