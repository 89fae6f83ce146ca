import { createGunzip } from "node:zlib";
import type { Transform } from "./scratch-copy.ts";

interface Codec {
  /** A file's first bytes, as Latin-1. */
  readonly magic: RegExp;
  readonly decompress: Transform;
}

const CODECS: readonly Codec[] = [
  {
    // biome-ignore lint/suspicious/noControlCharactersInRegex: that is how gzip starts
    magic: /^\x1f\x8b/,
    decompress: gunzip,
  },
  { magic: /^\(\xb5\/\xfd/, decompress: unzstd },
  // A block follows, or the end of an empty stream.
  { magic: /^BZh[1-9](1AY&SY|\cWrE8P\x90)/, decompress: bunzip2 },
];

export const COMPRESSED_EXTENSION = /\.(?:gz|gzip|zst|zstd|bz2|bzip2)$/i;

export function codecOf(start: string): Codec | undefined {
  return CODECS.find(({ magic }) => magic.test(start));
}

/** Node takes a zero byte after a member for the end of the file, and would drop whatever follows in silence. */
async function* gunzip(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const stream = createGunzip({ chunkSize: 2 ** 20 });
  let isLeft = false;
  let written = (): void => {};
  // A stream that has failed or ended does not call back.
  stream.on("close", () => written());
  async function feed(): Promise<void> {
    let start = 0;
    for await (const chunk of chunks) {
      if (stream.bytesWritten === start && !stream.destroyed)
        await new Promise<void>((resolve) => {
          written = resolve;
          stream.write(chunk, () => resolve());
        });
      if (isLeft) return;
      if (chunk.subarray(Math.max(0, stream.bytesWritten - start)).some((byte) => byte !== 0))
        throw new Error("more data follows its padding of zero bytes");
      start += chunk.length;
    }
    stream.end();
  }
  const feeding = feed();
  feeding.catch((error: Error) => stream.destroy(error));
  try {
    yield* stream;
    await feeding;
  } finally {
    isLeft = true;
  }
}

export async function* unzstd(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const { Decompress } = await import("fzstd");
  const ready: Uint8Array[] = [];
  const stream = new Decompress((chunk) => ready.push(chunk));
  // A few bytes can stand for a block of 128 KB, so small bites bound what one push makes.
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += 2048) {
      stream.push(chunk.subarray(at, at + 2048));
      yield* ready.splice(0);
    }
  }
  stream.push(new Uint8Array(), true);
  yield* ready;
}

async function* bunzip2(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  yield* (await import("./bzip2.ts")).bunzip2(chunks);
}
