import { once } from "node:events";
import type { Command } from "commander";
import { messageOf } from "../../errors.ts";
import type { ServiceEvent } from "../../service/service.ts";
import { counted } from "../../units.ts";
import { interruption } from "../interruption.ts";
import { printable } from "../output.ts";
import { DEFAULT_CONFIG, type LoadHandlers, type ServiceOptions, withServiceOptions } from "../service-options.ts";
import { count, withExamples } from "../table-options.ts";

const DEFAULT_PORT = 4870;

export function register(program: Command, loadHandlers: LoadHandlers): void {
  withExamples(withServiceOptions(program.command("dev")), "dev", "dev --data ./data --port 0")
    .description("run the whole service on this computer, with folders as buckets")
    .option("--port <port>", "for the HTTP API, on loopback; 0 takes any that is free", count, DEFAULT_PORT)
    .action(async (options: ServiceOptions & { port: number }) => {
      const stop = interruption();
      const { startEmbedded } = await import("../../local/embedded.ts");
      const { url, folder, close } = await startEmbedded({
        ...options,
        handlers: await loadHandlers(),
        config: options.config ?? DEFAULT_CONFIG,
        isConfigOptional: options.config === undefined,
        resident: true,
        observe: narrator(),
      });
      const { landing, lake } = folder;
      console.log(options.json ? JSON.stringify({ url, landing, lake }) : url);
      console.error(
        `That is the console and the API. Put files in ${landing}/<table>/. The tables are in ${lake}. Ctrl-C stops.`,
      );
      if (!stop.aborted) await once(stop, "abort");
      await close();
    });
}

function narrator(): (event: ServiceEvent) => void {
  let previous = "";
  return (event) => {
    const text = linesOf(event).join("\n");
    // The sweep meets a lasting problem every few seconds.
    if (text && (text !== previous || event.kind !== "failed")) console.error(printable(text));
    previous = text || previous;
  };
}

function linesOf(event: ServiceEvent): string[] {
  switch (event.kind) {
    case "settled":
      return event.files.map(({ key, state, version, rows, reason }) =>
        state === "loaded"
          ? `${key}: ${counted(rows.applied, "row")} applied in version ${version}`
          : `${key}: ${state}. ${reason ?? ""}`,
      );
    case "unrouted":
      return [`${event.key}: not loaded. ${event.reason}`];
    case "fenced":
      return [`${event.table}: gave up a batch of ${event.files} files that kept failing`];
    case "maintained":
      return [`${event.location}: maintained`];
    case "job":
      return [`${event.id}: ${event.state}`];
    case "failed":
      return [`${event.table ?? "alluvium"}: ${messageOf(event.error)}`];
    case "backlog":
    case "stalled":
    case "swept":
    case "conflict":
      return [];
  }
}
