import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { type Action, type CommitInfo, membersOf, type ParseOptions, parseActions } from "../protocol/actions.ts";
import { ERASED_REASON, isErased } from "../protocol/erasure.ts";
import { commitKey } from "./listing.ts";

export const PARALLEL_READS = 32;

/** A commit's text, parsed on demand, since most callers need none of its file actions. */
export class Commit {
  constructor(
    readonly version: number,
    private readonly text: string,
  ) {}

  actions(options?: ParseOptions): Action[] {
    return parseActions(this.text, commitKey(this.version), options);
  }

  get info(): CommitInfo | undefined {
    return membersOf(this.actions({ skipFiles: true }), "commitInfo")[0];
  }

  mentions(value: string): boolean {
    return this.text.includes(JSON.stringify(value).slice(1, -1));
  }

  /** Whether an erase has taken away its actions. */
  get isErased(): boolean {
    return this.text.includes('"erased":') && isErased(this.info);
  }
}

export function checkNotErased(commits: readonly Commit[]): void {
  const erased = commits.findLast((commit) => commit.isErased);
  if (erased)
    throw new AlluviumError(
      "VERSION_UNREADABLE",
      `Version ${erased.version} is unreadable. ${ERASED_REASON} Read a version after the erase.`,
    );
}

export async function readLogFile(store: ObjectStore, key: string): Promise<Uint8Array> {
  const bytes = await store.get(key);
  if (bytes) return bytes;
  throw new AlluviumError(
    "VERSION_UNREADABLE",
    `The log file ${key} of ${store.location} is gone. Read a later version.`,
  );
}

/** For work that lists the log and then reads it. Cleanup can come between the two, and a new listing shows the way. */
export function despiteCleanup<T>(work: () => Promise<T>): Promise<T> {
  return work().catch((error: unknown) => (hasCode(error, "VERSION_UNREADABLE") ? work() : Promise.reject(error)));
}

export async function readCommit(store: ObjectStore, version: number, key = commitKey(version)): Promise<Commit> {
  const text = new TextDecoder().decode(await readLogFile(store, key));
  if (/\S/.test(text)) return new Commit(version, text);
  // Taken for a commit of nothing, it would hide the files that it added, and vacuum would delete them.
  throw new AlluviumError(
    "CORRUPT_TABLE",
    `The log file ${key} of ${store.location} is empty, so its commit is lost. Restore it from a backup.`,
  );
}

export function readCommits(store: ObjectStore, from: number, to: number): Promise<Commit[]> {
  const versions = Array.from({ length: to - from + 1 }, (_, at) => from + at);
  return mapConcurrently(versions, PARALLEL_READS, (version) => readCommit(store, version));
}
