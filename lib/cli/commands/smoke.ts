import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { AlluviumError } from "../../errors.ts";
import { type ApiClient, finishedJob } from "../../service/api/client.ts";
import { apiClient } from "../api-client.ts";
import { printJson } from "../output.ts";
import { count, withExamples } from "../table-options.ts";

interface SmokeOptions {
  readonly api: string;
  readonly table: string;
  readonly timeout: number;
  readonly json?: boolean;
}

const POLL_MS = 500;

export function register(program: Command): void {
  withExamples(program.command("smoke"), "smoke --api http://127.0.0.1:4870")
    .description(
      "check a deployment: land a row, wait for its notification to load it, export it by the state machine, and compact its table",
    )
    .requiredOption("--api <url>", "the ApiUrl that the stack printed, or the address of alluvium dev")
    .option("--table <name>", "the table that gets the row", "alluvium_smoke")
    .option("--timeout <seconds>", "how long to wait in all", count, 300)
    .option("--json", "print the result as JSON")
    .action(async ({ api: url, table, timeout, json }: SmokeOptions) => {
      const api = apiClient(url);
      const signal = AbortSignal.timeout(timeout * 1000);
      const steps: { step: string; seconds: number }[] = [];
      const check = async <T>(step: string, run: () => Promise<T>): Promise<T> => {
        const start = Date.now();
        const result = await run().catch((error: unknown) => {
          console.error(`failed  ${step}`);
          throw error;
        });
        steps.push({ step, seconds: (Date.now() - start) / 1000 });
        if (!json) console.log(`ok      ${step} (${steps.at(-1)?.seconds.toFixed(1)} s)`);
        return result;
      };

      const run = `run-${randomUUID()}`;
      const rows = { table, query: { awaitNotification: "true" }, body: [{ run }] };
      const { key } = await check("land a row", () => api("POST /tables/{table}/rows", rows));
      await check("hear of it from the bucket", () => waitForNotification(api, table, key, signal));
      const version = await check("load it", () => loadedVersion(api, table, key, signal));
      await check("export it", () => checkExport(api, table, { version, run }, signal));
      await check("export it as a large job", () =>
        checkExport(api, table, { version, run, asLargeJob: true }, signal),
      );
      await check("compact the table", async () => {
        const { id } = await api("POST /tables/{table}/operations", { table, body: { type: "compact" } });
        await finishedJob(api, id, signal);
      });
      if (json) printJson({ table, steps });
    });
}

async function waitForNotification(api: ApiClient, table: string, key: string, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    if ((await api("GET /tables/{table}/files", { table, query: { key } })).files.length > 0) return;
    await sleep(POLL_MS);
  }
  const remedy =
    "Check the landing bucket's notification, or its EventBridge setting, and the register function's logs.";
  throw new AlluviumError("CANCELLED", `No notification of ${key} came in time. ${remedy}`);
}

async function loadedVersion(api: ApiClient, table: string, key: string, signal: AbortSignal): Promise<number> {
  while (!signal.aborted) {
    const [report] = (await api("GET /tables/{table}/files", { table, query: { key } })).files;
    if (report?.state === "loaded") return report.version as number;
    if (report && report.state !== "pending") {
      const message = `The row was ${report.state}: ${report.reason} Use a table that has no settings.`;
      throw new AlluviumError("SCHEMA_MISMATCH", message);
    }
    await sleep(POLL_MS);
  }
  const { backlog } = await api("GET /tables/{table}", { table });
  const cause = backlog.problem?.message ?? "Read the ingest function's logs.";
  throw new AlluviumError("CANCELLED", `The row did not load in time. ${cause}`);
}

async function checkExport(
  api: ApiClient,
  table: string,
  { run, ...request }: { version: number; run: string; asLargeJob?: boolean },
  signal: AbortSignal,
): Promise<void> {
  const body = { ...request, columns: ["run"], where: `run = '${run}'`, format: "csv" };
  const { id } = await api("POST /tables/{table}/exports", { table, body });
  const [file] = (await finishedJob(api, id, signal)).files;
  const text = file ? await (await fetch(file.url, { signal })).text() : "";
  if (text.trim().split(/\r?\n/).join() === `run,${run}`) return;
  const message = `The export's link gave ${JSON.stringify(text.slice(0, 300))} and not the row. Check that the api function may read the work bucket.`;
  throw new AlluviumError("STORAGE_FAILED", message);
}
