import type { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import type { CommitInfo } from "../protocol/actions.ts";
import type { Checkpoint } from "./checkpoint.ts";
import { checksumKey, headInChecksum } from "./checksum.ts";
import { Commit, despiteCleanup, PARALLEL_READS, readCommit } from "./commit.ts";
import { DynamoDbLogStore, lockMismatch } from "./dynamodb-log-store.ts";
import {
  type CheckpointFiles,
  type CommitFile,
  hintedCheckpoint,
  type LogListing,
  listLog,
  newestVersion,
  oldestVersion,
} from "./listing.ts";
import type { LockTable } from "./lock-table.ts";
import { checkConditionalPut, conditionalPutLogStore, type LogStore } from "./log-store.ts";
import { type Base, Snapshot } from "./snapshot.ts";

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
}

/** One table's log. It keeps the newest snapshot, so that a later call reads only the log's tail. */
export class DeltaLog {
  /** `tag` is that of the snapshot's commit file, and tells a recreated table from the one we knew. */
  #cached?: { readonly snapshot: Snapshot; readonly tag: string };
  #logStore?: LogStore;

  constructor(
    readonly store: ObjectStore,
    readonly options: DeltaLogOptions = {},
  ) {}

  /** Undefined when there is no table. */
  latest(): Promise<Snapshot | undefined> {
    return despiteCleanup(() => this.#latest());
  }

  async #latest(): Promise<Snapshot | undefined> {
    const cached = this.#cached;
    const from = cached?.snapshot.version ?? (await hintedCheckpoint(this.store)) ?? 0;
    let listing = await listLog(this.store, from);
    const known = cached && listing.commits[0]?.version === from && listing.commits[0].tag === cached.tag;
    if (!known && from > 0 && listing.checkpoints.length === 0) listing = await listLog(this.store);
    const version = newestVersion(listing);
    if (version < 0) return undefined;
    const snapshot = await (known ? this.#advance(cached.snapshot, listing) : this.#build(listing, version));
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
    const outcome = await (await this.#openLogStore()).commit(commit.version, Buffer.from(text));
    if (!outcome.won) return undefined;
    if (outcome.tag) this.#cached = { snapshot, tag: outcome.tag };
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
    return new Checkpoint(this.store, files);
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
    const opening = files && this.#baseOf(files, listing);
    const reading = this.#readAfter(files?.version ?? -1, version, listing);
    await Promise.allSettled([opening, reading]);
    return Snapshot.of(await opening, await reading);
  }

  async #baseOf(files: CheckpointFiles, listing: LogListing): Promise<Base> {
    const { version } = files;
    const checkpoint = this.#lazily(files);
    const summed = listing.files.some(({ key }) => key === checksumKey(version));
    const head = (summed && (await headInChecksum(this.store, version))) || (await (await checkpoint()).head());
    return { version, head, checkpoint };
  }

  #lazily(files: CheckpointFiles): () => Promise<Checkpoint> {
    let opened: Promise<Checkpoint> | undefined;
    return () => (opened ??= this.openCheckpoint(files));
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
    return mapConcurrently(files, PARALLEL_READS, (file) => readCommit(this.store, file.through, file.key));
  }

  /** A listing may miss a commit made while it ran, and still show a later one. */
  async #unlisted(missing: number, version: number): Promise<CommitFile> {
    const listing = await listLog(this.store);
    const found = listing.commits.find((commit) => commit.version === missing);
    if (found) return found;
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

function rangeOf(listing: LogListing): string {
  return `The log has versions ${oldestVersion(listing)} to ${newestVersion(listing)}.`;
}
