/** The work that any thread can do. Inputs and results are plain data. */

import { buildChunk } from "./build-chunk.ts";
import { inKernelMemory } from "./memory.ts";
import { readChunk } from "./read-chunk.ts";

const TASKS = { buildChunk, readChunk };

export type TaskName = keyof typeof TASKS;
export type InputOf<Name extends TaskName> = Parameters<(typeof TASKS)[Name]>[0];
export type ResultOf<Name extends TaskName> = ReturnType<(typeof TASKS)[Name]>;

export function runTask<Name extends TaskName>(name: Name, input: InputOf<Name>): ResultOf<Name> {
  return inKernelMemory(() => TASKS[name](input as never) as ResultOf<Name>);
}

/** A copy of plain data in which `replace` has been given each typed array. */
export function mapArrays(value: unknown, replace: (array: Uint8Array) => Uint8Array): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (ArrayBuffer.isView(value)) return replace(value as Uint8Array);
  if (Array.isArray(value)) return value.map((item) => mapArrays(item, replace));
  const copy: Record<string, unknown> = {};
  // A leaf holds no arrays, and one that several chunks share is then sent once.
  for (const [key, member] of Object.entries(value)) copy[key] = key === "leaf" ? member : mapArrays(member, replace);
  return copy;
}
