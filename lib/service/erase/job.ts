/** The job that erases rows from everything that the service keeps. The loader's rounds come first, and then the service's notes. */

import { splitBySize } from "../../delta/tasks.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { canRefresh, hasPresentRecipe } from "../../load/computed/refresh.ts";
import type { EraseHost, EraseProgress, EraseState } from "../../load/erase/index.ts";
import {
  afterEraseRound,
  beginErase,
  erasedWords,
  finishErase,
  liftErasure,
  runEraseTask,
} from "../../load/erase/index.ts";
import { keysUnder } from "../../storage/list-all.ts";
import { DELETED_WORK_FOLDERS } from "../copies.ts";
import { loadSettingsOf, withLastSettings } from "../inbox/load-settings.ts";
import { followLog, stillInEffect } from "../inbox/log-notes.ts";
import { refreshComputed, refreshRequestOf } from "../ingest/refresh-computed.ts";
import { ERASES_FOLDER, EXPORTS_FOLDER, type Job, type JobResult, transactionOf, WHOLE_LAKE } from "../jobs/job.ts";
import type { EraseRequest, StoredErase } from "../jobs/requests.ts";
import {
  type Done,
  type JobContext,
  type Plan,
  runInProcess,
  type SplitJob,
  taskBytesOf,
  weightOf,
} from "../jobs/split-job.ts";
import { holdsOn } from "../jobs/vacuum-holds.ts";
import { REMOVAL_REMEDY } from "../landing/landing-bucket.ts";
import { routeOf } from "../landing/routing.ts";
import { publishTable } from "../publish/publish.ts";
import { readDocument, writeDocument } from "../records/documents.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { downstreamOf } from "../settings/dependencies.ts";
import { tableNames, tablesChecking } from "../tables.ts";
import { LandedFiles } from "./landed-files.ts";
import { moveRedactedCopies } from "./move-copies.ts";
import {
  batchDocumentsOf,
  tablesBeside,
  type Unquotable,
  withholdFromDocuments,
  withholdFromOthers,
  withholdFromRecords,
} from "./quoted-values.ts";
import { receiptOf } from "./receipt.ts";

const MAX_WORDS = 2000;
const DOCUMENTS_PER_TASK = 5000;
/** The service's own round, in which each task takes some of the batches' documents. */
const DOCUMENTS = "documents";

type DocumentsTask = Pick<Unquotable, "onlyOf"> & { readonly keys: readonly string[] };

export function eraseJob(context: JobContext, job: Job, { document }: StoredErase): SplitJob {
  const { service, table } = context;
  const files = new LandedFiles(service);
  const unquotableKey = `${document}.unquotable`;

  const withHost = async <Result>(use: (host: EraseHost) => Promise<Result>): Promise<Result> => {
    const request = (await requestIn(service, document)) as EraseHost["request"];
    return withScratch(service.resources, (engine) =>
      use({ ...hostOf(context, job, files), request, engine, folder: `${document}.rows/` }),
    );
  };
  const sequelOf = async (host: EraseHost, { state, tasks }: EraseProgress): Promise<Plan<object> | JobResult> => {
    const pin = { version: state.version, tableId: state.definition.metadata.id };
    if (tasks) return { ...pin, tasks, notes: state };
    if (host.request.dryRun || state.tables.length === 0) return resultOf(context, host, state, job);
    const reached = [...state.members, ...(state.bystanders ?? [])].map(({ name }) => name);
    const tables = [...new Set([...reached, ...(await tablesChecking(service, reached))])];
    // An attempt that was killed may have redacted some already.
    const held = state.landed.filter(({ rows }) => rows).map(({ file }) => file);
    const ids = [...held, ...(await files.list(table)).filter(({ discarded }) => discarded)].map(({ id }) => id);
    const unquotable = await withholdFromRecords(service, tables, {
      words: await erasedWords(host, state, MAX_WORDS),
      ids,
    });
    await writeDocument(service.work, unquotableKey, unquotable);
    const others = await tablesBeside(service, tables);
    await withholdFromOthers(service, others, reached);
    const tasksFor = async (names: readonly string[], onlyOf?: readonly string[]): Promise<DocumentsTask[]> =>
      splitBySize(await batchDocumentsOf(service, names), () => 1, DOCUMENTS_PER_TASK).map((keys) => ({
        keys,
        onlyOf,
      }));
    // These notes outlast the job, and a data file's path may have an erased value.
    const members = state.members.map(({ name, kind }) => ({ name, kind, rules: [] }));
    return {
      ...pin,
      tasks: [...(await tasksFor(tables)), ...(await tasksFor(others, reached))],
      notes: { ...state, round: DOCUMENTS, members, bystanders: [] },
    };
  };

  const work: SplitJob = {
    async plan() {
      const request = await requestIn(service, document);
      if ("lift" in request) return lift(context, request.lift);
      await checkNotHeld(service, job, [table, ...downstreamOf(service.settings, table)]);
      await followLog(service, table, { isLastChance: true });
      if (!request.dryRun) await moveRedactedCopies(service, table);
      if (!request.dryRun) await files.deleteDiscarded(table);
      const plan = await withHost(async (host) => sequelOf(host, await beginErase(host)));
      return "tasks" in plan && (await isSmall(context, files)) ? runInProcess(work, plan) : plan;
    },

    async run({ notes }, task) {
      const state = notes as EraseState;
      if (state.round !== DOCUMENTS) return withHost((host) => runEraseTask(host, state, task));
      const { keys, onlyOf } = task as DocumentsTask;
      const unquotable = onlyOf ? { ids: [], onlyOf } : await readDocument<Unquotable>(service.work, unquotableKey);
      await withholdFromDocuments(service, keys, unquotable);
      return {};
    },

    async commit({ notes }, finished) {
      const state = notes as EraseState;
      const done: Done<object, object>[] = [];
      for await (const each of finished) done.push(each);
      return withHost(async (host) => {
        if (state.round !== DOCUMENTS) return sequelOf(host, await afterEraseRound(host, state, done));
        await deleteRequestsFor(service, table, host.request, document);
        const result = await resultOf(context, host, state, job);
        await service.purgeRecords?.();
        await finishErase(host, state);
        for (const { name } of state.members.slice(1)) await publishTable(service, name);
        return result;
      });
    },
  };
  return work;
}

async function requestIn({ work }: Service, document: string): Promise<EraseRequest> {
  if (await work.head(document)) return readDocument<EraseRequest>(work, document);
  throw new AlluviumError("CANCELLED", "A later erase with the same condition has done this one's work.");
}

/** Whether one function can read the table and its landed files a few times over. */
async function isSmall({ service, table }: JobContext, files: LandedFiles): Promise<boolean> {
  const taskBytes = taskBytesOf(service);
  const landed = await files.list(table);
  let weight = landed.reduce((sum, file) => sum + weightOf(file, taskBytes), 0);
  for (const name of [table, ...tablesSharing(service, landed), ...downstreamOf(service.settings, table)])
    for (const file of (await (await service.lake.log(name).latest())?.files()) ?? [])
      weight += weightOf(file, taskBytes);
  return weight <= taskBytes;
}

function tablesSharing({ settings }: Service, files: readonly { key: string; table: string }[]): string[] {
  const keys = new Set(files.map(({ key }) => key));
  const routed = new Set([...keys].flatMap((key) => routeOf(settings, key).tables));
  return [...routed].filter((name) => name !== files[0]?.table);
}

function hostOf(
  { service, table, signal }: JobContext,
  job: Job,
  files: LandedFiles,
): Omit<EraseHost, "request" | "folder"> {
  return {
    id: job.id,
    table,
    signal,
    transaction: transactionOf(job.id),
    store: service.work,
    taskBytes: taskBytesOf(service),
    owner: (name) => service.lake.owner(name),
    settingsOf: async (name) => loadSettingsOf(await withLastSettings(service, name), name),
    computedFrom: (names) => downstreamOf(service.settings, ...names),
    tablesSharing: (among) => tablesSharing(service, among),
    filesOf: (name) => files.list(name),
    sharersOf: (file) => files.sharersOf(file),
    readingsOf: (file) => files.readingsOf(file),
    fetch: (file, path) => files.fetch(file, path),
    finishDiscarding: (file) => files.finishDiscarding(file),
    discard: (versions, path, copy) => files.discard(versions, path, copy),
    wasUpdatedByHand: async (name) =>
      stillInEffect(await followLog(service, name, { isLastChance: true }), "edits").length > 0,
    async checkCanErase(names, deleted) {
      await checkNotHeld(service, job, names);
      files.checkCanDelete(deleted, REMOVAL_REMEDY);
    },
    refresh: (name, again) => refreshComputed(service, name, signal, { again, force: again !== undefined }),
    hasPresentRecipe: async (name) => hasPresentRecipe(await refreshRequestOf(service, name, signal)),
    canRefresh: async (name) => canRefresh(await refreshRequestOf(service, name, signal)),
  };
}

async function checkNotHeld(service: Service, { id }: Job, tables: readonly string[]): Promise<void> {
  for (const table of tables) {
    const hold = (await holdsOn(service, table)).find((each) => each.id !== id);
    if (hold)
      throw new AlluviumError(
        "CONCURRENT_TRANSACTION",
        `The job ${hold.id} has copies of the rows of ${table}. Erase when it has ended.`,
      );
  }
}

/** The tables that shared its rows have entries under its id too. */
async function lift({ service, table, signal }: JobContext, id: string): Promise<JobResult> {
  const liftIn = (name: string): Promise<number> =>
    withScratch(service.resources, (engine) => liftErasure({ ...service.lake.owner(name), engine, signal }, id));
  let digests = 0;
  const isOwn = id.startsWith(`${table}~`);
  for (const name of isOwn ? await tableNames(service) : []) if (name !== table) digests += await liftIn(name);
  digests += await liftIn(table);
  if (digests > 0) return { metrics: { digests } };
  throw new AlluviumError(
    "NOT_FOUND",
    `No erase with the id ${id} keeps rows out of this table. Its receipt has the id, as does the side table erased.`,
  );
}

/** An erase that was killed has left its condition behind, and perhaps rows. One that asks for more may yet run. */
async function deleteRequestsFor(
  { work }: Service,
  table: string,
  done: EraseHost["request"],
  own: string,
): Promise<void> {
  const keys = await keysUnder(work, `${ERASES_FOLDER}${table}/`);
  for (const document of keys.filter((key) => key.endsWith(".json") && key !== own)) {
    const other = await readDocument<Partial<typeof done>>(work, document).catch((error: unknown) =>
      hasCode(error, "NOT_FOUND") ? undefined : Promise.reject(error),
    );
    const isDone = other?.where === done.where && (done.landed || !other.landed) && (done.force || !other.force);
    if (isDone) await work.delete(keys.filter((key) => key.startsWith(document)).reverse());
  }
}

/** An export or a query's result cannot be told from one that lacks the rows, so all go. */
async function resultOf(
  { service }: JobContext,
  { request }: EraseHost,
  state: EraseState,
  job: Job,
): Promise<JobResult> {
  const { work, lake } = service;
  const tables = state.tables.length > 0 ? [...state.members.map(({ name }) => name), WHOLE_LAKE] : [];
  const keys: string[] = [];
  for (const table of tables)
    for (const folder of DELETED_WORK_FOLDERS) keys.push(...(await keysUnder(work, `${folder}${table}/`)));
  // The round that is ending may be asked for again.
  const isOwn = (key: string): boolean => job.workflow !== undefined && key.startsWith(job.workflow.folder);
  if (!request.dryRun) await work.delete(keys.filter((key) => !isOwn(key)));
  const receipt = receiptOf(state, {
    id: job.id,
    request,
    exportedFiles: keys.filter((key) => key.startsWith(EXPORTS_FOLDER)).length,
    purgesVersions: lake.log(job.table).store.purgeDeleted !== undefined,
  });
  const [own] = state.tables;
  return {
    version: (!request.dryRun && own?.firstReadableVersion) || undefined,
    rows: own?.rows ?? 0,
    metrics: receipt,
  };
}
