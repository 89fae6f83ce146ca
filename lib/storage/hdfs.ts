/** HDFS through WebHDFS. A file is written under a hidden name and then renamed, which the name node does atomically. */

import { randomUUID } from "node:crypto";
import { openAsBlob } from "node:fs";
import { posix } from "node:path";
import { AlluviumError, messageOf } from "../errors.ts";
import type { StorageOptions } from "./aws-config.ts";
import { type Bucket, BucketStore, settingReader } from "./bucket-store.ts";
import { HttpError, httpStatusOf, putBytes, type Query, request, unlessAbsent, withQuery } from "./http.ts";
import { parseLocation } from "./location.ts";
import type { ListOptions, ObjectInfo } from "./object-store.ts";

const DEFAULT_HTTP_PORT = 9870;
const DRAFT_ENDING = ".alluvium-draft";

interface FileStatus {
  readonly pathSuffix: string;
  readonly type: "FILE" | "DIRECTORY" | "SYMLINK";
  readonly length: number;
  readonly modificationTime: number;
  readonly fileId: number;
}

type Call = (name: string, query: Query, init?: RequestInit) => Promise<Response>;

export function openHdfs(location: string, options: StorageOptions, environment = process.env): BucketStore {
  const setting = settingReader(options, environment);
  const { host, hostname } = new URL(location.replace(/^(hdfs:\/\/[^/]*).*/is, "$1"));
  const server = (setting("webhdfs_url") ?? `http://${hostname}:${DEFAULT_HTTP_PORT}`).replace(/\/+$/, "");
  const identity = { "user.name": setting("hadoop_user_name"), delegation: setting("webhdfs_delegation_token") };
  const bucket = hdfsBucket((name, query, init) => {
    const path = name.split("/").map(encodeURIComponent).join("/");
    return request(withQuery(`${server}/webhdfs/v1/${path}`, { ...query, ...identity }), init).catch(
      asObjectStoreWould,
    );
  });
  return new BucketStore((given) => {
    const parsed = parseLocation(given);
    if (parsed.kind !== "hdfs" || parsed.bucket !== host)
      throw new AlluviumError("UNSUPPORTED", `${given} cannot be reached from a store on hdfs://${host}.`);
    return { bucket, prefix: parsed.prefix, location: `hdfs://${host}/${parsed.prefix}`.replace(/\/$/, "") };
  }, location);
}

/** WebHDFS answers 403 for any exception of Java's. */
function asObjectStoreWould(error: unknown): never {
  const message = messageOf(error);
  if (/Offset=\d+ out of the range|Cannot seek after EOF/.test(message)) throw new HttpError(416, message);
  if (/ParentNotDirectory|is not a directory/.test(message)) throw new HttpError(404, message);
  if (/RetriableException|SafeModeException/.test(message)) throw new HttpError(503, message);
  throw error;
}

function infoOf(key: string, { length, modificationTime, fileId }: FileStatus): ObjectInfo {
  return { key, size: length, modifiedAt: modificationTime, tag: `${fileId}-${modificationTime}` };
}

function hdfsBucket(call: Call): Bucket {
  const describe = async (name: string): Promise<ObjectInfo | undefined> => {
    const { FileStatus: status } = await (await call(name, { op: "GETFILESTATUS" })).json();
    return status.type === "FILE" ? infoOf(name, status) : undefined;
  };
  const remove = async (name: string): Promise<unknown> =>
    (await call(name, { op: "DELETE" }, { method: "DELETE" })).json();

  async function write(name: string, body: Blob, ifAbsent: boolean): Promise<string> {
    const draft = posix.join(posix.dirname(name), `.${randomUUID()}${DRAFT_ENDING}`);
    try {
      // The name node chooses a data node, which takes the bytes.
      const { Location } = await (await call(draft, { op: "CREATE", noredirect: true }, { method: "PUT" })).json();
      await putBytes(Location, body);
      const { tag } = (await describe(draft)) as ObjectInfo;
      const rename = { op: "RENAME", destination: `/${name}`, renameoptions: ifAbsent ? undefined : "OVERWRITE" };
      const reply = await (await call(draft, rename, { method: "PUT" })).text();
      if (ifAbsent && !JSON.parse(reply).boolean)
        throw new HttpError((await unlessAbsent(describe(name))) ? 412 : 500, "The rename failed.");
      return tag;
    } catch (error) {
      await remove(draft).catch(() => {});
      throw error;
    }
  }

  async function childrenOf(folder: string): Promise<[key: string, status: FileStatus][]> {
    const all: FileStatus[] = [];
    for (let remaining = 1; remaining > 0; ) {
      const reply = await unlessAbsent(call(folder, { op: "LISTSTATUS_BATCH", startafter: all.at(-1)?.pathSuffix }));
      const { partialListing, remainingEntries = 0 } = (await reply?.json())?.DirectoryListing ?? {};
      all.push(...(partialListing?.FileStatuses.FileStatus ?? []));
      remaining = remainingEntries;
    }
    // A folder sorts as its files' keys do.
    return all
      .filter(({ pathSuffix }) => pathSuffix && !pathSuffix.endsWith(DRAFT_ENDING))
      .map((status): [string, FileStatus] => [
        folder + status.pathSuffix + (status.type === "DIRECTORY" ? "/" : ""),
        status,
      ])
      .sort(([left], [right]) => (left < right ? -1 : 1));
  }

  async function* list(prefix: string, options: ListOptions): AsyncGenerator<ObjectInfo> {
    for (const [key, status] of await childrenOf(prefix.slice(0, prefix.lastIndexOf("/") + 1))) {
      if (!key.startsWith(prefix)) continue;
      if (status.type === "FILE") yield infoOf(key, status);
      else if (status.type === "DIRECTORY" && !options.shallow) yield* list(key, options);
    }
  }

  return {
    async read(name, range) {
      const reply = await call(name, { op: "OPEN", offset: range?.start, length: range && range.end - range.start });
      return new Uint8Array(await reply.arrayBuffer());
    },
    describe,
    write: (name, bytes, ifAbsent) => write(name, new Blob([bytes as Uint8Array<ArrayBuffer>]), ifAbsent),
    list,
    remove,
    upload: async (file, name) => write(name, await openAsBlob(file), false),
    statusOf: httpStatusOf,
  };
}
