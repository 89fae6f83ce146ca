/** The job that erases rows from everything that the service keeps. */

import { rm } from "node:fs/promises";
import { AlluviumError, hasCode } from "../../errors.ts";
import {
  type ErasedTable,
  eraseFromLake,
  type LakeErasure,
  type LandedCopy,
  liftErasure,
  type ScannedFile,
} from "../../load/undo/index.ts";
import type { Deadline } from "../deadline.ts";
import { downloadFile } from "../inbox/file-content.ts";
import { type FileRecord, placeOf, recordAddress } from "../inbox/file-records.ts";
import type { KnownFile } from "../inbox/ledger.ts";
import { allFiles } from "../inbox/ledger.ts";
import { loadSettingsOf, withLastSettings } from "../inbox/load-settings.ts";
import { followLog } from "../inbox/log-notes.ts";
import { originOf } from "../ingest/fetch-files.ts";
import { loadLimitsOf } from "../ingest/limits.ts";
import { refreshComputed } from "../ingest/refresh-computed.ts";
import { ERASES_FOLDER, EXPORTS_FOLDER, type Job, type JobResult, TASKS_FOLDER, WHOLE_LAKE } from "../jobs/job.ts";
import { MAX_LISTED_FILES, type Receipt, receiptNotes } from "../jobs/receipt.ts";
import type { EraseRequest, StoredErase } from "../jobs/requests.ts";
import { holdsOn } from "../jobs/vacuum-holds.ts";
import { routeOf } from "../landing/routing.ts";
import { readDocument } from "../records/documents.ts";
import { withScratch } from "../scratch.ts";
import type { Service } from "../service.ts";
import { downstreamOf } from "../settings/dependencies.ts";
import { settingsOf } from "../settings/index.ts";

const WITHHELD = "The reason was removed, since it may have quoted an erased row.";

export async function runErase(
  given: Service,
  { id, table }: Job,
  { document }: StoredErase,
  deadline: Deadline,
): Promise<JobResult> {
  const service = await withLastSettings(given, table);
  if (!(await service.work.head(document)))
    throw new AlluviumError("CANCELLED", "A later erase with the same condition has done this one's work.");
  const request = await readDocument<EraseRequest>(service.work, document);
  const memberOf = (name: string): ErasedTable => ({
    name,
    ...service.lake.owner(name),
    settings: loadSettingsOf(service, name),
  });
  if ("lift" in request) {
    const digests = await withScratch(service.resources, (engine) =>
      liftErasure({ ...memberOf(table), engine }, request.lift),
    );
    return { metrics: { digests } };
  }
  const { where, dryRun = false, force, next = "" } = request;
  const names = [table, ...downstreamOf(service.settings, table)];
  if (!dryRun) for (const name of names) await checkNotHeld(service, name);
  await followLog(service, table, { isLastChance: true });

  const files = (await allFiles(service, table)).filter((file) => file.isKept && placeOf(file) > next);
  const landed = new LandedFiles(service, files, deadline);
  const erased = await withScratch(service.resources, (engine) =>
    eraseFromLake({
      id,
      where,
      dryRun,
      force,
      engine,
      signal: deadline.signal,
      table: memberOf(table),
      followers: names.slice(1).map(memberOf),
      refresh: async (name, afresh) => void (await refreshComputed(service, name, deadline.signal, afresh)),
      landed: (newPath, ids) => landed.download(newPath, ids),
      discard: request.landed ? (file, copy) => landed.discard(file, copy, dryRun) : undefined,
    }),
  );
  const isDone = !dryRun && erased.tables.length > 0;
  if (isDone) await landed.withholdReports(erased.landed);
  if (isDone) await deleteRequestsFor(service, table, where, document);
  const exportedFiles = erased.tables.length > 0 ? await deleteWorkFiles(service, names, dryRun) : 0;
  const found = {
    id,
    dryRun,
    tables: erased.tables,
    keptOutBy: erased.keptOutBy,
    restarted: erased.restarted,
    exportedFiles,
    ...landed.summary(erased.landed),
  };
  const receipt: Receipt = {
    ...found,
    ...receiptNotes(found, service.lake.log(table).store.purgeDeleted !== undefined),
  };
  return {
    version: (isDone && erased.tables[0]?.firstReadableVersion) || undefined,
    rows: erased.tables[0]?.rows ?? 0,
    metrics: receipt,
  };
}

/** An erase that was killed has left its condition behind. */
async function deleteRequestsFor({ work }: Service, table: string, where: string, own: string): Promise<void> {
  for await (const { key } of work.list(`${ERASES_FOLDER}${table}/`)) {
    const other = await readDocument<{ where?: string }>(work, key).catch((error: unknown) =>
      hasCode(error, "NOT_FOUND") ? undefined : Promise.reject(error),
    );
    if (key !== own && other?.where === where) await work.delete([key]);
  }
}

async function checkNotHeld(service: Service, table: string): Promise<void> {
  const [hold] = await holdsOn(service, table);
  if (hold)
    throw new AlluviumError(
      "CONCURRENT_TRANSACTION",
      `The job ${hold.id} has copies of the rows of ${table}. Erase when it has ended.`,
    );
}

/** An export or a query's result cannot be told from one that lacks the rows, so all go. Returns how many files those had. */
async function deleteWorkFiles({ work }: Service, tables: readonly string[], dryRun: boolean): Promise<number> {
  const keys: string[] = [];
  for (const folder of [...tables, WHOLE_LAKE].flatMap((table) => [
    `${EXPORTS_FOLDER}${table}/`,
    `${TASKS_FOLDER}${table}/`,
  ]))
    for await (const { key } of work.list(folder)) keys.push(key);
  if (!dryRun) await work.delete(keys);
  return keys.filter((key) => key.startsWith(EXPORTS_FOLDER)).length;
}

/** The landed files that one erase reads. */
class LandedFiles {
  readonly #byId: Map<string, KnownFile>;
  readonly #actions = new Map<string, "deleted" | "redacted">();
  /** Those that it has come to, whether or not it could read them. */
  #reached = 0;

  constructor(
    private readonly service: Service,
    private readonly files: readonly KnownFile[],
    private readonly deadline: Deadline,
  ) {
    this.#byId = new Map(files.map((file) => [file.id, file]));
  }

  async *download(newPath: () => string, ids?: readonly string[]): AsyncGenerator<ScannedFile> {
    for (const file of ids?.map((id) => this.#byId.get(id) as KnownFile) ?? this.files) {
      if (!ids && this.#reached > 0 && !this.deadline.allowsMore()) return;
      if (!ids) this.#reached++;
      if (file.size > loadLimitsOf(this.service).wholeFileBytes) continue;
      const path = newPath();
      try {
        await downloadFile(this.service, file, path);
      } catch (error) {
        if (hasCode(error, "NOT_FOUND")) continue;
        throw error;
      }
      yield {
        ...originOf(settingsOf(this.service.settings, file.table).source, file),
        path,
        hasQuarantinedRows: file.state === "loaded" && Boolean(file.rows?.rejected),
      };
      await rm(path, { force: true });
    }
  }

  /** The record is changed before the object goes, so that its other rows are never out of a rebuild's reach. */
  async discard(id: string, copy: LandedCopy | undefined, dryRun: boolean): Promise<void> {
    this.#actions.set(id, copy ? "redacted" : "deleted");
    if (dryRun) return;
    const { lake, records, landing } = this.service;
    const file = this.#byId.get(id) as KnownFile;
    const { tables } = routeOf(this.service.settings, file.key);
    // Every table that the file feeds loses the object, and so needs the copy.
    for (const table of new Set([file.table, ...tables])) {
      const copies = lake.redactedFiles(table);
      await (copy ? copies.upload(copy.path, id) : copies.delete([id]));
      await copies.purgeDeleted?.();
      const discarded = { copySize: copy?.size };
      await records.update(recordAddress({ ...file, table }), (record) => record && { ...record, discarded });
    }
    await landing.remove(file);
  }

  /** A report's reason and notes may quote a value. */
  async withholdReports(held: LakeErasure["landed"]): Promise<void> {
    await this.service.records.updateEach<FileRecord>(
      this.files
        .filter(({ id, state, notes }) => held.get(id) && (state === "rejected" || notes))
        .map((file) => [
          recordAddress(file),
          (record) =>
            record && { ...record, notes: undefined, reason: record.state === "rejected" ? WITHHELD : record.reason },
        ]),
    );
  }

  summary(held: LakeErasure["landed"]): Pick<Receipt, "landedFiles" | "landedCounts" | "next"> {
    const reached = this.files.slice(0, this.#reached);
    const listed = reached
      .filter(({ id }) => held.get(id) !== 0)
      .map(({ id, key }) => ({
        id,
        key,
        rows: held.get(id) ?? null,
        action: this.#actions.get(id) ?? ("kept" as const),
      }));
    const unread = listed.filter(({ rows }) => rows === null).length;
    const holding = listed.filter(({ rows, action }) => rows && action === "kept").length;
    return {
      landedFiles: listed.slice(0, MAX_LISTED_FILES),
      landedCounts: {
        read: reached.length - unread,
        unread,
        holding,
        deleted: listed.filter(({ action }) => action === "deleted").length,
      },
      next: reached.length < this.files.length ? placeOf(reached.at(-1) as KnownFile) : undefined,
    };
  }
}
