import type { FileReport } from "../service/inbox/reports.ts";
import { printable, printJson, printTable } from "./output.ts";

/** Reasons and notes go below the table, because they are too long for a column. */
export function printReports(reports: readonly FileReport[], json = false): void {
  if (json) {
    printJson(reports);
    return;
  }
  const hasSuperseded = reports.some(({ rows }) => rows.superseded > 0);
  printTable(
    reports.map(({ key, state, version, rows: { repeated, late, ...rows } }) => ({
      key,
      state,
      version,
      ...rows,
      ...(hasSuperseded && { repeated, late }),
    })),
  );
  // A stack of an earlier release sends no notes.
  for (const { key, reason, notes = [] } of reports) {
    const lines = [...(reason ? [reason] : []), ...notes.map((note) => `Note: ${note}`)];
    if (lines.length > 0) console.log(printable(`\n${lines.map((line) => `${key}: ${line}`).join("\n")}`));
  }
}
