import type { FileReport } from "../service/inbox/reports.ts";
import { printable, printJson, printTable } from "./output.ts";

/** Reasons go below the table, because they are too long for a column. */
export function printReports(reports: readonly FileReport[], json = false): void {
  if (json) {
    printJson(reports);
    return;
  }
  printTable(reports.map(({ key, state, version, rows }) => ({ key, state, version, ...rows })));
  for (const { key, reason } of reports) if (reason) console.log(printable(`\n${key}: ${reason}`));
}
