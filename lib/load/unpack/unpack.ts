import { open, realpath } from "node:fs/promises";
import type { Engine } from "../../delta/engine/engine.ts";
import { codecOf } from "./compression.ts";
import { copyThrough } from "./scratch-copy.ts";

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
  const codec = codecOf(file.start);
  if (!codec) return file;
  const explain = (cause: string): string =>
    `The ${codec.name} file is cut short or damaged (${cause}). Land it again.`;
  return withStart(await copyThrough(engine, file.path, codec.decompress, explain));
}
