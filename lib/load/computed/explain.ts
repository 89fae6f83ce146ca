/** Says how a table follows each of its sources, and why not. */

import { referencesIn } from "../../delta/engine/query/plan.ts";
import type { TableDefinition } from "../../delta/protocol/table-definition.ts";
import type { LoadSettings } from "../settings/settings.ts";
import { type Computation, tableOf } from "./computation.ts";
import { waysFor } from "./increments.ts";
import { keysOf, narrows } from "./keys.ts";
import { HAS_KEYS } from "./progress.ts";

/** What has every refresh read all rows. */
export function obstacleOf({ obstacle, shape }: Computation): string | undefined {
  return obstacle ?? (shape ? undefined : "its plan has a step that cannot be followed");
}

/** A query may name a table and read none of its rows, as in a `WITH` clause that it does not use. */
export function readsRowsOf({ shape }: Computation, source: string): boolean {
  return shape?.columns.has(tableOf({ name: source })) ?? true;
}

/** For when the ways that there are have not sufficed, or there are none. */
export function whyNotFollowed(
  computation: Computation,
  table: TableDefinition | undefined,
  tables: readonly string[],
): string {
  const { rows, totals } = waysFor(computation, table, tables);
  const names = tables.join(" and ");
  if (totals) return `rows that left ${names} may have been a group's extreme, or its last`;
  if (rows && computation.fields.length === 0)
    return "its rows read the clock, so those that are to go cannot be found";
  if (rows) return `rows have left ${names}, and the query's ties or rounding may fall another way`;
  const [unfit] = keysOf(computation).filter((key) => tables.every((name) => narrows(key, name)));
  if (unfit) return `its column ${unfit.field.name} is partition text, or has another type than the query gives it`;
  const root = computation.shape?.root;
  const isWhole = root?.kind === "group" && root.by.length === 0 && referencesIn(root).length > 0;
  return isWhole
    ? "its result depends on all rows together, and is not only counts, exact sums and extremes"
    : `no column of its result tells which rows of ${names} it depends on`;
}

/** How a table takes the changes of one source. */
export interface Following {
  readonly source: string;
  /** `appends` is incremental for new rows, and as `reason` says for others. */
  readonly incremental: "always" | "appends" | "never";
  readonly reason?: string;
}

export function followingOfSource(
  computation: Computation,
  settings: LoadSettings,
  table: TableDefinition | undefined,
  source: string,
): Following {
  if (settings.keys && !settings.query) return { source, incremental: "always" };
  if (!settings.keys && !readsRowsOf(computation, source)) return { source, incremental: "always" };
  const obstacle = settings.keys ? HAS_KEYS : obstacleOf(computation);
  if (obstacle) return { source, incremental: "never", reason: obstacle };
  const tables = [tableOf({ name: source })];
  const { rows, totals, keys } = waysFor(computation, table, tables);
  const addsUp = totals?.totals.includes("rows") && !totals.totals.some((kind) => kind === "min" || kind === "max");
  if (rows === "any change" || keys.length > 0 || addsUp) return { source, incremental: "always" };
  return {
    source,
    incremental: rows || totals ? "appends" : "never",
    reason: whyNotFollowed(computation, table, tables),
  };
}
