import { statSync } from "node:fs";
import { loadSettings, type Settings } from "../service/settings/index.ts";

/** Gives the settings as the file has them now. An edit that is not valid is reported once, and left out. */
export function liveSettings(file: string | undefined, onError: (error: unknown) => void): () => Settings {
  if (file === undefined) return () => ({ tables: {} });
  const stamp = (): number | undefined => statSync(file, { throwIfNoEntry: false })?.ctimeMs;
  let seen = stamp();
  let settings = loadSettings(file);
  return () => {
    const current = stamp();
    // An editor that saves in place empties the file first, and an empty file would make every table an append table.
    if (current === seen || !statSync(file, { throwIfNoEntry: false })?.size) return settings;
    seen = current;
    try {
      settings = loadSettings(file);
    } catch (error) {
      onError(error);
    }
    return settings;
  };
}
