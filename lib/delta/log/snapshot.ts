import { AlluviumError } from "../../errors.ts";
import type { Action, AddFile, Metadata, Protocol, RemoveFile, SetTransaction } from "../protocol/actions.ts";
import { checkReadable } from "../protocol/features.ts";
import { fileIdentity, physicalIdentity } from "../protocol/paths.ts";
import { TableDefinition } from "../protocol/table-definition.ts";
import type { Commit } from "./commit.ts";

interface Head {
  readonly definition: TableDefinition;
  readonly transactions: ReadonlyMap<string, SetTransaction>;
}

/** What a filter is shown, since most files that it refuses are never built. */
export interface DescribedFile extends Pick<AddFile, "stats" | "partitionValues"> {
  /** A member of the statistics that a checkpoint keeps as a struct. Give the same array for each file. */
  statistic?(path: readonly string[]): unknown;
}

export type FileFilter = (file: DescribedFile) => boolean;

/** The file actions that stand at one version. */
export interface FileList {
  /** The live files. Iterating builds each anew, so a caller holds only those it keeps. */
  files(keep?: FileFilter): Promise<Iterable<AddFile>>;
  /** However old. */
  tombstones(): Promise<RemoveFile[]>;
}

/** A checkpoint, which is opened only when its files are asked for. */
export interface Base {
  readonly version: number;
  /** Everything but file actions. */
  readonly head: readonly Action[];
  readonly checkpoint: () => Promise<FileList>;
}

/** The last word of the commits since the checkpoint on each logical file. */
interface Tail {
  readonly actions: ReadonlyMap<string, Action>;
  /** Files that the tail adds, whatever their vector. */
  readonly added: ReadonlySet<string>;
}

/** A table at one version. Immutable. Its file list is read only when asked for. */
export class Snapshot implements FileList {
  readonly definition: TableDefinition;
  readonly transactions: ReadonlyMap<string, SetTransaction>;
  #tail?: Tail;

  private constructor(
    readonly version: number,
    head: Head,
    /** Opens the checkpoint that `commits` follow. */
    private readonly checkpoint: (() => Promise<FileList>) | undefined,
    readonly checkpointVersion: number | undefined,
    readonly commits: readonly Commit[],
  ) {
    this.definition = head.definition;
    this.transactions = head.transactions;
  }

  static of(base: Base | undefined, commits: readonly Commit[]): Snapshot {
    const version = commits.at(-1)?.version ?? (base?.version as number);
    const head = replayHead(undefined, [...(base?.head ?? []), ...headActions(commits)]);
    return new Snapshot(version, head, base?.checkpoint, base?.version, commits);
  }

  after(commits: readonly Commit[]): Snapshot {
    const last = commits.at(-1);
    if (!last) return this;
    const head = replayHead(this, headActions(commits));
    return new Snapshot(last.version, head, this.checkpoint, this.checkpointVersion, [...this.commits, ...commits]);
  }

  /** The same table on a newer checkpoint, so that a long-lived process does not hold every commit. */
  rebased(version: number, checkpoint: () => Promise<FileList>): Snapshot {
    const commits = this.commits.filter((commit) => commit.version > version);
    return new Snapshot(this.version, this, checkpoint, version, commits);
  }

  get metadata(): Metadata {
    return this.definition.metadata;
  }

  get protocol(): Protocol {
    return this.definition.protocol;
  }

  /** This version's commit, unless a checkpoint stands in for it. */
  get lastCommit(): Commit | undefined {
    return this.commits.at(-1);
  }

  /** Every commit from a version on, if this snapshot holds each of them by itself. */
  commitsFrom(version: number): Commit[] | undefined {
    const held = this.commits.filter((commit) => commit.version >= version - 1);
    const whole = held.length === this.version - version + 2;
    return whole ? held.slice(1) : undefined;
  }

  /** The newest commits, as far back as this snapshot holds each of them by itself. */
  commitsHeld(): readonly Commit[] {
    const before = (at: number): number => this.commits[at - 1]?.version ?? this.checkpointVersion ?? -1;
    return this.commits.slice(this.commits.findLastIndex(({ version }, at) => version !== before(at) + 1) + 1);
  }

  transactionVersion(appId: string): bigint | undefined {
    return this.transactions.get(appId)?.version;
  }

  async files(keep?: FileFilter): Promise<Iterable<AddFile>> {
    const stored = (await (await this.checkpoint?.())?.files(keep)) ?? [];
    const tail = this.#replayTail();
    return {
      *[Symbol.iterator]() {
        for (const add of stored) if (!supersedes(tail, add)) yield add;
        for (const { add } of tail.actions.values()) if (add && (!keep || keep(add))) yield add;
      },
    };
  }

  async tombstones(): Promise<RemoveFile[]> {
    const stored = (await (await this.checkpoint?.())?.tombstones()) ?? [];
    const { actions } = this.#replayTail();
    const kept = stored.filter((remove) => !actions.has(fileIdentity(remove)));
    return [...kept, ...[...actions.values()].flatMap(({ remove }) => remove ?? [])];
  }

  #replayTail(): Tail {
    if (this.#tail) return this.#tail;
    const actions = new Map<string, Action>();
    const identities = new Map<string, string>();
    for (const commit of this.commits) {
      const all = commit.actions();
      // Actions within a commit are unordered, and an add outlasts a remove of the same file.
      for (const action of all) if (action.remove) actions.set(fileIdentity(action.remove), action);
      for (const action of all) {
        if (!action.add) continue;
        const [path, identity] = [physicalIdentity(action.add.path), fileIdentity(action.add)];
        const earlier = identities.get(path) ?? identity;
        if (actions.get(earlier)?.add) actions.delete(earlier);
        identities.set(path, identity);
        actions.set(identity, action);
      }
    }
    this.#tail = { actions, added: new Set(identities.keys()) };
    return this.#tail;
  }
}

function supersedes(tail: Tail, file: AddFile): boolean {
  return tail.actions.size > 0 && (tail.actions.has(fileIdentity(file)) || tail.added.has(physicalIdentity(file.path)));
}

function headActions(commits: readonly Commit[]): Action[] {
  return commits.flatMap((commit) => commit.actions({ skipFiles: true }));
}

function replayHead(before: Head | undefined, actions: readonly Action[]): Head {
  let { protocol, metadata, domains } = before?.definition ?? ({} as Partial<TableDefinition>);
  const transactions = new Map(before?.transactions);
  for (const { txn, metaData, domainMetadata, protocol: changed } of actions) {
    protocol = changed ?? protocol;
    if (txn) transactions.set(txn.appId, txn);
    if (metaData) {
      metadata = {
        ...metaData,
        configuration: metaData.configuration ?? {},
        partitionColumns: metaData.partitionColumns ?? [],
      };
    }
    if (domainMetadata) {
      const next = new Map(domains).set(domainMetadata.domain, domainMetadata);
      if (domainMetadata.removed) next.delete(domainMetadata.domain);
      domains = next;
    }
  }
  if (protocol) checkReadable(protocol);
  if (!protocol || !metadata?.schemaString) {
    const missing = protocol ? "metadata" : "protocol";
    throw new AlluviumError(
      "CORRUPT_TABLE",
      `The log holds no ${missing} for the table. Restore _delta_log from a backup.`,
    );
  }
  const old = before?.definition;
  const same = old?.protocol === protocol && old.metadata === metadata && old.domains === domains;
  return { definition: same ? old : new TableDefinition(protocol, metadata, domains), transactions };
}
