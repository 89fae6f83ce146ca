import type { LoadSettings } from "../../load/load-files.ts";
import { modeNameOf } from "../../load/terms.ts";
import type { Service } from "../service.ts";
import { followersOf } from "../settings/dependencies.ts";
import { settingsOf } from "../settings/index.ts";
import type { Manifest } from "./batch-documents.ts";

/** A table's settings, with what its followers and its corrections need of its loads. */
export function loadSettingsOf({ settings, rebuild }: Service, table: string, batch?: Manifest): LoadSettings {
  const own = settingsOf(settings, table);
  const followers = followersOf(settings, table).map((name) => settingsOf(settings, name));
  const isFollowedByOrder = followers.some(({ from, keys, sequenceBy }) => from && keys && !sequenceBy);
  const takesOut = modeNameOf(own) === "append" && (own.onReplace === "replace" || own.onDelete === "unload");
  return {
    ...own,
    lineage: own.lineage ?? takesOut,
    keepsFileOrder: isFollowedByOrder && !own.keys,
    hasErasures: rebuild !== undefined,
    losesTies: batch?.isOvertaken,
    together: batch?.delivery !== undefined,
  };
}
