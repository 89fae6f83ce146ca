import type { Command } from "commander";
import type { HistoryEntry, TableDetail } from "../../index.ts";
import { printable, printJson, printRecord, printTable } from "../output.ts";
import {
  type AsOfOptions,
  count,
  openTable,
  type TableOptions,
  tableCommand,
  withAsOf,
  withExamples,
} from "../table-options.ts";

export function register(program: Command): void {
  withExamples(tableCommand(program, "history", "list a table's commits, newest first"), "history ./orders --limit 10")
    .option("--limit <count>", "only the newest", count)
    .action(async (location: string, options: TableOptions & { limit?: number }) =>
      printHistory(await (await openTable(location, options)).history({ limit: options.limit }), options.json),
    );

  withExamples(
    withAsOf(tableCommand(program, "detail", "show a table's columns, size, properties and protocol")),
    "detail ./orders",
  ).action(async (location: string, options: TableOptions & AsOfOptions) =>
    printDetail(await (await openTable(location, options, options)).detail(), options.json),
  );

  withExamples(
    withAsOf(tableCommand(program, "data-files", "list a version's data files; --json adds their statistics")),
    `data-files ./orders --where "id = 7"`,
  )
    .option("--where <condition>", "only those that a scan with this condition would read")
    .action(async (location: string, options: TableOptions & AsOfOptions & { where?: string }) => {
      const files = await (await openTable(location, options, options)).files({ where: options.where });
      if (options.json) printJson(files);
      else
        printTable(
          files.map(({ path, size, numRecords, numDeletedRecords }) => ({
            path,
            bytes: size,
            rows: numRecords,
            deleted: numDeletedRecords,
          })),
        );
    });
}

export function printHistory(entries: readonly HistoryEntry[], json: boolean | undefined): void {
  const rowCounts = ({ operationMetrics = {} }: HistoryEntry): string =>
    Object.entries(operationMetrics)
      .filter(
        ([name, value]) => /^num(Output|Deleted|Updated)Rows$|^numTargetRows(Ins|Upd|Del)/.test(name) && value !== "0",
      )
      .map(
        ([name, value]) =>
          `${value} ${name
            .replace(/^num(Target)?|Rows/g, "")
            .toLowerCase()
            .replace("output", "written")}`,
      )
      .join(", ");
  if (json) printJson(entries);
  else {
    printTable(
      entries.map((entry) => ({
        version: entry.version,
        timestamp: entry.timestamp,
        operation: entry.operation,
        readable: entry.readable ? "yes" : "no",
        rows: rowCounts(entry),
      })),
    );
    const erased = entries.find((entry) => entry.erased);
    if (erased) console.log(printable(`\nVersion ${erased.version} and earlier: ${erased.erased}`));
  }
}

export function printDetail(detail: TableDetail, json: boolean | undefined): void {
  if (json) {
    printJson(detail);
    return;
  }
  const { columns, properties, fileSizeHistogram: _, ...rest } = detail;
  printRecord({ ...rest, ...properties });
  console.log();
  printTable(
    columns.map(({ name, type, nullable, comment }) => ({
      column: name,
      type: nullable ? type : `${type} not null`,
      ...(columns.some((each) => each.comment) && { comment }),
    })),
  );
}
