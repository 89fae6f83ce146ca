import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { AlluviumError, hasCode } from "../errors.ts";
import type { ConnectionOptions, DeltaTable, OpenOptions } from "../index.ts";
import { isTableName } from "../service/settings/table-name.ts";
import { interruption } from "./interruption.ts";
import { showProgress } from "./progress.ts";
import { DEFAULT_DATA_FOLDER } from "./service-options.ts";

export interface TableOptions {
  readonly lockTable?: string;
  readonly lockScheme?: "s3" | "s3a";
  readonly storageOption?: Record<string, string>;
  readonly data?: string;
  readonly json?: boolean;
}

export interface AsOfOptions {
  readonly version?: number;
  readonly timestamp?: string;
  readonly tag?: string;
}

export function count(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number.");
}

/** Takes `a,b`, and adds to what an earlier use of the flag gave. Commas inside backticks stay. */
export function list(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...(text.match(/(?:`[^`]*`|[^,`])+/g) ?? []).map((each) => each.trim())];
}

export function pair(text: string, earlier: Readonly<Record<string, string>> = {}): Record<string, string> {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("Write it as NAME=VALUE.");
  return { ...earlier, [text.slice(0, at)]: text.slice(at + 1) };
}

export function withTableOptions(command: Command): Command {
  return command
    .optionsGroup("Connection:")
    .option("--lock-table <name>", "commit through this DynamoDB table, as Spark does")
    .addOption(new Option("--lock-scheme <scheme>", "how Spark spells the table's URL").choices(["s3", "s3a"]))
    .option("--storage-option <name=value>", "as delta-rs names them; may be repeated", pair)
    .option(
      "--data <folder>",
      `the local service's folder, for a table given by name (default: ${DEFAULT_DATA_FOLDER})`,
    )
    .optionsGroup("Options:")
    .option("--json", "print results as JSON");
}

/** A command whose first argument is a table. */
export function tableCommand(program: Command, name: string, description: string): Command {
  return withTableOptions(
    program
      .command(name)
      .description(description)
      .argument("<table>", "a name in the local service, a folder, or a URL such as s3://bucket/path"),
  );
}

export function withAsOf(command: Command): Command {
  return command
    .addOption(new Option("--version <number>", "as of this version").argParser(count).conflicts("timestamp"))
    .option("--timestamp <time>", "as of this ISO time, or of midnight UTC on this date")
    .addOption(new Option("--tag <tag>", "as of the version with this name").conflicts(["version", "timestamp"]));
}

export function withExamples(command: Command, ...examples: readonly string[]): Command {
  return command.addHelpText("after", `\nExamples:\n${examples.map((each) => `  alluvium ${each}`).join("\n")}`);
}

export function connectionOf({
  lockTable,
  lockScheme,
  storageOption,
}: TableOptions): ConnectionOptions & Pick<OpenOptions, "signal" | "engine"> {
  const engine = process.stderr.isTTY ? { onProgress: showProgress } : {};
  return { lockTable, lockScheme, storageOptions: storageOption, signal: interruption(), engine };
}

const isTable = (folder: string): boolean => existsSync(join(folder, "_delta_log"));

/** The local service's tables, each with its folder. */
export function servedTables({ data = DEFAULT_DATA_FOLDER }: TableOptions): Map<string, string> {
  const lake = join(data, "lake");
  const names = existsSync(lake) ? readdirSync(lake).filter((name) => isTable(join(lake, name))) : [];
  return new Map(names.map((name) => [name, join(lake, name)]));
}

/** A bare name is the local service's table, unless a table of that name is in the current folder and `--data` is not given. */
export function locationOf(table: string, options: TableOptions): string {
  if (!isTableName(table)) return table;
  if (options.data !== undefined) return join(options.data, "lake", table);
  const served = join(DEFAULT_DATA_FOLDER, "lake", table);
  return !isTable(table) && isTable(served) ? served : table;
}

export async function openTable(
  table: string,
  options: TableOptions,
  { version, timestamp, tag }: AsOfOptions = {},
): Promise<DeltaTable> {
  const { DeltaTable } = await import("../index.ts");
  const opening = DeltaTable.open(locationOf(table, options), { ...connectionOf(options), version, timestamp, tag });
  return opening.catch((error: unknown) => {
    const names = hasCode(error, "TABLE_NOT_FOUND") ? [...servedTables(options).keys()] : [];
    if (!hasCode(error, "TABLE_NOT_FOUND") || names.length === 0) throw error;
    throw new AlluviumError(error.code, `${error.message} The local service has: ${names.slice(0, 50).join(", ")}.`);
  });
}
