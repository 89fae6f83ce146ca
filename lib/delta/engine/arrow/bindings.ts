import { createRequire } from "node:module";

export type Bindings = typeof import("@duckdb/node-bindings");

let loaded: Bindings | undefined;

/** DuckDB's C interface, whose data chunks the object interface can only fill or read a value at a time. */
export function bindings(): Bindings {
  loaded ??= createRequire(import.meta.url)("@duckdb/node-bindings") as Bindings;
  return loaded;
}

export const CHUNK_ROWS = 2048;

/** A string in a chunk is its length and then either its bytes, or its first four bytes and their address. */
export const STRING = { width: 16, inline: 12, address: 8 } as const;

export function hasBit(bits: Uint8Array, at: number): boolean {
  return (((bits[at >> 3] as number) >> (at & 7)) & 1) === 1;
}
