import { readFileSync } from "node:fs";
import { parse as parseYaml } from "yaml";
import { AlluviumError, messageOf } from "../../errors.ts";
import { validate } from "../validation.ts";
import { findCycle } from "./dependencies.ts";
import { type Settings, settingsSchema } from "./schema.ts";

/** Checks settings from any source; `origin` names that source in errors. */
export function parseSettings(value: unknown, origin: string): Settings {
  const settings = validate(settingsSchema, value ?? {}, "INVALID_SETTINGS", origin);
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
  let value: unknown;
  try {
    value = parseYaml(readFileSync(file, "utf8"), { merge: true });
  } catch (cause) {
    throw new AlluviumError("INVALID_SETTINGS", `Could not read the settings in ${file}: ${messageOf(cause)}`, {
      cause,
    });
  }
  return parseSettings(value, file);
}
