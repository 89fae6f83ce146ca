import { randomUUID } from "node:crypto";
import { rename, rm, writeFile } from "node:fs/promises";
import { extname } from "node:path";
import { parseInstant } from "../delta/log/index.ts";
import { exportFormatOf } from "../delta/tasks.ts";
import { AlluviumError } from "../errors.ts";
import type { ScanOptions } from "../index.ts";
import { finishedJob } from "../service/api/client.ts";
import { apiClient } from "./api-client.ts";
import { interruption } from "./interruption.ts";
import { printJson } from "./output.ts";
import type { RowsOptions } from "./rows-output.ts";
import type { AsOfOptions } from "./table-options.ts";

/** Has a service export a table, and downloads the result. An export in several parts gives numbered files. */
export async function exportThrough(
  url: string,
  table: string,
  options: RowsOptions & ScanOptions & AsOfOptions,
): Promise<void> {
  const { output, version, tag, columns, where, limit, formulaGuard: guardFormulas } = options;
  if (output === undefined)
    throw new AlluviumError("INVALID_ARGUMENT", "An export through --api is saved as a file. Add --output FILE.");
  const timestamp = options.timestamp && new Date(parseInstant(options.timestamp)).toISOString();
  const [api, signal] = [apiClient(url), interruption()];
  const body = {
    version,
    timestamp,
    tag,
    columns,
    where,
    limit,
    guardFormulas,
    format: exportFormatOf(output, options.format),
  };
  const { id } = await api("POST /tables/{table}/exports", { table, body });
  const job = await finishedJob(api, id, signal);

  const stem = output.slice(0, output.length - extname(output).length);
  const paths: string[] = [];
  for (let next: string | undefined = "0"; next !== undefined; ) {
    // Links are short-lived, so each is asked for just before it is used.
    const page: typeof job = await api("GET /jobs/{id}", { id, query: { limit: 1, next } });
    const path = job.files.length > 1 ? `${stem}-${paths.length + 1}${extname(output)}` : output;
    paths.push(path);
    next = page.next;
    const reply = await fetch(page.files[0]?.url as string, { signal });
    if (!reply.ok)
      throw new AlluviumError(
        "STORAGE_FAILED",
        `The export could not be downloaded (HTTP ${reply.status}). Try again.`,
      );
    const draft = `${path}.${randomUUID()}.tmp`;
    await writeFile(draft, reply.body as unknown as AsyncIterable<Uint8Array>)
      .then(() => rename(draft, path))
      .finally(() => rm(draft, { force: true }));
  }
  if (options.json) printJson({ version: job.version, rows: job.rows, files: paths });
  else console.log(`Wrote ${job.rows} rows to ${paths.join(", ")}.`);
}
