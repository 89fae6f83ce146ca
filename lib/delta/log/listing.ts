import type { ObjectInfo, ObjectStore } from "../../storage/object-store.ts";

export const LOG_FOLDER = "_delta_log/";
export const SIDECAR_FOLDER = `${LOG_FOLDER}_sidecars/`;
export const LAST_CHECKPOINT = `${LOG_FOLDER}_last_checkpoint`;

export function versionName(version: number): string {
  return String(version).padStart(20, "0");
}

export function commitKey(version: number): string {
  return `${LOG_FOLDER}${versionName(version)}.json`;
}

/** A file that holds the commits from `version` to `through`: one commit, or a compaction of several. */
export interface CommitFile extends ObjectInfo {
  readonly version: number;
  readonly through: number;
}

export interface CheckpointFiles {
  readonly version: number;
  readonly parts: readonly ObjectInfo[];
}

/** Each list ascends by version. */
export interface LogListing {
  readonly commits: readonly CommitFile[];
  readonly compactions: readonly CommitFile[];
  /** Only those with every part present. */
  readonly checkpoints: readonly CheckpointFiles[];
  /** Every file named for a version, whatever its kind. */
  readonly files: readonly (ObjectInfo & { readonly version: number })[];
}

/** As many versions as one request lists, with their checkpoints and checksums. */
export const VERSIONS_PER_PAGE = 400;

export async function listLog(store: ObjectStore, from = 0, to = Infinity): Promise<LogListing> {
  const commits: CommitFile[] = [];
  const compactions: CommitFile[] = [];
  const checkpoints: CheckpointFiles[] = [];
  const files: LogListing["files"][number][] = [];
  const partial = new Map<string, ObjectInfo[]>();
  for await (const object of store.list(LOG_FOLDER, { startAfter: LOG_FOLDER + versionName(from), shallow: true })) {
    const [, digits, kind = ""] = /^(\d{20})\.(.+)$/.exec(object.key.slice(LOG_FOLDER.length)) ?? [];
    if (!digits) continue;
    const version = Number(digits);
    if (version > to) break;
    const through = /^(\d{20})\.compacted\.json$/.exec(kind)?.[1];
    const checkpoint = /^checkpoint\.(?:parquet|\d{10}\.(\d{10})\.parquet|[^.]+\.(?:json|parquet))$/.exec(kind);
    files.push({ ...object, version });
    if (kind === "json") commits.push({ ...object, version, through: version });
    else if (through) compactions.push({ ...object, version, through: Number(through) });
    else if (checkpoint && object.size > 0) {
      const set = checkpoint[1] ? `${version}/${checkpoint[1]}` : object.key;
      const parts = [...(partial.get(set) ?? []), object];
      partial.set(set, parts);
      if (parts.length === Number(checkpoint[1] ?? 1)) checkpoints.push({ version, parts });
    }
  }
  return { commits, compactions, checkpoints, files };
}

/** The log up to a version, from a checkpoint that is no newer than `newestCheckpoint`, or else from its start. */
export async function listBack(store: ObjectStore, to: number, newestCheckpoint = to): Promise<LogListing> {
  for (let span = VERSIONS_PER_PAGE; ; span *= 2) {
    const from = Math.max(0, newestCheckpoint - span);
    const listing = await listLog(store, from, to);
    const checkpoints = listing.checkpoints.filter(({ version }) => version <= newestCheckpoint);
    if (checkpoints.length > 0 || from === 0) return { ...listing, checkpoints };
  }
}

/** -1 for an empty log. */
export function newestVersion({ commits, checkpoints }: LogListing): number {
  return Math.max(commits.at(-1)?.version ?? -1, checkpoints.at(-1)?.version ?? -1);
}

/** The oldest version from which every later one can be rebuilt. It sees no further back than the listing. */
export function oldestVersion(listing: LogListing): number {
  const present = new Set(listing.commits.map((commit) => commit.version));
  let first = newestVersion(listing);
  while (present.has(first)) first--;
  return first < 0
    ? 0
    : (listing.checkpoints.find(({ version }) => version >= first)?.version ?? newestVersion(listing));
}

/** `_last_checkpoint` is only a hint, so one that cannot be read counts as absent. */
export async function hintedCheckpoint(store: ObjectStore): Promise<number | undefined> {
  const bytes = await store.get(LAST_CHECKPOINT);
  try {
    const { version } = JSON.parse(new TextDecoder().decode(bytes)) as { version: number };
    return Number.isSafeInteger(version) && version >= 0 ? version : undefined;
  } catch {
    return undefined;
  }
}

/** The log from the checkpoint that `_last_checkpoint` names, or all of it if there is no such checkpoint. */
export async function listNewest(store: ObjectStore): Promise<LogListing> {
  const from = (await hintedCheckpoint(store)) ?? 0;
  const listing = await listLog(store, from);
  return from > 0 && listing.checkpoints.length === 0 ? listLog(store) : listing;
}
