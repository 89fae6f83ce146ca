import type { Preset } from "./preset.ts";

interface PresetEntry {
  /** The mode of a table that names none. */
  readonly mode: "append" | "merge" | "merge if it has keys";
  /** Matches the start of its files, as Latin-1, if without the preset they would load as garbage. */
  readonly start?: RegExp;
  /** Matches the keys of the files that its product writes beside the data, which are not loaded. */
  readonly ignores?: RegExp;
  readonly load: () => Promise<Preset>;
}

/** Every preset. One's code is loaded when a table needs it. */
const TABLE = {
  dms: { mode: "merge", load: async () => (await import("./dms.ts")).dms },
  debezium: { mode: "merge", load: async () => (await import("./debezium/index.ts")).debezium },
} satisfies Record<string, PresetEntry>;

export type PresetName = keyof typeof TABLE;
export const PRESETS: Readonly<Record<PresetName, PresetEntry>> = TABLE;
export const PRESET_NAMES = Object.keys(PRESETS) as [PresetName, ...PresetName[]];

interface ModeSettings {
  readonly mode?: string;
  readonly preset?: PresetName;
  readonly keys?: readonly string[];
}

export function modeNameOf({ mode, preset, keys }: ModeSettings): string {
  const usual = preset ? PRESETS[preset].mode : "append";
  return mode ?? (usual === "merge if it has keys" ? (keys ? "merge" : "append") : usual);
}

/** Whether a table's files hold a product's change events, in the order in which they happened. */
export function hasChangeEvents({ preset }: ModeSettings): boolean {
  return preset !== undefined && PRESETS[preset].mode !== "append";
}

/** The preset that a file needs, by its first bytes. */
export function presetFor(start: string): PresetName | undefined {
  return PRESET_NAMES.find((name) => PRESETS[name].start?.test(start));
}
