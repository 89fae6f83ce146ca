/**
 * The engine runs in UTC, so a timestamp and its wall-clock time hold the same number. Going through that number
 * avoids the engine's calendar library, which is many times slower.
 */

import type { Typed } from "./typed.ts";

/** A date or either kind of timestamp as the engine's TIMESTAMP. */
export function wallClock({ sql, type }: Typed): string {
  if (type === "timestamp") return `make_timestamp(epoch_us(${sql}))`;
  return type === "timestamp_ntz" ? sql : `CAST(${sql} AS TIMESTAMP)`;
}

/** The engine's TIMESTAMP as a timestamp. */
export function instant(wall: string): string {
  return `make_timestamptz(epoch_us(${wall}))`;
}

/** Whole units since 1970, rounded down. `micros` must be bound. */
export function floorMicros(micros: string, unit: number): string {
  return `(${micros} // ${unit} - CAST(${micros} % ${unit} < 0 AS INTEGER))`;
}
