import type { Preset } from "./preset.ts";

interface PresetEntry {
  /** The mode of a table that names none. */
  readonly mode: string;
  readonly load: () => Promise<Preset>;
}

/** Every preset. One's code is loaded when a table needs it. */
export const PRESETS = {
  dms: { mode: "merge", load: async () => (await import("./dms.ts")).dms },
  debezium: { mode: "merge", load: async () => (await import("./debezium/index.ts")).debezium },
} satisfies Record<string, PresetEntry>;

export type PresetName = keyof typeof PRESETS;
export const PRESET_NAMES = Object.keys(PRESETS) as [PresetName, ...PresetName[]];

export function modeNameOf({ mode, preset }: { readonly mode?: string; readonly preset?: PresetName }): string {
  return mode ?? (preset ? PRESETS[preset].mode : "append");
}
