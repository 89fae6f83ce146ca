import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { AddFile } from "../../delta/protocol/index.ts";
import type { DeltaTable } from "../../delta/table.ts";
import type { ExportResult } from "../../delta/tasks.ts";
import { changes, PlannedRows, projectionOf, scan, selectFiles, splitBySize } from "../../delta/tasks.ts";
import { readDocument, writeDocument } from "../records/documents.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { withTable } from "../tables.ts";
import { EXPORTS_FOLDER, type ExportedFile, type Job, submitJob } from "./job.ts";
import { pinnedSnapshot, snapshotAt } from "./pinned.ts";
import type { ExportRequest, PinnedExport } from "./requests.ts";
import { type JobContext, type OneRoundJob, taskBytesOf, weightOf } from "./split.ts";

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

/** A task is some of the table's files, and makes one whole file of the export. Changes and previews are one task. */
export function exportJob(
  context: JobContext,
  request: PinnedExport,
): OneRoundJob<{ part?: number; files?: readonly AddFile[] }, ExportResult & ExportedFile> {
  const { service, table, signal } = context;
  const { version, from, format, guardFormulas } = request;
  const log = service.lake.log(table);
  // Each attempt has its own folder, so a repeat cannot replace a file that someone is downloading.
  const newKey = (name: string): string => `${EXPORTS_FOLDER}${table}/${randomUUID()}/${name}`;
  return {
    async plan() {
      const snapshot = await snapshotAt(log, version);
      const pin = { version, tableId: snapshot.metadata.id };
      if (from !== undefined || request.limit !== undefined) return { ...pin, tasks: [{}] };
      const taskBytes = taskBytesOf(service);
      // That vacuum has left the files was checked when the export was accepted.
      const { files } = await selectFiles(snapshot, projectionOf(snapshot.definition.schema, request).predicate);
      const groups = splitBySize(files, (file) => weightOf(file, taskBytes), taskBytes);
      return { ...pin, tasks: groups.length > 1 ? groups.map((each, part) => ({ part, files: each })) : [{ files }] };
    },

    async run(pin, { part, files }) {
      const snapshot = await pinnedSnapshot(context, pin);
      const rows =
        from === undefined
          ? scan(log, snapshot, request, files)
          : changes(log, { from, to: version, limit: request.limit });
      const label = from === undefined ? `v${version}` : `changes-v${from}-v${version}`;
      const key = newKey(`${table}-${label}${part === undefined ? "" : `-${String(part).padStart(5, "0")}`}.${format}`);
      return withScratch(service.resources, async (engine) => {
        const file = join(engine.scratchFolder, `export.${format}`);
        const exported = await new PlannedRows(rows, { engine, signal }).toFile(file, { format, guardFormulas });
        await service.work.upload(file, key);
        return { ...exported, key };
      });
    },

    async commit(_, done) {
      const files: ExportedFile[] = [];
      let [rows, guardedCells] = [0, 0];
      for await (const { result } of done) {
        files.push({ key: result.key, bytes: result.bytes });
        rows += result.rows;
        guardedCells += result.guardedCells;
      }
      const totals = { version, rows, metrics: { guardedCells } };
      if (files.length === 1) return { ...totals, files };
      const manifest = newKey("manifest.json");
      await writeDocument(service.work, manifest, { files });
      return { ...totals, manifest };
    },
  };
}

export async function exportedFiles(
  { work }: Service,
  { files = [], manifest }: Job,
): Promise<readonly ExportedFile[]> {
  return manifest ? (await readDocument<{ files: ExportedFile[] }>(work, manifest)).files : files;
}
