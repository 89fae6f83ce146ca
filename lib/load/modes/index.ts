/** The list of modes, and what a table's settings mean by it. No other code compares a mode's name. */

import { PRESETS } from "../presets/index.ts";
import { nameKey } from "../schema/names.ts";
import type { Renamed } from "../schema/renamed.ts";
import { currentName } from "../schema/renamed.ts";
import type { Identity, LoadSettings, Semantics, Settings } from "../settings/settings.ts";
import type { Mode } from "./mode.ts";

interface ModeEntry {
  /** Which stored rows a file's rows take the place of. */
  readonly replaces: Semantics["replaces"];
  /** Whether `keys` identify its rows. */
  readonly hasKeys?: boolean;
  readonly load: (settings: Settings) => Promise<Mode>;
}

/** One's code is loaded when a table needs it. */
const MODES = {
  append: { replaces: "nothing", load: async () => (await import("./append.ts")).append },
  merge: {
    replaces: "keys",
    hasKeys: true,
    load: async ({ history }) =>
      history ? (await import("./history.ts")).history : (await import("./merge.ts")).merge,
  },
  snapshot: { replaces: "table", hasKeys: true, load: async () => (await import("./snapshot.ts")).snapshot },
  overwrite: { replaces: "table", load: async () => (await import("./overwrite.ts")).overwrite },
  "overwrite-partitions": { replaces: "partitions", load: async () => (await import("./overwrite.ts")).overwrite },
} satisfies Record<string, ModeEntry>;

export type ModeName = keyof typeof MODES;
export const MODE_NAMES = Object.keys(MODES) as [ModeName, ...ModeName[]];

export function modeOf(settings: Settings): Promise<Mode> {
  return MODES[settings.mode as ModeName].load(settings);
}

export function semanticsOf(settings: LoadSettings): Semantics {
  const preset = settings.preset && PRESETS[settings.preset];
  const usual = preset?.mode === "merge if it has keys" ? settings.keys && "merge" : preset?.mode;
  const mode = settings.mode ?? usual ?? "append";
  const { replaces, hasKeys = false }: ModeEntry = MODES[mode as ModeName];
  const sequence = settings.sequenceBy ?? (replaces === "keys" ? preset?.sequence : undefined);
  return {
    replaces,
    hasKeys,
    order: replaces === "nothing" ? "none" : replaces === "keys" && sequence ? "sequence" : "landing",
    hasChangeEvents: preset !== undefined && preset.mode !== "append",
    identity: { mode, keys: settings.keys ?? [], sequence, history: settings.history === true },
  };
}

/** Columns are the same under any spelling, and under their earlier names. */
export function isSameIdentity(one: Identity, other: Identity, renamed: Renamed): boolean {
  const named = (column: string): string => nameKey(currentName(renamed, column));
  const spelt = ({ mode, keys, sequence = "", history }: Identity): string =>
    JSON.stringify([mode, keys.map(named).sort(), named(sequence), history]);
  return spelt(one) === spelt(other);
}
