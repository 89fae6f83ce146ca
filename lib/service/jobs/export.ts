import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { DeltaTable } from "../../delta/table.ts";
import type { Service } from "../service.ts";
import { withTable } from "../tables.ts";
import { EXPORTS_FOLDER, type JobResult, submitJob } from "./job.ts";
import type { ExportRequest, PinnedExport } from "./requests.ts";

function rowsOf(
  table: DeltaTable,
  { from, version, columns, where }: PinnedExport,
): ReturnType<DeltaTable["scan"] | DeltaTable["changes"]> {
  return from === undefined ? table.scan({ columns, where }) : table.changes({ from, to: version });
}

/** Pins the version and checks the request against it, so that a mistake is refused at once and not in the job. */
export async function submitExport(
  service: Service,
  name: string,
  request: ExportRequest,
): Promise<{ id: string; version: number }> {
  const { timestamp, to, ...rest } = request;
  const access = { version: request.version ?? to, timestamp: timestamp ? new Date(timestamp) : undefined };
  const pinned = await withTable(service, name, access, async (table) => {
    const checked: PinnedExport = { ...rest, type: "export", version: table.version };
    await rowsOf(table, checked).check();
    return checked;
  });
  return { id: (await submitJob(service, name, pinned)).id, version: pinned.version };
}

export function runExport(
  service: Service,
  name: string,
  request: PinnedExport,
  signal: AbortSignal,
): Promise<JobResult> {
  const { version, from, format, guardFormulas } = request;
  return withTable(service, name, { version, signal }, async (table, scratchFolder) => {
    const file = join(scratchFolder, `export.${format}`);
    const { rows, bytes, guardedCells } = await rowsOf(table, request).toFile(file, { format, guardFormulas });
    const label = from === undefined ? `v${version}` : `changes-v${from}-v${version}`;
    // Each attempt has its own folder, so a repeat cannot replace a file that someone is downloading.
    const key = `${EXPORTS_FOLDER}${name}/${randomUUID()}/${name}-${label}.${format}`;
    await service.work.upload(file, key);
    return { version, rows, files: [{ key, bytes }], metrics: { guardedCells } };
  });
}
