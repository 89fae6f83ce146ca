import type { FileHandle } from "node:fs/promises";
import { AlluviumError } from "../errors.ts";
import type { ByteRange } from "./object-store.ts";

const PART_BYTES = 16 * 2 ** 20;

export function splitRange({ start, end }: ByteRange, bytes = PART_BYTES): ByteRange[] {
  return Array.from({ length: Math.max(0, Math.ceil((end - start) / bytes)) }, (_, index) => ({
    start: start + index * bytes,
    end: Math.min(end, start + (index + 1) * bytes),
  }));
}

/** The requests that fetch `ranges` of an object, or all of it. */
export function downloadParts(size: number, ranges: readonly ByteRange[] = [{ start: 0, end: size }]): ByteRange[] {
  return ranges.flatMap(({ start, end }) => splitRange({ start, end: Math.min(end, size) }));
}

export const PARALLEL_RANGES = 8;

/**
 * For a reader that follows a download. Small parts bring the file's start first. Those that begin together differ in
 * size, so that they do not end together and leave the link idle.
 */
export function partsInOrder(size: number): ByteRange[] {
  const step = 2 ** 19;
  const parts: ByteRange[] = [];
  for (let start = 0; start < size; start = (parts.at(-1) as ByteRange).end)
    parts.push({ start, end: Math.min(size, start + step * Math.min(parts.length + 1, PARALLEL_RANGES)) });
  return parts;
}

export function wrongRange(object: string, { start, end }: ByteRange, sent: string): AlluviumError {
  return new AlluviumError(
    "STORAGE_FAILED",
    `Asked for bytes ${start}-${end - 1} of ${object}, the store sent ${sent}. ` +
      "Use a store that honours the Range header, with no proxy that drops it.",
  );
}

/** Returns how many bytes it wrote. */
export async function writePart(file: FileHandle, chunks: AsyncIterable<Uint8Array>, start: number): Promise<number> {
  let position = start;
  for await (const chunk of chunks) {
    // A write to a disk that is nearly full succeeds in part.
    for (let done = 0; done < chunk.length; )
      done += (await file.write(chunk, done, chunk.length - done, position + done)).bytesWritten;
    position += chunk.length;
  }
  return position - start;
}
