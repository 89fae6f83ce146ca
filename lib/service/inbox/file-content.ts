/** A landed file's bytes. They are in the landing bucket, unless an erase has left a copy in its place. */

import { AlluviumError } from "../../errors.ts";
import type { ByteRange, ObjectStore } from "../../storage/object-store.ts";
import { FORMER_REDACTED_FOLDER, REDACTED_FOLDER } from "../copies.ts";
import type { LandedDownload } from "../landing/landing-bucket.ts";
import type { Service } from "../service.ts";
import type { FileRecord } from "./file-records.ts";

/** In the work store. Every table that the file feeds shares it. */
export function redactedKey({ id, discarded }: Pick<FileRecord, "id" | "discarded">): string {
  return `${REDACTED_FOLDER}${id}.${discarded?.copyNumber ?? 0}`;
}

async function copyOf({ work, lake }: Service, file: FileRecord): Promise<[ObjectStore, key: string]> {
  if (file.discarded?.copySize === undefined) throw deleted(file);
  const isMoved = file.discarded.copyNumber || (await work.head(redactedKey(file)));
  return isMoved ? [work, redactedKey(file)] : [lake.log(file.table).store, FORMER_REDACTED_FOLDER + file.id];
}

const deleted = ({ key }: FileRecord): AlluviumError => new AlluviumError("NOT_FOUND", `An erase has deleted ${key}.`);

export async function downloadFile(
  service: Service,
  file: FileRecord,
  path: string,
  options?: LandedDownload,
): Promise<void> {
  if (!file.discarded) return service.landing.download({ ...file, ...file.sameAs }, path, options);
  const [store, key] = await copyOf(service, file);
  await store.download(key, path);
}

export async function readFileRange(service: Service, file: FileRecord, range: ByteRange): Promise<Uint8Array> {
  if (!file.discarded) return service.landing.read({ ...file, ...file.sameAs }, range);
  const [store, key] = await copyOf(service, file);
  const bytes = await store.get(key, { range });
  if (bytes) return bytes;
  throw deleted(file);
}
