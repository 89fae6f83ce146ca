/**
 * The kernel, and the memory that it works in. Buffers are cut from that memory one after another, and are all given up
 * when the task ends. A task is synchronous, so a thread has one at a time.
 */

import { unsupported } from "./errors.ts";
import { KERNEL } from "./generated/kernel.js";

/** Bounds a task. Only the pages that are touched take real memory. */
const MEMORY_BYTES = 2 ** 29;
/** WebAssembly cannot give pages back, so a memory that has held more than this is dropped. */
const KEPT_BYTES = 2 ** 26;
const WASM_PAGE_BYTES = 2 ** 16;
/** The kernel may run this far past a buffer's end. */
const SLACK_BYTES = 64;

type KernelFunction =
  | `${"de" | ""}compress`
  | `${"un" | ""}packBits`
  | `${"de" | "en"}codeRuns`
  | `${"integer" | "float" | "decimal" | "string"}Bounds`
  | `${"shift" | "spread" | "mark"}Indexes`
  | `${"split" | "join"}Strings`
  | "stringsAt"
  | "totalLength"
  | "hashLevels"
  | "largest"
  | "countEqual"
  | "positionsOf"
  | "gather"
  | "resizeIntegers"
  | "buildDictionary";

/** A buffer stands for its address, and an absent one for 0. */
type Argument = number | boolean | Uint8Array | Uint32Array | undefined;

let compiled: WebAssembly.Module | undefined;
let instance: { functions: Record<string, (...numbers: number[]) => number>; memory: ArrayBuffer } | undefined;
let used = SLACK_BYTES;

/** Threads share the module, and so the work of optimising it. */
export function kernelModule(shared?: WebAssembly.Module): WebAssembly.Module {
  compiled ??= shared ?? new WebAssembly.Module(Buffer.from(KERNEL, "base64"));
  return compiled;
}

function started(): NonNullable<typeof instance> {
  if (instance) return instance;
  const pages = MEMORY_BYTES / WASM_PAGE_BYTES;
  try {
    const memory = new WebAssembly.Memory({ initial: pages, maximum: pages });
    const { exports } = new WebAssembly.Instance(kernelModule(), { env: { memory } });
    instance = { functions: exports as never, memory: memory.buffer };
    return instance;
  } catch {
    return unsupported("a process that cannot reserve WebAssembly's memory");
  }
}

/** Calls a function of `kernel/`. */
export function kernel(name: KernelFunction, ...values: Argument[]): number {
  const numbers = values.map((value) => (typeof value === "object" ? value.byteOffset : Number(value ?? 0)));
  return (started().functions[name] as (...numbers: number[]) => number)(...numbers);
}

/** What `task` returns must hold no buffer of the kernel's. */
export function inKernelMemory<Result>(task: () => Result): Result {
  try {
    return task();
  } finally {
    if (used > KEPT_BYTES) instance = undefined;
    used = SLACK_BYTES;
  }
}

/** Keeps the bytes that `make` returns, and gives up its other buffers, so that the next page touches no new memory. */
export function keepOnly(make: () => Uint8Array): Uint8Array {
  const start = used;
  const bytes = make();
  used = start;
  const kept = newBytes(bytes.length);
  new Uint8Array(kept.buffer).copyWithin(start, bytes.byteOffset, bytes.byteOffset + bytes.length);
  return kept;
}

/** Not zeroed. */
export function newBytes(length: number): Uint8Array {
  const start = used;
  if (!(length >= 0 && start + length + 2 * SLACK_BYTES <= MEMORY_BYTES)) unsupported("a column chunk this large");
  used = (start + length + SLACK_BYTES + 15) & ~15;
  return new Uint8Array(started().memory, start, length);
}

export function newNumbers(count: number): Uint32Array {
  const { buffer, byteOffset } = newBytes(count * 4);
  return new Uint32Array(buffer, byteOffset, count);
}

export function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}

export function numbersOf({ buffer, byteOffset, byteLength }: Uint8Array): Uint32Array {
  return new Uint32Array(buffer, byteOffset, byteLength / 4);
}

/** Copies buffers, end to end, into the kernel's memory. */
export function copyIn(parts: readonly ArrayBufferView[]): Uint8Array {
  return concatenate(parts, newBytes);
}

/** Copies buffers, end to end, into one that outlives the task and can be moved to another thread. */
export function copyOut(parts: readonly ArrayBufferView[]): Uint8Array {
  return concatenate(parts, (length) => bytesOf(Buffer.allocUnsafeSlow(length)));
}

function concatenate(parts: readonly ArrayBufferView[], allocate: (length: number) => Uint8Array): Uint8Array {
  const whole = allocate(parts.reduce((sum, { byteLength }) => sum + byteLength, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part instanceof Uint8Array ? part : bytesOf(part), at);
    at += part.byteLength;
  }
  return whole;
}

/** The bytes of the string at a position among strings. */
export function stringAt(strings: Uint8Array, position: number): Uint8Array {
  const [address, length] = numbersOf(strings.subarray(position * 8, position * 8 + 8));
  return new Uint8Array(strings.buffer, address, length);
}
