import { unescape as decodeLeniently } from "node:querystring";
import type { DeletionVector } from "./actions.ts";

export const NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__";
export const CHANGE_FOLDER = "_change_data";

/** Under the 255 bytes that file systems allow. The log holds the value, so a folder name may be cut. */
const MAX_FOLDER_BYTES = 200;

/** Where a log path leads. `root` is absent when `key` is relative to the table. */
export interface FileLocation {
  readonly root?: string;
  readonly key: string;
}

/** Decodes once, and keeps `+`. */
export function decodePath(path: string): string {
  return path.includes("%") ? decodeLeniently(path) : path;
}

export function encodePath(key: string): string {
  return encodeURI(key).replace(/[#?:]/g, encodeURIComponent);
}

export function locationOf(path: string): FileLocation {
  if (!/^(?:[a-z][a-z\d+.-]*:)?\//i.test(path)) return { key: decodePath(path) };
  const absolute = decodePath(path)
    .replace(/^file:(?:\/\/[^/]*)?/i, "")
    .replace(/^s3[an]:/i, "s3:");
  const cut = absolute.lastIndexOf("/");
  return { root: absolute.slice(0, cut) || "/", key: absolute.slice(cut + 1) };
}

/** Where a log path leads, unescaped, given the table's location. */
export function absolutePath(table: string, path: string): string {
  const { root = table, key } = locationOf(path);
  return `${root}/${key}`;
}

/** Hive's escaping, which Spark uses for partition folders. */
function escapeFolder(name: string): string {
  return name.replace(/[\p{Cc}"#%'*/:=?\\{[\]^<>|]/gu, (character) =>
    Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&"),
  );
}

/** With a trailing slash, or empty for a table with no partitions. */
export function partitionFolder(values: readonly (readonly [name: string, value: string | null])[]): string {
  return values
    .map(([name, value]) => {
      const folder = `${escapeFolder(name)}=${value === null ? NULL_PARTITION : escapeFolder(value)}`;
      return `${folder.slice(0, new TextEncoder().encodeInto(folder, new Uint8Array(MAX_FOLDER_BYTES)).read)}/`;
    })
    .join("");
}

/** The `name=value` folders of a key, outermost first. */
export function partitionsInKey(key: string): [name: string, value: string | null][] {
  return key
    .split("/")
    .slice(0, -1)
    .flatMap((folder) => {
      const [, name, value] = /^([^=]+)=(.*)$/s.exec(folder) ?? [];
      if (name === undefined) return [];
      return [[decodePath(name), value && value !== NULL_PARTITION ? decodePath(value) : null]];
    });
}

/** A logical file is a path and a deletion vector (§ Action Reconciliation). */
export function fileIdentity(file: { readonly path: string; readonly deletionVector?: DeletionVector }): string {
  const vector = file.deletionVector;
  const path = physicalIdentity(file.path);
  return vector ? `${path}\0${vector.storageType}${vector.pathOrInlineDv}@${vector.offset ?? ""}` : path;
}

/** Equal for every spelling of one path. */
export function physicalIdentity(path: string): string {
  const { root, key } = locationOf(path);
  return root === undefined ? key : `${root}/${key}`;
}
