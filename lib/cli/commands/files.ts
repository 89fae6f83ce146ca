import { type Command, Option } from "commander";
import { FILE_STATES } from "../../service/inbox/files.ts";
import type { FileReport } from "../../service/inbox/reports.ts";
import { printReports } from "../file-reports.ts";
import { type LoadHandlers, type ServiceOptions, withApiOption, withServiceOptions } from "../service-options.ts";
import { count, withExamples } from "../table-options.ts";

interface FilesOptions extends ServiceOptions {
  readonly state?: string;
  readonly key?: string;
  readonly limit: number;
  readonly retry?: boolean;
  readonly resume?: boolean;
}

type Page = { readonly files: readonly FileReport[]; readonly next?: string };

export function register(program: Command, loadHandlers: LoadHandlers): void {
  withExamples(
    withApiOption(withServiceOptions(program.command("files"))),
    "files orders --state rejected",
    "files orders --retry",
  )
    .description("show what happened to the files landed for a table, newest first")
    .argument("<name>", "the table")
    .addOption(new Option("--state <state>", "only files in this state").choices(FILE_STATES))
    .option("--key <key>", "only the versions of this file")
    .option("--limit <count>", "how many to show", count, 100)
    .addOption(
      new Option("--retry", "load the rejected files again, and report on those").conflicts(["state", "resume"]),
    )
    .option("--resume", "go on loading into a table that was deleted or replaced")
    .action(async (table: string, options: FilesOptions) => {
      const { state, key, limit, json } = options;
      const { connect } = await import("../connection.ts");
      await using connection = await connect(table, options, loadHandlers);
      const { api } = connection;
      const list = (query: { state?: string; key?: string }, most: number): Promise<FileReport[]> =>
        collect((next) => api("GET /tables/{table}/files", { table, query: { ...query, next } }), most);

      if (options.retry) {
        const retried = await collect((next) =>
          api("POST /tables/{table}/files/retry", { table, body: { key, next } }),
        );
        const reports = await connection.settled(retried);
        if (reports.some((report) => report.state === "rejected")) process.exitCode = 1;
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

async function collect(
  fetchPage: (next?: string) => Promise<Page>,
  most = Number.POSITIVE_INFINITY,
): Promise<FileReport[]> {
  const files: FileReport[] = [];
  let page: Page | undefined;
  do {
    page = await fetchPage(page?.next);
    files.push(...page.files);
  } while (page.next && files.length < most);
  return files.slice(0, most);
}
