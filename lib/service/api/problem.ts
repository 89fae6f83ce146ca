import { STATUS_CODES } from "node:http";
import { z } from "zod";
import { AlluviumError, httpStatusOf } from "../../errors.ts";

/** RFC 9457, with a stable `code` and whether to try again. */
export const problemSchema = z.object({
  title: z.string(),
  status: z.int(),
  code: z.string(),
  detail: z.string(),
  retryable: z.boolean(),
});

export type ProblemDetails = z.infer<typeof problemSchema>;

export interface ApiResponse {
  readonly statusCode: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
}

/** JSON that goes into a reply as it is, so that its numbers keep every digit. */
export class JsonText {
  constructor(readonly text: string) {}
}

function toJson(value: unknown): string {
  if (value instanceof JsonText) return value.text;
  const members = Object.entries(value ?? {}).filter(([, member]) => member !== undefined);
  if (members.some(([, member]) => member instanceof JsonText))
    return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${toJson(member)}`).join()}}`;
  // As text, because a JSON reader would round it.
  return JSON.stringify(value, (_, part) => (typeof part === "bigint" ? String(part) : part));
}

export function jsonResponse(statusCode: number, value: unknown, type = "application/json"): ApiResponse {
  return {
    statusCode,
    headers: { "content-type": type, "cache-control": "no-store", "x-content-type-options": "nosniff" },
    body: toJson(value),
  };
}

export function problemResponse(error: unknown): ApiResponse {
  const { code, message, retryable } =
    error instanceof AlluviumError
      ? error
      : new AlluviumError("INTERNAL", "The request failed. The service's log says why.");
  const status = httpStatusOf(code);
  const problem: ProblemDetails = { title: STATUS_CODES[status] ?? "", status, code, detail: message, retryable };
  return jsonResponse(status, problem, "application/problem+json");
}
