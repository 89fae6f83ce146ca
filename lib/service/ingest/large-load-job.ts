import { randomUUID } from "node:crypto";
import type { Snapshot } from "../../delta/log/index.ts";
import { type AddFile, membersOf } from "../../delta/protocol/index.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import {
  beginLoad,
  endRound,
  type LoadHost,
  type LoadState,
  type Progress,
  runTask,
  type TaskResult,
} from "../../load/distributed/index.ts";
import { cursorAddress, type OpenCursor } from "../inbox/cursor.ts";
import { readFileRange } from "../inbox/file-content.ts";
import type { FileRecord } from "../inbox/file-records.ts";
import { withLastSettings } from "../inbox/load-settings.ts";
import { checkFilesExist } from "../jobs/check-files-exist.ts";
import { type JobResult, TASKS_FOLDER } from "../jobs/job.ts";
import { pinnedSnapshot } from "../jobs/pinned-snapshot.ts";
import type { LoadRequest } from "../jobs/requests.ts";
import { type JobContext, type Pin, type Plan, type SplitJob, weightOf } from "../jobs/split-job.ts";
import { readDocument, writeDocument } from "../records/documents.ts";
import { type Resources, withScratch } from "../scratch.ts";
import { approveLoad, destinationOf, loadOf } from "./attempt-batch.ts";
import type { Manifest } from "./batch-documents.ts";
import { fenced, manifestOf } from "./batch-documents.ts";
import { endWithoutRows } from "./commit-decision.ts";
import { duplicateOf, fetchFiles, unfetchable } from "./fetch-files.ts";
import { originOf } from "./file-origin.ts";
import { foldView } from "./folds.ts";
import { isLargeFile, loadLimitsOf } from "./limits.ts";

interface OpenBatch {
  readonly cursor: OpenCursor;
  readonly manifest: Manifest;
}

/** Loads one open batch in rounds of tasks. It does nothing more once that batch has closed, or has another job. */
export function loadJob(
  context: JobContext,
  jobId: string,
  { manifest, lane, fold }: LoadRequest,
): SplitJob<object, TaskResult> {
  const { table } = context;

  const withBatch = async <Result>(
    step: (host: LoadHost, batch: OpenBatch, own: JobContext) => Promise<Result>,
  ): Promise<Result | Record<never, never>> => {
    const service = fold
      ? (await foldView(context.service, table, fold)).view
      : await withLastSettings(context.service, table);
    const own = { ...context, service };
    const cursor = await service.records.get(cursorAddress(table, lane));
    if (cursor?.open?.manifest !== manifest || (cursor.open.job ?? jobId) !== jobId) return {};
    const open = { ...cursor, open: cursor.open };
    const batch = { manifest: await manifestOf(service, open), cursor: open };
    return withScratch(service.resources, (resources) => step(hostOf(own, batch, resources), batch, own));
  };
  const snapshotOf = async (own: JobContext, pin: Pin): Promise<Snapshot | undefined> =>
    pin.version < 0 ? undefined : pinnedSnapshot(own, pin);

  return {
    plan: () =>
      withBatch(async (host, batch, own) => {
        const load = await loadOf(own.service, table, batch.manifest);
        const files = batch.manifest.files.map((file) => ({
          ...originOf(load.settings.source, file, batch.manifest),
          size: file.size,
        }));
        const begun = { ...load, files, folder: `${TASKS_FOLDER}${table}/${randomUUID()}/` };
        return follow(own, batch, await beginLoad(host, begun, isLargeFile(own.service, batch.manifest.files)));
      }),
    run: (pin, task) =>
      withBatch(async (host, _, own) => runTask(host, pin.notes as LoadState, await snapshotOf(own, pin), task)),
    commit: (pin, done) =>
      withBatch(async (host, batch, own) =>
        follow(own, batch, await endRound(host, pin.notes as LoadState, await snapshotOf(own, pin), done)),
      ),
  };
}

/** A job that ends with its batch still open is followed by another. */
async function follow(
  { service }: JobContext,
  { cursor, manifest }: OpenBatch,
  progress: Progress,
): Promise<Plan<object> | JobResult> {
  if (progress.next === "committed") return progress.result;
  if (progress.next === "tasks") {
    const { snapshot, tasks, state } = progress;
    return { version: snapshot?.version ?? -1, tableId: snapshot?.metadata.id ?? "", tasks, notes: state };
  }
  if (progress.next === "ended") await endWithoutRows(service, cursor, { kind: "ended", outcomes: progress.outcomes });
  if (progress.next === "rejected") {
    const verdict = fenced(manifest, progress);
    const isSettled = verdict.outcomes.every(({ state }) => state === "rejected");
    await endWithoutRows(service, cursor, isSettled ? { ...verdict, kind: "ended" } : verdict);
  }
  return {};
}

function hostOf({ service, table, signal }: JobContext, batch: OpenBatch, engine: Resources): LoadHost {
  const { cursor, manifest } = batch;
  const { files } = manifest;
  const [log, limits, lone] = [service.lake.log(table), loadLimitsOf(service), files[0] as FileRecord];
  return {
    ...destinationOf(service, cursor, manifest.delivery),
    engine,
    signal,
    limits,
    store: service.work,
    writeFileList: (key, list) => writeDocument(service.work, key, { files: list }),
    readFileList: async (key) => (await readDocument<{ files: AddFile[] }>(service.work, key)).files,
    weightOf: (file) => weightOf(file, limits.taskBytes),
    duplicateOf: (digest) => duplicateOf(service, cursor, manifest, digest, signal),
    fetchFiles: (source, newPath, from, to) =>
      fetchFiles(service, cursor, { ...manifest, files: files.slice(from, to) }, source, newPath, signal),
    async readRange(range) {
      signal.throwIfAborted();
      return readFileRange(service, lone, range).catch((cause: unknown) => {
        throw hasCode(cause, "NOT_FOUND") ? new AlluviumError("UNREADABLE_FILE", unfetchable(cause), { cause }) : cause;
      });
    },
    async approve(proposal) {
      // Its data files were written long before.
      const { actions = [] } = proposal.change ?? {};
      await checkFilesExist(log, [...membersOf(actions, "add"), ...membersOf(actions, "cdc")]);
      return approveLoad(service, cursor, manifest, proposal, signal);
    },
  };
}
