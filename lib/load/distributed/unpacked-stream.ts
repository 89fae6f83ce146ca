import { AlluviumError, isSystemError, messageOf } from "../../errors.ts";
import { unreadable } from "../report/rejection.ts";
import { damaged, decompressed } from "../unpack/unpack.ts";
import { chunksOf, landedBytes } from "./pieces.ts";
import type { LargeLoad } from "./round.ts";

/** What the lone file holds, in parts of one size but for the last. */
export async function* unpackedParts(load: LargeLoad, size: number): AsyncGenerator<Buffer> {
  let [part, filled] = [Buffer.allocUnsafe(size), 0];
  try {
    for await (let chunk of decompressed(chunksOf(landedBytes(load)))) {
      while (filled + chunk.length >= size) {
        part.set(chunk.subarray(0, size - filled), filled);
        yield part;
        [chunk, part, filled] = [chunk.subarray(size - filled), Buffer.allocUnsafe(size), 0];
      }
      part.set(chunk, filled);
      filled += chunk.length;
    }
  } catch (cause) {
    load.host.signal?.throwIfAborted();
    throw cause instanceof AlluviumError || isSystemError(cause) ? cause : unreadable(damaged(messageOf(cause)), cause);
  }
  if (filled > 0) yield part.subarray(0, filled);
}
