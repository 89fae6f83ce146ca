/** Every failure a caller can tell apart, with the HTTP status it maps to. Codes are stable. */
const HTTP_STATUS = {
  INVALID_ARGUMENT: 400,
  INVALID_SETTINGS: 400,
  INVALID_SQL: 400,
  INVALID_SCHEMA: 400,
  COLUMN_NOT_FOUND: 400,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  TABLE_NOT_FOUND: 404,
  VERSION_NOT_FOUND: 404,
  TABLE_EXISTS: 409,
  OBJECT_EXISTS: 409,
  IDEMPOTENCY_KEY_REUSED: 409,
  CONCURRENT_APPEND: 409,
  CONCURRENT_DELETE_READ: 409,
  CONCURRENT_DELETE_DELETE: 409,
  CONCURRENT_TRANSACTION: 409,
  METADATA_CHANGED: 409,
  PROTOCOL_CHANGED: 409,
  LOCK_MISMATCH: 409,
  INGEST_HALTED: 409,
  REBUILD_NEEDED: 409,
  VERSION_UNREADABLE: 410,
  LIMIT_EXCEEDED: 413,
  UNSUPPORTED_MEDIA_TYPE: 415,
  UNREADABLE_FILE: 422,
  BAD_VALUE: 422,
  SCHEMA_MISMATCH: 422,
  CONSTRAINT_VIOLATED: 422,
  CHECK_FAILED: 422,
  AMBIGUOUS_MERGE: 422,
  APPEND_ONLY: 422,
  CHANGE_FEED_UNAVAILABLE: 422,
  UNSUPPORTED: 422,
  CORRUPT_TABLE: 500,
  ENGINE_FAILED: 500,
  COMMIT_UNKNOWN: 500,
  INTERNAL: 500,
  STORAGE_FAILED: 502,
  COMMIT_TIMED_OUT: 503,
  CANCELLED: 503,
  DATA_FOLDER_BUSY: 503,
} as const;

export type ErrorCode = keyof typeof HTTP_STATUS;

export interface AlluviumErrorOptions {
  /** Whether the same call may succeed later. @default false */
  readonly retryable?: boolean;
  readonly cause?: unknown;
}

/** The one error type that Alluvium throws. Its message states the cause and the remedy. */
export class AlluviumError extends Error {
  override readonly name: string = "AlluviumError";
  readonly code: ErrorCode;
  readonly retryable: boolean;

  constructor(code: ErrorCode, message: string, options: AlluviumErrorOptions = {}) {
    super(message, options.cause === undefined ? undefined : { cause: options.cause });
    this.code = code;
    this.retryable = options.retryable ?? false;
  }
}

export function hasCode(error: unknown, ...codes: readonly ErrorCode[]): error is AlluviumError {
  return error instanceof AlluviumError && codes.includes(error.code);
}

export function httpStatusOf(code: ErrorCode): number {
  return HTTP_STATUS[code];
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Whether the operating system refused a call, as for a full disk or too many open files. */
export function isSystemError(error: unknown): boolean {
  return error instanceof Error && "syscall" in error;
}
