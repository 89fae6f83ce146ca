import { existsSync, statSync } from "node:fs";
import { messageOf } from "../errors.ts";
import { loadSettings, type Settings } from "../service/settings/index.ts";

export interface SettingsFile {
  readonly path: string;
  /** Whether it may be absent, and be created later. */
  readonly isOptional?: boolean;
}

export interface LiveSettings {
  readonly settings: Settings;
  /** Why the file is not valid. `settings` are then the last that were. */
  readonly problem?: string;
}

/** Gives the settings as the file has them now. An edit that is not valid is reported once. */
export function liveSettings(file: SettingsFile | undefined, onError: (error: unknown) => void): () => LiveSettings {
  let current: LiveSettings = { settings: { tables: {} } };
  if (file === undefined) return () => current;
  const { path, isOptional } = file;
  let seen = statSync(path, { throwIfNoEntry: false })?.ctimeMs;
  if (!isOptional || existsSync(path)) current = { settings: loadSettings(path) };
  return () => {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.ctimeMs === seen) return current;
    // An editor that saves in place empties the file first, and an empty file would make every table an append table.
    if (stats?.size === 0) return current;
    seen = stats?.ctimeMs;
    try {
      current = { settings: stats ? loadSettings(path) : current.settings };
    } catch (error) {
      current = { settings: current.settings, problem: messageOf(error) };
      onError(error);
    }
    return current;
  };
}
