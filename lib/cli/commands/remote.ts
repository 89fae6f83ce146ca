import { once } from "node:events";
import type { Command } from "commander";
import type { ResponseOf } from "../../service/api/routes.ts";
import { isStopped, sentencesOf } from "../../service/health.ts";
import { interruption } from "../interruption.ts";
import { printable, printJson, printTable } from "../output.ts";
import { refreshText } from "../plan-text.ts";
import { type LoadHandlers, type ServiceOptions, withApiOption, withServiceOptions } from "../service-options.ts";
import { count, withExamples } from "../table-options.ts";

const API = "https://abc123.execute-api.eu-west-1.amazonaws.com";

export function register(program: Command, loadHandlers: LoadHandlers): void {
  withExamples(withApiOption(withServiceOptions(program.command("status"))), "status", `status orders --api ${API}`)
    .description("show each table's version, size, backlog and health; exits with 1 if one has stopped")
    .argument("[name]", "only this table")
    .action(async (table: string | undefined, options: ServiceOptions) => {
      const { connect } = await import("../connection.ts");
      await using connection = await connect(table ?? "any", options, loadHandlers);
      const tables: ResponseOf<"GET /tables/{table}">[] = table
        ? [await connection.api("GET /tables/{table}", { table })]
        : [];
      for (let page = table ? undefined : await connection.api("GET /tables"); page; ) {
        tables.push(...page.tables);
        page = page.next ? await connection.api("GET /tables", { query: { next: page.next } }) : undefined;
      }
      if (tables.some(({ health }) => isStopped(health))) process.exitCode = 1;
      if (options.json) return printJson(tables);
      if (tables.length === 0) console.log("No tables yet.");
      printTable(
        tables.map(({ name, version, rows, files, size, backlog, health }) => ({
          table: name,
          version,
          rows,
          files,
          bytes: size,
          waiting: backlog.files,
          lag: typeof backlog.lagSeconds === "number" ? `${backlog.lagSeconds} s` : undefined,
          health: health.label.toLowerCase(),
        })),
      );
      const refreshes = tables.flatMap(({ name, lastRefresh }) => (lastRefresh ? refreshText(name, lastRefresh) : []));
      if (refreshes.length > 0) console.log(printable(`\n${refreshes.join("\n")}`));
      for (const { name, health } of tables) {
        const lines = sentencesOf(health).map((sentence) => `${name}: ${sentence}`);
        if (lines.length > 0) console.log(printable(`\n${lines.join("\n")}`));
      }
    });

  withExamples(program.command("console"), `console --api ${API}`)
    .description("serve the console page on this computer, for a deployed stack")
    .requiredOption("--api <url>", "the stack's API, called with your AWS credentials")
    .option("--port <port>", "on loopback; 0 takes any that is free", count, 4871)
    .option("--json", "print results as JSON")
    .action(async ({ api, port, json }: { api: string; port: number; json?: boolean }) => {
      const [{ createRelay }, { listen, stopListening }, { senderFor }] = await Promise.all([
        import("../../local/relay.ts"),
        import("../../local/loopback.ts"),
        import("../api-client.ts"),
      ]);
      const relay = createRelay(api, senderFor(api));
      const url = await listen(relay, port);
      console.log(json ? JSON.stringify({ url }) : url);
      console.error(
        "Any program on this computer can use your credentials for this API while the console runs. Ctrl-C stops.",
      );
      await once(interruption(), "abort");
      await stopListening(relay);
    });
}
