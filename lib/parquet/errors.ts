/** `unsupported` says nothing against a file: another reader may know it. */
export type Fault = "damaged" | "unsupported";

export class ParquetError extends Error {
  constructor(
    readonly fault: Fault,
    message: string,
    /** The name of the source at fault, where that is known. */
    readonly file?: string,
  ) {
    super(message);
  }
}

export function damaged(reason: string): never {
  throw new ParquetError("damaged", reason);
}

export function unsupported(reason: string): never {
  throw new ParquetError("unsupported", reason);
}

export function isUnsupported(error: unknown): boolean {
  return error instanceof ParquetError && error.fault === "unsupported";
}

/** Runs work on one file's bytes, so that its failure names the file. */
export function blaming<Result>(file: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof ParquetError ? new ParquetError(error.fault, error.message, file) : error;
  }
}
