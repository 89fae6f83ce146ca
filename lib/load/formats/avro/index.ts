import { open } from "node:fs/promises";
import type { Engine } from "../../../delta/engine/engine.ts";
import { AlluviumError } from "../../../errors.ts";
import { readSpool } from "../../engine/read-text.ts";
import { columnarReader } from "../../reading/columnar-reader.ts";
import type { Format } from "../../reading/format.ts";
import { type Block, openContainer } from "./container.ts";
import { Cursor, damagedAvro } from "./cursor.ts";
import { RowDecoder } from "./rows.ts";
import { parseSchema } from "./schema.ts";

const WRITE_CHARACTERS = 2 ** 17;
/** Only a record of nulls takes no bytes, and no writer puts more of them in a block. */
const MAX_EMPTY_RECORDS = 2 ** 20;

export const avro: Format = {
  async open(engine, path, options) {
    await using file = await open(path);
    const { schema, blocks } = await openContainer(file);
    const decoder = new RowDecoder(parseSchema(schema), options);
    const spool = engine.newPath();
    const longestLine = await writeSpool(engine, spool, blocks, decoder);
    const reader = await columnarReader({ path, rows: readSpool(engine, spool, decoder.schema, longestLine) }, options);
    // A fast reader's rows have no faults.
    return decoder.hasFaults ? { ...reader, fast: async () => undefined } : reader;
  },
};

/** Gives the most bytes that a line can have. */
async function writeSpool(
  engine: Engine,
  path: string,
  blocks: AsyncIterable<Block>,
  decoder: RowDecoder,
): Promise<number> {
  await using spool = await open(path, "w");
  const limit = engine.diskBudget / 2;
  let [lines, longest, written] = ["", 0, 0];
  const flush = async (): Promise<void> => {
    engine.signal?.throwIfAborted();
    const bytes = Buffer.from(lines);
    lines = "";
    written += bytes.length;
    if (written <= limit) return spool.appendFile(bytes);
    const message = `The Avro file unpacks to more than ${Math.floor(limit / 2 ** 20)} MB, half of the scratch space. Split it.`;
    throw new AlluviumError("LIMIT_EXCEEDED", message);
  };
  for await (const { records, bytes } of blocks) {
    if (records > Math.max(bytes.length, MAX_EMPTY_RECORDS))
      throw damagedAvro(`a block of ${bytes.length} bytes claims ${records} records`);
    const cursor = new Cursor(bytes);
    for (let left = records; left > 0; left--) {
      const line = decoder.line(cursor);
      longest = Math.max(longest, line.length);
      lines += line;
      if (lines.length >= WRITE_CHARACTERS) await flush();
    }
    if (cursor.position < bytes.length) throw damagedAvro("a block has bytes after its last record");
  }
  await flush();
  return longest * 3;
}
