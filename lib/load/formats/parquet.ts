import { open } from "node:fs/promises";
import { gather } from "../../delta/data/read-files.ts";
import type { Engine } from "../../delta/engine/engine.ts";
import type { Relation } from "../../delta/engine/relation.ts";
import { struct } from "../../delta/protocol/types.ts";
import { AlluviumError, hasCode, messageOf } from "../../errors.ts";
import { readParquet, withRowNumbers } from "../engine/read-columnar.ts";
import { type OpenRaw, type RawFile, type ReadOptions, unreadable } from "../reading/format.ts";

/** The four `landedColumns` follow a file's own. */
const ADDED_COLUMNS = 4;

export async function openParquet(
  engine: Engine,
  path: string,
  { keepText = false, piece }: ReadOptions,
): Promise<OpenRaw> {
  const read: RawFile["read"] = (paths) => readParquet(engine, paths, keepText, piece);
  try {
    return await describe(await read([path]), path, read, "parquet");
  } catch (cause) {
    if (!hasCode(cause, "ENGINE_FAILED")) throw cause;
    throw unreadable("The Parquet file is cut short or damaged. Land it again.", cause);
  }
}

export async function openArrowFile(engine: Engine, path: string, { keepText = false }: ReadOptions): Promise<OpenRaw> {
  const [arrow, { openArrow }, zstd, lz4] = await Promise.all([
    import("apache-arrow"),
    import("../../delta/data/arrow-rows.ts"),
    import("fzstd"),
    import("lz4js"),
  ]);
  arrow.compressionRegistry.set(arrow.CompressionType.ZSTD, { decode: (bytes) => zstd.decompress(bytes) });
  arrow.compressionRegistry.set(arrow.CompressionType.LZ4_FRAME, { decode: (bytes) => lz4.default.decompress(bytes) });
  await using handle = await open(path);
  try {
    const reader = await arrow.RecordBatchReader.from(handle);
    const rows = await withRowNumbers(await gather((await openArrow(engine, reader)).parts()), keepText).store();
    return await describe(rows, path, async () => rows, path);
  } catch (cause) {
    if (cause instanceof AlluviumError && cause.code !== "INVALID_ARGUMENT") throw cause;
    throw unreadable(`The Arrow file is cut short or damaged (${messageOf(cause)}). Land it again.`, cause);
  }
}

async function describe(rows: Relation, path: string, read: RawFile["read"], layout: string): Promise<OpenRaw> {
  const schema = struct(rows.schema.fields.slice(0, -ADDED_COLUMNS));
  const empty = (await rows.count()) === 0;
  return async (_, thorough) => ({ schema, profiles: new Map(), thorough, empty, unit: "row", layout, path, read });
}
