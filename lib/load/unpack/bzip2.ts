import bitIterator from "unbzip2-stream/lib/bit_iterator.js";
import bzip2 from "unbzip2-stream/lib/bzip2.js";

const BLOCK_UNIT = 100_000;
/** More than the largest block can take up when it is packed. */
const READ_AHEAD_BYTES = 2 ** 21;

/**
 * Decodes one block at a time. The library's own stream decodes all that it has been given at once, and a few hundred
 * bytes can stand for gigabytes.
 */
export async function* bunzip2(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const waiting: Uint8Array[] = [];
  const work = new Int32Array(9 * BLOCK_UNIT);
  let bits: ReturnType<typeof bitIterator> | undefined;
  let [received, level] = [0, 0];
  /** Null between streams, of which a file may have many. */
  let checksum: number | null = null;

  function* decode(keptBack: number): Generator<Uint8Array> {
    while (received - (bits?.bytesRead ?? 0) > keptBack) {
      bits ??= bitIterator(() => waiting.shift() ?? cutShort());
      if (checksum === null) [level, checksum] = [bzip2.header(bits), 0];
      const output = [Buffer.allocUnsafe(BLOCK_UNIT)];
      let [part, filled] = [output[0] as Buffer, 0];
      const write = (byte: number): void => {
        if (filled === BLOCK_UNIT)
          [part, filled] = [output[output.push(Buffer.allocUnsafe(BLOCK_UNIT)) - 1] as Buffer, 0];
        part[filled++] = byte;
      };
      checksum = bzip2.decompress(bits, write, work, level * BLOCK_UNIT, checksum);
      yield* [...output.slice(0, -1), part.subarray(0, filled)];
    }
  }

  for await (const chunk of chunks) {
    waiting.push(chunk);
    received += chunk.length;
    yield* decode(READ_AHEAD_BYTES);
  }
  yield* decode(0);
  if (checksum !== null) cutShort();
}

function cutShort(): never {
  throw new Error("it ends within a stream");
}
