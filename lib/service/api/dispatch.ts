import { AlluviumError, messageOf } from "../../errors.ts";
import type { PostedRows } from "../inbox/posted-rows.ts";
import type { Service } from "../service.ts";
import { isTableName, TABLE_NAME_RULE } from "../settings/table-name.ts";
import { traced } from "../tracing.ts";
import { validate } from "../validation.ts";
import { ENDPOINTS } from "./endpoints.ts";
import { MAX_BODY_BYTES } from "./limits.ts";
import { type ApiResponse, jsonResponse, problemResponse } from "./problem.ts";
import { ROW_MEDIA_TYPES, routeList } from "./routes.ts";

type Fields = Readonly<Record<string, string | undefined>>;

export interface ApiRequest {
  readonly routeKey: string;
  readonly parameters: Fields;
  readonly query: Fields;
  /** With names in lower case. */
  readonly headers: Fields;
  /** Text where the gateway has decoded it. */
  readonly body: Uint8Array | string;
}

const MAX_JSON_BYTES = 256 * 1024;
const JOB_ID = /^[\w.~-]{1,200}$/;

/** Answers a request. Every failure becomes a problem document. */
export async function dispatch(service: Service, request: ApiRequest, signal: AbortSignal): Promise<ApiResponse> {
  try {
    const route = routeList.find(({ key }) => key === request.routeKey);
    if (!route) throw new AlluviumError("NOT_FOUND", "There is no such route. GET /openapi.json lists them.");
    const { table, id } = request.parameters;
    if (table !== undefined && !isTableName(table)) throw new AlluviumError("INVALID_ARGUMENT", `${TABLE_NAME_RULE}.`);
    if (id !== undefined && !JOB_ID.test(id)) throw new AlluviumError("NOT_FOUND", "That is not the id of a job.");
    const query = route.query && validate(route.query, request.query, "INVALID_ARGUMENT", "The query");
    const body =
      route.body === "rows"
        ? rowsOf(request.headers, bytesOf(request))
        : route.body && validate(route.body, jsonOf(bytesOf(request)), "INVALID_ARGUMENT", "The body");
    // The route's own schemas made `query` and `body`, which the type system cannot see through the lookup.
    const result = await traced<unknown>("api", { route: route.key, table }, () =>
      ENDPOINTS[route.key](service, { table, id, query, body, signal } as never),
    );
    return jsonResponse(route.status, result);
  } catch (error) {
    const response = problemResponse(error);
    if (response.statusCode >= 500)
      service.observe({ kind: "failed", during: "api", table: request.parameters.table, error });
    return response;
  }
}

/** API Gateway decodes text as UTF-8 before we see it, and leaves this character for each byte that is not. */
function bytesOf({ body }: ApiRequest): Uint8Array {
  if (typeof body !== "string") return body;
  if (!body.includes("\uFFFD")) return Buffer.from(body);
  throw new AlluviumError(
    "UNSUPPORTED_MEDIA_TYPE",
    "The body is not UTF-8, or holds U+FFFD, and a gateway damages such text. Convert it to UTF-8, or send it with " +
      "Content-Type: application/octet-stream and name its encoding in the table's csv.encoding.",
  );
}

function jsonOf(body: Uint8Array): unknown {
  if (body.length > MAX_JSON_BYTES) {
    throw new AlluviumError("LIMIT_EXCEEDED", `The body has ${body.length} bytes and the limit is ${MAX_JSON_BYTES}.`);
  }
  try {
    return body.length === 0 ? {} : JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(body));
  } catch (cause) {
    throw new AlluviumError("INVALID_ARGUMENT", `The body is not JSON: ${messageOf(cause)}`, { cause });
  }
}

function rowsOf(headers: Fields, body: Uint8Array): PostedRows {
  const type = headers["content-type"]?.split(";")[0]?.trim().toLowerCase() ?? "";
  const extension = ROW_MEDIA_TYPES.get(type);
  if (!extension) {
    const accepted = [...ROW_MEDIA_TYPES.keys()].join(", ");
    throw new AlluviumError("UNSUPPORTED_MEDIA_TYPE", `Set Content-Type to one of ${accepted}.`);
  }
  if (body.length === 0) throw new AlluviumError("INVALID_ARGUMENT", "The body is empty. Send the rows in it.");
  if (body.length > MAX_BODY_BYTES) {
    throw new AlluviumError(
      "LIMIT_EXCEEDED",
      `The body is over ${MAX_BODY_BYTES} bytes. Put it in the landing bucket instead.`,
    );
  }
  return { bytes: body, extension, idempotencyKey: headers["idempotency-key"] || undefined };
}
