import type { Settings } from "../settings/settings.ts";
import type { Mode } from "./mode.ts";

interface ModeEntry {
  /** Whether it takes `keys`, and the other settings of a merge. */
  readonly hasKeys?: boolean;
  readonly load: (settings: Settings) => Promise<Mode>;
}

/** Every mode. One's code is loaded when a table needs it. */
const MODES = {
  append: { load: async () => (await import("./append.ts")).append },
  merge: {
    hasKeys: true,
    load: async ({ history }) =>
      history ? (await import("./history.ts")).history : (await import("./merge.ts")).merge,
  },
  snapshot: { hasKeys: true, load: async () => (await import("./snapshot.ts")).snapshot },
  overwrite: { load: async () => (await import("./overwrite.ts")).overwrite },
  "overwrite-partitions": { load: async () => (await import("./overwrite.ts")).overwritePartitions },
} satisfies Record<string, ModeEntry>;

export type ModeName = keyof typeof MODES;
export const MODE_NAMES = Object.keys(MODES) as [ModeName, ...ModeName[]];

export function hasKeys(mode: string): boolean {
  return (MODES[mode as ModeName] as ModeEntry).hasKeys === true;
}

export function modeOf(settings: Settings): Promise<Mode> {
  return MODES[settings.mode as ModeName].load(settings);
}

/** Whether each file or delivery takes the place of all that came before it. */
export function replacesTable(mode: string): boolean {
  return mode === "overwrite" || mode === "snapshot";
}
