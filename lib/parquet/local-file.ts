/** Reads local files without waiting, so that a task can fetch its own bytes straight into the kernel's memory. */

import { closeSync, openSync, readSync } from "node:fs";
import { unsupported } from "./errors.ts";

export interface FileRange {
  readonly path: string;
  readonly start: number;
  readonly end: number;
}

/** Another reader is left to explain a file that is gone or short. */
export function readRange({ path, start, end }: FileRange, allocate: (length: number) => Uint8Array): Uint8Array {
  const bytes = allocate(end - start);
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    if (readSync(descriptor, bytes, 0, bytes.length, start) === bytes.length) return bytes;
  } catch {
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
  return unsupported("a file that cannot be read, or is not of its stated size");
}
