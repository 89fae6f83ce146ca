/** Brings a table's Iceberg metadata up to its Delta log. Any number may run at once, and a crash leaves only a lag. */

import { hasCode } from "../../errors.ts";
import { type Commit, readCommits } from "../log/commit.ts";
import type { DeltaLog } from "../log/delta-log.ts";
import { withRowCounts } from "../log/row-counts.ts";
import type { Snapshot } from "../log/snapshot.ts";
import { type Action, membersOf } from "../protocol/actions.ts";
import { erasedAt } from "../protocol/erasure.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { encodeManifestList, type ListedManifest } from "./manifest-files.ts";
import { changeManifests, getAvro, putAvro, retireManifests } from "./manifests.ts";
import {
  deltaVersionOf,
  FIRST_SNAPSHOT_ID,
  type IcebergSnapshot,
  readMetadata,
  type StoredMetadata,
  type TableMetadata,
  withDefinition,
  writeMetadata,
} from "./metadata.ts";
import { idOf } from "./schema.ts";

/** Further behind than this, the versions in between get no snapshots. */
const MAX_COMMITS_REPLAYED = 100;

interface State {
  readonly metadata: TableMetadata;
  readonly manifests: readonly ListedManifest[];
}

/** Returns the newest metadata, which has `target` or a later version. */
export async function mirror(log: DeltaLog, target: Snapshot): Promise<Required<StoredMetadata>> {
  const { store } = log;
  for (;;) {
    const { number, metadata: found } = await readMetadata(store);
    // A table that was copied or made again finds another's metadata in its folder.
    const known = found?.["table-uuid"] === target.metadata.id && found.location === store.location ? found : undefined;
    if (known && versionIn(known) >= target.version) return { number, metadata: known };
    // What is from before an erase may hold the erased values as bounds.
    const history = known?.snapshots.at(-1)?.summary["erased-at"] === erasureOf(target.definition) ? known : undefined;
    const metadata = await catchUp(log, history, target).catch((error: unknown) =>
      hasCode(error, "NOT_FOUND") ? restate(log, undefined, target) : Promise.reject(error),
    );
    if (await writeMetadata(store, number, metadata)) return { number: number + 1, metadata };
  }
}

/** Fails with `NOT_FOUND` if someone has deleted a manifest. */
async function catchUp(log: DeltaLog, known: TableMetadata | undefined, target: Snapshot): Promise<TableMetadata> {
  return (known && (await replay(log, known, target))) ?? restate(log, known, target);
}

function versionIn({ snapshots }: TableMetadata): number {
  return deltaVersionOf(snapshots.at(-1) as IcebergSnapshot);
}

function erasureOf(definition: TableDefinition): string {
  return String(erasedAt(definition) ?? 0);
}

/** Manifests can be kept only while this stays the same. */
function partitioningOf({ partitionFields }: TableDefinition): string {
  return partitionFields.map((field) => `${idOf(field)} ${field.type}`).join();
}

/** One snapshot for each commit since. Undefined if the commits cannot tell what changed. */
async function replay(log: DeltaLog, known: TableMetadata, target: Snapshot): Promise<TableMetadata | undefined> {
  const [from, last] = [versionIn(known) + 1, known.snapshots.at(-1)];
  if (!last || target.version - from >= MAX_COMMITS_REPLAYED) return undefined;
  try {
    const commits = target.commitsFrom(from) ?? (await readCommits(log.store, from, target.version));
    const isRedefined = (commit: Commit): boolean =>
      commit.actions({ skipFiles: true }).some(({ metaData }) => metaData);
    const lastRedefined = commits.findLast(isRedefined)?.version ?? from;
    let state: State = { metadata: known, manifests: await getAvro(log.store, last["manifest-list"]) };
    for (const commit of commits) {
      const { definition } = commit.version >= lastRedefined ? target : await log.snapshot(commit.version);
      if (!definition.isIcebergCompatible || partitioningOf(definition) !== last.summary.partitioning) return undefined;
      state = await withSnapshot(log, state, definition, commit.version, commit.actions());
    }
    return state.metadata;
  } catch (error) {
    if (hasCode(error, "VERSION_UNREADABLE")) return undefined;
    throw error;
  }
}

/** One snapshot that takes the table from the last that is known, if any, to all the files of `target`. */
async function restate(log: DeltaLog, known: TableMetadata | undefined, target: Snapshot): Promise<TableMetadata> {
  const { definition, version } = target;
  const actions = [{ commitInfo: target.lastCommit?.info }, ...Array.from(await target.files(), (add) => ({ add }))];
  const last = known?.snapshots.at(-1);
  const manifests = last ? await getAvro<ListedManifest>(log.store, last["manifest-list"]) : [];
  const state = { metadata: withDefinition(known, definition, log.store.location), manifests };
  return (await withSnapshot(log, state, definition, version, actions, true)).metadata;
}

async function withSnapshot(
  { store }: DeltaLog,
  before: State,
  definition: TableDefinition,
  version: number,
  given: readonly Action[],
  isWhole = false,
): Promise<State> {
  const actions = await withRowCounts(store, definition, given);
  const changes = { added: membersOf(actions, "add"), removed: membersOf(actions, "remove"), isWhole };
  if (changes.added.some((file) => file.deletionVector))
    throw new Error(
      `Version ${version} has a deletion vector, which Iceberg would ignore. Run REORG TABLE ... APPLY (PURGE).`,
    );
  const metadata = withDefinition(before.metadata, definition, store.location);
  const snapshot = { id: BigInt(FIRST_SNAPSHOT_ID + version), sequence: BigInt(version + 1) };
  const [parent, [info]] = [metadata.snapshots.at(-1), membersOf(actions, "commitInfo")];
  const writer = { store, definition, metadata, snapshot };
  const manifests =
    parent?.summary.partitioning === partitioningOf(definition)
      ? await changeManifests(writer, before.manifests, changes)
      : [...(await retireManifests(writer, before.manifests)), ...(await changeManifests(writer, [], changes))];
  const written = manifests.filter((each) => each.added_snapshot_id === snapshot.id);
  const total = (count: (manifest: ListedManifest) => number | bigint, among = manifests): string =>
    String(among.reduce((sum, manifest) => sum + Number(count(manifest)), 0));
  const changesRows = isWhole || actions.some(({ add, remove }) => (add ?? remove)?.dataChange);
  const added = {
    "snapshot-id": Number(snapshot.id),
    "parent-snapshot-id": parent?.["snapshot-id"],
    "sequence-number": Number(snapshot.sequence),
    "timestamp-ms": Math.max(info?.timestamp ?? Date.now(), (parent?.["timestamp-ms"] ?? 0) + 1),
    "manifest-list": await putAvro(store, "list", encodeManifestList(manifests, snapshot)),
    "schema-id": metadata["current-schema-id"],
    summary: {
      operation: operationOf(written, changesRows),
      "added-data-files": total((each) => each.added_files_count, written),
      "added-records": total((each) => each.added_rows_count, written),
      "deleted-data-files": total((each) => each.deleted_files_count, written),
      "deleted-records": total((each) => each.deleted_rows_count, written),
      "total-data-files": total((each) => each.added_files_count + each.existing_files_count),
      "total-records": total((each) => each.added_rows_count + each.existing_rows_count),
      "delta-version": String(version),
      "erased-at": erasureOf(definition),
      partitioning: partitioningOf(definition),
    },
  };
  return { metadata: { ...metadata, snapshots: [...metadata.snapshots, added] }, manifests };
}

/** An incremental reader takes the added files of an `append`, passes over a `replace`, and must mind the other two. */
function operationOf(written: readonly ListedManifest[], changesRows: boolean): string {
  if (!changesRows) return "replace";
  if (written.every((each) => each.deleted_files_count === 0)) return "append";
  return written.some((each) => each.added_files_count > 0) ? "overwrite" : "delete";
}
