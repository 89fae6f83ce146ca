/** A cell's date or time as ISO text. Times are rounded to the millisecond, which is all that a spreadsheet keeps. */

import { numberAsDatetime } from "../../values/datetime.ts";
import { DAY_MS } from "../../values/time-zone.ts";
import type { NumberFormat } from "./number-formats.ts";

/** A smaller number that is shown as a time is a sum of hours. A larger one is a moment whose date is not shown. */
const LONGEST_SUM_OF_DAYS = 366;

/** Undefined for a number that is on no calendar. */
export function serialText(days: number, { kind }: NumberFormat, dateSystem: 1900 | 1904): string | undefined {
  const hasNoDay = dateSystem === 1900 && days < 1 && (days > 0 || (days === 0 && kind !== "date"));
  if (kind === "elapsed" || (kind === "time" && days < LONGEST_SUM_OF_DAYS) || hasNoDay)
    return clockText(days * DAY_MS);
  const value = numberAsDatetime(days.toFixed(12), { serialDates: dateSystem });
  return value && momentText(value.local + Number(value.fraction), kind !== "date");
}

/** For a cell that stores ISO text, to which Excel gives a double's noise: `10:29:59.99999999979045`. */
export function isoText(stored: string, { kind }: NumberFormat): string {
  const [, day, time, fraction = ""] = /^(?:(\d{4}-\d\d-\d\d)T|T)?(\d\d:\d\d:\d\d)(\.\d+)?Z?$/.exec(stored) ?? [];
  const milliseconds = Date.parse(`${day ?? "1970-01-01"}T${time}Z`) + Math.round(Number(fraction) * 1000);
  // Parsing takes 30 February for a day in March.
  if (Number.isNaN(milliseconds) || (day && !new Date(day).toISOString().startsWith(day))) return stored;
  if (!day || (kind === "time" && day < "1900"))
    return clockText(day ? ((milliseconds % DAY_MS) + DAY_MS) % DAY_MS : milliseconds) ?? stored;
  return momentText(milliseconds, kind !== "date") ?? stored;
}

/** A time that the format hides is kept. */
function momentText(milliseconds: number, showsTime: boolean): string | undefined {
  const iso = new Date(milliseconds).toISOString();
  if (iso.startsWith("+")) return undefined;
  return iso.slice(0, !showsTime && milliseconds % DAY_MS === 0 ? 10 : milliseconds % 1000 === 0 ? 19 : 23);
}

/** The hours go on past 24. */
function clockText(milliseconds: number): string | undefined {
  const size = Math.round(Math.abs(milliseconds));
  if (!Number.isSafeInteger(size)) return undefined;
  const hours = String(Math.floor(size / 3_600_000)).padStart(2, "0");
  const rest = new Date(size % 3_600_000).toISOString().slice(13, size % 1000 === 0 ? 19 : 23);
  return `${milliseconds < 0 && size > 0 ? "-" : ""}${hours}${rest}`;
}
