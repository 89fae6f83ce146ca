/** Spark 2, and later ones in their LEGACY mode, count old days in the Julian calendar. A file's key-values say so. */

export interface LegacyCalendar {
  /** Dates, and instants stored as INT64. */
  readonly dateTime: boolean;
  readonly int96: boolean;
}

export const SPARK_KEY_PREFIX = "org.apache.spark.";
const VERSION_KEY = `${SPARK_KEY_PREFIX}version`;

/** Spark 3 refuses an old date unless its file names a version from which the calendar follows. Every file of ours does. */
export const GREGORIAN_MARK = { key: VERSION_KEY, value: "3.5.0" } as const;

/** From these on, the two calendars agree in every time zone. The day is 1582-10-15. */
export const FIRST_SAFE_DAY = -141_427;
export const FIRST_SAFE_MS = Date.UTC(1900, 0, 1);

/** The refusal of an earlier value. */
export function inLegacyCalendar(column: string, kind: "date" | "time", sparkSettings: string): string {
  const what = kind === "date" ? "a date before 1582-10-15" : "a time before 1900";
  return `Column ${column} holds ${what} in Spark's legacy calendar. Rewrite the file with Spark 3.1 or later, with ${sparkSettings} set to CORRECTED.`;
}

export function legacyCalendarOf(keyValues: ReadonlyMap<string, string | undefined>): LegacyCalendar {
  const version = keyValues.get(VERSION_KEY) ?? "";
  return {
    dateTime: /^[12]\./.test(version) || keyValues.has(`${SPARK_KEY_PREFIX}legacyDateTime`),
    int96: /^([12]|3\.0)\./.test(version) || keyValues.has(`${SPARK_KEY_PREFIX}legacyINT96`),
  };
}
