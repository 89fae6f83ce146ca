/** Dates and times as Spark reads them from text, without `Date`'s loss of microseconds. */

import type { DataType } from "../protocol/types.ts";

export type DatetimeType = "date" | "timestamp" | "timestamp_ntz";

export function isDatetime(type: DataType): type is DatetimeType {
  return type === "date" || type === "timestamp" || type === "timestamp_ntz";
}

export const MICROS_PER_DAY = 86_400_000_000n;

const DATETIME =
  /^(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[ T](\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))?\s*(?:(Z|UTC|GMT)|([+-])(\d\d):?(\d\d)?)?)?)?)?)?)?$/;

export interface Datetime {
  /** The wall-clock time, in microseconds since 1970-01-01 00:00. */
  readonly local: bigint;
  /** How far the written zone is ahead of UTC, in microseconds. */
  readonly offset: bigint;
}

/** Undefined for text that is not a real date or time, has a year outside 0000-9999, or names a region as its zone. */
export function parseDatetime(text: string): Datetime | undefined {
  const match = DATETIME.exec(text);
  if (!match) return undefined;
  const part = (index: number, absent = 0): number => (match[index] ? Number(match[index]) : absent);
  const date = new Date(0);
  date.setUTCFullYear(part(1), part(2, 1) - 1, part(3, 1));
  if (date.getUTCMonth() !== part(2, 1) - 1 || part(4) > 23 || part(5) > 59 || part(6) > 59) return undefined;
  const offsetMinutes = part(10) * 60 + part(11);
  if (part(11) > 59 || offsetMinutes > 18 * 60) return undefined;
  const millis = date.getTime() + ((part(4) * 60 + part(5)) * 60 + part(6)) * 1000;
  const fraction = Number((match[7] ?? "").padEnd(6, "0").slice(0, 6));
  return {
    local: BigInt(millis) * 1000n + BigInt(fraction),
    offset: BigInt(offsetMinutes * (match[9] === "-" ? -60_000_000 : 60_000_000)),
  };
}

function startOfDay(micros: bigint): bigint {
  return micros - (((micros % MICROS_PER_DAY) + MICROS_PER_DAY) % MICROS_PER_DAY);
}

/** The value that `text` has as `type`, in microseconds since 1970. Only a timestamp applies the zone. */
export function microsOf(text: string, type: DatetimeType): bigint | undefined {
  const parsed = parseDatetime(text);
  if (!parsed) return undefined;
  if (type === "date") return startOfDay(parsed.local);
  return type === "timestamp" ? parsed.local - parsed.offset : parsed.local;
}
