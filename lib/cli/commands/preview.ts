import { readdir, readFile, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Command } from "commander";
import { AlluviumError } from "../../errors.ts";
import { checkReadable, lakeAround } from "../../load/load-paths.ts";
import type { Preview } from "../../load/preview.ts";
import { interruption } from "../interruption.ts";
import { printable, printJson, printTable } from "../output.ts";
import {
  checkTableName,
  configOf,
  type ServiceOptions,
  withApiOption,
  withServiceOptions,
} from "../service-options.ts";
import { count, withExamples } from "../table-options.ts";

interface PreviewOptions extends ServiceOptions {
  readonly limit: number;
  readonly key?: string;
}

export function register(program: Command): void {
  withExamples(withApiOption(withServiceOptions(program.command("preview"))), "preview orders monday.csv")
    .description("show what a file would become under the present settings, and commit nothing")
    .argument("<name>", "the table")
    .argument("<file>", "in any format that can land")
    .option("--key <key>", "the key that it would land under, if values come from that")
    .option("--limit <count>", "how many rows to show, and how many bad ones", count, 10)
    .action(async (table: string, file: string, options: PreviewOptions) => {
      checkTableName(table);
      await checkReadable(file);
      const preview = await (options.api ? previewDeployed : previewHere)(table, file, options);
      if (options.json) printJson(preview);
      else printPreview(preview);
      if (preview.state === "rejected") process.exitCode = 1;
    });
}

/** It only reads, so it needs no running service and takes a file of any size. */
async function previewHere(table: string, path: string, options: PreviewOptions): Promise<Preview> {
  const [{ previewFile }, { openLog }, { loadSettings, settingsOf }, { originNamed }] = await Promise.all([
    import("../../load/preview.ts"),
    import("../../delta/open-log.ts"),
    import("../../service/settings/index.ts"),
    import("../../service/landing/routing.ts"),
  ]);
  const config = configOf(options);
  const settings = config ? settingsOf(loadSettings(config), table) : {};
  const log = await openLog(join(options.data, "lake", table), {});
  const names = await readdir(join(options.data, "lake")).catch(() => []);
  const tables = Object.fromEntries(names.map((name) => [name, join(options.data, "lake", name)]));
  return previewFile({
    log,
    lake: lakeAround(log, { tables }),
    settings,
    file: { ...originNamed(settings, table, options.key ?? basename(path)), path },
    limit: options.limit,
    signal: interruption(),
  });
}

async function previewDeployed(table: string, path: string, { api, limit, key }: PreviewOptions): Promise<Preview> {
  const [{ apiClient }, { MAX_BODY_BYTES }] = await Promise.all([
    import("../api-client.ts"),
    import("../../service/api/limits.ts"),
  ]);
  if ((await stat(path)).size > MAX_BODY_BYTES)
    throw new AlluviumError(
      "LIMIT_EXCEEDED",
      `The API takes up to ${MAX_BODY_BYTES} bytes. Preview the file's first rows, or gzip it.`,
    );
  const call = { table, query: { name: key ?? basename(path), limit }, body: await readFile(path) };
  return apiClient(api as string)("POST /tables/{table}/preview", call);
}

function printPreview({ state, reason, columns, rows, firstRows, badRows, notes }: Preview): void {
  const verdicts = {
    loaded: `The file would load: ${rows.read - rows.bad - (rows.filtered ?? 0)} of ${rows.read} rows.`,
    empty: "The file has no rows.",
    rejected: `The file would be rejected. ${reason}`,
  };
  console.log(printable(verdicts[state]));
  const section = (items: readonly object[]): void => {
    if (items.length > 0) console.log("");
    printTable(items);
  };
  section(
    columns.map(({ name, type, isNew, isUntyped }) => ({
      column: name,
      type,
      "": [isNew && "new", isUntyped && "no values"].filter(Boolean).join(", "),
    })),
  );
  // A name that is a number would otherwise move to the front.
  const heading = (name: string): string => (/^\d+$/.test(name) ? `${name} ` : name);
  section(
    firstRows.map((row) => Object.fromEntries(columns.map(({ name }, at) => [heading(name), row[at] ?? "null"]))),
  );
  for (const { line, raw, reason } of badRows)
    console.log(printable(`\nBad row at ${line}: ${raw.slice(0, 200)}\n  ${reason}`));
  if (notes.length > 0) console.log(printable(`\n${notes.map((note) => `Note: ${note}`).join("\n")}`));
}
