/**
 * One branch as a bucket. Nothing is written to it directly, since lakeFS refuses to merge into a branch that has uncommitted
 * changes. Each change is made on a hidden branch and merged, and of two writers that add one path, the second merge fails.
 */

import { randomUUID } from "node:crypto";
import { openAsBlob } from "node:fs";
import pLimit from "p-limit";
import { mapConcurrently } from "../../concurrently.ts";
import type { Bucket } from "../bucket-store.ts";
import { HttpError, httpStatusOf, unlessAbsent } from "../http.ts";
import type { ByteRange, ListOptions, ObjectInfo } from "../object-store.ts";
import type { Repository } from "./api.ts";

const DELTA_COMMIT = /^(.*?)\/?_delta_log\/0*(\d+)\.json$/;
const PARALLEL_DELETES = 16;

export class LakeFsBranch implements Bucket {
  readonly #oneAtATime = pLimit(1);
  /** Data files wait on a hidden branch, and are merged with the next Delta commit. */
  #waiting?: { readonly branch: string; readonly paths: Set<string>; readonly uploads: Promise<unknown>[] };

  constructor(
    private readonly repository: Repository,
    private readonly name: string,
  ) {}

  statusOf = httpStatusOf;

  read(path: string, range?: ByteRange): Promise<Uint8Array> {
    return this.#whereItIs(path, (ref) => this.repository.read(ref, path, range));
  }

  describe(path: string): Promise<ObjectInfo> {
    return this.#whereItIs(path, (ref) => this.repository.describe(ref, path));
  }

  list(prefix: string, options: ListOptions): AsyncIterable<ObjectInfo> {
    return this.repository.list(this.name, prefix, options);
  }

  async upload(file: string, path: string): Promise<void> {
    const content = await openAsBlob(file);
    const { upload } = await this.#oneAtATime(async () => {
      this.#waiting ??= { branch: await this.#newBranch(), paths: new Set(), uploads: [] };
      const started = this.repository.upload(this.#waiting.branch, path, content);
      this.#waiting.paths.add(path);
      this.#waiting.uploads.push(started.catch(() => {}));
      return { upload: started };
    });
    await upload;
  }

  write(path: string, bytes: Uint8Array, ifAbsent: boolean): Promise<string> {
    const [isCommit, table, version] = DELTA_COMMIT.exec(path) ?? [];
    const message = isCommit ? `Delta commit ${version} of ${table}` : `Write ${path}`;
    return this.#oneAtATime(async () => {
      const waiting = isCommit && ifAbsent ? this.#waiting : undefined;
      await Promise.all(waiting?.uploads ?? []);
      // The log file goes on a branch of its own, so that the data files stay as they are if another writer is first.
      if (waiting) await this.repository.commit(waiting.branch, "Data files");
      const branch = await this.#newBranch(waiting?.branch);
      try {
        // A branch that already has the path would replace it with no conflict.
        if (ifAbsent && (await unlessAbsent(this.repository.describe(this.name, path))))
          throw new HttpError(412, "It exists.");
        const { tag } = await this.repository.upload(branch, path, new Blob([bytes as Uint8Array<ArrayBuffer>]));
        await this.#publish(branch, message, ifAbsent ? undefined : "source-wins");
        if (waiting) {
          this.#waiting = undefined;
          await this.#discard(waiting.branch);
        }
        return tag;
      } catch (error) {
        throw ifAbsent && httpStatusOf(error) === 409 ? new HttpError(412, "Another writer merged it first.") : error;
      } finally {
        await this.#discard(branch);
      }
    });
  }

  remove(path: string): Promise<void> {
    return this.removeAll([path]);
  }

  removeAll(paths: readonly string[]): Promise<void> {
    const removeFrom = (branch: string, some: readonly string[]): Promise<unknown> =>
      mapConcurrently(some, PARALLEL_DELETES, (path) => unlessAbsent(this.repository.remove(branch, path)));
    return this.#oneAtATime(async () => {
      const waiting = this.#waiting;
      if (waiting)
        await removeFrom(
          waiting.branch,
          paths.filter((path) => waiting.paths.has(path)),
        );
      const merged = paths.filter((path) => !waiting?.paths.delete(path));
      if (merged.length === 0) return;
      const branch = await this.#newBranch();
      await removeFrom(branch, merged)
        .then(() => this.#publish(branch, `Delete ${merged.length} files`, "source-wins"))
        .finally(() => this.#discard(branch));
    });
  }

  /** A waiting file may be merged, and its branch deleted, while it is being asked for. */
  async #whereItIs<Result>(path: string, ask: (ref: string) => Promise<Result>): Promise<Result> {
    return (this.#waiting?.paths.has(path) && (await unlessAbsent(ask(this.#waiting.branch)))) || ask(this.name);
  }

  async #newBranch(source = this.name): Promise<string> {
    const branch = `alluvium-${randomUUID()}`;
    await this.repository.createBranch(branch, source);
    return branch;
  }

  async #publish(branch: string, message: string, strategy?: "source-wins"): Promise<void> {
    await this.repository.commit(branch, message);
    await this.repository.merge(branch, this.name, message, strategy);
  }

  /** A branch that is left does no harm. */
  #discard(branch: string): Promise<void> {
    return this.repository.deleteBranch(branch).catch(() => {});
  }
}
