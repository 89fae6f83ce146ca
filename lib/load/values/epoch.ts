/** Both stop short of the year 10000, and a count of milliseconds is too long to pass for one of seconds. */
const COUNTS = { seconds: /^(\d{1,11})(\.\d{1,6})?$/, millis: /^\d{1,14}$/ };

/** A count since 1970 as an ISO time in UTC. Undefined for text that is no such count. */
export function epochAsIso(text: string, unit: keyof typeof COUNTS): string | undefined {
  const match = COUNTS[unit].exec(text);
  if (!match) return undefined;
  if (unit === "millis") return new Date(Number(text)).toISOString();
  return `${new Date(Number(match[1]) * 1000).toISOString().slice(0, 19)}${match[2] ?? ""}Z`;
}
