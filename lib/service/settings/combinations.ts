/** Settings that are each well formed, but cannot go together, or of which one would be ignored. */

import { hasQuarantine, lockoutOfNewTable, PRESETS, semanticsOf } from "../../load/terms.ts";
import { namedParts } from "../../patterns.ts";
import type { Fault } from "../validation.ts";
import { withDefaults } from "./entries.ts";
import type { Settings } from "./schema.ts";
import type { TableSettings } from "./table-settings.ts";
import { scopeOf } from "./table-settings.ts";

type Key = keyof TableSettings;
type Refuse = (key: Key | `${Key}.${string}`, message: string) => void;

const DECIDING: readonly Key[] = [
  "source",
  "mode",
  "preset",
  "keys",
  "sequenceBy",
  "history",
  "partitionBy",
  "badRows",
];
/** A computed table reads no file. */
const FOR_LANDED_ROWS: readonly Key[] = ["format", "json", "excel", "zip", "debezium", "lineage"];
const CSV_LAYOUT = /^(delimiter|quote|escape|comment|header|skip\w+)$/;
const HAVE_NO_LAYOUT: readonly TableSettings["format"][] = ["json", "parquet", "avro", "arrow"];

/** Whether other settings are right or wrong by this one. */
export function isDeciding(key: string | undefined): boolean {
  return DECIDING.includes(key as Key);
}

export function entryFaults({ defaults, tables }: Settings): Fault[] {
  return Object.entries(tables).flatMap(([name, own]) => {
    const faults = combinationFaults(withDefaults(defaults, own), own);
    const lacking = namedParts(name).find((part) => !own.source?.every((each) => namedParts(each).includes(part)));
    if (lacking)
      faults.push({
        path: ["source"],
        message: `The name has {${lacking}}, so every pattern of its source must have that too.`,
      });
    return faults.map(({ path, message }) => ({ path: ["tables", name, ...path], message }));
  });
}

/** A folder that has no entry gets the defaults alone. */
export function defaultsFaults({ defaults, autoCreate }: Settings): Fault[] {
  const faults = autoCreate === false ? [] : readerFaults(withDefaults(defaults, {}));
  return faults.map(({ path, message }) => ({ path: ["defaults", ...path], message }));
}

function readerFaults(table: TableSettings): Fault[] {
  const lockout = lockoutOfNewTable(table);
  return lockout ? [{ path: ["readers"], message: lockout.message }] : [];
}

/** `own` are the settings without the defaults, which need not all matter to every table. */
export function combinationFaults(table: TableSettings, own = table): Fault[] {
  const faults: Fault[] = [];
  const refuse: Refuse = (key, message) => faults.push({ path: key.split("."), message });
  checkCombinations(table, refuse);
  faults.push(...readerFaults(table));
  checkEachIsUsed(table, own, (key, message) => {
    if (!faults.some(({ path }) => path.join(".") === key)) refuse(key, message);
  });
  return faults;
}

function checkEachIsUsed(table: TableSettings, own: TableSettings, refuse: Refuse): void {
  const { replaces, order } = semanticsOf(table);
  const { format, from, query } = table;
  const refuseLayout = (message: string): void => {
    for (const key of Object.keys(own.csv ?? {})) if (CSV_LAYOUT.test(key)) refuse(`csv.${key}`, message);
  };
  if (from || query) {
    const message = "A computed table reads no files, so this would be ignored. Set it on its source.";
    for (const key of FOR_LANDED_ROWS) if (own[key] !== undefined && own[key] !== false) refuse(key, message);
    refuseLayout(message);
  }
  const needs = (key: Key, isUsed: boolean, what: string): void => {
    if (own[key] !== undefined && !isUsed) refuse(key, `This is ignored without ${what}. Add that, or remove this.`);
  };
  needs("maxDeleteShare", replaces === "table", "mode: snapshot or overwrite");
  needs("maxBadRowShare", hasQuarantine(table), "badRows: quarantine");
  needs("deleteRetention", order === "sequence", "sequenceBy");
  needs("debezium", table.preset === "debezium", "preset: debezium");
  if (own.deleteRetention && table.history) refuse("deleteRetention", "A history never forgets a delete. Remove this.");
  for (const [name, { columns }] of Object.entries(own.checks ?? {}))
    if (columns && table.preset && PRESETS[table.preset].hasWholeRows)
      refuse(
        `checks.${name}.columns`,
        `With ${table.preset}, a field that a record lacks is null, so this could not fail. Use not null, or a query.`,
      );
  const isOtherFormat = `This is ignored with format: ${format}. Remove one of them.`;
  for (const key of ["json", "excel"] as const)
    if (own[key] && format && format !== key && format !== "zip") refuse(key, isOtherFormat);
  if (HAVE_NO_LAYOUT.includes(format)) refuseLayout(isOtherFormat);
  if (own.maintenance?.zOrderBy?.length && table.clusterBy?.length)
    refuse("maintenance.zOrderBy", "A clustered table sorts by clusterBy. Remove one of them.");
}

function checkCombinations(table: TableSettings, refuse: Refuse): void {
  const { hasKeys: merges, replaces, identity } = semanticsOf(table);
  const { mode } = identity;
  if (merges && !table.keys) refuse("keys", `A ${mode} needs keys, the columns that identify a row.`);
  for (const key of (Object.keys(table) as Key[]).filter((each) => table[each])) {
    const { only } = scopeOf(key);
    if (only === "with files" && (table.from || table.query))
      refuse(key, "A computed table takes no files. Set this on its source.");
    else if ((only === "with keys" || only === "merges") && !merges)
      refuse(key, "This applies only to a merge. Add mode: merge, or remove it.");
    else if (only === "merges" && replaces !== "keys")
      refuse(key, "A snapshot deletes the keys that it lacks. Leave rows out with where.");
  }
  if (replaces === "keys" && table.history && !identity.sequence)
    refuse("history", "history needs sequenceBy, to order each key's states.");
  if (merges && replaces === "table") checkSnapshot(table, refuse);
  if (replaces === "partitions" && !table.partitionBy?.length) {
    refuse("partitionBy", "mode: overwrite-partitions needs partitionBy.");
  }
  if (table.partitionBy?.length && table.clusterBy?.length)
    refuse("clusterBy", "Use partitionBy or clusterBy, not both.");
  const names = Object.entries(table.renamed ?? {})
    .flat(2)
    .map((name) => name.toLowerCase());
  if (new Set(names).size < names.length)
    refuse("renamed", "A name appears twice. List every earlier name under the newest.");
  const excluded = table.exclude?.map((name) => name.toLowerCase()) ?? [];
  const needed = [...(table.keys ?? []), ...(table.partitionBy ?? []), table.sequenceBy ?? ""];
  for (const name of needed.filter((each) => excluded.includes(each.toLowerCase())))
    refuse("exclude", `Column ${name} must be stored, to compare later rows with. Take it out of exclude.`);
  if (table.delivery && table.onReplace === "replace")
    refuse("onReplace", "A delivery replaces an earlier one by mode: overwrite, overwrite-partitions or snapshot.");
  if (table.from && table.query) refuse("query", "Use from or query, not both.");
  for (const key of ["select", "where"] as const) {
    if (table[key] && table.query) refuse(key, "Put this in the query.");
  }
}

function checkSnapshot(table: TableSettings, refuse: Refuse): void {
  for (const [name, { onFail }] of Object.entries(table.checks ?? {}))
    if (onFail === "quarantine")
      refuse(
        `checks.${name}.onFail`,
        "A snapshot would delete the key of a row that was set aside. Use reject or warn.",
      );
  if (table.from || table.query) refuse("mode", "A snapshot is of landed files. A computed table takes mode: merge.");
  if (table.sequenceBy && !table.history)
    refuse("sequenceBy", "Snapshots apply in landing order. This only dates the states of history: true.");
  if (table.preset && PRESETS[table.preset].mode === "merge")
    refuse("mode", "Change events are no snapshot. Use mode: merge.");
  if (table.badRows === "quarantine")
    refuse("badRows", "A snapshot would delete the key of a row that was set aside, so a bad row rejects it.");
}
