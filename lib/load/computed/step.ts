/** The commit that ends a refresh, however its rows were found. */

import type { Snapshot } from "../../delta/log/snapshot.ts";
import { membersOf, totalSize } from "../../delta/protocol/actions.ts";
import { redefine } from "../../delta/protocol/redefine.ts";
import type { Change } from "../../delta/transaction/change.ts";
import { hasChecks } from "../settings/checks.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { checkedChange, type Plan } from "../steps/commit-load.ts";
import { configurationUnder, definitionUnder } from "../table/definition.ts";
import { isUnder, readingInForce } from "../table/readings.ts";
import type { Refreshed, Refreshing } from "./all-rows.ts";
import { namingStoredRows } from "./bad-rows.ts";
import type { Lookups } from "./check-rows.ts";
import { progressTo, type RefreshRecord } from "./progress.ts";
import type { Stored } from "./store-rows.ts";

export type Step = Plan & Pick<Stored, "warnings">;

/** Those that are no part of its recipe, such as its constraints. A table that has stored none is known by its properties. */
export function hasSettings({ definition }: Snapshot, settings: LoadSettings): boolean {
  const name = readingInForce(definition);
  const configuration = configurationUnder(definition, settings);
  return (!name || isUnder(name, settings)) && redefine(definition, { configuration }) === definition;
}

export async function refreshStep(
  refreshing: Refreshing,
  { stored, isFollowing, ...method }: Refreshed,
  lookups: Lookups,
): Promise<Step> {
  const { target, sources } = refreshing;
  const change = stored?.change ?? (await withoutRows(refreshing));
  const progress = sources.map(({ name, snapshot }) => progressTo(name, snapshot.version));
  const removed = new Set(membersOf(change.actions, "remove").map(({ path }) => path));
  const written = [
    ...membersOf(change.actions, "add").filter(({ path }) => !removed.has(path)),
    ...membersOf(change.actions, "cdc"),
  ];
  const alluviumRefresh: RefreshRecord = {
    ...method,
    bytesRead: target.work.engine.bytesRead,
    bytesWritten: totalSize(written),
  };
  // The tables that follow this one must not take its deletes for pruning.
  const takesBack = (method.method === "full" && !isFollowing) || (!target.settings.keys && removed.size > 0);
  return {
    next: "commit",
    kind: takesBack ? "recompute" : "refresh",
    outcomes: [],
    change: {
      ...change,
      actions: [...progress, ...lookups.progress, ...change.actions],
      commitInfo: { alluviumRefresh },
    },
    sideWrites: stored?.sideWrites,
    warnings: hasChecks(target.settings) ? stored?.warnings : [],
  };
}

/** It still gives the table any new settings. */
async function withoutRows({ target, table }: Refreshing): Promise<Change> {
  const change = { operation: "WRITE", parameters: { mode: "Append" }, metrics: {}, actions: [], isChecked: true };
  if (!table || hasSettings(table, target.settings.given)) return change;
  const definition = definitionUnder(table.definition, target.settings);
  return checkedChange(target, table, { ...change, definition }).catch((error) =>
    namingStoredRows(error, target, table, definition),
  );
}
