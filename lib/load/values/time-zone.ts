export const DAY_MS = 86_400_000;

/**
 * Gives how far a zone is ahead of UTC at a wall-clock time, in milliseconds. Like Spark it takes the first of a
 * repeated hour. An hour that the clocks skipped has no offset.
 */
export function offsetFinder(timeZone: string): (local: number) => number | undefined {
  if (timeZone === "UTC") return () => 0;
  const format = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  const offsetAt = (instant: number): number => {
    const [, sign, hours = 0, minutes = 0, seconds = 0] =
      /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(format.format(instant)) ?? [];
    return ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * (sign === "-" ? -1000 : 1000);
  };
  const offsetsAround = new Map<number, readonly [before: number, after: number]>();
  return (local) => {
    const day = Math.floor(local / DAY_MS);
    const offsets = offsetsAround.get(day) ?? [offsetAt((day - 1) * DAY_MS), offsetAt((day + 2) * DAY_MS)];
    offsetsAround.set(day, offsets);
    return offsets[0] === offsets[1] ? offsets[0] : offsets.find((offset) => offsetAt(local - offset) === offset);
  };
}
