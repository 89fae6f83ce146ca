import { AlluviumError } from "../../errors.ts";
import type { ObjectStore } from "../../storage/object-store.ts";
import { putIfAbsent } from "../../storage/put-if-absent.ts";
import { FORMAT, inPresentFormat } from "./format.ts";

/** With this, a cursor still takes only a few of DynamoDB's units to write. */
const MAX_INLINE_BYTES = 1500;

/** A small document, as it stands in the record that names it, in place of the work store. */
export interface Inline {
  readonly format: number;
}

const encode = (document: object): Uint8Array => Buffer.from(JSON.stringify({ format: FORMAT, ...document }));

/** For what is too large for a DynamoDB item. Give each document a new key: none is ever changed. */
export async function writeDocument<T extends object>(store: ObjectStore, key: string, document: T): Promise<void> {
  await store.put(key, encode(document));
}

/** Undefined if it is too large, and must be written. */
export function inlined(document: object): Inline | undefined {
  const bytes = encode(document);
  return bytes.length <= MAX_INLINE_BYTES ? JSON.parse(new TextDecoder().decode(bytes)) : undefined;
}

export async function writeDocumentIfAbsent(store: ObjectStore, key: string, document: object): Promise<void> {
  await putIfAbsent(store, key, encode(document));
}

export async function readDocument<T extends object>(store: ObjectStore, key: string, inline?: Inline): Promise<T> {
  const subject = `${store.location}/${key}`;
  if (inline) return inPresentFormat(inline, inline.format, key, subject);
  const bytes = await store.get(key);
  if (!bytes) throw new AlluviumError("NOT_FOUND", `${subject} is missing. Restore it from a backup.`);
  const document = JSON.parse(new TextDecoder().decode(bytes));
  return inPresentFormat(document, document.format, key, subject);
}
