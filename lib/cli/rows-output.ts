import { createReadStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { type Command, Option } from "commander";
import { AlluviumError } from "../errors.ts";
import type { ExportFormat, ExportResult, Rows } from "../index.ts";
import { printJson } from "./output.ts";

export interface RowsOptions {
  readonly format?: ExportFormat;
  readonly output?: string;
  readonly formulaGuard: boolean;
  readonly json?: boolean;
}

export function withRowsOutput(command: Command): Command {
  const format = new Option("--format <format>", "by default from the output's extension, or csv");
  return command
    .addOption(format.choices(["parquet", "csv", "jsonl", "arrow"]))
    .option("-o, --output <file>", "write one file, not standard output")
    .option("--no-formula-guard", "leave CSV text that a spreadsheet would run as a formula as it is");
}

/** Without a file the rows are the result, and `--json` makes them JSON Lines. */
export async function outputRows(
  rows: Rows,
  { output, format, formulaGuard, json }: RowsOptions,
  summary: object = {},
): Promise<void> {
  if (output !== undefined) {
    const done = await rows.toFile(output, { format, guardFormulas: formulaGuard });
    if (json) printJson({ ...summary, output, ...done });
    else console.log(`Wrote ${done.rows} rows to ${output}.`);
    return reportGuarded(done);
  }
  if (process.stdout.isTTY && (format === "parquet" || format === "arrow")) {
    throw new AlluviumError("INVALID_ARGUMENT", `A terminal cannot show ${format}. Add --output FILE.`);
  }
  const folder = await mkdtemp(join(tmpdir(), "alluvium-"));
  try {
    const done = await rows.toFile(join(folder, "rows"), {
      format: format ?? (json ? "jsonl" : "csv"),
      guardFormulas: formulaGuard,
    });
    await pipeline(createReadStream(join(folder, "rows")), process.stdout, { end: false });
    reportGuarded(done);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function reportGuarded({ guardedCells }: ExportResult): void {
  if (guardedCells === 0) return;
  console.error(
    `${guardedCells} cells start like a formula and were given a leading apostrophe. --no-formula-guard turns this off.`,
  );
}
