import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import type { Transform } from "./scratch-copy.ts";

interface Codec {
  readonly name: string;
  /** A file's first bytes, as Latin-1. */
  readonly magic: string;
  readonly decompress: Transform;
}

const CODECS: readonly Codec[] = [
  {
    name: "gzip",
    magic: "\x1f\x8b",
    decompress: (chunks) => pipeline(chunks, createGunzip({ chunkSize: 2 ** 20 }), () => {}),
  },
  { name: "zstd", magic: "\x28\xb5\x2f\xfd", decompress: unzstd },
];

export const COMPRESSED_EXTENSION = /\.(?:gz|gzip|zst|zstd)$/i;

export function codecOf(start: string): Codec | undefined {
  return CODECS.find(({ magic }) => start.startsWith(magic));
}

async function* unzstd(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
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
