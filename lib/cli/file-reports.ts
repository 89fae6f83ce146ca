import type { FileReport } from "../service/inbox/reports.ts";
import { printable, printJson, printTable } from "./output.ts";

/** A landed file has a report for each table that it feeds, or one that says that it feeds none. */
export type LandingReport = Omit<FileReport, "state"> & {
  readonly state: FileReport["state"] | "unmatched" | "ignored";
  readonly table?: string;
};

/** Reasons and notes go below the table, because they are too long for a column. */
export function printReports(reports: readonly LandingReport[], json = false): void {
  if (json) {
    printJson(reports);
    return;
  }
  const hasSuperseded = reports.some(({ rows }) => rows.superseded > 0);
  const hasFiltered = reports.some(({ rows }) => rows.filtered > 0);
  const hasOtherTables = reports.some(({ table, key }) => table && !key.startsWith(`${table}/`));
  printTable(
    reports.map(({ key, table, state, isDismissed, version, rows: { repeated, late, filtered, ...rows } }) => ({
      key,
      ...(hasOtherTables && { table }),
      state: isDismissed ? `${state}, dismissed` : state,
      version,
      ...rows,
      ...(hasFiltered && { filtered }),
      ...(hasSuperseded && { repeated, late }),
    })),
  );
  for (const { key, reason, notes } of reports) {
    const lines = [...(reason ? [reason] : []), ...notes.map((note) => `Note: ${note}`)];
    if (lines.length > 0) console.log(printable(`\n${lines.map((line) => `${key}: ${line}`).join("\n")}`));
  }
}
