/** Zstandard pages, through `node:zlib`, which has the codec from Node 22.15. */

import zlib from "node:zlib";
import { damaged, unsupported } from "./errors.ts";

/** Level 3 takes longer, and makes data files no smaller. */
export const ZSTD_LEVEL = 1;

/** What Node 20's types lack. */
interface Zstd {
  readonly constants: { readonly ZSTD_c_compressionLevel: number };
  zstdCompressSync(bytes: Uint8Array, options: { params: Record<number, number>; chunkSize: number }): Buffer;
  zstdDecompressSync(
    bytes: Uint8Array,
    options: { info: true; chunkSize: number; maxOutputLength: number },
  ): { buffer: Buffer; engine: { bytesWritten: number } };
}

const zstd = zlib as unknown as Zstd;

export const HAS_ZSTD = "zstdCompressSync" in zlib;

/** Output that fits one buffer is not copied again. */
const roomFor = (length: number): number => length + zlib.constants.Z_MIN_CHUNK;

export function compressZstd(bytes: Uint8Array): Uint8Array {
  const params = { [zstd.constants.ZSTD_c_compressionLevel]: ZSTD_LEVEL };
  return zstd.zstdCompressSync(bytes, { params, chunkSize: roomFor(bytes.length) });
}

/** The page must fill `target` exactly. */
export function decompressZstd(stored: Uint8Array, target: Uint8Array): void {
  const { buffer, engine } = firstFrame(stored, target.length);
  if (engine.bytesWritten < stored.length) unsupported("a page with more than one zstd frame");
  if (buffer.length !== target.length) damaged("a page has the wrong size");
  target.set(buffer);
}

function firstFrame(stored: Uint8Array, size: number): ReturnType<Zstd["zstdDecompressSync"]> {
  try {
    return zstd.zstdDecompressSync(stored, { info: true, chunkSize: roomFor(size), maxOutputLength: size + 1 });
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    if (/windowTooLarge|memory_allocation/i.test(code)) unsupported("a zstd frame that needs this much memory");
    return damaged("a page is not zstd");
  }
}
