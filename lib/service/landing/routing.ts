import { isTableName, TABLE_NAME_RULE } from "../settings/table-name.ts";

export type Route =
  | { readonly kind: "table"; readonly table: string }
  /** A marker or temporary file, which nobody expects to load. */
  | { readonly kind: "ignored" }
  | { readonly kind: "unrouted"; readonly reason: string };

/** Hadoop's rule: a leading dot or underscore hides a file or folder, unless the folder is a partition. */
const HIDDEN = /(^|\/)(\.|_(?![^/]*=[^/]*\/))/;
const UNFINISHED = /(\/|~|_\$folder\$|\.(tmp|temp|part|partial|filepart|crdownload|crc|_COPYING_))$|\/~\$[^/]*$/i;

export function routeOf(key: string): Route {
  if (HIDDEN.test(key) || UNFINISHED.test(key)) return { kind: "ignored" };
  const [table = "", ...rest] = key.split("/");
  if (rest.length === 0)
    return { kind: "unrouted", reason: "It is in no folder. Put it in a folder named after its table." };
  return isTableName(table) ? { kind: "table", table } : { kind: "unrouted", reason: `${TABLE_NAME_RULE}.` };
}
