import { createReadStream, createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import type { Engine } from "../../delta/engine/engine.ts";
import { isSystemError, messageOf } from "../../errors.ts";
import { OutgrewDiskError } from "../report/outcome.ts";
import { unreadable } from "../report/rejection.ts";

export type Transform = (chunks: AsyncIterable<Uint8Array>) => AsyncIterable<Uint8Array>;

export type Scratch = Pick<Engine, "newPath" | "diskBudget" | "signal">;

/** Copies a file to the scratch folder through `transform`, and refuses it as soon as it outgrows the disk. */
export async function copyThrough(
  engine: Scratch,
  source: string | AsyncIterable<Uint8Array>,
  transform: Transform,
  explain: (cause: string) => string,
): Promise<string> {
  const [copy, limit] = [engine.newPath(), engine.diskBudget / 2];
  async function* limited(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    let bytes = 0;
    try {
      for await (const chunk of transform(chunks)) {
        bytes += chunk.length;
        if (bytes > limit) break;
        yield chunk;
      }
    } catch (cause) {
      engine.signal?.throwIfAborted();
      throw isSystemError(cause) ? cause : unreadable(explain(messageOf(cause)), cause);
    }
    if (bytes <= limit) return;
    const message = `The file unpacks to more than ${Math.floor(limit / 2 ** 20)} MB, half of the scratch space. Split it.`;
    throw new OutgrewDiskError("LIMIT_EXCEEDED", message);
  }
  const chunks = typeof source === "string" ? createReadStream(source, { highWaterMark: 2 ** 18 }) : source;
  await pipeline(limited(chunks), createWriteStream(copy), { signal: engine.signal });
  return copy;
}
