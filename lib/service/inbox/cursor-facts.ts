import { isComputed } from "../../load/terms.ts";
import type { Facts } from "../health.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { type Cursor, problemIn } from "./cursor.ts";
import { isStale, lastLoadOf } from "./load-timing.ts";

/** What the cursors of one table's lanes tell of its health, at no further cost. */
export function factsInCursors(service: Service, table: string, cursors: readonly Cursor[]): Facts {
  const takesFiles = !isComputed(settingsOf(service.settings, table));
  return {
    // A computed table that is deleted comes back by itself.
    hasLoaded: takesFiles && lastLoadOf(cursors) !== undefined,
    problem: problemIn(cursors),
    stall: takesFiles ? undefined : cursors.find(({ stall }) => stall)?.stall,
    warnings: takesFiles ? undefined : cursors.find(({ warnings }) => warnings)?.warnings,
    isStale: isStale(service, table, cursors),
  };
}
