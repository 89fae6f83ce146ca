import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { type AddFile, membersOf } from "../protocol/actions.ts";
import { vectorPath } from "../protocol/deletion-vector.ts";
import { fileIdentity, locationOf } from "../protocol/paths.ts";
import { type Commit, PARALLEL_READS, readCommits } from "./commit.ts";
import type { DeltaLog } from "./delta-log.ts";
import type { Snapshot } from "./snapshot.ts";
import { Timeline } from "./timeline.ts";

/** Past this many files, one listing is cheaper than a request for each. */
const MAX_HEADS = 500;
/** A listing gives a thousand keys a request, but one request at a time, so it pays up to this many keys for each file. */
const LISTED_PER_FILE = 30;
/** How far back an error's advice looks. */
const VERSIONS_DESCRIBED = 1000;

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
    const wanted = [...unseen.values()].flatMap(({ store, key }) => (store === table ? [key] : []));
    const listed = await keysAround(table, wanted.sort());
    for (const [path, { store, key }] of unseen) if (store === table && listed.has(key)) unseen.delete(path);
  }
  await mapConcurrently([...unseen], PARALLEL_READS, async ([path, { store, key }]) => {
    if (await store.head(key)) unseen.delete(path);
  });
  return files.filter((file) => pathsOf(file).some((path) => unseen.has(path)));
}

/** The keys from the first of `sorted` to the last, or as many of them as are worth listing. */
async function keysAround(table: ObjectStore, sorted: readonly string[]): Promise<Set<string>> {
  const listed = new Set<string>();
  for await (const { key } of table.list("", { startAfter: sorted[0]?.slice(0, -1) })) {
    if (key > (sorted.at(-1) ?? "") || listed.add(key).size > sorted.length * LISTED_PER_FILE) break;
  }
  return listed;
}

/** Those versions of some consecutive commits that vacuum has left whole. The log must be able to rebuild them. */
export async function readableVersions(log: DeltaLog, latest: Snapshot, all: readonly Commit[]): Promise<Set<number>> {
  const commits = all.slice(all.findLastIndex(({ isErased }) => isErased) + 1);
  const last = commits.at(-1)?.version ?? latest.version;
  const retired = last === latest.version ? [] : await retiredFiles(await log.snapshot(last), latest);
  const newestFirst = commits.map((commit) => ({ version: commit.version, actions: commit.actions() })).reverse();
  const removed = newestFirst.slice(0, -1).flatMap(({ actions }) => membersOf(actions, "remove"));
  const gone = new Set((await missingFiles<Stored>(log.store, [...retired, ...removed])).map(fileIdentity));

  const lacking = new Set(retired.map(fileIdentity).filter((identity) => gone.has(identity)));
  const readable = new Set<number>();
  for (const { version, actions } of newestFirst) {
    if (lacking.size === 0) readable.add(version);
    const removes = membersOf(actions, "remove").map(fileIdentity);
    // An add that changes no data and replaces nothing only restates a file that the version before had too.
    for (const file of membersOf(actions, "add"))
      if (file.dataChange || removes.length > 0) lacking.delete(fileIdentity(file));
    for (const identity of removes) if (gone.has(identity)) lacking.add(identity);
  }
  return readable;
}

async function retiredFiles(old: Snapshot, latest: Snapshot): Promise<AddFile[]> {
  const [live, retired] = [new Set<string>(), [] as AddFile[]];
  for (const file of await latest.files()) live.add(fileIdentity(file));
  for (const file of await old.files()) if (!live.has(fileIdentity(file))) retired.push(file);
  return retired;
}

/** A sentence that names the unbroken run of readable versions which ends at the newest. */
export async function describeReadable(log: DeltaLog): Promise<string> {
  const timeline = await Timeline.of(log);
  const newest = timeline.latest.version;
  const start = Math.min(newest, await timeline.startOfRun(newest, VERSIONS_DESCRIBED));
  const from = (await timeline.firstRebuildable(start, newest)) ?? newest;
  const commits = from < newest ? await readCommits(log.store, from, newest) : [];
  const readable = await readableVersions(log, timeline.latest, commits);
  let first = newest;
  while (readable.has(first - 1)) first--;
  return `${await timeline.describe(first)}${newest - first + 1 < VERSIONS_DESCRIBED ? "" : " Older ones may be too."}`;
}

export async function checkFilesExist(log: DeltaLog, version: number, files: readonly Stored[]): Promise<void> {
  const [missing] = await missingFiles(log.store, files);
  if (!missing) return;
  if ((await log.snapshot()).version === version) {
    throw new AlluviumError(
      "CORRUPT_TABLE",
      `The table's file ${missing.path} is gone. Restore it from a backup, or give up its rows with repair (FSCK REPAIR TABLE).`,
    );
  }
  const message = `Version ${version} needs ${missing.path}, which has been vacuumed. ${await describeReadable(log)}`;
  throw new AlluviumError("VERSION_UNREADABLE", message);
}
