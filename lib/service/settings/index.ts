export { loadSettings, parseSettings, settingsOf } from "./load.ts";
export { type Settings, settingsSchema, type TableSettings, tableSettingsSchema } from "./schema.ts";
