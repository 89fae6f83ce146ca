import type { Table } from "./api.ts";
import { ago, counted } from "./format.ts";

/** From the most urgent down. */
export const LEVELS = ["bad", "warning", "busy", "good", "idle"] as const;
export type Level = (typeof LEVELS)[number];

export interface Health {
  readonly level: Level;
  readonly label: string;
  /** The cause, and what to do. */
  readonly detail?: string;
}

export function wasDeleted({ version, error, backlog }: Table): boolean {
  return version === null && !error && backlog.lastLoadedAt !== null;
}

export function healthOf(table: Table): Health {
  const { version, error, backlog } = table;
  const overdue = backlog.deliveries.find(({ isOverdue }) => isOverdue);
  if (error) return { level: "bad", label: "Unreadable", detail: error.message };
  if (wasDeleted(table)) {
    const detail =
      "Files have loaded here before, and the table's folder is gone. Put the folder back, or resume loading to start an empty table.";
    return { level: "bad", label: "Deleted", detail };
  }
  if (backlog.problem) return { level: "bad", label: "Halted", detail: backlog.problem.message };
  if (backlog.rejected > 0) {
    const detail = `The table lacks the rows of ${counted(backlog.rejected, "rejected file")}.`;
    return { level: "warning", label: `${backlog.rejected} rejected`, detail };
  }
  if (table.quarantinedRows) {
    const detail = `The table lacks ${counted(table.quarantinedRows, "bad row")}. The Quarantine tab has the reasons.`;
    return { level: "warning", label: `${table.quarantinedRows} quarantined`, detail };
  }
  if (overdue) {
    const detail = `The files in ${overdue.folder} came ${ago(overdue.since)}, and their marker has not. Check what writes them.`;
    return { level: "warning", label: "Overdue", detail };
  }
  if (backlog.isStale)
    return {
      level: "warning",
      label: "Stale",
      detail: "Nothing has loaded within its freshness setting. Check its source.",
    };
  if (backlog.files > 0) return { level: "busy", label: "Loading" };
  return version === null ? { level: "idle", label: "Empty" } : { level: "good", label: "Healthy" };
}

export function needsAttention(table: Table): boolean {
  return LEVELS.indexOf(healthOf(table).level) <= LEVELS.indexOf("warning");
}

export function mostUrgentFirst(tables: readonly Table[]): Table[] {
  const rank = (table: Table): number =>
    needsAttention(table) ? LEVELS.indexOf(healthOf(table).level) : LEVELS.length;
  return tables.toSorted((left, right) => rank(left) - rank(right));
}
