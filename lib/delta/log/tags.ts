/** A tag is a small object beside the log, so that it needs no commit and no table feature. */

import { mapConcurrently } from "../../concurrently.ts";
import { AlluviumError, hasCode } from "../../errors.ts";
import { putIfAbsent } from "../../storage/put-if-absent.ts";
import { PARALLEL_READS } from "./commit.ts";
import type { DeltaLog } from "./delta-log.ts";
import { keepingFiles } from "./intents.ts";
import type { Snapshot } from "./snapshot.ts";

/** Under a table, what is Alluvium's own. Readers and vacuum skip folders that start with an underscore. */
export const OWN_FOLDER = "_alluvium";
const FOLDER = `${OWN_FOLDER}/tags/`;
const FORMAT = 1;
export const TAG_NAME = /^[A-Za-z0-9][\w.-]{0,99}$/;

export interface Tag {
  readonly name: string;
  readonly version: number;
  /** ISO 8601, in UTC. */
  readonly createdAt: string;
}

interface StoredTag extends Tag {
  readonly format: number;
  readonly tableId: string;
}

/** Some file systems ignore case, so every one does. */
function keyOf(name: string): string {
  if (TAG_NAME.test(name)) return `${FOLDER}${name.toLowerCase()}.json`;
  throw new AlluviumError(
    "INVALID_ARGUMENT",
    `"${name}" is not a tag's name. Use up to 100 letters, digits, _, . and -.`,
  );
}

/** Undefined also for a tag of an earlier table in the same place. */
async function readTag({ store }: DeltaLog, key: string, tableId: string): Promise<Tag | undefined> {
  const bytes = await store.get(key);
  if (!bytes) return undefined;
  const { format, tableId: owner, ...tag } = JSON.parse(new TextDecoder().decode(bytes)) as StoredTag;
  if (format !== FORMAT)
    throw new AlluviumError("UNSUPPORTED", `${store.location}/${key} is of a later release. Upgrade Alluvium.`);
  return owner === tableId ? tag : undefined;
}

export async function listTags(log: DeltaLog, { metadata }: Snapshot): Promise<Tag[]> {
  const keys: string[] = [];
  for await (const { key } of log.store.list(FOLDER)) if (key.endsWith(".json")) keys.push(key);
  const tags = await mapConcurrently(keys, PARALLEL_READS, (key) => readTag(log, key, metadata.id));
  return tags.filter((tag) => tag !== undefined);
}

export async function findTag(log: DeltaLog, name: string): Promise<Tag> {
  const latest = await log.snapshot();
  const tag = await readTag(log, keyOf(name), latest.metadata.id);
  if (tag) return tag;
  const names = (await listTags(log, latest)).map((each) => each.name).join(", ");
  throw new AlluviumError(
    "VERSION_NOT_FOUND",
    `There is no tag ${name}. ${names ? `Choose from: ${names}.` : "The table has none."}`,
  );
}

/** For upkeep, which must not go on as if the tag were not there. */
export function taggedSnapshot(log: DeltaLog, { name, version }: Tag): Promise<Snapshot> {
  return log.snapshot(version).catch((cause: unknown) => {
    if (!hasCode(cause, "VERSION_UNREADABLE", "VERSION_NOT_FOUND")) throw cause;
    const message = `The tag ${name} names version ${version}, which is no longer in the log. Delete the tag.`;
    throw new AlluviumError("VERSION_UNREADABLE", message, { cause });
  });
}

/** Giving a version a name that it has already does nothing. */
export async function createTag(log: DeltaLog, name: string, snapshot: Snapshot): Promise<Tag> {
  const [key, { version, metadata }] = [keyOf(name), snapshot];
  const stored: StoredTag = {
    format: FORMAT,
    tableId: metadata.id,
    name,
    version,
    createdAt: new Date().toISOString(),
  };
  const bytes = Buffer.from(JSON.stringify(stored));
  await keepingFiles(log, version, [...(await snapshot.files())], async () => {
    if (!(await putIfAbsent(log.store, key, bytes)) && !(await readTag(log, key, metadata.id)))
      await log.store.put(key, bytes);
  });
  const tag = await findTag(log, name);
  if (tag.version !== version)
    throw new AlluviumError(
      "INVALID_ARGUMENT",
      `The tag ${name} names version ${tag.version}. Delete it first, or choose another name.`,
    );
  return tag;
}

export async function deleteTags(log: DeltaLog, tags: readonly Pick<Tag, "name">[]): Promise<void> {
  await log.store.delete(tags.map(({ name }) => keyOf(name)));
}
