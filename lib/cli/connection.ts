import { setTimeout as sleep } from "node:timers/promises";
import { mapConcurrently } from "../concurrently.ts";
import { AlluviumError, type ErrorCode, messageOf } from "../errors.ts";
import { type Attachment, attach } from "../local/attach.ts";
import type { ResponseOf } from "../service/api/routes.ts";
import { fileIdOf } from "../service/inbox/files.ts";
import type { FileReport } from "../service/inbox/reports.ts";
import { type ApiClient, apiClient } from "./api-client.ts";
import { printable } from "./output.ts";
import { checkTableName, configOf, type LoadHandlers, type ServiceOptions } from "./service-options.ts";

const DEPLOYED_POLL_MS = 2000;

/** One command's use of one table in a service. */
export interface Connection extends Omit<Attachment, "close" | "landing">, AsyncDisposable {
  /** Absent for a deployed stack. */
  readonly landing?: Attachment["landing"];
  readonly api: ApiClient;
  /** Waits until none of `files` is pending. Fails if loading cannot go on. */
  settled(files: readonly Pick<FileReport, "id" | "key">[]): Promise<FileReport[]>;
  /** Waits for a job to succeed. Fails likewise. */
  finished(job: { readonly id: string }): Promise<ResponseOf<"GET /jobs/{id}">>;
}

export async function connect(table: string, options: ServiceOptions, loadHandlers: LoadHandlers): Promise<Connection> {
  checkTableName(table);
  const startedAt = Date.now();
  let failure: unknown;
  const { close, ...attachment } = options.api
    ? deployed(options.api)
    : await attach(
        {
          handlers: await loadHandlers(),
          data: options.data,
          config: configOf(options),
          observe: (event) => {
            if (event.kind !== "failed") return;
            if ((event.table ?? table) === table) failure = event.error;
            else console.error(printable(`${event.table}: ${messageOf(event.error)}`));
          },
        },
        () => console.error(`Waiting for another alluvium command to finish with ${options.data}.`),
      );
  if (attachment.isShared && options.config && !options.api)
    console.error("alluvium dev is running on this folder, so its settings apply.");
  const api = apiClient(attachment.url);

  const checkProgress = async (rest = "The files have landed and stay pending."): Promise<void> => {
    const { problem } = (await api("GET /tables/{table}", { table }).catch(() => undefined))?.backlog ?? {};
    if (problem && Date.parse(problem.at) >= startedAt)
      throw new AlluviumError(problem.code as ErrorCode, `${problem.message} ${rest}`);
    // A service of our own has nothing left to run, so waiting longer would not help.
    if (!attachment.isShared) throw failure ?? new AlluviumError("CANCELLED", `Loading ran out of time. ${rest}`);
  };
  const settled: Connection["settled"] = async (files) => {
    const reports = new Map<string, FileReport>();
    for (;;) {
      await attachment.pause();
      const waiting = files.filter(({ id }) => !reports.has(id));
      const pages = await mapConcurrently(waiting, 8, ({ key }) =>
        api("GET /tables/{table}/files", { table, query: { key } }),
      );
      const found = new Map(pages.flatMap((page) => page.files).map((report) => [report.id, report]));
      for (const report of found.values()) if (report.state !== "pending") reports.set(report.id, report);
      const known = files.flatMap(({ id }) => reports.get(id) ?? []);
      if (known.length === files.length) return known;
      checkStillThere(
        attachment,
        waiting.filter(({ id }) => !found.has(id)),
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
function checkStillThere(
  { landing }: Pick<Connection, "landing">,
  unregistered: readonly Pick<FileReport, "id" | "key">[],
): void {
  if (!landing) return;
  for (const { id, key } of unregistered) {
    const current = landing.current(key);
    if (!current || fileIdOf(current) !== id)
      throw new AlluviumError("NOT_FOUND", `${key} was replaced before it was loaded. Land it again.`);
  }
}
