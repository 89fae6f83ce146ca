import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import type { Engine } from "../../delta/engine/engine.ts";
import type { StructType } from "../../delta/protocol/types.ts";
import { readSpool } from "../engine/read-text.ts";
import type { RawFile } from "./format.ts";

const FLUSH_CHARACTERS = 2 ** 18;

/** One row as it was found. A struct's members, the row's own included, are keyed by position. */
export interface SpooledRow {
  readonly line: number;
  readonly text?: string;
  /** Why the row is bad, whatever its values are. */
  readonly fault?: string;
  readonly cells?: Readonly<Record<number, unknown>>;
}

export interface Spool {
  readonly rows: number;
  /** The parts of a `RawFile` that reads these rows. `columns` are the positions to keep. */
  as(
    schema: StructType,
    columns?: readonly number[],
  ): Pick<RawFile, "path" | "layout" | "read" | "thorough" | "empty" | "unit">;
}

/** Rewrites rows that JavaScript has parsed in one strict form, which the engine reads with no guessing. */
export async function spool(engine: Engine, rows: AsyncIterable<SpooledRow>): Promise<Spool> {
  const path = engine.newPath();
  let [count, longest] = [0, 0];
  async function* lines(): AsyncGenerator<string> {
    let pending = "";
    for await (const { line, text, fault, cells } of rows) {
      const json = JSON.stringify({ ...cells, line, text, fault });
      longest = Math.max(longest, json.length);
      count++;
      pending += `${json}\n`;
      if (pending.length < FLUSH_CHARACTERS) continue;
      engine.signal?.throwIfAborted();
      yield pending;
      pending = "";
    }
    yield pending;
  }
  await pipeline(lines, createWriteStream(path));
  return {
    rows: count,
    as: (schema, columns = [...schema.fields.keys()]) => ({
      path,
      layout: path,
      unit: "line",
      thorough: true,
      empty: count === 0,
      read: async () => readSpool(engine, path, schema, columns, longest * 3),
    }),
  };
}
