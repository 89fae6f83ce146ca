import { NAMED_PART, namedParts } from "../../patterns.ts";

export const TABLE_NAME_RULE =
  "A table's name is up to 100 letters, digits, underscores, hyphens and dots, and starts with a letter or digit";

/** A name is also a folder, a URL segment and a queue's group id, so it needs no escaping in any of them. */
export function isTableName(name: string): boolean {
  return /^[A-Za-z0-9][\w.-]{0,99}$/.test(name) && !name.endsWith(".");
}

const MAX_PARTS_IN_NAME = 3;

/** A table's name, or one with named parts, which stands for many. */
export function isEntryName(name: string): boolean {
  return namedParts(name).length <= MAX_PARTS_IN_NAME && isTableName(name.replace(NAMED_PART, "x"));
}
