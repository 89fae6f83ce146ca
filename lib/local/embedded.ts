import { statfs } from "node:fs/promises";
import { availableParallelism, totalmem } from "node:os";
import type { ApiResponse } from "../service/api/problem.ts";
import { type Handlers, TIMEOUT_SECONDS } from "../service/handlers.ts";
import type { NextRound } from "../service/job-runner/steps.ts";
import { jobAddress } from "../service/jobs/job.ts";
import { Lake } from "../service/lake.ts";
import type { LandedObject } from "../service/landing/landing-bucket.ts";
import { isIgnored } from "../service/landing/routing.ts";
import { RecordTable } from "../service/records/record-table.ts";
import type { Resources } from "../service/scratch.ts";
import type { Service, Workflow } from "../service/service.ts";
import { allSettings, type Settings, type TableSettings } from "../service/settings/index.ts";
import { LocalStore } from "../storage/local.ts";
import { type DataFolder, lockDataFolder, openDataFolder, publishAddress } from "./data-folder.ts";
import { INBOX_TABLE, LOCK_TABLE, startDynamoDb } from "./dynamodb.ts";
import { FolderBucket } from "./folder-bucket.ts";
import { createGateway } from "./gateway.ts";
import { liveSettings } from "./live-settings.ts";
import { listen, stopListening } from "./loopback.ts";
import { type Invoke, LocalQueues } from "./queues.ts";
import { isStillRetrying } from "./retries.ts";
import { runTimers } from "./timers.ts";
import { watchBucket } from "./watcher.ts";
import { WorkBucket } from "./work-bucket.ts";
import { LocalWorkflow } from "./workflow.ts";

/** The limits on files follow the budget, and must not shrink because a disk is low. */
const LEAST_DISK_BUDGET = 8 * 2 ** 30;

export interface EmbeddedOptions {
  readonly handlers: Handlers;
  readonly data: string;
  /** A settings file, or several to lay over each other. Without one, every table is an append table. */
  readonly config?: string | readonly string[];
  /** Whether that file may be absent at the start. */
  readonly isConfigOptional?: boolean;
  /** @default any free port */
  readonly port?: number;
  /** Whether to watch the landing folder, run the timers and serve other commands. Otherwise it does only as asked. */
  readonly resident?: boolean;
  /** The bytes that one task of a job reads. Without it, files load in one piece however large they are. */
  readonly taskSize?: number;
  readonly observe: Service["observe"];
}

export interface Embedded {
  readonly url: string;
  readonly folder: DataFolder;
  readonly landing: FolderBucket;
  readonly invoke: Invoke;
  /** Delivers the notifications that S3 would. */
  announce(objects: readonly LandedObject[]): void;
  idle(): Promise<void>;
  /** Lets the work in hand end. What is left is done after the next start. */
  close(): Promise<void>;
}

/** Runs the whole service in this process, on one folder. Fails with `DATA_FOLDER_BUSY` if another has that folder. */
export async function startEmbedded(options: EmbeddedOptions): Promise<Embedded> {
  const { handlers, observe } = options;
  const onError = (error: unknown): void => observe({ kind: "failed", during: "register", error });
  const live = liveSettings({ paths: [options.config ?? []].flat(), isOptional: options.isConfigOptional }, onError);
  const settings = (): Settings => live().settings;
  const folder = await openDataFolder(options.data);
  const stopping = new AbortController();
  const cleanups = [await lockDataFolder(folder)];
  const close = async (): Promise<void> => {
    stopping.abort();
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  };

  try {
    const dynamodb = await startDynamoDb(folder.dynamodb);
    cleanups.push(dynamodb.close);
    const invoke: Invoke = (name, event) => {
      const endsAt = Date.now() + TIMEOUT_SECONDS[name] * 1000;
      let isStarted = false;
      // A handler that is told it has no time left begins no further batch.
      const getRemainingTimeInMillis = (): number => (isStarted && stopping.signal.aborted ? 0 : endsAt - Date.now());
      const reply = handlers[name](name === "job" ? forJobs : service, event as never, { getRemainingTimeInMillis });
      isStarted = true;
      reply.catch((error: unknown) => observe({ kind: "failed", during: name, error }));
      return reply;
    };
    const landing = await FolderBucket.open(folder);
    const work = new WorkBucket(folder.work);
    const queues = new LocalQueues(invoke, new LocalStore(folder.jobs), stopping.signal, options.resident);
    const workflow = new LocalWorkflow({
      runStep: (step) => invoke("job", step) as Promise<NextRound>,
      work,
      executions: new LocalStore(folder.executions),
      signal: stopping.signal,
      deliveries: options.resident ? Infinity : undefined,
    });
    const parts = {
      landing,
      lake: new Lake(new LocalStore(folder.lake), { client: dynamodb.client, tableName: LOCK_TABLE }),
      work,
      records: new RecordTable(dynamodb.client, INBOX_TABLE),
      purgeRecords: dynamodb.compact,
      queues,
      resources: await resourcesOf(folder),
      taskBytes: options.taskSize,
      now: Date.now,
      observe,
    };
    const serviceWith = (workflow: Workflow | undefined): Service => ({
      ...parts,
      workflow,
      get settings() {
        return options.resident ? settings() : withoutCommitIntervals(settings());
      },
      get settingsProblem() {
        return live().problem;
      },
    });
    // With a workflow, large loads become jobs, which on one computer only slows them.
    const service = serviceWith(options.taskSize === undefined ? undefined : workflow);
    // A job may have been started by an earlier process, which had a task size.
    const forJobs = serviceWith(workflow);
    const idle = (): Promise<void> => queues.idle(workflow);
    cleanups.push(idle);

    const gateway = createGateway(
      (event) => invoke("api", event) as Promise<ApiResponse>,
      (key) => work.open(key),
      () => isStillRetrying(service, idle),
    );
    const url = await listen(gateway, options.port ?? 0);
    work.gatewayUrl = url;
    cleanups.push(() => stopListening(gateway));

    const announce = (objects: readonly LandedObject[]): void => queues.announce(objects);
    queues.announceDeleted(await deletedKeys(landing, settings()));
    // A command's own service leaves other commands' jobs alone, but a table's files wait behind its unfinished load.
    const isResumed = async (id: string): Promise<boolean> => options.resident || (await isPartOfBatch(service, id));
    await queues.resumeJobs(isResumed);
    await workflow.resume(isResumed);
    if (options.resident) {
      const { ended: watching } = await watchBucket(
        landing,
        {
          isWanted: (key) => !isIgnored(settings(), key),
          announce,
          onDeleted: (key) => queues.announceDeleted([key]),
          onError,
        },
        stopping.signal,
      );
      const timing = runTimers(settings, invoke, stopping.signal);
      cleanups.push(
        () => watching,
        () => timing,
      );
      await Promise.all([work.expireExports(), publishAddress(folder, url)]);
    }
    return { url, folder, landing, invoke, announce, idle, close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function isPartOfBatch({ records }: Service, id: string): Promise<boolean> {
  const type = (await records.get(jobAddress(id)))?.request.type;
  return type === "load" || type === "rewrite";
}

/** Those that may have been deleted while nothing watched, in the tables that care. */
async function deletedKeys(landing: FolderBucket, settings: Settings): Promise<string[]> {
  const keys = new Set<string>();
  if (allSettings(settings).some(({ onDelete }) => onDelete === "unload"))
    for await (const { key, deletedAt } of landing.versions("")) if (deletedAt !== undefined) keys.add(key);
  return [...keys];
}

/** A command's own service ends with the command, so nothing would load the files later. */
function withoutCommitIntervals({ defaults, tables, ...rest }: Settings): Settings {
  const atOnce = ({ minCommitInterval: _, ...table }: TableSettings): TableSettings => table;
  const entries = Object.entries(tables).map(([name, table]) => [name, atOnce(table)]);
  return { ...rest, defaults: defaults && atOnce(defaults), tables: Object.fromEntries(entries) };
}

async function resourcesOf({ lake, scratch }: DataFolder): Promise<Resources> {
  const { bavail, bsize } = await statfs(lake);
  return {
    // Several invocations share this process, and the engine spills to disk beyond its limit.
    memoryLimit: Math.floor(Math.min(totalmem(), process.constrainedMemory() || totalmem()) / 4),
    threads: availableParallelism(),
    scratchFolder: scratch,
    diskBudget: Math.max(LEAST_DISK_BUDGET, Math.floor(bavail * bsize * 0.9)),
    sharesDisk: true,
  };
}
