import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { AddFile } from "../../delta/protocol/index.ts";
import type { ChangedFiles, ExportResult } from "../../delta/tasks.ts";
import {
  changedFiles,
  changes,
  changesIn,
  checkScan,
  filesToScan,
  PlannedRows,
  scan,
  splitBySize,
} from "../../delta/tasks.ts";
import { readDocument, writeDocument } from "../records/documents.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { withTable } from "../tables.ts";
import { EXPORTS_FOLDER, type ExportedFile, type Job, submitJob } from "./job.ts";
import { pinnedSnapshot, snapshotAt } from "./pinned-snapshot.ts";
import type { ExportRequest, PinnedExport } from "./requests.ts";
import { type JobContext, type OneRoundJob, taskBytesOf, weightOf } from "./split-job.ts";

/** Beyond these, only the job looks at every file, since the API's time is short. */
const MAX_FILES_CHECKED = 20_000;
const MAX_COMMITS_CHECKED = 1000;

interface Task {
  readonly part?: number;
  readonly files?: readonly AddFile[];
  readonly changed?: Omit<ChangedFiles, "definition">;
}

/** Pins the version and checks the request against it, so that a mistake is refused at once and not in the job. */
export async function submitExport(
  service: Service,
  name: string,
  request: ExportRequest,
): Promise<{ id: string; version: number }> {
  const { timestamp, tag, to, ...rest } = request;
  const access = { version: request.version ?? to, tag, timestamp: timestamp ? new Date(timestamp) : undefined };
  const pinned = await withTable(service, name, access, async (table) => {
    const checked: PinnedExport = { ...rest, type: "export", version: table.version };
    const { from, version, columns, where } = checked;
    if (from !== undefined) await table.changes({ from, to: Math.min(version, from + MAX_COMMITS_CHECKED) }).check();
    else if ((await table.detail()).numFiles <= MAX_FILES_CHECKED) await table.scan({ columns, where }).check();
    else await checkScan(await snapshotAt(service.lake.log(name), version), { columns, where });
    return checked;
  });
  return { id: (await submitJob(service, name, pinned)).id, version: pinned.version };
}

/** A task is some of the table's files, and makes one whole file of the export. A preview is one task. */
export function exportJob(context: JobContext, request: PinnedExport): OneRoundJob<Task, ExportResult & ExportedFile> {
  const { service, table, signal } = context;
  const { version, from, format, guardFormulas } = request;
  const log = service.lake.log(table);
  // Each attempt has its own folder, so a repeat cannot replace a file that someone is downloading.
  const newKey = (name: string): string => `${EXPORTS_FOLDER}${table}/${randomUUID()}/${name}`;
  return {
    async plan() {
      const snapshot = await snapshotAt(log, version);
      const pin = { version, tableId: snapshot.metadata.id };
      if (request.limit !== undefined) return { ...pin, tasks: [{}] };
      const taskBytes = taskBytesOf(service);
      const tasks =
        from === undefined
          ? groupsOf(await filesToScan(log, snapshot, request), taskBytes).map((files) => ({ files }))
          : changeTasks(await changedFiles(log, { from, to: version }), taskBytes);
      return { ...pin, tasks: tasks.length > 1 ? tasks.map((task, part) => ({ ...task, part })) : tasks };
    },

    async run(pin, { part, files, changed }) {
      const snapshot = await pinnedSnapshot(context, pin);
      const rows =
        from === undefined
          ? scan(log, snapshot, request, files)
          : changed
            ? changesIn(log, async () => ({ ...changed, definition: snapshot.definition }), {})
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

/** At least one, since an export of nothing still has a file with its columns. */
function groupsOf<File extends Pick<AddFile, "size">>(files: readonly File[], taskBytes: number): File[][] {
  return files.length === 0 ? [[]] : splitBySize(files, (file) => weightOf(file, taskBytes), taskBytes);
}

function changeTasks({ redefinitions, changeFiles, dataFiles }: ChangedFiles, taskBytes: number): Task[] {
  const told = new Set(changeFiles);
  return groupsOf([...dataFiles, ...changeFiles], taskBytes).map((files) => ({
    changed: {
      redefinitions,
      changeFiles: files.filter((file) => told.has(file)),
      dataFiles: files.filter((file) => !told.has(file)),
    },
  }));
}

export async function exportedFiles(
  { work }: Service,
  { files = [], manifest }: Job,
): Promise<readonly ExportedFile[]> {
  return manifest ? (await readDocument<{ files: ExportedFile[] }>(work, manifest)).files : files;
}
