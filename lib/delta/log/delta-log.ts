import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import type { CommitInfo } from "../protocol/actions.ts";
import { ERASE_OPERATION, erasedAt } from "../protocol/erasure.ts";
import type { Checkpoint } from "./checkpoint.ts";
import { checksumKey, headInChecksum } from "./checksum.ts";
import { Commit, checkNotErased, despiteCleanup, PARALLEL_READS, readCommit } from "./commit.ts";
import { DynamoDbLogStore, lockMismatch } from "./dynamodb-log-store.ts";
import {
  type CheckpointFiles,
  type CommitFile,
  type LogListing,
  listBack,
  listLog,
  listNewest,
  newestVersion,
  oldestVersion,
} from "./listing.ts";
import type { LockTable } from "./lock-table.ts";
import { checkConditionalPut, conditionalPutLogStore, type LogStore } from "./log-store.ts";
import { type Base, type FileList, Snapshot } from "./snapshot.ts";

export interface LockOptions {
  readonly client: DynamoDBClient;
  readonly tableName: string;
  /** How other writers spell the table's URL, since each spelling is a lock of its own. @default "s3" */
  readonly scheme?: "s3" | "s3a";
}

export interface DeltaLogOptions {
  readonly lock?: LockOptions;
  /** Told each time that another writer's commit forces an operation to be planned again, or to fail. */
  readonly onConflict?: (conflict: AlluviumError) => void;
  /** Told what each read of the newest version has found. */
  readonly onLatest?: (snapshot: Snapshot | undefined) => void;
}

/** One table's log. It keeps the newest snapshot, so that a later call reads only the log's tail. */
export class DeltaLog {
  /** `tag` is that of the snapshot's commit file, and tells a recreated table from the one we knew. */
  #cached?: { readonly snapshot: Snapshot; readonly tag: string };
  #lastSeen?: Snapshot;
  #logStore?: LogStore;

  constructor(
    readonly store: ObjectStore,
    readonly options: DeltaLogOptions = {},
  ) {}

  /** Undefined when there is no table. */
  async latest(): Promise<Snapshot | undefined> {
    this.#lastSeen = undefined;
    this.#lastSeen = await despiteCleanup(() => this.#latest());
    this.options.onLatest?.(this.#lastSeen);
    return this.#lastSeen;
  }

  /** What the last call of `latest` or `commit` gave, for a caller who knows that there has just been one. */
  get lastSeen(): Snapshot | undefined {
    return this.#lastSeen;
  }

  async #latest(): Promise<Snapshot | undefined> {
    const cached = this.#cached && !predatesErase(this.#cached.snapshot) ? this.#cached : undefined;
    const since = cached && (await listLog(this.store, cached.snapshot.version));
    const known =
      cached && since?.commits[0]?.version === cached.snapshot.version && since.commits[0].tag === cached.tag;
    const listing = since && (known || since.checkpoints.length > 0) ? since : await listNewest(this.store);
    const version = newestVersion(listing);
    if (version < 0) return undefined;
    const snapshot = await (known ? this.#advance(cached.snapshot, listing) : this.#build(listing, version)).catch(
      (error: unknown) => {
        // An erase may have broken the way from the cached version, and left a checkpoint beyond it.
        if (hasCode(error, "VERSION_UNREADABLE")) this.#cached = undefined;
        throw error;
      },
    );
    const last = listing.commits.at(-1);
    if (last?.version === version) this.#cached = { snapshot, tag: last.tag };
    return snapshot;
  }

  /** The newest version unless one is given. */
  async snapshot(version?: number): Promise<Snapshot> {
    if (version === undefined) return (await this.latest()) ?? this.notFound();
    return despiteCleanup(() => this.#at(version));
  }

  async #at(version: number): Promise<Snapshot> {
    const near = Number.isSafeInteger(version) && version >= 0 && (await listBack(this.store, version));
    if (near && newestVersion(near) === version) return this.#build(near, version);
    const listing = await listLog(this.store);
    if (newestVersion(listing) < 0) this.notFound();
    if (!Number.isSafeInteger(version) || version < 0 || version > newestVersion(listing)) {
      throw new AlluviumError("VERSION_NOT_FOUND", `There is no version ${version}. ${rangeOf(listing)}`);
    }
    return this.#build(listing, version);
  }

  notFound(): never {
    const message = `There is no Delta table at ${this.store.location}: it has no _delta_log. Check the path.`;
    throw new AlluviumError("TABLE_NOT_FOUND", message);
  }

  async commitInfo(version: number): Promise<CommitInfo | undefined> {
    return (await readCommit(this.store, version)).info;
  }

  /** Publishes a commit that a dead writer left claimed. */
  async finishClaims(): Promise<void> {
    await this.latestForWriting();
  }

  async latestForWriting(): Promise<Snapshot | undefined> {
    const claimed = await (await this.#openLogStore()).recover();
    const snapshot = await this.latest();
    if (claimed !== undefined && claimed > (snapshot?.version ?? -1)) throw lockMismatch(this.store.location, claimed);
    return snapshot;
  }

  /** Tries for the version after `base`. Undefined when another writer got it. For the commit loop alone. */
  async commit(base: Snapshot | undefined, text: string): Promise<Snapshot | undefined> {
    const commit = new Commit((base?.version ?? -1) + 1, text);
    const snapshot = base ? base.after([commit]) : Snapshot.of(undefined, [commit]);
    this.#lastSeen = undefined;
    const outcome = await (await this.#openLogStore()).commit(commit.version, Buffer.from(text));
    if (!outcome.won) return undefined;
    if (outcome.tag) this.#cached = { snapshot, tag: outcome.tag };
    this.#lastSeen = snapshot;
    return snapshot;
  }

  /** Undefined for a log that has no lock. */
  async lockTable(): Promise<LockTable | undefined> {
    if (!this.options.lock) return undefined;
    const { client, tableName, scheme = "s3" } = this.options.lock;
    const { LockTable } = await import("./lock-table.ts");
    return new LockTable(client, tableName, this.store.location.replace(/^s3a?:/, `${scheme}:`));
  }

  async openCheckpoint(files: CheckpointFiles): Promise<Checkpoint> {
    // Arrow and the Parquet decoder are slow to load, and a young table needs neither.
    const { Checkpoint } = await import("./checkpoint.ts");
    return Checkpoint.open(this.store, files);
  }

  async #openLogStore(): Promise<LogStore> {
    if (this.#logStore) return this.#logStore;
    if (!this.store.localPath) await checkConditionalPut(this.store);
    const lock = await this.lockTable();
    this.#logStore = lock ? new DynamoDbLogStore(this.store, lock) : conditionalPutLogStore(this.store);
    return this.#logStore;
  }

  async #advance(known: Snapshot, listing: LogListing): Promise<Snapshot> {
    const version = newestVersion(listing);
    const checkpoint = listing.checkpoints.at(-1);
    if (checkpoint && checkpoint.version - known.version > PARALLEL_READS) return this.#build(listing, version);
    const snapshot = known.after(await this.#readAfter(known.version, version, listing));
    if (!checkpoint || checkpoint.version === snapshot.checkpointVersion) return snapshot;
    return snapshot.rebased(checkpoint.version, this.#lazily(checkpoint));
  }

  async #build(listing: LogListing, version: number): Promise<Snapshot> {
    const files = listing.checkpoints.findLast((each) => each.version <= version);
    if (!files) return Snapshot.of(undefined, await this.#readAfter(-1, version, listing));
    const [opening, reading] = [this.#baseOf(files, listing), this.#readAfter(files.version, version, listing)];
    await Promise.allSettled([opening, reading]);
    const commits = await reading;
    return opening
      .then((base) => Snapshot.of(base, commits))
      .catch((error: unknown) => this.#rebuildWithout(files, version, error));
  }

  async #baseOf(files: CheckpointFiles, listing: LogListing): Promise<Base> {
    const { version } = files;
    const summed = listing.files.some(({ key }) => key === checksumKey(version));
    const head = summed && (await headInChecksum(this.store, version));
    if (head) return { version, head, checkpoint: this.#lazily(files) };
    const opened = await this.openCheckpoint(files);
    return { version, head: opened.head(), checkpoint: this.#lazily(files, opened) };
  }

  #lazily(files: CheckpointFiles, opened?: Checkpoint): () => Promise<FileList> {
    const read = async (): Promise<FileList> => (opened ?? (await this.openCheckpoint(files))).fileList();
    let reading: Promise<FileList> | undefined;
    return () =>
      (reading ??= read()
        .catch((error: unknown) => this.#rebuildWithout(files, files.version, error))
        .catch((error: unknown) => {
          // The snapshot is kept, and must not keep an outage with it.
          reading = undefined;
          throw error;
        }));
  }

  /** A checkpoint only repeats what came before it, so an older one and the commits since stand in for a damaged one. */
  async #rebuildWithout(damaged: CheckpointFiles, version: number, error: unknown): Promise<Snapshot> {
    if (!hasCode(error, "CORRUPT_TABLE")) throw error;
    const rebuilt = await this.#build(await listBack(this.store, version, damaged.version - 1), version).catch(
      (other: unknown) => Promise.reject(hasCode(other, "CORRUPT_TABLE", "VERSION_UNREADABLE") ? error : other),
    );
    const { location } = this.store;
    process.emitWarning(`The checkpoint of version ${damaged.version} of ${location} is damaged, and was passed over.`);
    return rebuilt;
  }

  async #readAfter(known: number, version: number, listing: LogListing): Promise<Commit[]> {
    const starts = new Map(listing.commits.map((file) => [file.version, file]));
    // Some writers leave a compaction's actions unreconciled, so one stands in only for commits that are gone.
    const bridges = listing.compactions.filter(
      ({ version: first, through }) =>
        through <= version && Array.from({ length: through - first + 1 }).some((_, at) => !starts.has(first + at)),
    );
    for (const file of bridges) starts.set(file.version, file);
    const files: CommitFile[] = [];
    for (let next = known + 1; next <= version; next = (files.at(-1) as CommitFile).through + 1) {
      const file = starts.get(next) ?? (await this.#unlisted(next, version));
      files.push(file);
    }
    const commits = await mapConcurrently(files, PARALLEL_READS, (file) =>
      readCommit(this.store, file.through, file.key),
    );
    checkNotErased(commits);
    return commits;
  }

  /** A listing may miss a commit made while it ran, and still show a later one. */
  async #unlisted(missing: number, version: number): Promise<CommitFile> {
    const [found] = (await listLog(this.store, missing, missing)).commits;
    if (found) return found;
    const listing = await listLog(this.store);
    if (listing.checkpoints.some((checkpoint) => checkpoint.version > version)) {
      throw new AlluviumError(
        "VERSION_UNREADABLE",
        `Version ${version} has been cleaned from the log. ${rangeOf(listing)}`,
      );
    }
    const message = `The log of ${this.store.location} lacks version ${missing}. Restore that file from a backup.`;
    throw new AlluviumError("CORRUPT_TABLE", message);
  }
}

/** Such a snapshot rests on a checkpoint that the erase deletes. */
function predatesErase({ definition, commits }: Snapshot): boolean {
  return erasedAt(definition) !== undefined && commits.some(({ info }) => info?.operation === ERASE_OPERATION);
}

function rangeOf(listing: LogListing): string {
  return `The log has versions ${oldestVersion(listing)} to ${newestVersion(listing)}.`;
}
