/** Finds a table's settings: under its own name or one that stands for many, over the defaults. */

import { semanticsOf } from "../../load/terms.ts";
import { NAMED_PART, namedParts } from "../../patterns.ts";
import type { Settings } from "./schema.ts";
import type { TableSettings } from "./table-settings.ts";
import { scopeOf } from "./table-settings.ts";

type Key = keyof TableSettings;

const isMap = (value: unknown): value is object => typeof value === "object" && !Array.isArray(value);

/** Maps such as `csv` are joined, and a list takes the default's place. A default that cannot apply is left out. */
export function withDefaults(defaults: TableSettings | undefined, own: TableSettings): TableSettings {
  if (!defaults) return own;
  const { hasKeys, replaces } = semanticsOf({ ...defaults, ...own });
  const applies = (key: Key): boolean => {
    const { only, isForComputed, isNotForSnapshots } = scopeOf(key);
    if (own.from ?? own.query) return isForComputed === true;
    if (only === "merges") return replaces === "keys";
    return hasKeys ? !(replaces === "table" && isNotForSnapshots) : only !== "with keys";
  };
  const inherited = (Object.keys(defaults) as Key[]).filter(applies).map((key) => {
    const [usual, given] = [defaults[key], own[key]];
    return [key, isMap(usual) && isMap(given) ? { ...usual, ...given } : (given ?? usual)];
  });
  return { ...own, ...Object.fromEntries(inherited) };
}

/** Every way in which an entry's name, such as `{schema}_{table}`, gives a table's. */
function readingsOf(entry: string, name: string): Record<string, string>[] {
  const [first] = entry.matchAll(NAMED_PART);
  if (!first) return entry === name ? [{}] : [];
  if (!name.startsWith(entry.slice(0, first.index))) return [];
  const [rest, text] = [entry.slice(first.index + first[0].length), name.slice(first.index)];
  return [...text].flatMap((_, at) =>
    readingsOf(rest, text.slice(at + 1)).map((parts) => ({ ...parts, [first[1] as string]: text.slice(0, at + 1) })),
  );
}

export function withParts(text: string, parts: Readonly<Record<string, string>>): string {
  return text.replace(NAMED_PART, (whole, name) => (Object.hasOwn(parts, name) ? (parts[name] as string) : whole));
}

/** The table's own entry, or else the first that stands for it. */
export function entryNameOf({ tables }: Settings, table: string): string | undefined {
  if (Object.hasOwn(tables, table)) return table;
  return Object.keys(tables).find((entry) => entry.includes("{") && readingsOf(entry, table).length > 0);
}

export function isFormer(settings: Settings, name: string): boolean {
  return Object.hasOwn(settings.former ?? {}, name) && entryNameOf(settings, name) === undefined;
}

/** A new table with no entry has the defaults, and so is an append table unless they say otherwise. */
export function settingsOf(settings: Settings, name: string): TableSettings {
  const entry = entryNameOf(settings, name);
  if (entry === undefined && isFormer(settings, name)) return settings.former?.[name] as TableSettings;
  const own = withDefaults(settings.defaults, (entry !== undefined && settings.tables[entry]) || {});
  if (!entry || entry === name) return own;
  const source = readingsOf(entry, name).flatMap((parts) => own.source?.map((each) => withParts(each, parts)) ?? []);
  return { ...own, source };
}

/** The tables that have entries of their own. */
export function namedTables({ tables }: Settings): string[] {
  return Object.keys(tables).filter((name) => namedParts(name).length === 0);
}

/** All that some table may have: each entry's, and those of a folder with none. */
export function allSettings({ defaults, tables, former = {} }: Settings): TableSettings[] {
  const listed = [...Object.values(tables), {}].map((own) => withDefaults(defaults, own));
  return [...listed, ...Object.values(former).filter((each) => each !== undefined)];
}
