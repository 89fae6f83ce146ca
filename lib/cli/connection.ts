import { setTimeout as sleep } from "node:timers/promises";
import { mapConcurrently } from "../concurrently.ts";
import { AlluviumError, type ErrorCode, messageOf } from "../errors.ts";
import { type Attachment, attach } from "../local/attach.ts";
import type { ResponseOf } from "../service/api/routes.ts";
import { fileIdOf } from "../service/inbox/file-records.ts";
import type { FileReport } from "../service/inbox/reports.ts";
import { type ApiClient, apiClient } from "./api-client.ts";
import { printable } from "./output.ts";
import { checkTableName, configOf, type LoadHandlers, type ServiceOptions } from "./service-options.ts";

const DEPLOYED_POLL_MS = 2000;
/** How long a running service may take to notice a marker. */
const MARKER_NOTICED_MS = 5000;

/** Of the connection's own table, unless it names another. */
export type AwaitedFile = Pick<FileReport, "id" | "key"> & { readonly table?: string };

/** One command's use of one table in a service. */
export interface Connection extends Omit<Attachment, "close" | "landing">, AsyncDisposable {
  /** Absent for a deployed stack. */
  readonly landing?: Attachment["landing"];
  readonly api: ApiClient;
  /** Waits until none of `files` is pending, nor waits for a marker that has landed. Fails if loading cannot go on. */
  settled(files: readonly AwaitedFile[], hasMarker?: boolean): Promise<FileReport[]>;
  /** Waits for a job to succeed. Fails likewise. */
  finished(job: { readonly id: string }): Promise<ResponseOf<"GET /jobs/{id}">>;
}

export async function connect(
  table: string | undefined,
  options: ServiceOptions,
  loadHandlers: LoadHandlers,
): Promise<Connection> {
  if (table !== undefined) checkTableName(table);
  const startedAt = Date.now();
  const watched = new Set(table === undefined ? [] : [table]);
  let failure: unknown;
  const { close, ...attachment } = options.api
    ? deployed(options.api)
    : await attach(
        {
          handlers: await loadHandlers(),
          data: options.data,
          config: configOf(options),
          taskSize: options.taskSize,
          observe: (event) => {
            if (event.kind !== "failed") return;
            if (event.table === undefined || watched.has(event.table)) failure = event.error;
            else console.error(printable(`${event.table}: ${messageOf(event.error)}`));
          },
        },
        () => console.error(`Waiting for another alluvium command to finish with ${options.data}.`),
      );
  if (attachment.isShared && (options.config || options.taskSize) && !options.api)
    console.error("alluvium dev is running on this folder, so its settings apply.");
  const api = apiClient(attachment.url);

  const backlogs = async (): Promise<ResponseOf<"GET /tables/{table}">["backlog"][]> => {
    const tables = await mapConcurrently([...watched], 4, (name) =>
      api("GET /tables/{table}", { table: name }).catch(() => undefined),
    );
    return tables.flatMap((each) => each?.backlog ?? []);
  };
  const checkProgress = async (rest = "The files have landed and stay pending."): Promise<void> => {
    for (const { problem } of await backlogs())
      if (problem && Date.parse(problem.at) >= startedAt)
        throw new AlluviumError(problem.code as ErrorCode, `${problem.message} ${rest}`);
    // A service of our own has nothing left to run, so waiting longer would not help.
    if (!attachment.isShared) throw failure ?? new AlluviumError("CANCELLED", `Loading ran out of time. ${rest}`);
  };
  const settled: Connection["settled"] = async (files, hasMarker = false) => {
    const [reports, since] = [new Map<AwaitedFile, FileReport>(), Date.now()];
    for (const file of files) watched.add(file.table ?? (table as string));
    for (;;) {
      await attachment.pause();
      const mayBeTaken =
        hasMarker &&
        attachment.isShared &&
        (Date.now() < since + MARKER_NOTICED_MS || (await backlogs()).some((each) => each.files > 0));
      const open = files.filter((file) => !reports.has(file));
      const found = await mapConcurrently(open, 8, async (file) => {
        const page = await api("GET /tables/{table}/files", { table: file.table ?? table, query: { key: file.key } });
        const report = page.files.find(({ id }) => id === file.id);
        if (report && report.state !== "pending" && !(report.state === "waiting" && mayBeTaken))
          reports.set(file, report);
        return report;
      });
      if (reports.size === files.length) return files.map((file) => reports.get(file) as FileReport);
      // Files that the settings hold back stay pending until somebody acts.
      const isHeld = async (file: AwaitedFile): Promise<boolean> =>
        (await api("GET /tables/{table}", { table: file.table ?? table })).backlog.problem?.code === "REBUILD_NEEDED";
      const waiting = open.flatMap((file, at) => (reports.has(file) ? [] : { file, report: found[at] }));
      const tables = [...new Map(waiting.map(({ file }) => [file.table, file])).values()];
      if (waiting.every(({ report }) => report) && (await mapConcurrently(tables, 4, isHeld)).every(Boolean))
        return files.map((file) => reports.get(file) ?? (found[open.indexOf(file)] as FileReport));
      checkStillThere(
        attachment,
        open.filter((_, at) => !found[at]),
      );
      await checkProgress();
    }
  };
  const finished: Connection["finished"] = async ({ id }) => {
    for (;;) {
      await attachment.pause();
      const job = await api("GET /jobs/{id}", { id });
      if (job.error) throw new AlluviumError(job.error.code as ErrorCode, job.error.message);
      if (job.state === "succeeded") return job;
      await checkProgress(`The job ${id} goes on when that is put right.`);
    }
  };
  return { ...attachment, api, settled, finished, [Symbol.asyncDispose]: close };
}

function deployed(url: string): Omit<Attachment, "landing"> & { landing?: undefined } {
  return { url, isShared: true, announce: () => {}, pause: () => sleep(DEPLOYED_POLL_MS), close: async () => {} };
}

/** The watcher never reports a version that was replaced before it had lain still, so nobody should wait for it. */
function checkStillThere({ landing }: Pick<Connection, "landing">, unregistered: readonly AwaitedFile[]): void {
  if (!landing) return;
  for (const { id, key } of unregistered) {
    const current = landing.current(key);
    if (!current || fileIdOf(current) !== id)
      throw new AlluviumError("NOT_FOUND", `${key} was replaced before it was loaded. Land it again.`);
  }
}
