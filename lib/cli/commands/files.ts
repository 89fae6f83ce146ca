import { type Command, Option } from "commander";
import { FILE_STATES } from "../../service/inbox/file-records.ts";
import type { FileReport } from "../../service/inbox/reports.ts";
import { counted } from "../../units.ts";
import type { Connection } from "../connection.ts";
import { printReports } from "../file-reports.ts";
import { printable, printJson } from "../output.ts";
import { type LoadHandlers, type ServiceOptions, withApiOption, withServiceOptions } from "../service-options.ts";
import { count, withExamples } from "../table-options.ts";

interface FilesOptions extends ServiceOptions {
  readonly state?: string;
  readonly key?: string;
  readonly limit: number;
  readonly retry?: boolean;
  readonly waive?: string[];
  readonly dismiss?: boolean;
  readonly resume?: boolean;
  readonly unload?: boolean;
  readonly id?: string;
  readonly force?: boolean;
  readonly replay?: boolean;
  readonly unmatched?: boolean;
}

type Page<File> = { readonly files: readonly File[]; readonly next?: string };

export function register(program: Command, loadHandlers: LoadHandlers): void {
  withExamples(
    withApiOption(withServiceOptions(program.command("files"))),
    "files orders --state rejected",
    "files orders --retry",
    "files orders --unload --key monday.csv",
    "files --unmatched",
  )
    .description("show what happened to the files landed for a table, newest first")
    .argument("[name]", "the table; with --unmatched, a folder to look in")
    .addOption(
      new Option("--unmatched", "list the landed files that no table takes").conflicts([
        "state",
        "key",
        "retry",
        "resume",
        "unload",
        "replay",
      ]),
    )
    .addOption(new Option("--state <state>", "only files in this state").choices(FILE_STATES))
    .option("--key <key>", "only the versions of this file")
    .option("--limit <count>", "how many to show", count, 100)
    .addOption(
      new Option("--retry", "load the rejected files again, and report on those").conflicts(["state", "resume"]),
    )
    .option(
      "--waive <check>",
      "with --retry, let those files pass this check; repeat it for several",
      (name, all: string[] = []) => [...all, name],
    )
    .addOption(
      new Option("--dismiss", "stop counting the rejected file that --key names as missing").conflicts([
        "unmatched",
        "state",
        "retry",
        "resume",
        "unload",
        "replay",
      ]),
    )
    .option("--resume", "go on loading into a table that was deleted or replaced")
    .addOption(
      new Option("--unload", "take out the rows of the file that --key names").conflicts(["state", "retry", "resume"]),
    )
    .option("--id <id>", "with --unload, only this version of it")
    .option("--force", "with --unload or --replay, even if some rows or files cannot be found")
    .addOption(
      new Option("--replay", "load the quarantined rows that the settings now accept").conflicts([
        "state",
        "key",
        "retry",
        "resume",
        "unload",
      ]),
    )
    .action(async (table: string | undefined, options: FilesOptions, command: Command) => {
      if (options.unmatched) return listUnmatched(table, options, loadHandlers);
      if (table === undefined) return command.error("error: missing required argument 'name'");
      const { state, key, limit, json, id, force } = options;
      if (options.unload ? key === undefined : id !== undefined || (force && !options.replay))
        command.error("error: give --unload with --key");
      if (options.waive && !options.retry) command.error("error: give --waive with --retry");
      if (options.dismiss && key === undefined) command.error("error: give --dismiss with --key");
      const { connect } = await import("../connection.ts");
      await using connection = await connect(table, options, loadHandlers);
      const { api } = connection;
      const list = (query: { state?: string; key?: string }, most: number): Promise<FileReport[]> =>
        collect((next) => api("GET /tables/{table}/files", { table, query: { ...query, next } }), most);

      if (options.replay) return await replay(connection, table, options);
      if (options.dismiss)
        return printReports([await api("POST /tables/{table}/files/dismiss", { table, body: { key } })], json);
      if (options.unload)
        await connection.finished(await api("POST /tables/{table}/files/unload", { table, body: { key, id, force } }));
      if (options.retry) {
        const retried = await collect((next) =>
          api("POST /tables/{table}/files/retry", { table, body: { key, waive: options.waive, next } }),
        );
        const reports = await connection.settled(retried);
        if (reports.some((report) => report.state === "rejected" || report.state === "pending")) process.exitCode = 1;
        return printReports(reports, json);
      }
      if (options.resume) {
        const pending = await list({ state: "pending" }, Number.POSITIVE_INFINITY);
        await api("POST /tables/{table}/files/resume", { table });
        return printReports(await connection.settled(pending), json);
      }
      const { backlog } = await api("GET /tables/{table}", { table });
      if (backlog.problem) console.error(backlog.problem.message);
      printReports(await list({ state, key }, limit), json);
    });
}

async function replay({ api, finished }: Connection, table: string, { json, force }: FilesOptions): Promise<void> {
  const totals = { rowsLoaded: 0, rowsLeft: 0, unread: [] as string[] };
  let page: Partial<typeof totals> & { next?: string } = {};
  do {
    const job = await finished(
      await api("POST /tables/{table}/files/replay", { table, body: { next: page.next, force } }),
    );
    page = job.metrics as typeof page;
    totals.rowsLoaded += page.rowsLoaded ?? 0;
    totals.rowsLeft += page.rowsLeft ?? 0;
    totals.unread.push(...(page.unread ?? []));
  } while (page.next);
  if (json) printJson(totals);
  else
    console.log(
      printable(
        [`${counted(totals.rowsLoaded, "row")} loaded, and ${totals.rowsLeft} still bad.`, ...totals.unread].join("\n"),
      ),
    );
  if (totals.unread.length > 0) process.exitCode = 1;
}

async function listUnmatched(
  folder: string | undefined,
  options: FilesOptions,
  loadHandlers: LoadHandlers,
): Promise<void> {
  const { connect } = await import("../connection.ts");
  await using connection = await connect(undefined, options, loadHandlers);
  const prefix = folder?.replace(/\/?$/, "/");
  const files = await collect(
    (next) => connection.api("GET /landing/unmatched", { query: { prefix, next } }),
    options.limit,
  );
  if (options.json) printJson(files);
  else if (files.length === 0) console.log("Every landed file has a table, or is ignored.");
  else for (const { key, reason } of files) console.log(printable(`${key}: ${reason}`));
}

async function collect<File>(
  fetchPage: (next?: string) => Promise<Page<File>>,
  most = Number.POSITIVE_INFINITY,
): Promise<File[]> {
  const files: File[] = [];
  let page: Page<File> | undefined;
  do {
    page = await fetchPage(page?.next);
    files.push(...page.files);
  } while (page.next && files.length < most);
  return files.slice(0, most);
}
