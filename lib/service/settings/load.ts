import { readFileSync } from "node:fs";
import { parse as parseYaml } from "yaml";
import { AlluviumError, messageOf } from "../../errors.ts";
import { validate } from "../validation.ts";
import { findCycle, parseQueries, rememberQueries } from "./dependencies.ts";
import { type Settings, settingsSchema } from "./schema.ts";

/** Checks settings from any source; `origin` names that source in errors. */
export function parseSettings(value: unknown, origin: string): Settings {
  const settings = validate(settingsSchema, value ?? {}, "INVALID_SETTINGS", origin);
  for (const [query, { problem }] of parseQueries(settings)) {
    if (!problem) continue;
    const table = Object.keys(settings.tables).find((name) => settings.tables[name]?.query === query);
    throw new AlluviumError("INVALID_SETTINGS", `${origin} has a mistake in tables.${table}.query. ${problem}`);
  }
  const cycle = findCycle(settings);
  if (cycle) {
    throw new AlluviumError(
      "INVALID_SETTINGS",
      `${origin} has a cycle: ${cycle.join(" reads ")}. Change the from or query of one of these tables.`,
    );
  }
  return settings;
}

/** Reads a YAML or JSON settings file. Synchronous, because a CDK app cannot wait. */
export function loadSettings(file: string): Settings {
  return parseSettings(readSettingsFile(file), file);
}

/** The text of the functions' settings file. Its queries come parsed, so no function starts DuckDB to read it. */
export function deployedSettingsText(settings: Settings): string {
  return JSON.stringify({ ...settings, parsedQueries: parseQueries(settings) });
}

export function loadDeployedSettings(file: string): Settings {
  const { parsedQueries, ...settings } = readSettingsFile(file) as { parsedQueries: ReturnType<typeof parseQueries> };
  rememberQueries(parsedQueries);
  return parseSettings(settings, file);
}

function readSettingsFile(file: string): unknown {
  try {
    return parseYaml(readFileSync(file, "utf8"), { merge: true });
  } catch (cause) {
    throw new AlluviumError("INVALID_SETTINGS", `Could not read the settings in ${file}: ${messageOf(cause)}`, {
      cause,
    });
  }
}
