/** Spark 2, and later ones in their LEGACY mode, count old days in the Julian calendar. The footer's key-values say so. */

export interface LegacyCalendar {
  /** Dates, and instants stored as INT64. */
  readonly dateTime: boolean;
  readonly int96: boolean;
}

export const SPARK_KEY_PREFIX = "org.apache.spark.";

export function legacyCalendarOf(keyValues: ReadonlyMap<string, string | undefined>): LegacyCalendar {
  const version = keyValues.get(`${SPARK_KEY_PREFIX}version`) ?? "";
  return {
    dateTime: /^[12]\./.test(version) || keyValues.has(`${SPARK_KEY_PREFIX}legacyDateTime`),
    int96: /^([12]|3\.0)\./.test(version) || keyValues.has(`${SPARK_KEY_PREFIX}legacyINT96`),
  };
}
