import { open } from "node:fs/promises";
import { hasCode } from "../../errors.ts";
import type { FileRecord } from "../../service/inbox/files.ts";
import { nameOf, unfetchable } from "../../service/ingest/fetch.ts";
import { splitRange, writePart } from "../../storage/download-parts.ts";
import type { ByteRange } from "../../storage/object-store.ts";
import { unreadable } from "../reading/format.ts";
import type { LandedFile } from "../steps/read-batch.ts";
import type { LargeLoad, PieceRange } from "./round.ts";

const PARTS_AT_ONCE = 4;

export function loneFile({ notes }: LargeLoad): FileRecord {
  return notes.files[0] as FileRecord;
}

export function readRange(load: LargeLoad, range: ByteRange): Promise<Uint8Array> {
  load.signal.throwIfAborted();
  return load.service.landing.read(loneFile(load), range).catch((error: unknown) => {
    throw hasCode(error, "NOT_FOUND", "STORAGE_FAILED") && !error.retryable
      ? unreadable(unfetchable(error), error)
      : error;
  });
}

export async function* chunksOf(load: LargeLoad, range: ByteRange): AsyncGenerator<Uint8Array> {
  const parts = splitRange(range);
  while (parts.length > 0)
    yield* await Promise.all(parts.splice(0, PARTS_AT_ONCE).map((part) => readRange(load, part)));
}

/** A piece of text becomes a file of its own. Parquet keeps its offsets, in a sparse file that also has the footer. */
export async function fetchPiece(load: LargeLoad, { start, end, from, to }: PieceRange): Promise<LandedFile> {
  const { layout, footer, seen = [] } = load.notes;
  const path = load.work.engine.newPath();
  await using file = await open(path, "w");
  if (footer) await file.writeFile("PAR1");
  for (const range of footer ? [{ start, end }, footer] : [{ start, end }])
    await writePart(file, chunksOf(load, range), footer ? range.start : 0);
  const landed = loneFile(load);
  return { id: landed.id, key: nameOf(landed), path, piece: layout && { layout, from, to, seen } };
}
