import { hasCode } from "../../errors.ts";
import { readParquet } from "../engine/read-columnar.ts";
import { columnarReader } from "../reading/columnar-reader.ts";
import type { Format } from "../reading/format.ts";
import { unreadable } from "../report/rejection.ts";

export function damagedParquet(cause?: unknown): Error {
  return unreadable("The Parquet file is cut short or damaged. Land it again.", cause);
}

/** For a step whose only input is the file, so that the engine's failure is the file's. */
export function blameParquet(cause: unknown): never {
  throw hasCode(cause, "ENGINE_FAILED") && !cause.retryable ? damagedParquet(cause) : cause;
}

export const parquet: Format = {
  async open(engine, path, options) {
    const read = (paths: readonly string[]): ReturnType<typeof readParquet> =>
      readParquet(engine, paths, options.nanoseconds, options.piece);
    return read([path])
      .then((rows) => columnarReader({ path, isParquet: true, rows, read, explain: blameParquet }, options))
      .catch(blameParquet);
  },
  cutting: async () => ({ at: "row groups" }),
};
