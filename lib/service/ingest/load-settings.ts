import type { LoadSettings } from "../../load/load-files.ts";
import { followersOf } from "../settings/dependencies.ts";
import { type Settings, settingsOf } from "../settings/index.ts";

/** A table's settings, with what its followers need of its loads. */
export function loadSettingsOf(settings: Settings, table: string): LoadSettings {
  const own = settingsOf(settings, table);
  const followers = followersOf(settings, table).map((name) => settingsOf(settings, name));
  const isFollowedByOrder = followers.some(({ from, keys, sequenceBy }) => from && keys && !sequenceBy);
  return isFollowedByOrder && !own.keys ? { ...own, keepsFileOrder: true } : own;
}
