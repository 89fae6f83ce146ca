import type { z } from "zod";
import { AlluviumError, type ErrorCode } from "../errors.ts";

function describe(issue: z.core.$ZodIssue): string[] {
  const at = (...path: readonly PropertyKey[]): string => (path.length > 0 ? `${path.map(String).join(".")}: ` : "");
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => `${at(...issue.path, key)}Unknown key. Check its spelling.`);
  }
  return [at(...issue.path) + (issue.code === "invalid_key" ? issue.issues[0]?.message : issue.message)];
}

/** Parses `value`, or fails with a line for each fault that names its key. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, code: ErrorCode, subject: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const faults = result.error.issues.flatMap(describe);
  throw new AlluviumError(code, `${subject} is not valid.${faults.length > 1 ? "\n  " : " "}${faults.join("\n  ")}`);
}
