import { parse } from "yaml";
import { parseSettings, type TableSettings } from "../service/settings/index.ts";

/** Settings whose values are not text. */
const TYPED = /^(csv\.(header|skip\w+|serialDates|formulaGuard)|lineage|history|maxBadRowShare)$/;
const LISTS = /^(csv\.nullValues|keys|exclude|partitionBy|clusterBy|maintenance\.zOrderBy)$/;

/** Adds `--set section.key=value` flags to a table's settings, and checks the result as alluvium.yaml is checked. */
export function withSettingFlags(table: TableSettings, flags: Readonly<Record<string, string>>): TableSettings {
  const merged: Record<string, unknown> = { ...table };
  for (const [path, text] of Object.entries(flags)) {
    const [, section = path, key] = /^([^.]+)\.(.+)$/.exec(path) ?? [];
    const value =
      LISTS.test(path) && !text.startsWith("[")
        ? text.split(",")
        : LISTS.test(path) || TYPED.test(path)
          ? parse(text)
          : text;
    merged[section] = key === undefined ? value : { ...(merged[section] as object), [key]: value };
  }
  return parseSettings({ tables: { NAME: merged } }, "--set").tables.NAME as TableSettings;
}
