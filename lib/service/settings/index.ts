export { allSettings, entryNameOf, namedTables, settingsOf } from "./entries.ts";
export { deployedSettingsText, loadDeployedSettings, loadSettings, parseSettings } from "./load.ts";
export { type Settings, settingsSchema, type TableSettings, tableSettingsSchema } from "./schema.ts";
