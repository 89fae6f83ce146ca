import { posix } from "node:path";
import { AlluviumError } from "../../errors.ts";
import type { ObjectInfo } from "../../storage/object-store.ts";
import { parseDuration } from "../../units.ts";
import { ProgressMeter } from "../engine/progress.ts";
import { ICEBERG_FOLDER } from "../iceberg/metadata.ts";
import { readCommit } from "../log/commit.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { intendedKeys, withIntent } from "../log/intents.ts";
import { LOG_FOLDER, listLog } from "../log/listing.ts";
import { pathsOf } from "../log/readability.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { listTags, taggedSnapshot } from "../log/tags.ts";
import { membersOf, type RemoveFile, totalSize } from "../protocol/actions.ts";
import { checkWritable } from "../protocol/features.ts";
import { CHANGE_FOLDER, decodePath, locationOf } from "../protocol/paths.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { type CommitOptions, type Transacted, transact } from "../transaction/transact.ts";

const DELETED_PER_REPORT = 10_000;

export interface VacuumOptions extends CommitOptions {
  /** How long removed files are kept, as in `7d`. @default the table's `delta.deletedFileRetentionDuration`, or 7 days */
  readonly retain?: string;
  /** Allows less than the table's retention, which can break running readers and writers. @default false */
  readonly force?: boolean;
  /** Only lists what would go. @default false */
  readonly dryRun?: boolean;
}

export type VacuumMetrics = Readonly<Record<"numDeletedFiles" | "sizeOfDataToDelete", number>>;

export interface Vacuumed extends Transacted<VacuumMetrics> {
  /** Relative to the table. */
  readonly files: readonly string[];
}

export async function vacuum(log: DeltaLog, options: VacuumOptions): Promise<Vacuumed> {
  const first = await log.snapshot();
  checkWritable(first.protocol);
  const least = first.definition.property("deletedFileRetentionDuration");
  const retain = options.retain === undefined ? least : parseDuration(options.retain);
  if (retain < least && !options.force) {
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `A retention of ${options.retain} is below the table's ${least / 3_600_000} hours, and could delete files that a ` +
        "reader or writer still needs. Force it if none is running, or lower delta.deletedFileRetentionDuration.",
    );
  }
  const cutoff = Date.now() - retain;
  const old = await oldObjects(log, first.definition, cutoff);
  const unneeded = async (objects: readonly ObjectInfo[]): Promise<[Snapshot, ObjectInfo[]]> => {
    // The log is read after the listing, so that it knows every file that was committed by then.
    const snapshot = options.dryRun ? await log.snapshot() : ((await log.latestForWriting()) ?? log.notFound());
    const needed = await neededFiles(log, snapshot, cutoff, retain > least);
    return [snapshot, objects.filter(({ key }) => !needed.has(key))];
  };
  let [snapshot, doomed] = await unneeded(old);
  const keysOf = (objects: readonly ObjectInfo[]): string[] => objects.map(({ key }) => key);
  if (snapshot.definition.writesIceberg && !options.dryRun)
    await (await import("../iceberg/expire.ts")).expireSnapshots(log, cutoff);
  if (doomed.length > 0 && !options.dryRun)
    await withIntent(log.store, "delete", keysOf(doomed), async () => {
      const kept = await intendedKeys(log.store, "keep");
      [snapshot, doomed] = await unneeded(doomed.filter(({ key }) => !kept.has(key)));
      const progress = new ProgressMeter(options.onProgress);
      for (let at = 0; at < doomed.length; at += DELETED_PER_REPORT) {
        const keys = keysOf(doomed.slice(at, at + DELETED_PER_REPORT));
        await log.store.delete(keys);
        progress.add({ filesDeleted: keys.length });
      }
    });
  const files = keysOf(doomed);
  const metrics = { numDeletedFiles: files.length, sizeOfDataToDelete: totalSize(doomed) };
  if (options.dryRun || files.length === 0)
    return { version: snapshot.version, committed: false, metrics, snapshot, files };

  const parameters = { status: "COMPLETED", specifiedRetentionMillis: retain };
  return {
    ...(await transact(log, options, async () => ({
      operation: "VACUUM END",
      parameters,
      metrics,
      actions: [],
      force: true,
    }))),
    files,
  };
}

/** Leaves out hidden folders, Iceberg's metadata while it is kept up, and other tables kept inside this one's folder. */
export async function oldObjects(log: DeltaLog, definition: TableDefinition, cutoff: number): Promise<ObjectInfo[]> {
  const partitions = definition.partitionFields.map((field) => `${definition.physicalName(field)}=`);
  const isHidden = (name: string): boolean =>
    /^[._]/.test(name) && name !== CHANGE_FOLDER && !partitions.some((prefix) => decodePath(name).startsWith(prefix));
  const old: ObjectInfo[] = [];
  const innerTables = new Set<string>();
  for await (const object of log.store.list("")) {
    const inner = object.key.indexOf(`/${LOG_FOLDER}`);
    if (inner > 0) innerTables.add(object.key.slice(0, inner + 1));
    if (definition.writesIceberg && object.key.startsWith(ICEBERG_FOLDER)) continue;
    if (object.modifiedAt <= cutoff && !object.key.endsWith("/") && !object.key.split("/").some(isHidden))
      old.push(object);
  }
  const roots = [...innerTables];
  return old.filter(({ key }) => !roots.some((root) => key.startsWith(root)));
}

type NeededFile = Pick<RemoveFile, "path" | "deletionVector">;

async function neededFiles(
  log: DeltaLog,
  snapshot: Snapshot,
  cutoff: number,
  pastTombstones: boolean,
): Promise<NeededFiles> {
  const needed = new NeededFiles();
  needed.add(await snapshot.files());
  needed.add((await snapshot.tombstones()).filter((file) => (file.deletionTimestamp ?? 0) > cutoff));
  // Checkpoints forget tombstones after the table's own retention, but the commits still have them.
  const commits = pastTombstones ? (await listLog(log.store)).commits : [];
  for (const { version } of commits.filter(({ modifiedAt }) => modifiedAt > cutoff))
    needed.add(membersOf((await readCommit(log.store, version)).actions(), "remove"));
  for (const tag of await listTags(log, snapshot)) needed.add(await (await taggedSnapshot(log, tag)).files());
  return needed;
}

/** The objects that some data files and their deletion vectors are. */
export class NeededFiles {
  readonly #keys = new Set<string>();
  readonly #names = new Set<string>();

  add(files: Iterable<NeededFile>): void {
    // An absolute path may lead back into this table under another spelling, so its name alone protects it.
    for (const file of files)
      for (const { root, key } of pathsOf(file).map(locationOf)) {
        if (root === undefined) this.#keys.add(posix.normalize(key));
        else this.#names.add(key);
      }
  }

  has(key: string): boolean {
    return this.#keys.has(key) || this.#names.has(posix.basename(key));
  }
}
