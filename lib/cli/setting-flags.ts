import { parse } from "yaml";
import { parseSettings, type TableSettings } from "../service/settings/index.ts";

/** Settings whose values are not text. */
const TYPED = /^(csv\.(header|skipRows|nullValues)|lineage|history|maxBadRowShare|keys|exclude|partitionBy|clusterBy)$/;

/** Adds `--set section.key=value` flags to a table's settings, and checks the result as alluvium.yaml is checked. */
export function withSettingFlags(table: TableSettings, flags: Readonly<Record<string, string>>): TableSettings {
  const merged: Record<string, unknown> = { ...table };
  for (const [path, text] of Object.entries(flags)) {
    const [, section = path, key] = /^([^.]+)\.(.+)$/.exec(path) ?? [];
    const value = TYPED.test(path) ? parse(text) : text;
    merged[section] = key === undefined ? value : { ...(merged[section] as object), [key]: value };
  }
  return parseSettings({ tables: { table: merged } }, "--set").tables.table as TableSettings;
}
