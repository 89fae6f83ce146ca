import { open } from "node:fs/promises";
import { mapConcurrently } from "../../concurrently.ts";
import { splitRange, writePart } from "../../storage/download-parts.ts";
import type { ByteRange } from "../../storage/object-store.ts";
import type { LandedFile } from "../steps/open-file.ts";
import type { LargeLoad, LoadState, PieceRange } from "./round.ts";

const PARTS_AT_ONCE = 4;

export function loneFile({ state }: LargeLoad): LoadState["files"][number] {
  return state.files[0] as LoadState["files"][number];
}

export async function* chunksOf({ host }: LargeLoad, range: ByteRange): AsyncGenerator<Uint8Array> {
  const parts = splitRange(range);
  while (parts.length > 0) yield* await mapConcurrently(parts.splice(0, PARTS_AT_ONCE), PARTS_AT_ONCE, host.readRange);
}

/** A piece of text becomes a file of its own. Parquet keeps its offsets, in a sparse file that also has the footer. */
export async function fetchPiece(load: LargeLoad, { start, end, from, to }: PieceRange): Promise<LandedFile> {
  const { cutting, footer, profile } = load.state;
  const path = load.work.engine.newPath();
  await using file = await open(path, "w");
  if (footer) await file.writeFile("PAR1");
  for (const range of footer ? [{ start, end }, footer] : [{ start, end }])
    await writePart(file, chunksOf(load, range), footer ? range.start : 0);
  const { id, key, size } = loneFile(load);
  return { id, key, path, piece: cutting && { ...cutting, from, to, isLast: end === size, profile } };
}
