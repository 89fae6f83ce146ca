/** The calls of lakeFS's API, version 1, that a table needs. */

import { messageOf } from "../../errors.ts";
import { HttpError, httpStatusOf, request, withQuery } from "../http.ts";
import type { ByteRange, ListOptions, ObjectInfo } from "../object-store.ts";

const PAGE_SIZE = 1000;

interface ObjectStats {
  readonly path: string;
  readonly path_type: "object" | "common_prefix";
  readonly checksum: string;
  readonly size_bytes?: number;
  /** Epoch seconds. */
  readonly mtime: number;
}

function infoOf({ path, size_bytes = 0, mtime, checksum }: ObjectStats): ObjectInfo {
  return { key: path, size: size_bytes, modifiedAt: mtime * 1000, tag: checksum };
}

export class Repository {
  readonly #url: string;

  constructor(
    endpoint: string,
    private readonly authorization: string,
    name: string,
  ) {
    this.#url = `${endpoint.replace(/(\/api\/v1)?\/*$/, "")}/api/v1/repositories/${encodeURIComponent(name)}`;
  }

  async read(ref: string, path: string, range?: ByteRange): Promise<Uint8Array> {
    const headers: Record<string, string> = range ? { range: `bytes=${range.start}-${range.end - 1}` } : {};
    return new Uint8Array(
      await (await this.#send(withQuery(`refs/${ref}/objects`, { path }), { headers })).arrayBuffer(),
    );
  }

  async describe(ref: string, path: string): Promise<ObjectInfo> {
    return infoOf(await (await this.#send(withQuery(`refs/${ref}/objects/stat`, { path }))).json());
  }

  async *list(ref: string, prefix: string, { startAfter, shallow }: ListOptions): AsyncGenerator<ObjectInfo> {
    for (let after = startAfter; ; ) {
      const query = { prefix, after, amount: PAGE_SIZE, delimiter: shallow ? "/" : undefined };
      const { results, pagination } = await (await this.#send(withQuery(`refs/${ref}/objects/ls`, query))).json();
      for (const stats of results as ObjectStats[]) if (stats.path_type === "object") yield infoOf(stats);
      if (!pagination.has_more) return;
      after = pagination.next_offset;
    }
  }

  async upload(branch: string, path: string, content: Blob): Promise<ObjectInfo> {
    const body = new FormData();
    body.set("content", content, "content");
    return infoOf(
      await (await this.#send(withQuery(`branches/${branch}/objects`, { path }), { method: "POST", body })).json(),
    );
  }

  async remove(branch: string, path: string): Promise<void> {
    await this.#send(withQuery(`branches/${branch}/objects`, { path }), { method: "DELETE" });
  }

  createBranch(name: string, source: string): Promise<void> {
    return this.#post("branches", { name, source: decodeURIComponent(source), hidden: true });
  }

  async deleteBranch(branch: string): Promise<void> {
    await this.#send(`branches/${branch}`, { method: "DELETE" });
  }

  commit(branch: string, message: string): Promise<void> {
    return this.#post(`branches/${branch}/commits`, { message, allow_empty: true });
  }

  /** Without a strategy, it fails with 409 if both sides have changed one path. */
  merge(source: string, target: string, message: string, strategy?: "source-wins"): Promise<void> {
    return this.#post(`refs/${source}/merge/${target}`, { message, strategy, allow_empty: true, squash_merge: true });
  }

  async #post(path: string, body: object): Promise<void> {
    const init = { method: "POST", body: JSON.stringify(body), headers: { "content-type": "application/json" } };
    await (await this.#send(path, init)).text();
  }

  #send(path: string, init: RequestInit & { headers?: Record<string, string> } = {}): Promise<Response> {
    const headers = { ...init.headers, authorization: this.authorization };
    return request(`${this.#url}/${path}`, { ...init, headers }).catch((error: unknown) => {
      // No request here is conditional, so a 412 is a hook's. The store would take it for an object that exists.
      if (httpStatusOf(error) !== 412) throw error;
      throw new HttpError(
        403,
        `A lakeFS hook refused it (${messageOf(error)}). Make the hook accept Alluvium's commits and merges.`,
      );
    });
  }
}
