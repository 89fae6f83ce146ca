import { isDatetime } from "../../../expression/datetime-text.ts";
import { type DataType, decimal, isInteger } from "../../../protocol/types.ts";
import { raise, text } from "../../sql-text.ts";
import { addInterval, type Interval } from "../arithmetic.ts";
import { bind, unlessNull } from "../binding.ts";
import { castTo, tryCastTo } from "../cast.ts";
import { toShape, toStrftime, toUtcStrftime } from "../date-pattern.ts";
import { invalidSql, type Typed } from "../typed.ts";
import { floorMicros, instant, wallClock } from "../utc.ts";
import {
  argument,
  choice,
  constant,
  type FunctionFamily,
  fixed,
  generic,
  numberArgument,
  type SqlFunction,
  typed,
  wrongType,
} from "./definition.ts";

const DEFAULT_PATTERN: Typed = { sql: "", type: "string", literal: "yyyy-MM-dd HH:mm:ss" };

function wall(value: Typed): string {
  return wallClock(isDatetime(value.type) ? value : { sql: argument(value, "timestamp"), type: "timestamp" });
}

function ofDate(body: (date: string) => string): SqlFunction {
  return fixed(["date"], "integer", body);
}

function ofTime(name: string): SqlFunction {
  return generic(1, 1, (value) => typed(`${name}(${wall(value)})`, "integer"));
}

const YEAR = ofDate((date) => `year(${date})`);
const QUARTER = ofDate((date) => `quarter(${date})`);
const MONTH = ofDate((date) => `month(${date})`);
const WEEK = ofDate((date) => `weekofyear(${date})`);
const DAY = ofDate((date) => `day(${date})`);
const DAY_OF_WEEK = ofDate((date) => `dayofweek(${date}) + 1`);
const DAY_OF_YEAR = ofDate((date) => `dayofyear(${date})`);

const FIELDS: Readonly<Record<string, SqlFunction>> = {
  "year y years yr yrs": YEAR,
  yearofweek: ofDate((date) => `isoyear(${date})`),
  "quarter qtr": QUARTER,
  "month mon mons months": MONTH,
  "week w weeks": WEEK,
  "day d days": DAY,
  "dayofweek dow": DAY_OF_WEEK,
  "dayofweek_iso dow_iso": ofDate((date) => `isodow(${date})`),
  doy: DAY_OF_YEAR,
  "hour h hours hr hrs": ofTime("hour"),
  "minute m min mins minutes": ofTime("minute"),
  "second s sec seconds secs": generic(1, 1, (value) => typed(`microsecond(${wall(value)}) * 0.000001`, decimal(8, 6))),
};

const DATE_UNITS = { "year yyyy yy": "year", quarter: "quarter", "month mm mon": "month", week: "week" };
const TIME_UNITS = {
  "day dd": "day",
  hour: "hour",
  minute: "minute",
  second: "second",
  millisecond: "millisecond",
  microsecond: "microsecond",
};

const SPANS: Readonly<Record<string, readonly [Interval["unit"], number]>> = {
  year: ["month", 12],
  quarter: ["month", 3],
  month: ["month", 1],
  week: ["microsecond", 604_800_000_000],
  "day dayofyear": ["microsecond", 86_400_000_000],
  hour: ["microsecond", 3_600_000_000],
  minute: ["microsecond", 60_000_000],
  second: ["microsecond", 1_000_000],
  millisecond: ["microsecond", 1000],
  microsecond: ["microsecond", 1],
};

function timestampAdd(name: Typed, count: Typed, value: Typed): Typed {
  const [unit, size] = choice(name, "unit", SPANS);
  const type = value.type === "timestamp_ntz" ? value.type : "timestamp";
  return addInterval({ sql: argument(value, type), type }, { unit, amount: `(${argument(count, "long")} * ${size})` });
}

/** Whole units, counted as java.time counts them. */
function timestampDiff(name: Typed, start: Typed, end: Typed): Typed {
  const [unit, size] = choice(name, "unit", SPANS);
  if (unit !== "month") return typed(`(epoch_us(${wall(end)}) - epoch_us(${wall(start)})) // ${size}`, "long");
  const months = bind([wall(start), wall(end)], (from, to) => {
    const [fromDate, toDate] = [`CAST(${from} AS DATE)`, `CAST(${to} AS DATE)`];
    const [fromTime, toTime] = [`CAST(${from} AS TIME)`, `CAST(${to} AS TIME)`];
    const lastWholeDay = `${toDate} + CASE WHEN ${toDate} > ${fromDate} AND ${toTime} < ${fromTime} THEN -1
      WHEN ${toDate} < ${fromDate} AND ${toTime} > ${fromTime} THEN 1 ELSE 0 END`;
    const packed = (date: string): string => `((year(${date}) * 12 + month(${date})) * 32 + day(${date}))`;
    return bind([lastWholeDay], (last) => `(${packed(last)} - ${packed(from)}) // 32`);
  });
  return typed(`${months} // ${size}`, "long");
}

function addDays(operator: "+" | "-"): SqlFunction {
  return generic(2, 2, (date, days) => {
    const whole = isInteger(days.type) ? days.type !== "long" : days.type === "string" || days.type === "void";
    if (!whole) throw wrongType(days, "an int");
    return typed(`${argument(date, "date")} ${operator} ${castTo(days, "integer")}`, "date");
  });
}

function format(time: string, pattern: Typed): Typed {
  return typed(`strftime(${time}, ${text(toUtcStrftime(constant(pattern, "pattern")))})`, "string");
}

function parse(value: Typed, written: Typed, lenient: boolean): Typed {
  const pattern = constant(written, "pattern");
  const strptime = toStrftime(pattern);
  // The engine fills in 1900 where Spark has 1970, and reads two-digit years from 69 as 19xx.
  if (!strptime.includes("%Y"))
    throw invalidSql(`The pattern '${pattern}' cannot be read without a full year. Use yyyy.`);
  const sql = bind([argument(value, "string")], (input) => {
    const zoned = strptime.endsWith("%z") ? `regexp_replace(${input}, 'Z$', '+00')` : input;
    const parsed = `make_timestamptz(epoch_us(try_strptime(${zoned}, ${text(strptime)})))`;
    const attempt = `CASE WHEN regexp_full_match(${input}, ${text(toShape(pattern))}) THEN ${parsed} END`;
    const message = `concat('The text ''', left(${input}, 200), ${text(`' is not a time written as ${pattern}. Use try_to_timestamp to get null instead.`)})`;
    return lenient
      ? attempt
      : `coalesce(${attempt}, CAST(${unlessNull([input], raise("BAD_VALUE", message))} AS TIMESTAMPTZ))`;
  });
  return { sql, type: "timestamp" };
}

function reader(type: DataType, lenient = false): SqlFunction {
  return generic(1, 2, (value, pattern?: Typed) => {
    if (type === "timestamp_ntz" && pattern && toStrftime(constant(pattern, "pattern")).includes("%z")) {
      throw invalidSql("A timestamp_ntz has no zone. Take the zone out of the pattern, or use to_timestamp.");
    }
    const source = pattern && !isDatetime(value.type) ? parse(value, pattern, lenient) : value;
    return { sql: (lenient ? tryCastTo : castTo)(source, type), type };
  });
}

function sinceEpoch(unit: number): SqlFunction {
  return generic(1, 1, (value) => {
    return typed(
      bind([`epoch_us(${wall(value)})`], (micros) => floorMicros(micros, unit)),
      "long",
    );
  });
}

function unixTimestamp(value: Typed = { sql: "now()", type: "timestamp" }, pattern: Typed = DEFAULT_PATTERN): Typed {
  const time = isDatetime(value.type) ? value : parse(value, pattern, false);
  // Unlike unix_seconds, it rounds towards 1970.
  return typed(`epoch_us(${wall(time)}) // 1000000`, "long");
}

/** A wall-clock time that a zone shows twice means the earlier instant in Java, and the later in the engine. */
function toUtc(time: string, zone: string): string {
  const local = `make_timestamp(epoch_us(${time}))`;
  const dayBefore = `make_timestamptz(epoch_us(timezone(${zone}, ${local} - INTERVAL 1 DAY)) + 86400000000)`;
  return bind(
    [dayBefore],
    (earlier) =>
      `CASE WHEN timezone(${zone}, ${earlier}) = ${local} THEN ${earlier} ELSE timezone(${zone}, ${local}) END`,
  );
}

export const DATETIME_FUNCTIONS: FunctionFamily = {
  "current_timestamp now": fixed([], "timestamp", () => "now()"),
  localtimestamp: fixed([], "timestamp_ntz", () => "make_timestamp(epoch_us(now()))"),
  "current_date curdate": fixed([], "date", () => "make_timestamp(epoch_us(now()))"),
  year: YEAR,
  quarter: QUARTER,
  month: MONTH,
  weekofyear: WEEK,
  "day dayofmonth": DAY,
  dayofweek: DAY_OF_WEEK,
  weekday: ofDate((date) => `isodow(${date}) - 1`),
  dayofyear: DAY_OF_YEAR,
  hour: ofTime("hour"),
  minute: ofTime("minute"),
  second: ofTime("second"),
  "date_part datepart": generic(2, 2, (name, value) => choice(name, "field", FIELDS).emit(value)),
  "date_add dateadd": addDays("+"),
  date_sub: addDays("-"),
  "datediff date_diff": fixed(["date", "date"], "integer", (end, start) => `${end} - ${start}`),
  add_months: fixed(["date", "integer"], "date", (date, months) => `${date} + to_months(${months})`),
  last_day: fixed(["date"], "date", (date) => `last_day(${date})`),
  timestampadd: generic(3, 3, timestampAdd),
  timestampdiff: generic(3, 3, timestampDiff),
  trunc: generic(2, 2, (date, unit) =>
    typed(`date_trunc('${choice(unit, "unit", DATE_UNITS)}', ${argument(date, "date")})`, "date"),
  ),
  date_trunc: generic(2, 2, (unit, value) => {
    const name = choice(unit, "unit", { ...DATE_UNITS, ...TIME_UNITS });
    return { sql: instant(`date_trunc('${name}', ${wall(value)})`), type: "timestamp" };
  }),
  date_format: generic(2, 2, (value, pattern) => format(wall(value), pattern)),
  from_unixtime: generic(1, 2, (seconds, pattern = DEFAULT_PATTERN) =>
    format(`make_timestamp(${argument(seconds, "long")} * 1000000)`, pattern),
  ),
  to_date: reader("date"),
  "to_timestamp to_timestamp_ltz": reader("timestamp"),
  to_timestamp_ntz: reader("timestamp_ntz"),
  try_to_date: reader("date", true),
  try_to_timestamp: reader("timestamp", true),
  make_date: fixed(
    ["integer", "integer", "integer"],
    "date",
    (year, month, day) => `make_date(${year}, ${month}, ${day})`,
  ),
  unix_timestamp: generic(0, 2, unixTimestamp),
  to_unix_timestamp: generic(1, 2, unixTimestamp),
  unix_seconds: sinceEpoch(1_000_000),
  unix_millis: sinceEpoch(1000),
  unix_micros: sinceEpoch(1),
  unix_date: ofDate((date) => `${date} - DATE '1970-01-01'`),
  date_from_unix_date: fixed(["integer"], "date", (days) => `DATE '1970-01-01' + ${days}`),
  timestamp_seconds: generic(1, 1, (seconds) => ({
    sql: castTo(numberArgument(seconds), "timestamp"),
    type: "timestamp",
  })),
  timestamp_millis: fixed(["long"], "timestamp", (millis) => `make_timestamptz(${millis} * 1000)`),
  timestamp_micros: fixed(["long"], "timestamp", (micros) => `make_timestamptz(${micros})`),
  from_utc_timestamp: fixed(["timestamp", "string"], "timestamp", (time, zone) =>
    instant(`timezone(${zone}, ${time})`),
  ),
  to_utc_timestamp: fixed(["timestamp", "string"], "timestamp", toUtc),
};
