/** The landed versions that an erase reads, and how it deletes one. */

import { createReadStream } from "node:fs";
import type { Snapshot } from "../../delta/log/index.ts";
import { storedDefinition } from "../../delta/protocol/index.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import type { FileReading, KeptFile, RedactedCopy } from "../../load/erase/index.ts";
import { loadReading, type Reading } from "../../load/terms.ts";
import { rereadingOf } from "../../load/undo/index.ts";
import { HIDDEN, UNFINISHED } from "../../patterns.ts";
import { downloadFile, redactedKey } from "../inbox/file-content.ts";
import {
  FILE_STATES,
  type FileLoad,
  type FileRecord,
  fileIdOf,
  newRecord,
  recordAddress,
} from "../inbox/file-records.ts";
import { loadsOf, REASONS } from "../inbox/file-state.ts";
import { allFiles, type KnownFile, listLanded, rankOf, withStandIns } from "../inbox/ledger.ts";
import { loadSettingsOf, withLastSettings } from "../inbox/load-settings.ts";
import { noteRedactedPart } from "../inbox/redacted-parts.ts";
import { digestOf } from "../ingest/fetch-files.ts";
import { originOf } from "../ingest/file-origin.ts";
import { loadLimitsOf } from "../ingest/limits.ts";
import type { ListedObject } from "../landing/landing-bucket.ts";
import { feeds, folderOf, isMarkerOf, routeOf } from "../landing/routing.ts";
import type { Service } from "../service.ts";
import { settingsOf } from "../settings/index.ts";
import { tableNames } from "../tables.ts";

/** It leaves out the record's reason and notes, since it is stored with the job's tasks. */
export interface LandedVersion
  extends KeptFile,
    Pick<FileRecord, "versionId" | "etag" | "landedAt" | "detected" | "discarded" | "sameAs" | "rank"> {
  /** The names of those that it last had. */
  readonly readings: readonly string[];
  readonly setAside?: FileLoad["setAside"];
  /** For one that has no record: whether a backfill would load it. */
  readonly wouldLoad?: boolean;
}

function asVersion(file: KnownFile, more?: Partial<LandedVersion>): LandedVersion {
  const { table, id, key, size, versionId, etag, landedAt, detected, discarded, sameAs, rank, isKept, turns } = file;
  const last = loadsOf(file).at(-1) ?? turns?.findLast(({ loads }) => loads)?.loads?.at(-1);
  return {
    ...{ table, id, key, size, versionId, etag, landedAt, detected, discarded, sameAs, rank, isKept },
    order: rankOf(file, last ?? { readings: [] }),
    counts: loadsOf(file).length > 0,
    isPending: file.state === "pending",
    hasQuarantinedRows: loadsOf(file).length > 0 && Boolean(file.rows?.rejected),
    wasReadOtherwise: new Set(turns?.flatMap(({ loads = [] }) => loads.flatMap(({ readings }) => readings))).size > 1,
    readings: last?.readings ?? [],
    setAside: last?.setAside,
    ...more,
  };
}

const asRecord = (file: KeptFile): FileRecord => {
  const { table, detected, discarded, sameAs, rank } = file as LandedVersion;
  return { ...newRecord(file as LandedVersion, table), detected, discarded, sameAs, rank };
};

/** The key that a temporary or hidden file would have once it is complete. */
function finishedKeyOf(key: string): string {
  const hiddenAt = HIDDEN.exec(key)?.index ?? key.length;
  const name = key
    .slice(folderOf(key).length)
    .replace(/^[._]+/, "")
    .replace(UNFINISHED, "");
  return folderOf(key.slice(0, hiddenAt + 1)) + name;
}

export class LandedFiles {
  readonly #readings = new Map<string, Promise<Reading | undefined>>();
  readonly #lists = new Map<string, Promise<LandedVersion[]>>();
  readonly #tables = new Map<string, Promise<{ own: Service; snapshot: Snapshot }>>();
  #names?: Promise<string[]>;

  constructor(private readonly service: Service) {}

  /** Every version that may hold a table's rows, whether or not the service has heard of it. */
  list(table: string): Promise<LandedVersion[]> {
    const listing = this.#lists.get(table) ?? this.#list(table);
    this.#lists.set(table, listing);
    return listing;
  }

  async #list(table: string): Promise<LandedVersion[]> {
    const service = await withLastSettings(this.service, table);
    const listed = await listLanded(service, table);
    const known = withStandIns(await allFiles(service, table, listed, FILE_STATES));
    const ids = new Set(known.map(({ id }) => id));
    const unregistered = listed.filter((object) => !ids.has(fileIdOf(object)) && object.size > 0);
    return [
      ...known.map((file) => asVersion(file)),
      ...unregistered.flatMap((object) => this.#unregistered(service, table, object)),
    ];
  }

  #unregistered({ settings }: Service, table: string, object: ListedObject): LandedVersion[] {
    const own = settingsOf(settings, table);
    const key = finishedKeyOf(object.key);
    const isOwn = feeds(settings, table, key);
    const isIgnored = !isOwn && feeds({ tables: { [table]: { source: own.source } } }, table, key);
    if (isMarkerOf(own, object.key) || !(isOwn || isIgnored)) return [];
    const wouldLoad = object.isLatest && feeds(settings, table, object.key);
    return [asVersion({ ...newRecord(object, table), isKept: true }, { wouldLoad, isIgnored })];
  }

  /** An erase that was killed may have recorded that some files are gone, and not have deleted them. */
  async deleteDiscarded(table: string): Promise<void> {
    await this.#deleteRemains(
      table,
      (await this.list(table)).filter(({ discarded }) => discarded),
    );
  }

  /** The objects of discarded files, and the copies that earlier erases made of them. */
  async #deleteRemains(table: string, files: readonly Pick<FileRecord, "id" | "key" | "discarded">[]): Promise<void> {
    const { landing, work } = this.service;
    const earlier = files.flatMap(({ id, discarded: { copyNumber = 0 } = {} }) =>
      copyNumber > 0 ? redactedKey({ id, discarded: { copyNumber: copyNumber - 1 } }) : [],
    );
    await work.delete(earlier);
    const ids = new Set(files.map(({ id }) => id));
    const keys = new Set(files.map(({ key }) => key).filter((key) => landing.mayRemove(key)));
    for (const object of await listLanded(this.service, table, [...keys]))
      if (ids.has(fileIdOf(object))) await landing.remove(object);
  }

  async finishDiscarding(file: KeptFile): Promise<"kept" | "deleted" | "redacted"> {
    const record = await this.service.records.get(recordAddress(file));
    const { copyNumber, copySize } = record?.discarded ?? {};
    if (!record || copyNumber === (file as LandedVersion).discarded?.copyNumber) return "kept";
    await this.#deleteRemains(file.table, [record]);
    return copySize === undefined ? "deleted" : "redacted";
  }

  /** A table that no longer takes the key may have taken it once, so every table is asked. */
  async sharersOf(file: KeptFile): Promise<LandedVersion[]> {
    const { records, settings } = this.service;
    this.#names ??= tableNames(this.service);
    const routed = routeOf(settings, file.key).tables;
    const names = [...new Set([...(await this.#names), ...routed])].filter((name) => name !== file.table);
    const found = await records.getEach(names.map((table) => recordAddress({ ...file, table })));
    const { sameAs, discarded, wouldLoad = true } = file as LandedVersion;
    // Their lists may be out of date by now.
    for (const name of names) this.#lists.delete(name);
    return names.flatMap((table, at) => {
      const record = found[at];
      if (record) return asVersion({ ...record, sameAs, isKept: true });
      const fresh = { ...newRecord(file as LandedVersion, table), sameAs, discarded, isKept: true };
      return routed.includes(table) ? asVersion(fresh, { wouldLoad }) : [];
    });
  }

  async readingsOf(file: KeptFile): Promise<{ stored: FileReading[]; today: FileReading }> {
    const { table, readings: names, setAside } = file as LandedVersion;
    const { own, snapshot } = await this.#open(table);
    const settings = loadSettingsOf(own, table);
    const readingOf = (reading: Reading, isStored: boolean): FileReading => ({
      origin: {
        ...originOf(reading.settings.source, { ...asRecord(file), ...(isStored && { readings: names, setAside }) }),
        // A temporary file is of the format, and has the parts, that its name will say.
        ...((file as LandedVersion).wouldLoad === false &&
          originOf(reading.settings.source, { ...asRecord(file), key: finishedKeyOf(file.key) })),
      },
      rereading: rereadingOf(reading, isStored ? "stored" : "new", snapshot.definition, settings.renamed),
    });
    const today = readingOf({ settings, table: storedDefinition(snapshot.definition) }, false);
    const stored = await Promise.all(names.map((name) => this.#reading(table, name)));
    try {
      return {
        today,
        stored: stored.every((each) => each !== undefined) ? stored.map((each) => readingOf(each, true)) : [],
      };
    } catch (error) {
      // A rebuild has given the table other columns since.
      if (hasCode(error, "SCHEMA_MISMATCH")) return { today, stored: [] };
      throw error;
    }
  }

  #open(table: string): Promise<{ own: Service; snapshot: Snapshot }> {
    const open = async (): Promise<{ own: Service; snapshot: Snapshot }> => ({
      own: await withLastSettings(this.service, table),
      snapshot: await this.service.lake.log(table).snapshot(),
    });
    const opening = this.#tables.get(table) ?? open();
    this.#tables.set(table, opening);
    return opening;
  }

  #reading(table: string, name: string): Promise<Reading | undefined> {
    const reading = this.#readings.get(`${table} ${name}`) ?? loadReading(this.service.lake.log(table), name);
    this.#readings.set(`${table} ${name}`, reading);
    return reading;
  }

  async fetch(file: KeptFile, path: string): Promise<boolean> {
    if (file.size > loadLimitsOf(this.service).wholeFileBytes) return false;
    return downloadFile(this.service, asRecord(file), path, { keeps: false }).then(
      () => true,
      (error: unknown) => (hasCode(error, "NOT_FOUND") ? false : Promise.reject(error)),
    );
  }

  checkCanDelete(files: readonly KeptFile[], remedy: string): void {
    const refused = (files as LandedVersion[]).find(
      ({ key, discarded }) => !discarded && !this.service.landing.mayRemove(key),
    );
    if (refused)
      throw new AlluviumError(
        "FORBIDDEN",
        `The service may not delete ${refused.key}, so nothing was erased. ${remedy}`,
      );
  }

  /** The records change before the object goes, so that its other rows are never out of a rebuild's reach. */
  async discard(files: readonly KeptFile[], path: string, copy: RedactedCopy | undefined): Promise<void> {
    const { work, records, settings } = this.service;
    const file = files.at(-1) as LandedVersion;
    const copyNumber = (file.discarded?.copyNumber ?? 0) + 1;
    const after = { ...file, discarded: { copyNumber } };
    if (copy) await work.upload(copy.path, redactedKey(after));
    // The same bytes may land again, and must be known for a repeat.
    const digest = file.discarded ? undefined : await digestOf(createReadStream(path));
    const listed = await listLanded(this.service, file.table, [file.key]);
    const isCurrent = listed.some((object) => object.isLatest && fileIdOf(object) === file.id);
    for (const each of files as LandedVersion[]) {
      const discarded = { copyNumber, copySize: copy?.size, redaction: copy?.redactions[each.table] ?? {} };
      const unheardOf: FileRecord = {
        ...newRecord(each, each.table),
        ...(each.wouldLoad && copy
          ? { state: "rejected", reason: REASONS.redacted }
          : { state: "unloaded", reason: REASONS.discarded }),
      };
      if (settingsOf(settings, each.table).delivery) await noteRedactedPart(records, each);
      await records.update(recordAddress(each), (record = unheardOf) => ({
        ...record,
        digest: record.digest ?? digest,
        discarded: { ...discarded, wasCurrent: record.discarded?.wasCurrent ?? isCurrent },
      }));
    }
    await this.#deleteRemains(file.table, [after]);
  }
}
