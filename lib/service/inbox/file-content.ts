/** A landed file's bytes. They are in the landing bucket, unless an erase has left a copy in its place. */

import { AlluviumError } from "../../errors.ts";
import type { ByteRange } from "../../storage/object-store.ts";
import type { Service } from "../service.ts";
import type { FileRecord } from "./file-records.ts";

const deleted = ({ key }: FileRecord): AlluviumError => new AlluviumError("NOT_FOUND", `An erase has deleted ${key}.`);

export async function downloadFile({ landing, lake }: Service, file: FileRecord, path: string): Promise<void> {
  if (file.discarded && file.discarded.copySize === undefined) throw deleted(file);
  return file.discarded
    ? lake.redactedFiles(file.table).download(file.id, path)
    : landing.download({ ...file, ...file.sameAs }, path);
}

export async function readFileRange(
  { landing, lake }: Service,
  file: FileRecord,
  range: ByteRange,
): Promise<Uint8Array> {
  const bytes = file.discarded
    ? await lake.redactedFiles(file.table).get(file.id, { range })
    : await landing.read({ ...file, ...file.sameAs }, range);
  if (bytes) return bytes;
  throw deleted(file);
}
