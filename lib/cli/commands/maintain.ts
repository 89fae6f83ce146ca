import type { Command } from "commander";
import type { CompactLogOptions, CompactOptions, RepairResult, VacuumOptions, VacuumResult } from "../../index.ts";
import { counted } from "../../units.ts";
import { printable, printCommit, printJson } from "../output.ts";
import {
  type AsOfOptions,
  connectionOf,
  count,
  list,
  openTable,
  pair,
  type TableOptions,
  tableCommand,
  withAsOf,
  withExamples,
} from "../table-options.ts";

export function register(program: Command): void {
  withExamples(
    tableCommand(program, "compact", "join small files, and drop deleted rows from them"),
    "compact ./orders --z-order-by customer_id,day",
  )
    .option("--z-order-by <columns>", "sort, so that filters on these skip more files", list)
    .option("--where <condition>", "only these partitions")
    .option("--target-size <size>", "such as 256MB")
    .option("--full", "sort again the files that are already sorted")
    .action(async (location: string, options: TableOptions & CompactOptions) => {
      const { zOrderBy, where, targetSize, full } = options;
      printCommit(
        await (await openTable(location, options)).compact({ zOrderBy, where, targetSize, full }),
        options.json,
      );
    });

  withExamples(
    tableCommand(program, "vacuum", "delete the files that no retained version needs"),
    "vacuum ./orders --retain 30d --dry-run",
  )
    .option("--retain <duration>", "such as 7d (default: the table's retention, or 7d)")
    .option("--force", "allow less than the table's retention")
    .option("--dry-run", "only list the files")
    .action(async (location: string, options: TableOptions & VacuumOptions) => {
      const { retain, force, dryRun } = options;
      printVacuum(await (await openTable(location, options)).vacuum({ retain, force, dryRun }), options.json);
    });

  withExamples(
    withAsOf(tableCommand(program, "restore", "commit a new version that equals an old one")),
    "restore ./orders --version 12",
  ).action(async (location: string, options: TableOptions & AsOfOptions, command: Command) => {
    const { version, timestamp, tag } = options;
    if ((version ?? timestamp ?? tag) === undefined) command.error("error: give --version or --timestamp, or --tag");
    printCommit(await (await openTable(location, options)).restore({ version, timestamp, tag }), options.json);
  });

  withExamples(
    tableCommand(program, "checkpoint", "write a checkpoint, so that the table opens faster"),
    "checkpoint ./orders --clean-log",
  )
    .option("--clean-log", "then delete log files older than delta.logRetentionDuration")
    .action(async (location: string, options: TableOptions & { cleanLog?: boolean }) => {
      const table = await openTable(location, options);
      const result = { ...(await table.checkpoint()), ...(options.cleanLog ? await table.cleanLog() : {}) };
      if (options.json) printJson(result);
      else
        console.log(
          `Wrote a checkpoint of version ${result.version}.${options.cleanLog ? ` Deleted ${result.numDeletedFiles} log files.` : ""}`,
        );
    });

  withExamples(
    tableCommand(program, "compact-log", "sum up some commits in one log file, for other readers"),
    "compact-log ./orders --from 10 --to 19",
  )
    .option("--from <version>", "(default: the one after the newest checkpoint)", count)
    .option("--to <version>", "(default: the newest)", count)
    .action(async (location: string, options: TableOptions & CompactLogOptions) => {
      const done = await (await openTable(location, options)).compactLog({ from: options.from, to: options.to });
      if (options.json) printJson(done);
      else console.log(done.numActions > 0 ? `Summed up versions ${done.from} to ${done.to}.` : "Nothing to sum up.");
    });

  withExamples(
    tableCommand(program, "repair", "take out of a table the data files that are gone, and give up their rows"),
    "repair ./orders --dry-run",
  )
    .option("--dry-run", "only list the files")
    .action(async (location: string, options: TableOptions & { dryRun?: boolean }) =>
      printRepair(await (await openTable(location, options)).repair({ dryRun: options.dryRun }), options.json),
    );

  withExamples(
    tableCommand(program, "convert", "make a table of a folder of Parquet files, in place"),
    "convert ./events --partition-type day=date",
  )
    .option("--partition-type <name=type>", "for name=value folders (default: inferred); may be repeated", pair)
    .option("--property <key=value>", "a table property; may be repeated", pair)
    .action(
      async (
        location: string,
        options: TableOptions & Partial<Record<"partitionType" | "property", Record<string, string>>>,
      ) => {
        const { DeltaTable } = await import("../../index.ts");
        const table = await DeltaTable.convert(location, {
          ...connectionOf(options),
          partitionTypes: options.partitionType,
          properties: options.property,
        });
        printCommit(
          { version: table.version, committed: true, metrics: { numConvertedFiles: (await table.detail()).numFiles } },
          options.json,
        );
      },
    );
}

export function printVacuum(result: VacuumResult, json: boolean | undefined): void {
  if (json) {
    printJson(result);
    return;
  }
  const { files, committed, metrics } = result;
  if (!committed) for (const file of files) console.log(printable(file));
  const verb = committed ? "Deleted" : "Would delete";
  console.log(
    files.length === 0 ? "Nothing to delete." : `${verb} ${files.length} files, ${metrics.sizeOfDataToDelete} bytes.`,
  );
}

export function printRepair(result: RepairResult, json: boolean | undefined): void {
  const { files, committed, version } = result;
  const outcome = committed
    ? `Version ${version} no longer lists ${counted(files.length, "missing file")}.`
    : `Found ${counted(files.length, "missing file")}.`;
  if (json) printJson(result);
  else console.log([...files.map((file) => printable(file)), outcome].join("\n"));
}
