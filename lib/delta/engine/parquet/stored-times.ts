/** Refuses the stored dates and times that the engine would read as other than their writer meant. */

import { type LegacyCalendar, legacyCalendarOf, SPARK_KEY_PREFIX } from "../../../parquet/calendar.ts";
import { type Engine, fileList } from "../engine.ts";
import { raise, text } from "../sql-text.ts";

export interface TimeEncoding {
  readonly hasInt96: boolean;
  readonly legacy?: LegacyCalendar;
}

/** The engine reads an INT96's day as unsigned. Spark's times from the year 287,564 on then come out below this. */
const JULIAN_DAY_ZERO_MICROS = "-210866803200000000";
/** From these on, the two calendars agree in every time zone. */
const [FIRST_SAFE_DAY, FIRST_SAFE_MICROS] = ["DATE '1582-10-15'", Date.UTC(1900, 0, 1) * 1000];

/** By path, for those of Spark's files that use the older calendar. */
export async function legacyCalendars(engine: Engine, paths: readonly string[]): Promise<Map<string, LegacyCalendar>> {
  if (paths.length === 0) return new Map();
  const files = await engine.rows<[string, [string, string][]]>(`
    SELECT file_name, list([key::VARCHAR, left(value::VARCHAR, 20)]) FROM parquet_kv_metadata(${fileList(paths)})
    WHERE starts_with(key::VARCHAR, ${text(SPARK_KEY_PREFIX)}) GROUP BY file_name`);
  const calendars = files.map(([path, keyValues]) => [path, legacyCalendarOf(new Map(keyValues))] as const);
  return new Map(calendars.filter(([, { dateTime, int96 }]) => dateTime || int96));
}

/** `stored` is the engine's name for the type of `sql`. */
export function checkedTime(sql: string, stored: string, column: string, { hasInt96, legacy }: TimeEncoding): string {
  const isInt96 = stored === "TIMESTAMP" && hasInt96;
  const refuse = (condition: string, message: string): string =>
    `WHEN ${condition} THEN ${raise("UNSUPPORTED", text(`Column ${column} holds ${message}`))}`;
  const inOlderCalendar = (condition: string, what: string): string =>
    refuse(
      condition,
      `${what} in Spark's legacy calendar. Rewrite the file with Spark 3.1 or later, with spark.sql.parquet.datetimeRebaseModeInWrite and int96RebaseModeInWrite set to CORRECTED.`,
    );
  const checks: string[] = [];
  if (isInt96) {
    const message =
      "an INT96 time that is out of range. Rewrite the file with spark.sql.parquet.outputTimestampType set to TIMESTAMP_MICROS.";
    checks.push(refuse(`epoch_us(${sql}) < ${JULIAN_DAY_ZERO_MICROS}`, message));
  }
  if (isInt96 ? legacy?.int96 : stored === "TIMESTAMPTZ" && legacy?.dateTime)
    checks.push(inOlderCalendar(`epoch_us(${sql}) < ${FIRST_SAFE_MICROS}`, "a time before 1900"));
  if (stored === "DATE" && legacy?.dateTime)
    checks.push(inOlderCalendar(`${sql} < ${FIRST_SAFE_DAY}`, "a date before 1582-10-15"));
  return checks.length > 0 ? `CASE ${checks.join(" ")} ELSE ${sql} END` : sql;
}
