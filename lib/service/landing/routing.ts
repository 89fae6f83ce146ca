/** Which tables a landed key feeds, by the settings alone. */

import { PRESETS } from "../../load/terms.ts";
import { HIDDEN, matchesAny, matchPattern, prefixOf, UNFINISHED } from "../../patterns.ts";
import { entryNameOf, isFormer, withParts } from "../settings/entries.ts";
import { allSettings, type Settings, settingsOf, type TableSettings } from "../settings/index.ts";
import { isTableName, TABLE_NAME_RULE } from "../settings/table-name.ts";

export interface Route {
  readonly tables: readonly string[];
  /** Why it feeds none. Absent for a marker, a temporary file or an ignored one, which nobody expects to load. */
  readonly reason?: string;
}

const POSTED = /^[^/]+\/posted\/[\da-f-]{32,36}(\.[a-z]+|~[^/]+)$/;

export const folderOf = (key: string): string => key.slice(0, key.lastIndexOf("/") + 1);

/** Rows posted to the API feed their table whatever its source is, and wait for no marker. */
export const isPosted = (key: string): boolean => POSTED.test(key);

export function isMarkerOf({ delivery }: TableSettings, key: string): boolean {
  return delivery !== undefined && matchesAny([delivery.marker], key);
}

/** Whether it has the name of any table's marker. */
export function mayBeMarker(settings: Settings, key: string): boolean {
  return allSettings(settings).some((table) => isMarkerOf(table, key));
}

export function routeOf(settings: Settings, key: string): Route {
  if (UNFINISHED.test(key)) return { tables: [] };
  const { matched, refusal } = matchSources(settings, key);
  const folder = key.slice(0, Math.max(0, key.indexOf("/")));
  const own = isTableName(folder) ? settingsOf(settings, folder) : undefined;
  const isShown = !HIDDEN.test(key);
  const hasEntry = entryNameOf(settings, folder) !== undefined;
  const isClaimed = !hasEntry && (matched.length > 0 || settings.autoCreate === false || namesFolder(settings, folder));
  const takesFolder = isShown && own !== undefined && !own.source;
  const named = takesFolder && !isClaimed ? [...matched, folder] : matched;
  const wanted = named.filter((table) => !ignores(settingsOf(settings, table), table, key));
  const tables = [...new Set([...(own && isPosted(key) ? [folder] : []), ...wanted])];
  const isExpected = !isShown || named.length > 0 || mayBeMarker(settings, key) || (own && ignores(own, folder, key));
  if (tables.length > 0 || isExpected) return { tables };
  return { tables, reason: refusal ?? whyUnmatched(folder, own) };
}

/** Whether a file belongs in a table. One that has no entry keeps the files of the patterns that it last had. */
export function feeds(settings: Settings, table: string, key: string): boolean {
  const own = settingsOf(settings, table);
  const tables = isFormer(settings, table) ? { ...settings.tables, [table]: own } : settings.tables;
  const asListed = tables === settings.tables ? settings : { tables };
  return (
    [settings, asListed].some((each) => routeOf({ ...each, former: undefined }, key).tables.includes(table)) &&
    !ignores(own, table, key)
  );
}

function whyUnmatched(folder: string, own: TableSettings | undefined): string {
  if (folder === "")
    return "It is in no folder. Put it in a folder named after its table, or give a table a source that matches it.";
  if (!own) return `It matches no table's source, and its folder can be no table. ${TABLE_NAME_RULE}.`;
  return own.source
    ? `It matches no table's source. That of ${folder} is ${own.source.join(", ")}.`
    : `It matches no table's source. Change one, or give ${folder} an entry to make a table of its folder.`;
}

function matchSources(settings: Settings, key: string): { matched: string[]; refusal?: string } {
  const matched: string[] = [];
  let refusal: string | undefined;
  for (const [entry, { source = [] }] of Object.entries(settings.tables)) {
    for (const pattern of source) {
      // A pattern may name a hidden folder.
      const parts = !HIDDEN.test(key.slice(folderOf(prefixOf(pattern)).length)) && matchPattern(pattern, key);
      if (!parts) continue;
      const table = withParts(entry, parts);
      if (!isTableName(table)) refusal = `Its table would be called "${table}". ${TABLE_NAME_RULE}.`;
      else if (entryNameOf(settings, table) === entry) matched.push(table);
      else refusal = `Its table ${table} has another entry than ${entry}. Add its pattern to the source of that one.`;
    }
  }
  return { matched, refusal };
}

function namesFolder({ tables }: Settings, folder: string): boolean {
  return Object.values(tables).some(({ source = [] }) => source.some((pattern) => pattern.startsWith(`${folder}/`)));
}

function ignores(settings: TableSettings, table: string, key: string): boolean {
  const { ignore = [], preset } = settings;
  return (
    [key, nameOf({ table, key })].some((each) => matchesAny(ignore, each)) ||
    isMarkerOf(settings, key) ||
    (preset !== undefined && PRESETS[preset].ignores?.test(key) === true)
  );
}

/** A key without its table's folder, if it is in that. Lineage and the quarantine know a file by this. */
export function nameOf({ table, key }: { readonly table: string; readonly key: string }): string {
  return key.startsWith(`${table}/`) ? key.slice(table.length + 1) : key;
}

/** The keys that a name may stand for. */
export function keysNamed(table: string, name: string): string[] {
  return [`${table}/${name}`, name];
}

/** The named parts of a key, by the first of its table's patterns that it matches. */
export function partsOf(
  { source = [] }: { readonly source?: readonly string[] },
  key: string,
): Record<string, string> | undefined {
  return source.map((pattern) => matchPattern(pattern, key)).find(Boolean);
}

export function patternsOf(settings: Settings, table: string): readonly string[] {
  return settingsOf(settings, table).source ?? [`${table}/**`];
}

/** What to list for some patterns' keys: in order, and none within another. */
export function prefixesOf(patterns: readonly string[]): string[] {
  const all = [...new Set(patterns.map(prefixOf))].sort();
  return all.filter((prefix) => !all.some((other) => other !== prefix && prefix.startsWith(other)));
}

/** For a file that has not landed, and has a name with or without its table's folder. */
export function originNamed(
  settings: TableSettings,
  table: string,
  name: string,
): { key: string; parts?: Record<string, string> } {
  const key = keysNamed(table, name).find((each) => partsOf(settings, each)) ?? name;
  return { key: nameOf({ table, key }), parts: partsOf(settings, key) };
}

/** Whether the service need not hear of it at all. */
export function isIgnored(settings: Settings, key: string): boolean {
  const { tables, reason } = routeOf(settings, key);
  return tables.length === 0 && !reason && !mayBeMarker(settings, key);
}
