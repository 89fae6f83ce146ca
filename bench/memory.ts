import { readFileSync, writeFileSync } from "node:fs";

/** Unlike the usual resource count, this one does not start from the parent's size. */
export function peakBytes(): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))?.[1]) * 1024;
}

export function forgetPeak(): void {
  writeFileSync("/proc/self/clear_refs", "5");
}
