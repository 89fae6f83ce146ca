/** Lets a command wait for the retries that its files have set off in a running `alluvium dev`. */

import { setTimeout as sleep } from "node:timers/promises";
import { hasRetryUnderWay } from "../service/inbox/awaiting-tables.ts";
import type { Service } from "../service/service.ts";
import { tablesChecking } from "../service/tables.ts";

/** Only the local gateway has it. */
export const RETRIES_PATH = "/_local/retries";
/** How long a busy service may take to pass a change on, through computed tables, to the files that await it. */
const PASSED_ON_MS = 5000;

/** Other work may keep the service from ever being idle, so after a while the queues are asked instead. */
export async function isStillRetrying(service: Service, idle: () => Promise<void>): Promise<boolean> {
  if ((await tablesChecking(service)).length === 0) return false;
  const isIdle = await Promise.race([idle().then(() => true), sleep(PASSED_ON_MS, false, { ref: false })]);
  return !isIdle && hasRetryUnderWay(service);
}

export async function waitForRetries(url: string): Promise<void> {
  while ((await (await fetch(new URL(RETRIES_PATH, url))).text()) === "true");
}
