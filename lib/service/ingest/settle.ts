import { type Cursor, type OpenCursor, updateOpenBatch } from "../inbox/cursor.ts";
import { type FileRecord, type LastLoad, lastLoadAddress, markerAddress, recordAddress } from "../inbox/files.ts";
import { reportOf } from "../inbox/reports.ts";
import { announceRejections } from "../publish/rejections.ts";
import { readDocument } from "../records/documents.ts";
import type { Service } from "../service.ts";
import { finishSideTables } from "../side-tables.ts";
import type { Manifest, Verdict } from "./batch.ts";
import type { Conclusion } from "./batch-conclusion.ts";

const MAX_REASON_LENGTH = 4000;

/** Copies the verdict to the records, then drops the markers, and closes the cursor last. Any step may be repeated. */
export async function settleBatch(
  service: Service,
  cursor: OpenCursor,
  { files }: Manifest,
  { verdict, commit }: Conclusion,
): Promise<void> {
  const { records } = service;
  const { table, batch } = cursor;
  if (commit) await finishSideTables(service, table);
  const { outcomes, fenced = false } = await readDocument<Verdict>(service.work, verdict);
  const outcomeById = new Map(outcomes.map((outcome) => [outcome.id, outcome]));

  const ended = files.flatMap((file) => {
    const outcome = outcomeById.get(file.id);
    if (!outcome || outcome.state === "deferred") return [];
    const { state, rows, reason, notes, digest } = outcome;
    const version = state === "loaded" ? commit?.version : undefined;
    const said = { reason: reason?.slice(0, MAX_REASON_LENGTH), notes: notes?.length ? notes : undefined };
    const record: FileRecord = { ...file, state, rows, version, ...said };
    return [{ record, digest }];
  });
  const settled = ended.map(({ record }) => record);
  await records.updateEach<LastLoad>(
    ended.flatMap(({ record: { key, state }, digest }) =>
      state === "loaded" && digest
        ? [[lastLoadAddress(key), (last) => ((last?.batch ?? 0) < batch ? { batch, digest } : undefined)]]
        : [],
    ),
  );
  await records.updateEach<FileRecord>(
    settled.map((file) => [
      recordAddress(file),
      (record) => (record?.state === "pending" && record.generation === file.generation ? file : undefined),
    ]),
  );
  await records.deleteEach(settled.map(markerAddress));
  await announceRejections(service, table, settled.map(reportOf));

  await updateOpenBatch(records, cursor, (current) => ({
    ...current,
    ...(commit && { committed: batch, tableId: commit.tableId }),
    search: fenced ? halved(files.length) : narrowed(current.search, settled.length),
    open: undefined,
    problem: undefined,
  }));
  if (fenced) service.observe({ kind: "fenced", table, batch, files: files.length });
  const lagMs = service.now() - Math.min(...files.map(({ landedAt }) => landedAt));
  service.observe({ kind: "settled", table, batch, version: commit?.version, files: settled.map(reportOf), lagMs });
}

function halved(suspects: number): Cursor["search"] {
  return suspects > 1 ? { suspects, batchSize: Math.ceil(suspects / 2) } : undefined;
}

function narrowed(search: Cursor["search"], cleared: number): Cursor["search"] {
  return search && search.suspects > cleared ? { ...search, suspects: search.suspects - cleared } : undefined;
}
