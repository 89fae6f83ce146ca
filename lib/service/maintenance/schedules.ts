import { allSettings, type Settings, settingsOf } from "../settings/index.ts";

const DEFAULT_SCHEDULE = "rate(1 hour)";

export function scheduleOf(settings: Settings, table: string): string {
  return settingsOf(settings, table).maintenance?.schedule ?? DEFAULT_SCHEDULE;
}

/** The payload of a scheduled invocation. */
export type ScheduledTask =
  { readonly task: "sweep" } | { readonly task: "repair" } | { readonly task: "maintain"; readonly schedule: string };

export interface Timer {
  readonly schedule: string;
  readonly handler: "register" | "maintain";
  readonly input: ScheduledTask;
}

/** Every timer that the service needs. Tables that are maintained at the same times share one. */
export function timersOf(settings: Settings): Timer[] {
  const schedules = new Set([
    DEFAULT_SCHEDULE,
    ...allSettings(settings).map(({ maintenance }) => maintenance?.schedule ?? DEFAULT_SCHEDULE),
  ]);
  schedules.delete("off");
  return [
    { schedule: "rate(1 minute)", handler: "register", input: { task: "sweep" } },
    { schedule: "rate(6 hours)", handler: "register", input: { task: "repair" } },
    ...[...schedules].map(
      (schedule): Timer => ({ schedule, handler: "maintain", input: { task: "maintain", schedule } }),
    ),
  ];
}
