import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { type AddFile, membersOf } from "../protocol/actions.ts";
import { vectorPath } from "../protocol/deletion-vector.ts";
import { fileIdentity, locationOf } from "../protocol/paths.ts";
import { PARALLEL_READS, readCommits } from "./commit.ts";
import type { DeltaLog } from "./delta-log.ts";
import { Timeline } from "./timeline.ts";

/** Past this many files, one listing is cheaper than a request for each. */
const MAX_HEADS = 500;

export interface StoredObject {
  readonly store: ObjectStore;
  readonly key: string;
}

/** Where a log path leads, which may be outside the table. */
export function objectAt(table: ObjectStore, path: string): StoredObject {
  const { root, key } = locationOf(path);
  return { store: root === undefined ? table : table.sibling(root), key };
}

type Stored = Pick<AddFile, "path" | "deletionVector">;

/** The log paths of a data file and of its deletion vector. */
export function pathsOf(file: Stored): string[] {
  const vector = file.deletionVector && vectorPath(file.deletionVector);
  return vector ? [file.path, vector] : [file.path];
}

export async function missingFiles<File extends Stored>(table: ObjectStore, files: readonly File[]): Promise<File[]> {
  const unseen = new Map(files.flatMap(pathsOf).map((path) => [path, objectAt(table, path)]));
  if (unseen.size > MAX_HEADS) {
    const listed = new Set<string>();
    for await (const { key } of table.list("")) listed.add(key);
    for (const [path, { store, key }] of unseen) if (store === table && listed.has(key)) unseen.delete(path);
  }
  await mapConcurrently([...unseen], PARALLEL_READS, async ([path, { store, key }]) => {
    if (await store.head(key)) unseen.delete(path);
  });
  return files.filter((file) => pathsOf(file).some((path) => unseen.has(path)));
}

/** Those of the versions `from` to `to` that vacuum has left whole. The log must be able to rebuild `from`. */
export async function readableVersions(log: DeltaLog, from: number, to: number): Promise<Set<number>> {
  const live = new Set<string>();
  for (const file of await (await log.snapshot()).files()) live.add(fileIdentity(file));
  const retired = (file: AddFile): boolean => !live.has(fileIdentity(file));
  const first: AddFile[] = [];
  for (const file of await (await log.snapshot(from)).files()) if (retired(file)) first.push(file);
  const commits = (await readCommits(log.store, from + 1, to)).map((commit) => commit.actions());
  const later = commits.flatMap((actions) => membersOf(actions, "add").filter(retired));
  const gone = new Set((await missingFiles(log.store, [...first, ...later])).map(fileIdentity));

  const lacking = new Set(first.map(fileIdentity).filter((identity) => gone.has(identity)));
  const readable = new Set(lacking.size === 0 ? [from] : []);
  for (const [at, actions] of commits.entries()) {
    for (const file of membersOf(actions, "remove")) lacking.delete(fileIdentity(file));
    for (const file of membersOf(actions, "add")) if (gone.has(fileIdentity(file))) lacking.add(fileIdentity(file));
    if (lacking.size === 0) readable.add(from + 1 + at);
  }
  return readable;
}

/** A sentence that names the unbroken run of readable versions which ends at the newest. */
export async function describeReadable(log: DeltaLog): Promise<string> {
  const timeline = await Timeline.of(log);
  const readable = await readableVersions(log, timeline.oldest, timeline.latest.version);
  let first = timeline.latest.version;
  while (readable.has(first - 1)) first--;
  return timeline.describe(first);
}

export async function checkFilesExist(log: DeltaLog, version: number, files: readonly Stored[]): Promise<void> {
  const [missing] = await missingFiles(log.store, files);
  if (!missing) return;
  if ((await log.snapshot()).version === version) {
    throw new AlluviumError("CORRUPT_TABLE", `The table's file ${missing.path} is gone. Restore it from a backup.`);
  }
  const message = `Version ${version} needs ${missing.path}, which has been vacuumed. ${await describeReadable(log)}`;
  throw new AlluviumError("VERSION_UNREADABLE", message);
}
