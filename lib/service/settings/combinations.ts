/** Settings that are each well formed, but cannot go together. */

import type { z } from "zod";
import { PRESETS, semanticsOf } from "../../load/terms.ts";
import { namedParts } from "../../patterns.ts";
import { withDefaults } from "./entries.ts";
import type { Settings } from "./schema.ts";
import type { TableSettings } from "./table-settings.ts";
import { scopeOf } from "./table-settings.ts";

type Refuse = (key: keyof TableSettings, message: string) => void;

export function checkEntries({ defaults, tables }: Settings, context: z.RefinementCtx): void {
  for (const [name, table] of Object.entries(tables)) {
    checkCombinations(withDefaults(defaults, table), context, ["tables", name]);
    const lacking = namedParts(name).find((part) => !table.source?.every((each) => namedParts(each).includes(part)));
    if (lacking)
      context.addIssue({
        code: "custom",
        path: ["tables", name, "source"],
        message: `The name has {${lacking}}, so every pattern of its source must have that too.`,
      });
  }
}

export function checkCombinations(table: TableSettings, context: z.RefinementCtx, path: readonly string[]): void {
  const refuse: Refuse = (key, message) => context.addIssue({ code: "custom", path: [...path, key], message });
  const { hasKeys: merges, replaces, identity } = semanticsOf(table);
  const { mode } = identity;
  if (merges && !table.keys) refuse("keys", `A ${mode} needs keys, the columns that identify a row.`);
  for (const key of (Object.keys(table) as (keyof TableSettings)[]).filter((each) => table[each])) {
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
  if (table.delivery && table.onReplace === "replace")
    refuse("onReplace", "A delivery replaces an earlier one by mode: overwrite, overwrite-partitions or snapshot.");
  if (table.from && table.query) refuse("query", "Use from or query, not both.");
  for (const key of ["select", "where"] as const) {
    if (table[key] && table.query) refuse(key, "Put this in the query.");
  }
}

function checkSnapshot(table: TableSettings, refuse: Refuse): void {
  if (table.from || table.query) refuse("mode", "A snapshot is of landed files. A computed table takes mode: merge.");
  if (table.sequenceBy && !table.history)
    refuse("sequenceBy", "Snapshots apply in landing order. This only dates the states of history: true.");
  if (table.preset && PRESETS[table.preset].mode === "merge")
    refuse("mode", "Change events are no snapshot. Use mode: merge.");
  if (table.badRows === "quarantine")
    refuse("badRows", "A snapshot would delete the key of a row that was set aside, so a bad row rejects it.");
}
