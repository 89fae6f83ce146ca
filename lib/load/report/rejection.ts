import { AlluviumError, type ErrorCode, hasCode } from "../../errors.ts";

export const MAX_ROW_BYTES = 16 * 2 ** 20;
export const OTHER_PRODUCT_REMEDY = "If the file is of another kind, change preset or land it in another table.";
const SHOWN_CHARACTERS = 80;

/** Whether an error is the fault of a file or of the settings, so that trying again would not help. */
export function isRejection(error: unknown): error is AlluviumError {
  return hasCode(
    error,
    "BAD_VALUE",
    "UNREADABLE_FILE",
    "SCHEMA_MISMATCH",
    "CONSTRAINT_VIOLATED",
    "CHECK_FAILED",
    "LIMIT_EXCEEDED",
    "INVALID_SCHEMA",
    "INVALID_SQL",
    "INVALID_SETTINGS",
    "INVALID_ARGUMENT",
    "COLUMN_NOT_FOUND",
    "AMBIGUOUS_MERGE",
    "APPEND_ONLY",
    "UNSUPPORTED",
  );
}

/** Whether the engine refused rows that it read itself. Only the exact reader can say whether a file is at fault. */
export function isEngineRefusal(error: unknown): error is AlluviumError {
  return isRejection(error) || (hasCode(error, "ENGINE_FAILED") && !error.retryable);
}

/** Whether the same work would fail in the same way, which an outage or a lack of time does not show. */
export function isLastingFailure(error: unknown): boolean {
  return (
    error instanceof AlluviumError &&
    !error.retryable &&
    !["STORAGE_FAILED", "FORBIDDEN", "CANCELLED", "COMMIT_UNKNOWN"].includes(error.code)
  );
}

/** The result of a step, or the error that it was expected to fail with. Any other error is a fault, and is thrown. */
export async function resultOrError<Result>(
  step: () => Result | Promise<Result>,
  isExpected = isRejection,
): Promise<Result | AlluviumError> {
  try {
    return await step();
  } catch (error) {
    if (isExpected(error)) return error;
    throw error;
  }
}

/** Where in a file its fault is. */
export interface Place {
  /** In a format that has no lines, the row's number. */
  readonly line?: number;
  readonly column?: string;
}

/** What may be told of a rejection to those who may not read the file. A message may quote its values, and this cannot. */
export interface RejectionCause extends Place {
  readonly code: ErrorCode;
  /** The name of the check that it failed. */
  readonly check?: string;
}

/** By the name of a table, its version, or -1 if there is no such table. */
export type TableVersions = Readonly<Record<string, number>>;

export class CheckError extends AlluviumError {
  /** `awaits` are the other tables that the check read, whose change may let it pass. */
  constructor(
    readonly check: string,
    message: string,
    readonly awaits?: TableVersions,
  ) {
    super("CHECK_FAILED", message);
  }
}

export class PlacedError extends AlluviumError {
  constructor(
    code: ErrorCode,
    message: string,
    readonly place: Place,
  ) {
    super(code, message);
  }
}

export function causeOf(error: AlluviumError): RejectionCause {
  if (error instanceof CheckError) return { code: error.code, check: error.check };
  return { code: error.code, ...(error instanceof PlacedError && error.place) };
}

/** Why one row cannot load. The message follows "In line 7, ". */
export class BadRow {
  /** `cells` are those of a line that has too few or too many, by their places. */
  constructor(
    readonly message: string,
    readonly cells?: { readonly names: readonly string[]; readonly values: readonly unknown[] },
  ) {}
}

export function unreadable(message: string, cause?: unknown): AlluviumError {
  return new AlluviumError("UNREADABLE_FILE", message, { cause });
}

export function rowTooLong(line: number): AlluviumError {
  const limit = `The row at line ${line} is longer than ${MAX_ROW_BYTES / 2 ** 20} MB.`;
  return new PlacedError("LIMIT_EXCEEDED", `${limit} Look for a quote or bracket that is never closed.`, { line });
}

/** The start of a user's text, for a message. */
export function excerpt(text: string): string {
  return text.slice(0, SHOWN_CHARACTERS).replace(/\p{Cs}/gu, "\uFFFD");
}
