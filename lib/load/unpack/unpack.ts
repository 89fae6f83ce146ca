import { open, realpath, rm } from "node:fs/promises";
import type { Engine } from "../../delta/engine/engine.ts";
import { codecOf } from "./compression.ts";
import { copyThrough, type Scratch } from "./scratch-copy.ts";

const START_BYTES = 1024;

export interface Unpacked {
  readonly path: string;
  /** The first bytes, as Latin-1. */
  readonly start: string;
}

export function startOf(bytes: Buffer): string {
  return bytes.toString("latin1", 0, START_BYTES);
}

async function withStart(path: string): Promise<Unpacked> {
  await using file = await open(path);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(START_BYTES));
  return { path, start: startOf(buffer.subarray(0, bytesRead)) };
}

/** The file itself, or a decompressed copy. */
export async function unpack(engine: Engine, path: string): Promise<Unpacked> {
  const file = await withStart(await realpath(path));
  return codecOf(file.start) ? withStart(await copyThrough(engine, file.path, decompressed, damaged)) : file;
}

/**
 * Decompresses a file into `copy` while it arrives. False if it is not compressed, and after any fault, which reading the
 * file itself then finds and names.
 */
export async function unpackAhead(
  chunks: () => AsyncIterable<Buffer>,
  copy: string,
  limits: Omit<Scratch, "newPath">,
): Promise<boolean> {
  try {
    for await (const first of chunks()) {
      if (!codecOf(startOf(first))) return false;
      break;
    }
    await copyThrough({ ...limits, newPath: () => copy }, chunks(), decompressed, damaged);
    if (!codecOf((await withStart(copy)).start)) return true;
  } catch {}
  await rm(copy, { force: true });
  return false;
}

export function damaged(cause: string): string {
  return `The compressed file is cut short or damaged (${cause}). Land it again.`;
}

/** Takes off each layer of compression. Firehose can put a second on what CloudWatch has compressed. */
export async function* decompressed(chunks: AsyncIterable<Uint8Array>, layers = 2): AsyncGenerator<Uint8Array> {
  const rest = chunks[Symbol.asyncIterator]();
  let first = Buffer.alloc(0);
  for (let next = await rest.next(); !next.done; next = await rest.next()) {
    first = Buffer.concat([first, next.value]);
    if (first.length >= START_BYTES) break;
  }
  async function* all(): AsyncGenerator<Uint8Array> {
    yield first;
    yield* { [Symbol.asyncIterator]: () => rest };
  }
  const codec = layers > 0 && codecOf(startOf(first));
  try {
    yield* codec ? decompressed(codec.decompress(all()), layers - 1) : all();
  } finally {
    await rest.return?.();
  }
}
