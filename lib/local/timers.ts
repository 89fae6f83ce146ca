import { setTimeout as sleep } from "node:timers/promises";
import { timersOf } from "../service/maintenance/schedules.ts";
import type { Settings } from "../service/settings/index.ts";
import { nextRun, parseSchedule } from "../service/settings/schedule.ts";
import type { Invoke } from "./queues.ts";

/** The sweep runs on every tick, because here it is free and someone is waiting. */
const TICK_MS = 5000;

/** Stands in for EventBridge Scheduler until `signal` aborts. Runs missed while the computer slept become one. */
export async function runTimers(settings: () => Settings, invoke: Invoke, signal: AbortSignal): Promise<void> {
  for (let last = Date.now(); !signal.aborted; await sleep(TICK_MS, undefined, { signal }).catch(() => undefined)) {
    const now = Date.now();
    for (const { schedule, handler, input } of timersOf(settings())) {
      const parsed = parseSchedule(schedule);
      const isDue = input.task === "sweep" || ((parsed && nextRun(parsed, last)) ?? Number.POSITIVE_INFINITY) <= now;
      // `invoke` has reported the failure, and the next run does the same work.
      if (isDue) await invoke(handler, input).catch(() => undefined);
    }
    last = now;
  }
}
