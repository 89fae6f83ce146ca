/**
 * A snapshot's manifests. They divide the data files by path, as the leaves of a B-tree do, so a commit reads and writes only
 * those that hold a file which it changes. A file that goes stays listed as deleted, for readers that follow the changes,
 * until its manifest is written again.
 */

import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import type { AddFile } from "../protocol/actions.ts";
import { absolutePath } from "../protocol/paths.ts";
import type { TableDefinition } from "../protocol/table-definition.ts";
import { decodeAvro, withRecords } from "./avro.ts";
import {
  encodeManifest,
  entryOf,
  type ListedManifest,
  listingOf,
  type ManifestEntry,
  type SnapshotIds,
  STATUS,
} from "./manifest-files.ts";
import { ICEBERG_FOLDER, type TableMetadata } from "./metadata.ts";
import { summaryOf } from "./values.ts";

const MAX_ENTRIES = 500;
const PARALLEL_MANIFESTS = 8;

/** Tells our Avro files from those of another writer's conversion. */
export const OWN_PREFIX = `${ICEBERG_FOLDER}alluvium-`;

export interface ManifestWriter {
  readonly store: ObjectStore;
  readonly definition: TableDefinition;
  readonly metadata: TableMetadata;
  readonly snapshot: SnapshotIds;
}

export interface FileChanges {
  readonly added: readonly AddFile[];
  readonly removed: readonly { readonly path: string }[];
  /** `added` are all of the table's files, so any other has gone. */
  readonly isWhole?: boolean;
}

export const keyOf = (path: string): string => ICEBERG_FOLDER + posix.basename(path);

/** Gives the file's whole path, which is how Iceberg refers to it. */
export async function putAvro(store: ObjectStore, kind: "manifest" | "list", bytes: Uint8Array): Promise<string> {
  const key = `${OWN_PREFIX}${kind}-${randomUUID()}.avro`;
  await store.put(key, bytes);
  return `${store.location}/${key}`;
}

export async function getAvro<Item>(store: ObjectStore, path: string): Promise<Item[]> {
  return decodeAvro(await bytesAt(store, path));
}

async function bytesAt(store: ObjectStore, path: string): Promise<Uint8Array> {
  const bytes = await store.get(keyOf(path));
  if (bytes) return bytes;
  throw new AlluviumError("NOT_FOUND", `The Iceberg file ${path} is gone.`);
}

const isLive = ({ status }: ManifestEntry): boolean => status !== STATUS.deleted;

const withLiveFiles = (manifests: readonly ListedManifest[]): ListedManifest[] =>
  manifests.filter((each) => each.added_files_count + each.existing_files_count > 0);

const deletedIn = ({ id }: SnapshotIds, entry: ManifestEntry): ManifestEntry => ({
  ...entry,
  status: STATUS.deleted,
  snapshot_id: id,
});

export async function changeManifests(
  writer: ManifestWriter,
  before: readonly ListedManifest[],
  { added, removed, isWhole }: FileChanges,
): Promise<ListedManifest[]> {
  const { store, definition, snapshot } = writer;
  const manifests = withLiveFiles(before);
  // By manifest and path, the file that is there afterwards.
  const edits = Array.from({ length: Math.max(1, manifests.length) }, () => new Map<string, AddFile | undefined>());
  const note = ({ path }: { readonly path: string }, file?: AddFile): void => {
    const whole = absolutePath(store.location, path);
    edits[ownerOf(manifests, whole)]?.set(whole, file);
  };
  for (const file of removed) note(file);
  for (const file of added) note(file, file);
  const changed = await mapConcurrently(edits, PARALLEL_MANIFESTS, async (own, at) => {
    const listed = manifests[at];
    if (own.size === 0 && !isWhole && listed?.partitions) return [listed];
    const old = (listed ? await getAvro<ManifestEntry>(store, listed.manifest_path) : []).filter(isLive);
    const entries = new Map<string, () => ManifestEntry>();
    for (const [path, file] of own)
      if (file) entries.set(path, () => entryOf(definition, store.location, file, snapshot));
    // A file that is added again keeps its entry, or its rows would count as new.
    for (const entry of old) {
      const path = entry.data_file.file_path;
      const stays = entries.has(path) || !(isWhole || own.has(path));
      entries.set(path, () => (stays ? { ...entry, status: STATUS.existing } : deletedIn(snapshot, entry)));
    }
    return writeManifests(
      writer,
      [...entries].sort(([left], [right]) => (left < right ? -1 : 1)),
    );
  });
  return changed.flat();
}

/** Lists every file as deleted, under the partitions that it was written with. */
export function retireManifests(
  { store, snapshot }: ManifestWriter,
  manifests: readonly ListedManifest[],
): Promise<ListedManifest[]> {
  return mapConcurrently(withLiveFiles(manifests), PARALLEL_MANIFESTS, async (listed) => {
    const old = await bytesAt(store, listed.manifest_path);
    const entries = decodeAvro<ManifestEntry>(old)
      .filter(isLive)
      .map((entry) => deletedIn(snapshot, entry));
    const bytes = withRecords(old, entries);
    return listingOf(
      { ...listed, path: await putAvro(store, "manifest", bytes), length: bytes.length },
      entries,
      snapshot,
    );
  });
}

/** The last manifest that starts at or before a path, or else the first. */
function ownerOf(manifests: readonly ListedManifest[], path: string): number {
  let [low, high] = [0, manifests.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if ((manifests[middle] as ListedManifest).first_path <= path) low = middle;
    else high = middle;
  }
  return low;
}

/** Entries are made one manifest at a time, since those of a whole table would not fit in memory. */
function writeManifests(
  { store, definition, metadata, snapshot }: ManifestWriter,
  sorted: readonly (readonly [path: string, make: () => ManifestEntry])[],
): Promise<ListedManifest[]> {
  const count = Math.ceil(sorted.length / MAX_ENTRIES);
  const startOf = (at: number): number => Math.floor((at * sorted.length) / count);
  return mapConcurrently([...Array(count).keys()], PARALLEL_MANIFESTS, async (at) => {
    const entries = sorted.slice(startOf(at), startOf(at + 1)).map(([, make]) => make());
    const bytes = encodeManifest(definition, metadata, entries);
    const path = await putAvro(store, "manifest", bytes);
    const partitions = definition.partitionFields.map(({ type }, column) =>
      summaryOf(
        entries.map(({ data_file }) => data_file.partition[`p${column}`]),
        type,
      ),
    );
    return listingOf(
      { path, length: bytes.length, partition_spec_id: metadata["default-spec-id"], partitions },
      entries,
      snapshot,
    );
  });
}
