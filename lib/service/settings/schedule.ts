import { Cron } from "croner";

export type Schedule =
  { readonly kind: "rate"; readonly everyMs: number } | { readonly kind: "cron"; readonly pattern: string };

const UNIT_MS = { minute: 60_000, hour: 3_600_000, day: 86_400_000 } as const;

/** A list of values, ranges and `*`. With `steps`, each may have a `/`. */
function listOf(value: string, steps: boolean, others = ""): RegExp {
  const item = `(\\*|(${value})(-(${value}))?)${steps ? "(/[1-9]\\d*)?" : ""}`;
  return new RegExp(`^(${item}(,${item})*${others && `|${others}`})$`, "i");
}

const WEEKDAY = "[1-7]|SUN|MON|TUE|WED|THU|FRI|SAT";

/** What EventBridge Scheduler takes in each field, which is less than the library that runs them here does. */
const FIELDS = [
  listOf("[0-5]?\\d", true),
  listOf("[01]?\\d|2[0-3]", true),
  listOf("0?[1-9]|[12]\\d|3[01]", true, "\\?|L|LW|([1-9]|[12]\\d|3[01])W"),
  listOf("0?[1-9]|1[0-2]|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC", true),
  listOf(WEEKDAY, false, `\\?|(${WEEKDAY})?L|(${WEEKDAY})#[1-5]`),
  listOf("19[7-9]\\d|2[01]\\d\\d", true),
];

/** Reads EventBridge's `rate(...)` and `cron(...)`. Undefined when the text is neither. */
export function parseSchedule(expression: string): Schedule | undefined {
  const [, count, unit] = /^rate\(([1-9]\d*) (minute|hour|day)s?\)$/.exec(expression) ?? [];
  if (unit) return { kind: "rate", everyMs: Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS] };
  const fields = /^cron\((.+)\)$/.exec(expression)?.[1]?.split(" ");
  // EventBridge wants six fields, with "?" for either the day of the month or the day of the week.
  if (fields?.length !== 6 || (fields[2] === "?") === (fields[4] === "?")) return undefined;
  if (!fields.every((field, at) => FIELDS[at]?.test(field))) return undefined;
  const schedule = { kind: "cron", pattern: `0 ${fields.join(" ").replace("?", "*")}` } as const;
  try {
    nextRun(schedule, 0);
    return schedule;
  } catch {
    return undefined;
  }
}

/** The first run later than `after`, in epoch milliseconds. Rates count from the epoch, and cron is in UTC. */
export function nextRun(schedule: Schedule, after: number): number | undefined {
  if (schedule.kind === "rate") return (Math.floor(after / schedule.everyMs) + 1) * schedule.everyMs;
  const cron = new Cron(schedule.pattern, { timezone: "UTC", alternativeWeekdays: true, sloppyRanges: true });
  return cron.nextRun(new Date(after))?.getTime();
}
